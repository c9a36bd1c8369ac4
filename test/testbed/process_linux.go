package testbed

import "syscall"

// dieWithParent has the kernel end a child even when the test panics or is
// killed. Its own process group keeps a terminal's Ctrl-C from reaching it
// ahead of an orderly Close.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

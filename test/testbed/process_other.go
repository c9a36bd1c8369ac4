//go:build !linux

package testbed

import "syscall"

// dieWithParent has no equivalent outside Linux: children end with Close, or
// with the terminal's Ctrl-C.
func dieWithParent() *syscall.SysProcAttr { return nil }

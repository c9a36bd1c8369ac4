package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	stopGrace    = 45 * time.Second
	logTailLines = 40
)

// Command describes a long-running program.
type Command struct {
	// Program is a path, or a name to find on PATH.
	Program string
	Args    []string
	// Env holds NAME=value entries to add to Environ.
	Env []string
	// Ready returns nil once the program serves. If it is nil, Start does not wait.
	Ready func(context.Context) error
}

// Process is a program that can be stopped and started again with the same
// arguments, and so on the same port and data.
type Process struct {
	name    string
	command Command
	logPath string

	mu      sync.Mutex
	current *run
}

// run is one life of a process. err is set before done is closed.
type run struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Run starts a program and waits until it is ready. It ends with the bed.
func (b *Bed) Run(ctx context.Context, command Command) (*Process, error) {
	p, err := b.prepare(command)
	if err != nil {
		return nil, err
	}
	return p, p.Start(ctx)
}

func (b *Bed) prepare(command Command) (*Process, error) {
	path, err := LookPath(command.Program)
	if err != nil {
		return nil, err
	}
	command.Program = path
	name := filepath.Base(path)
	dir, err := b.subdir(name + "-log")
	if err != nil {
		return nil, err
	}
	p := &Process{name: name, command: command, logPath: filepath.Join(dir, "log")}
	b.mu.Lock()
	b.processes = append(b.processes, p)
	b.mu.Unlock()
	b.onClose(p.Kill)
	return p, nil
}

// Start starts a stopped process and waits until it is ready.
func (p *Process) Start(ctx context.Context) error {
	r, err := p.launch()
	if err != nil {
		return fmt.Errorf("starting %s: %w", p.name, err)
	}
	if p.command.Ready == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-r.done:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err = Eventually(ctx, p.command.Ready); err == nil {
		return nil
	}
	if r.exited() {
		err = fmt.Errorf("it ended with %s", r.cmd.ProcessState)
	}
	return fmt.Errorf("starting %s: %w; its log ends:\n%s", p.name, err, p.logTail())
}

// Launch starts a stopped process without waiting until it is ready.
func (p *Process) Launch() error {
	_, err := p.launch()
	return err
}

func (p *Process) launch() (*run, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil && !p.current.exited() {
		return nil, errors.New("it is already running")
	}
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(p.command.Program, p.command.Args...)
	cmd.Env = append(Environ(), p.command.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = dieWithParent()
	r := &run{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel kills the child when the thread that started it ends,
		// so this goroutine keeps that thread for the child's whole life.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			r.err = cmd.Wait()
			close(r.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.current = r
	return r, nil
}

// Stop sends SIGTERM and waits. It returns an error if the process does not
// end by itself, or ends with a failure.
func (p *Process) Stop() error {
	r := p.latest()
	if r == nil || r.exited() {
		return nil
	}
	_ = r.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has just ended
	select {
	case <-r.done:
	case <-time.After(stopGrace):
		p.Kill()
		return fmt.Errorf("%s ignored SIGTERM for %s", p.name, stopGrace)
	}
	if status, ok := r.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signal() == syscall.SIGTERM {
		return nil
	}
	if r.err != nil {
		return fmt.Errorf("stopping %s: %w", p.name, r.err)
	}
	return nil
}

// Kill ends the process at once, as a crash would.
func (p *Process) Kill() {
	if r := p.latest(); r != nil {
		_ = r.cmd.Process.Kill() // fails only if it has already ended
		<-r.done
	}
}

// Restart stops the process and starts it again.
func (p *Process) Restart(ctx context.Context) error {
	if err := p.Stop(); err != nil {
		return err
	}
	return p.Start(ctx)
}

// PID is the process id, or 0 while the process is not running.
func (p *Process) PID() int {
	if r := p.latest(); r != nil && !r.exited() {
		return r.cmd.Process.Pid
	}
	return 0
}

// Log is all that the process has printed, across restarts.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(text)
}

func (p *Process) logTail() string {
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

func (p *Process) latest() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

func (r *run) exited() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// answersOK is a readiness check that wants a 2xx from url.
func answersOK(client *http.Client, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		return send(client, request)
	}
}

// send makes a request of which only success matters.
func send(client *http.Client, request *http.Request) error {
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %s: %.500s", request.Method, request.URL, response.Status, body)
	}
	return err
}

// Package testbed runs the real programs that Plumbline works with, on
// loopback: Prometheus, VictoriaMetrics, moto, a Kubernetes control plane
// without nodes, and the plumbline binary itself.
//
// A Bed owns the processes and their files. Its methods return errors, so
// that demos and benchmarks can use it; the functions that take a testing.TB
// are shorthands that fail the test instead.
package testbed

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
)

// Bed is a scratch directory and the processes started in it. It is safe for
// concurrent use.
type Bed struct {
	dir string

	mu        sync.Mutex
	processes []*Process
	closers   []func()
}

// New returns an empty test bed. The caller must Close it.
func New() (*Bed, error) {
	dir, err := os.MkdirTemp("", "plumbline-testbed-")
	if err != nil {
		return nil, fmt.Errorf("creating the test bed: %w", err)
	}
	return &Bed{dir: dir}, nil
}

// Close ends every process, newest first, and removes all files.
func (b *Bed) Close() error {
	b.mu.Lock()
	closers := b.closers
	b.closers = nil
	b.mu.Unlock()
	for _, closer := range slices.Backward(closers) {
		closer()
	}
	return os.RemoveAll(b.dir)
}

// Dir is the scratch directory, which Close removes.
func (b *Bed) Dir() string { return b.dir }

// writeLogs writes the end of each process's log to w.
func (b *Bed) writeLogs(w io.Writer) {
	b.mu.Lock()
	processes := slices.Clone(b.processes)
	b.mu.Unlock()
	for _, p := range processes {
		fmt.Fprintf(w, "--- end of the log of %s ---\n%s\n", p.name, p.logTail())
	}
}

func (b *Bed) onClose(closer func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closers = append(b.closers, closer)
}

// subdir returns a new directory for one program's files.
func (b *Bed) subdir(name string) (string, error) {
	return os.MkdirTemp(b.dir, name+"-")
}

// dummyAWS keeps the AWS SDK away from real accounts and from the instance
// metadata service.
var dummyAWS = map[string]string{
	"AWS_EC2_METADATA_DISABLED":   "true",
	"AWS_ACCESS_KEY_ID":           "testing",
	"AWS_SECRET_ACCESS_KEY":       "testing",
	"AWS_REGION":                  "us-east-1",
	"AWS_CONFIG_FILE":             os.DevNull,
	"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
}

// Environ is the environment for a child process: this process's, with dummy
// AWS keys and without anything that points at a real account, cluster or proxy.
func Environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "KUBERNETES_") ||
			strings.HasPrefix(name, "OTEL_") || strings.HasSuffix(name, "_PROXY")
	})
	for name, value := range dummyAWS {
		env = append(env, name+"="+value)
	}
	return append(env, "KUBECONFIG="+os.DevNull)
}

// useDummyAWS gives this process the dummy AWS settings of Environ, for
// programs that call the SDK themselves.
func useDummyAWS() error {
	var errs []error
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			errs = append(errs, os.Unsetenv(name))
		}
	}
	for name, value := range dummyAWS {
		errs = append(errs, os.Setenv(name, value))
	}
	return errors.Join(errs...)
}

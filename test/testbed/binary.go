package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Binary returns the path of the plumbline binary: the one that
// PLUMBLINE_BINARY names, or else one built from this checkout on first use.
func Binary() (string, error) { return binary() }

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("PLUMBLINE_BINARY"); path != "" {
		return LookPath(path)
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout with `go env GOMOD`: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	// A lasting path lets the go command skip the link when nothing changed.
	path := filepath.Join(root, "bin", "testbed", "plumbline")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/plumbline")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building plumbline: %w\n%s", err, output)
	}
	return path, nil
})

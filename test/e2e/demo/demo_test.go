//go:build e2e

// Package demo_test runs `make demo-hpa`'s program to its end.
package demo_test

import (
	"os/exec"
	"regexp"
	"testing"
)

func TestDemoUnderAnHPA(t *testing.T) {
	output, err := exec.Command("go", "run", "../../demo", "-hpa").CombinedOutput()
	story := regexp.MustCompile(`(?s)scales to 6.*holds at 6.*Stale:.*scales to 4.*holds at 4.*BackendUnavailable:.*scales to 2`)
	if err != nil || !story.Match(output) {
		t.Errorf("the demo ended with %v, want it to tell %q:\n%s", err, story, output)
	}
}

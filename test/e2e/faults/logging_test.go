//go:build e2e

package faults_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/test/testbed"
)

func TestEveryLineOfAJSONLogIsJSON(t *testing.T) {
	t.Parallel()
	binary, err := testbed.Binary()
	testbed.Must(t, err)
	// The metric is faulty, which is logged, and the debug address is refused, which ends the process.
	command := exec.CommandContext(t.Context(), binary, "--standalone", "--config=/dev/stdin", "--debug-address=none",
		"--logging-format=json", "--v=2", "--logtostderr", "--log_dir=/nowhere", "--stderrthreshold", "INFO")
	command.Env, command.Stdin = testbed.Environ(), strings.NewReader("metrics: [{name: m}]")
	out, _ := command.CombinedOutput()
	var messages []string
	for line := range strings.Lines(string(out)) {
		var entry struct{ Msg, Metric, Err string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Errorf("%q: %v", line, err)
		}
		messages = append(messages, strings.TrimSpace(entry.Msg+" "+entry.Metric+entry.Err))
	}
	got := strings.Join(messages, "\n")
	if command.ProcessState.ExitCode() != 1 || !strings.Contains(got, "Faulty configuration m\n") || !strings.Contains(got, "Cannot serve --debug-address") {
		t.Errorf("status %d after\n%s", command.ProcessState.ExitCode(), out)
	}
}

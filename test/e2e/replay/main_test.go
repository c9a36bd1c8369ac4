//go:build e2e

// Package replay_test compares plumbline replay with what the real HPA controller did, and runs the
// command against real servers.
package replay_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/testbed"
)

var (
	prometheus, victoria *testbed.TSDB
	must                 = testbed.Must
)

func TestMain(m *testing.M) {
	testbed.Main(m, func(ctx context.Context, bed *testbed.Bed) (err error) {
		if prometheus, err = bed.Prometheus(ctx, "--storage.tsdb.retention.time=1y"); err != nil {
			return err
		}
		victoria, err = bed.VictoriaMetrics(ctx)
		return err
	})
}

func configFor(db *testbed.TSDB, metrics string) string {
	return fmt.Sprintf("apiVersion: plumbline/v1\nbackends: [{name: prom, prometheus: {url: %q, timeout: 20s}}]\nmetrics:\n%s\n", db.URL, metrics)
}

func file(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// replay runs the command with no kubeconfig but the one that it is given.
func replay(t testing.TB, stdin string, args ...string) (stdout []byte, stderr string, err error) {
	binary, err := testbed.Binary()
	must(t, err)
	var log bytes.Buffer
	command := exec.CommandContext(t.Context(), binary, append([]string{"replay"}, args...)...)
	command.Env, command.Stdin, command.Stderr = append(testbed.Environ(), "KUBECONFIG="+os.DevNull), strings.NewReader(stdin), &log
	stdout, err = command.Output()
	return stdout, log.String(), err
}

// resize is a size, and when a workload got it.
type resize struct {
	Time     time.Time
	Replicas int32
}

type replayed struct {
	Name    string
	Summary struct{ SecondsHeld map[string]float64 }
	Steps   []resize
}

func replayJSON(t testing.TB, stdin string, args ...string) []replayed {
	t.Helper()
	stdout, stderr, err := replay(t, stdin, append(args, "-o", "json")...)
	if err != nil {
		t.Fatalf("%v: %s", err, stderr)
	}
	var report struct{ HPAs []replayed }
	must(t, json.Unmarshal(stdout, &report))
	return report.HPAs
}

func sizes(resizes []resize) string {
	var words []string
	for i, r := range resizes {
		if i == 0 || r.Replicas != resizes[i-1].Replicas {
			words = append(words, fmt.Sprint(r.Replicas))
		}
	}
	return strings.Join(words, " ")
}

//go:build e2e

package faults_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/test/testbed"
)

// endless answers a query with series until the caller hangs up.
func endless(t *testing.T, series string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, err := io.WriteString(w, `{"status":"success","data":{"resultType":"vector","result":[`)
		for chunk, sent := strings.Repeat(series, 100), 0; err == nil && sent < 2<<30; sent += len(chunk) {
			_, err = io.WriteString(w, chunk)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestLimitsHoldUnderAMemoryCap(t *testing.T) {
	binary, err := testbed.Binary()
	testbed.Must(t, err)
	reading := func(url string) string {
		return fmt.Sprintf("backends: [{name: p, prometheus: {url: %q, timeout: 1m}}]\nmetrics: [{name: m, prometheus: {query: x}}]", url)
	}
	aliases := "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 20; i++ {
		aliases += fmt.Sprintf("x-%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	var most strings.Builder
	most.WriteString("backends: [{name: p, prometheus: {url: 'http://127.0.0.1:1'}}]\nmetrics:\n")
	for i := range 50_000 {
		fmt.Fprintf(&most, "  - {name: m%d, prometheus: {query: 'sum(x{queue=\"<<queue>>\"}) + %d'}}\n", i, i)
	}
	for _, row := range []struct{ name, config, want string }{
		{"the most metrics allowed", most.String(), "OK: 50000 metrics"},
		{"one more", most.String() + "  - {name: more}\n", "the limit is 50000"},
		{"a huge file", strings.Repeat("# comment\n", 10<<20), "8 MiB"},
		{"aliases that multiply", aliases + "metrics: *a19\n", "alias"},
		{"deep nesting", "metrics: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "32"},
		{"a reply of endless series", reading(endless(t, `{"metric":{"a":"b"},"value":[1,"1"]},`)), "BadQuery"},
		{"a reply of endless bytes", reading(endless(t, `{"metric":{"a":"`+strings.Repeat("b", 1<<16)+`"},"value":[1,"1"]},`)), "32 MiB"},
	} {
		t.Run(row.name, func(t *testing.T) {
			// The cap is the chart's limit. Past it, the Go runtime ends with status 2.
			command := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -d 524288 && exec "$0" check --live --config /dev/stdin`, binary)
			command.Env, command.Stdin = append(testbed.Environ(), "GOMAXPROCS=2"), strings.NewReader(row.config)
			out, _ := command.CombinedOutput()
			wantCode, words := 1, strings.Join(strings.Fields(string(out)), " ")
			if strings.HasPrefix(row.want, "OK") {
				wantCode = 0
			}
			if code := command.ProcessState.ExitCode(); code != wantCode || !strings.Contains(words, row.want) {
				t.Errorf("status %d, want %d and %q in: %.1000s", code, wantCode, row.want, words)
			}
		})
	}
}

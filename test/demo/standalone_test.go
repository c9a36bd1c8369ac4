package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/test/testbed"
)

func TestStandalone(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	reader, writer := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- run(ctx, standalone, writer)
		writer.Close()
	}()
	var output string
	for lines := bufio.NewScanner(reader); !strings.Contains(output, "Ctrl-C"); output += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("the demo ended early: %v\n%s", <-ended, output)
		}
	}

	t.Log("\n" + output)
	unwrapped := strings.Join(strings.Fields(output), " ")
	for metric, answer := range map[string]string{
		"queue-depth":       `[1-9]\d+ `,
		"shop-memory":       `[4-7]\d `,
		"gateway-errors":    `0 `,
		"misspelled":        `NoData: .*queue_messages.* dead-exporter`,
		"dead-exporter":     `Stale: .*batch_backlog`,
		"wrong-unit":        `UnitMismatch: .*Percent.* missing-dimension`,
		"missing-dimension": `DimensionMismatch: .*ClusterName`,
	} {
		if !regexp.MustCompile(metric + ` \([^)]*\) ` + answer).MatchString(unwrapped) {
			t.Errorf("the answer for %s does not match %q", metric, answer)
		}
	}

	for _, replayed := range []string{"held: PartialResult for 5", "3 in place of 12 replicas", "raise it to"} {
		if !strings.Contains(unwrapped, replayed) {
			t.Errorf("the replay does not say %q", replayed)
		}
	}

	urls := regexp.MustCompile(`(?:curl -sk '|Debug page: +)(http[^'\n]+)`).FindAllStringSubmatch(output, -1)
	replies := []string{`"value"`, "UnitMismatch", `"items"`, "queue-depth"}
	if len(urls) != len(replies) {
		t.Fatalf("%d addresses to try, want %d", len(urls), len(replies))
	}
	for i, url := range urls {
		code, body, err := get(t.Context(), url[1])
		if err != nil || !strings.Contains(string(body), replies[i]) || (code == http.StatusOK) == (replies[i] == "UnitMismatch") {
			t.Errorf("GET %s = %d %.300s, %v; want %s", url[1], code, body, err, replies[i])
		}
	}

	// Nothing but the demo's own polls adds to this metric's history.
	testbed.Must(t, testbed.Eventually(ctx, func(ctx context.Context) error {
		_, body, err := get(ctx, urls[2][1]+"?metric=dead-exporter")
		if err == nil && strings.Count(string(body), `"reason":"Stale"}`) < 2 {
			return errors.New("the demo does not go on polling")
		}
		return err
	}))

	interrupt()
	if err := <-ended; err != nil {
		t.Errorf("an interrupted demo failed: %v", err)
	}
	if _, _, err := get(t.Context(), urls[0][1]); err == nil {
		t.Error("the adapter outlived the demo")
	}
	configFile := regexp.MustCompile(`Configuration: (.+) \(`).FindStringSubmatch(output)[1]
	if _, err := os.Stat(configFile); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s outlived the demo: %v", configFile, err)
	}
}

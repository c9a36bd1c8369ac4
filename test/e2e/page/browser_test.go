//go:build e2e

package page_test

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/testbed"
)

var keep = flag.String("screenshots", "", "write screenshots to this folder")

// browser is one tab of Chromium, driven by the DevTools protocol over a pipe.
type browser struct {
	commands, replyPipe *os.File
	replies             *bufio.Reader
	session             string
	calls               int
}

type params = map[string]any

func startBrowser(t *testing.T) *browser {
	t.Helper()
	chromium, err := testbed.LookPath("chromium")
	testbed.Must(t, err)
	profile, err := os.MkdirTemp("", "chromium") // Not t.TempDir, which fails if a helper process is still writing.
	testbed.Must(t, err)
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + profile, "--hide-scrollbars", "--remote-debugging-pipe",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	in, commands, err := os.Pipe()
	testbed.Must(t, err)
	replies, out, err := os.Pipe()
	testbed.Must(t, err)
	command := exec.CommandContext(t.Context(), chromium, flags...)
	command.ExtraFiles = []*os.File{in, out}
	command.Cancel, command.WaitDelay = commands.Close, 10*time.Second // It ends with its input.
	testbed.Must(t, command.Start())
	in.Close()
	out.Close()
	t.Cleanup(func() {
		_ = command.Wait() // It reports the cancellation.
		replies.Close()
		os.RemoveAll(profile)
	})

	b := &browser{commands: commands, replyPipe: replies, replies: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	testbed.Must(t, b.call("Target.createTarget", params{"url": "about:blank"}, &tab))
	testbed.Must(t, b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab))
	b.session = tab.SessionID
	return b
}

// call sends a command, and passes over events until its reply. The result may be nil.
func (b *browser) call(method string, arguments params, result any) error {
	b.calls++
	command := params{"id": b.calls, "method": method, "params": arguments}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, err := json.Marshal(command)
	if err == nil {
		_, err = b.commands.Write(append(text, 0))
	}
	if err == nil {
		err = b.replyPipe.SetReadDeadline(time.Now().Add(3 * time.Minute))
	}
	for err == nil {
		var reply struct {
			ID            int
			Result, Error json.RawMessage
		}
		if text, err = b.replies.ReadBytes(0); err == nil {
			err = json.Unmarshal(text[:len(text)-1], &reply)
		}
		switch {
		case reply.ID != b.calls:
		case reply.Error != nil:
			return fmt.Errorf("%s: %s", method, reply.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(reply.Result, result)
		}
	}
	return fmt.Errorf("%s: %w", method, err)
}

// open shows a page in a window of some width, with a light or dark scheme.
func (b *browser) open(t *testing.T, url string, width int, scheme string) {
	t.Helper()
	b.run(t, "window.left = true")
	testbed.Must(t, b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": false}, nil))
	testbed.Must(t, b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}}, nil))
	testbed.Must(t, b.call("Page.navigate", params{"url": url}, nil))
	b.await(t, `!window.left && document.readyState`, "complete")
}

// evaluate returns a script's result as text.
func (b *browser) evaluate(script string) (string, error) {
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	err := b.call("Runtime.evaluate", params{"expression": script, "returnByValue": true}, &reply)
	if err == nil && reply.ExceptionDetails != nil {
		err = fmt.Errorf("%s: %s", script, reply.ExceptionDetails)
	}
	return fmt.Sprint(reply.Result.Value), err
}

func (b *browser) run(t *testing.T, script string) string {
	t.Helper()
	result, err := b.evaluate(script)
	testbed.Must(t, err)
	return result
}

func (b *browser) want(t *testing.T, script, want string) {
	t.Helper()
	if got := b.run(t, script); got != want {
		t.Errorf("%s is %q, want %q", script, got, want)
	}
}

func (b *browser) await(t *testing.T, script, want string) {
	t.Helper()
	testbed.Must(t, testbed.Eventually(t.Context(), func(context.Context) error {
		got, err := b.evaluate(script)
		if err == nil && got != want {
			return fmt.Errorf("%s is %q, want %q", script, got, want)
		}
		return err
	}))
}

// screenshot writes the whole page, if the flag asks for that.
func (b *browser) screenshot(t *testing.T, name string) {
	t.Helper()
	if *keep != "" {
		var picture struct{ Data []byte }
		testbed.Must(t, b.call("Page.captureScreenshot", params{"captureBeyondViewport": true}, &picture))
		testbed.Must(t, os.WriteFile(filepath.Join(*keep, name+".png"), picture.Data, 0o600))
	}
}

//go:build e2e

// Package page_test shows the debug page to a real browser.
package page_test

import (
	"bytes"
	"context"
	"flag"
	"image"
	"image/color"
	"image/png"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/adapter/debug"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
	"github.com/plumbline/plumbline/test/testbed"
)

var keep = flag.String("screenshots", "", "keep the screenshots in this folder")

const metrics = `
  - name: queue-depth
    prometheus: {query: 'sum(queue_messages{namespace="<<namespace>>", queue="<<queue>>"})'}
  - name: gateway-errors
    prometheus: {query: 'sum(rate(requests_total{code=~"502|503"}[2m]))'}
    onEmpty: zero
    zeroIf: requests_total
  - name: checkout-latency
    prometheus: {query: 'max(checkout_seconds)'}
  - name: shop-memory
    cloudwatch: {namespace: ContainerInsights, metricName: pod_memory_utilization, dimensions: {PodName: shop}, stat: Average, unit: Count}
  - name: worker-backlog
    prometheus: {query: 'sum(worker_backlog)'}
  - name: nightly-jobs
    prometheus: {query: 'sum(jobs{name="</pre><img src=x>"})'}
`

// tenMinutes runs a shop for that long on a fake clock, and then replays the page's responses.
func tenMinutes(t *testing.T, paths ...string) string {
	responses, today := map[string]*httptest.ResponseRecorder{}, time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(today))
		r := rig.Start(t, metrics)
		r.CloudWatch.Generate(cwsim.Metric{
			Namespace: "ContainerInsights", Name: "pod_memory_utilization", Dimensions: map[string]string{"PodName": "shop"}, Unit: "Percent",
		}, cwsim.Constant(61))
		r.Prometheus.SetCounter(`requests_total{code="200"}`, 40)
		for i := range 40 {
			wave, latency := math.Sin(float64(i)/4), 0.25+float64(i%5)/50
			if i > 14 && i < 21 {
				latency = math.NaN()
			}
			r.Prometheus.SetGauge(`queue_messages{namespace="shop", queue="orders"}`, math.Round(400+300*wave))
			r.Prometheus.SetGauge(`queue_messages{namespace="shop", queue="refunds"}`, float64(i/3))
			r.Prometheus.SetGauge("checkout_seconds", latency)
			if i < 22 {
				r.Prometheus.SetGauge("worker_backlog", float64(100+20*i))
			} else {
				r.Prometheus.Stop("worker_backlog")
			}
			time.Sleep(rig.Period)
			r.External("queue-depth", "queue=orders")
			r.External("queue-depth", "queue=refunds")
			for _, metric := range []string{"gateway-errors", "checkout-latency", "shop-memory", "worker-backlog"} {
				r.External(metric, "")
			}
		}
		for _, path := range append(paths, "/style.css") {
			responses[path] = httptest.NewRecorder()
			debug.Handler(r.Engine).ServeHTTP(responses[path], httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil))
		}
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response := responses[r.URL.RequestURI()]
		if response == nil {
			t.Errorf("the browser asked for %s", r.URL)
			return
		}
		maps.Copy(w.Header(), response.Header())
		_, _ = w.Write(response.Body.Bytes())
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// browse returns the DOM as Chromium built it, and what the window looked like.
func browse(t *testing.T, name, url string, flags ...string) (string, image.Image) {
	t.Helper()
	chromium, err := testbed.LookPath("chromium")
	testbed.Must(t, err)
	profile, err := os.MkdirTemp("", "chromium")
	testbed.Must(t, err)
	defer os.RemoveAll(profile) // Not t.TempDir, which fails if a helper process is still writing.
	screenshot := filepath.Join(profile, name+".png")
	if *keep != "" {
		screenshot = filepath.Join(*keep, name+".png")
	}
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir="+profile, "--hide-scrollbars", "--window-size=1200,630", "--dump-dom", "--screenshot="+screenshot)
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var log bytes.Buffer
	command := exec.CommandContext(ctx, chromium, append(flags, url)...)
	command.Stderr = &log
	dom, err := command.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &log)
	}
	data, err := os.ReadFile(screenshot)
	testbed.Must(t, err)
	picture, err := png.Decode(bytes.NewReader(data))
	testbed.Must(t, err)
	return string(dom), picture
}

func TestThePageInChromium(t *testing.T) {
	const one = "/?q=refunds"
	url := tenMinutes(t, "/", one)
	for _, row := range []struct {
		name, path, scheme string
		background         color.RGBA
		inOrder            []string
	}{
		{"light", "/", "1", color.RGBA{0xf5, 0xf6, 0xf8, 0xff}, []string{
			"2 failing", "Answering", "shop-memory", "UnitMismatch", "Percent", "Fix:", "worker-backlog", "Stale",
			"checkout-latency", "gateway-errors", "Proved zero", "queue=orders", "nightly-jobs", "Not asked for", "&lt;img src=x&gt;",
		}},
		{"dark", one, "0", color.RGBA{0x11, 0x15, 0x1a, 0xff}, []string{
			`<details class="query" open="">`, "queue=refunds", ">13<", `queue="refunds"`, "As sent", "Raw series", "config.yaml:", "1 to 1 of 1",
		}},
	} {
		t.Run(row.name, func(t *testing.T) {
			dom, picture := browse(t, row.name, url+row.path, "--blink-settings=preferredColorScheme="+row.scheme)
			if got := color.RGBAModel.Convert(picture.At(2, 2)); got != row.background {
				t.Errorf("the background is %v, want %v", got, row.background)
			}
			rest := dom
			for _, text := range row.inOrder {
				var found bool
				if _, rest, found = strings.Cut(rest, text); !found {
					t.Fatalf("%q is missing or out of order in\n%s", text, dom)
				}
			}
		})
	}
}

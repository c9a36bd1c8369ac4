package main

import (
	"context"
	"crypto/tls"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/metrics/pkg/apis/external_metrics/v1beta1"

	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/testbed"
)

//go:embed config.yaml
var standaloneConfig string

const metricsPath = "/apis/external.metrics.k8s.io/v1beta1/namespaces/default/"

// pollPeriod is shorter than an HPA's, so that the page soon has something to draw.
const pollPeriod = 5 * time.Second

// examples are what the demo asks for, in order.
var examples = []struct{ metric, query, description string }{
	{"queue-depth", "?labelSelector=queue=orders", "a healthy Prometheus metric"},
	{"shop-memory", "", "a healthy CloudWatch metric"},
	{"gateway-errors", "", "no errors, and flowing requests prove that this means zero"},
	{"misspelled", "", "a typo in the query"},
	{"dead-exporter", "", "Prometheus still says 1000, but the exporter has stopped"},
	{"wrong-unit", "", "CloudWatch answers a wrong unit as it does an idle metric"},
	{"missing-dimension", "", "and likewise a dimension left out"},
}

// insecure is curl's -k, for the self-signed certificate of --standalone.
var insecure = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

// server is the adapter, running --standalone.
type server struct {
	*testbed.Process
	url, debugURL, configFile string
}

func standalone(ctx context.Context, bed *testbed.Bed, w io.Writer) error {
	prom, err := promtest.New()
	if err != nil {
		return err
	}
	defer prom.Close()
	fillPrometheus(prom)
	fillHistory(prom)
	sim := cwsim.New()
	fillCloudWatch(sim)
	promServer, simServer := httptest.NewServer(prom), httptest.NewServer(sim)
	defer promServer.Close()
	defer simServer.Close()

	s, err := serve(ctx, bed, strings.NewReplacer("PROMETHEUS_URL", promServer.URL, "CLOUDWATCH_URL", simServer.URL).Replace(standaloneConfig))
	if err != nil {
		return err
	}
	defer s.Kill()

	out := report.New(w)
	out.Line(0, report.Bold("Plumbline is serving from an embedded Prometheus and a simulated CloudWatch."))
	for _, example := range examples {
		answer, err := ask(ctx, s.url+metricsPath+example.metric+example.query)
		if err != nil {
			return err
		}
		out.Blank()
		out.Line(0, report.Bold(example.metric), report.Faint("("+example.description+")"))
		out.Line(4, answer)
	}
	out.Blank()
	replayCommand, err := replay(ctx, s.configFile, w)
	if err != nil {
		return err
	}
	// These lines are for pasting, so they must not be wrapped.
	fmt.Fprintf(w, nextSteps, s.url, metricsPath, s.debugURL, s.configFile, replayCommand)
	if err := out.Err(); err != nil {
		return err
	}
	poll(ctx, s)
	return nil
}

// poll asks for the examples as their HPAs would, until ctx ends. The debug page shows only what
// was asked for lately.
func poll(ctx context.Context, s *server) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, example := range examples {
			_, _ = ask(ctx, s.url+metricsPath+example.metric+example.query) // The page shows each failure.
		}
	}, pollPeriod)
}

const nextSteps = `
The data keeps moving. Ask as an HPA would:

  curl -sk '%[1]s%[2]squeue-depth?labelSelector=queue=mail'
  curl -sk '%[1]s%[2]swrong-unit'
  curl -sk '%[1]s/debug/queries'

Replay that day with another target, as a page:

  %[5]s --target checkout-requests=70 -o html > replay.html

Debug page:    %[3]s/
Configuration: %[4]s (edit it, and it reloads)

Press Ctrl-C to stop.
`

func serve(ctx context.Context, bed *testbed.Bed, config string) (*server, error) {
	binary, binaryErr := testbed.Binary()
	port, portErr := bed.FreePort()
	debugPort, debugPortErr := bed.FreePort()
	configFile := filepath.Join(bed.Dir(), "config.yaml")
	err := errors.Join(binaryErr, portErr, debugPortErr, os.WriteFile(configFile, []byte(config), 0o600))
	if err != nil {
		return nil, err
	}
	debugAddress := fmt.Sprintf("127.0.0.1:%d", debugPort)
	s := &server{url: fmt.Sprintf("https://127.0.0.1:%d", port), debugURL: "http://" + debugAddress, configFile: configFile}
	s.Process, err = bed.Run(ctx, testbed.Command{
		Program: binary,
		Args:    []string{"--standalone", "--config=" + configFile, fmt.Sprintf("--secure-port=%d", port), "--debug-address=" + debugAddress},
		Ready: func(ctx context.Context) error {
			code, body, err := get(ctx, s.url+"/readyz")
			if err == nil && code != http.StatusOK {
				return fmt.Errorf("not ready: %s", body)
			}
			return err
		},
	})
	return s, err
}

// ask returns the adapter's value, or its error message.
func ask(ctx context.Context, url string) (report.Span, error) {
	code, body, err := get(ctx, url)
	if err != nil {
		return report.Span{}, err
	}
	if code != http.StatusOK {
		var status metav1.Status
		err := json.Unmarshal(body, &status)
		return report.Warn(status.Message), err
	}
	var list v1beta1.ExternalMetricValueList
	if err := json.Unmarshal(body, &list); err != nil || len(list.Items) != 1 {
		return report.Span{}, fmt.Errorf("unexpected answer from %s: %s", url, body)
	}
	return report.Good(list.Items[0].Value.String()), nil
}

func get(ctx context.Context, url string) (code int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := insecure.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

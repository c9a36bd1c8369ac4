//go:build e2e

package install_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/test/testbed"
)

// released has the chart, the examples and the manual's configurations as v0.1.0 shipped them.
// Users have copied these files, so they are never edited.
const released = "testdata/v0.1.0"

// complete puts around an excerpt of the manual what its page leaves to the reader.
func complete(t *testing.T, excerpt string) string {
	t.Helper()
	const backends = `backends:
  - {name: prom, prometheus: {url: "http://127.0.0.1:9090"}}
  - {name: aws, cloudwatch: {region: eu-central-1}}
`
	switch text := strings.TrimSpace(excerpt); {
	case strings.Contains(text, "plumbline/metrics"):
		_, metrics, _ := strings.Cut(excerpt, "metrics.yaml: |\n")
		return read(t, released+"/manual/teams-1.yaml") + "---\n" + metrics
	case strings.Contains(text, "apiVersion: plumbline/v1"), strings.HasPrefix(text, "backends:"):
		return excerpt
	case strings.HasPrefix(text, "- name:"):
		return backends + "metrics:\n" + excerpt
	case strings.HasPrefix(text, "prometheus:"):
		return backends + "metrics:\n- name: guarded\n  " + strings.ReplaceAll(excerpt, "\n", "\n  ")
	default:
		return backends + excerpt
	}
}

func TestReleasedConfigurationsStillLoad(t *testing.T) {
	t.Parallel()
	binary, err := testbed.Binary()
	must(t, err)
	for file, metrics := range map[string]int{
		"examples/alb-5xx-ratio": 1, "examples/alb-requests-per-target": 1, "examples/container-insights-memory": 1,
		"examples/sqs-backlog": 1, "examples/plain-manifests": 0,
		"manual/cloudwatch-1": 1, "manual/cloudwatch-2": 1, "manual/cloudwatch-3": 1, "manual/cloudwatch-4": 2,
		"manual/configuration-1": 2, "manual/configuration-2": 2, "manual/configuration-3": 0, "manual/configuration-4": 1,
		"manual/custom-metrics-1": 1, "manual/custom-metrics-3": 1, "manual/fallback-1": 1, "manual/migrate-prometheus-adapter-1": 1,
		"manual/prometheus-1": 1, "manual/prometheus-2": 1, "manual/prometheus-3": 1, "manual/prometheus-4": 1, "manual/prometheus-5": 0,
		"manual/readme-1": 1, "manual/teams-1": 0, "manual/teams-2": 2,
	} {
		t.Run(file, func(t *testing.T) {
			text := complete(t, read(t, filepath.Join(released, file+".yaml")))
			var report struct {
				OK      bool
				Metrics []struct{ Metric string }
			}
			must(t, json.Unmarshal([]byte(shell{}.run(t, binary, "check", "--config", write(t, text), "-o", "json")), &report))
			if !report.OK || len(report.Metrics) != metrics {
				t.Errorf("got %+v, want %d sound metrics from:\n%s", report, metrics, text)
			}
		})
	}
}

func TestReleasedValuesStillRender(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name  string
		flags []string
		want  string
	}{
		{"a copy of the chart's values", []string{"-f", released + "/chart/values.yaml"}, "kind: Deployment"},
		{"those of the page on monitoring", []string{"-f", released + "/monitoring-values.yaml"}, "kind: ServiceMonitor"},
		{"the README's command", []string{
			"--set", "image.repository=team/plumbline", "--set-file", "config=" + released + "/manual/readme-1.yaml",
		}, "name: queue-depth"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if manifests := render(t, "", test.flags...); !strings.Contains(manifests, test.want) {
				t.Errorf("there is no %q in:\n%s", test.want, manifests)
			}
		})
	}
}

func TestHelmUpgradesTheReleasedChart(t *testing.T) {
	r := newRelease(t, "upgraded")
	old := release{r.namespace, r.port, released + "/chart"}
	old.upgrade(t, answerValues)
	p := runPod(t, r.namespace)
	awaitAPIs(t, allAPIs...)
	const state = `{.metadata.uid} {.spec} {.status.conditions}`
	before := field(t, externalAPIService, state)

	// With --reuse-values, the chart does not get the defaults of the values that it has added.
	for _, flags := range [][]string{{"--reuse-values"}, nil} {
		r.upgrade(t, answerValues, flags...)
		if after := field(t, externalAPIService, state); after != before {
			t.Errorf("with %v, the APIService was\n%s\nand is\n%s", flags, before, after)
		}
	}
	must(t, p.Stop())
	runPod(t, r.namespace)
	awaitAPIs(t, allAPIs...)
	awaitValue(t, "default", "answer", 42)
}

func TestARenderUpgradesThatOfTheReleasedChart(t *testing.T) {
	r := newRenderedRelease(t, "rendered-upgrade")
	r.chart = released + "/chart"
	r.sync(t)
	old := runPod(t, r.namespace)
	awaitAPIs(t, allAPIs...)

	r.chart = chart
	r.sync(t)
	fresh, command := preparePod(t, r.namespace, freePort(t))
	_, err := testbed.ForTest(t).Run(t.Context(), command)
	must(t, err)
	// During the rollout the Service leads to both.
	for _, p := range []*pod{old, fresh} {
		_, err := served(t, p)
		must(t, err)
	}
	for _, api := range allAPIs {
		must(t, cluster.Available(t.Context(), api))
	}
	awaitValue(t, "default", "answer", 42)
}

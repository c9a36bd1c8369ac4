//go:build e2e

package imports_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/test/testbed"
)

const helmRelease = `
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: adapter}
spec:
  chart: {spec: {chart: prometheus-adapter}}
  values:
    replicas: "1"
    hostNetwork: {enabled: true}
    customLabels: {team: ops}
    prometheus: {url: %q, port: 0}
    rules:
      external:
        - seriesQuery: consumer_lag
          resources: {namespaced: false}
          metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>})`

// What convert prints goes through the real chart, and the adapter serves what the chart renders.
func TestValuesOfPrometheusAdapter(t *testing.T) {
	ctx, release := t.Context(), filepath.Join(t.TempDir(), "release.yaml")
	must(t, os.WriteFile(release, fmt.Appendf(nil, helmRelease, prometheus.URL), 0o600))
	succeed := func(args ...string) string {
		t.Helper()
		out, log, status := plumbline(t, "", args...)
		if status != 0 {
			t.Fatalf("%s exits with %d: %s%s", args[0], status, out, log)
		}
		return out
	}
	feeder.Set(`consumer_lag{topic="orders"}`, 30)
	feeder.Set(`consumer_lag{topic="mail"}`, 500)
	must(t, feeder.Flush(ctx))
	succeed("check", "--config", release)

	program, err := testbed.LookPath("helm")
	must(t, err)
	helm := exec.CommandContext(ctx, program, "template", "adapter", "../../../deploy/helm/plumbline", "--values", "-")
	helm.Env, helm.Stdin, helm.Stderr = testbed.Environ(), strings.NewReader(succeed("convert", release)), t.Output()
	rendered, err := helm.Output()
	must(t, err)
	startAdapter(t, testbed.AdapterOptions{Config: string(rendered)})
	w := deploy(t, newHPA("values", "consumer", testbed.ExternalMetric("consumer_lag", "topic=orders", testbed.AverageValue("10")), nil))
	must(t, w.WaitForReplicas(ctx, 3))

	if out := succeed("compare", "--config", release, "--kubeconfig", cluster.Kubeconfig, "-n", "values"); !strings.Contains(out, "Same") {
		t.Errorf("compare does not find the same value:\n%s", out)
	}
}

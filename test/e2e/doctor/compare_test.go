//go:build e2e

package doctor_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/adapter/tools/compare"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/testbed"
)

func configFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return "--config=" + path
}

func outcomes(t *testing.T, run outcome, status int, want map[string]compare.Outcome) {
	t.Helper()
	report, got := decode[compare.Report](t, run), map[string]compare.Outcome{}
	for _, c := range report.Metrics {
		got[c.Metric] = c.Outcome
	}
	if diff := cmp.Diff(want, got); diff != "" || run.status != status {
		t.Fatalf("want status %d\n%s\n%s", status, diff, run)
	}
}

// cloudWatch serves a metric that is published in Percent.
func cloudWatch(t *testing.T) (url string) {
	sim := cwsim.New()
	sim.Generate(cwsim.Metric{
		Namespace: "ContainerInsights", Name: "pod_memory_utilization", Unit: "Percent", Dimensions: map[string]string{"PodName": "shop"},
	}, cwsim.Constant(80))
	server := httptest.NewServer(sim)
	t.Cleanup(server.Close)
	return server.URL
}

// applyExternalMetric declares that metric as k8s-cloudwatch-adapter's users do.
func applyExternalMetric(t *testing.T, namespace, unit string) {
	t.Helper()
	must(t, cluster.Apply(t.Context(), "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/externalmetrics.metrics.aws", `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: externalmetrics.metrics.aws}
spec:
  group: metrics.aws
  scope: Namespaced
  names: {kind: ExternalMetric, plural: externalmetrics}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`))
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		return cluster.Apply(ctx, "/apis/metrics.aws/v1alpha1/namespaces/"+namespace+"/externalmetrics/memory", `
apiVersion: metrics.aws/v1alpha1
kind: ExternalMetric
metadata: {name: memory}
spec:
  queries:
    - id: memory
      metricStat:
        metric: {namespace: ContainerInsights, metricName: pod_memory_utilization, dimensions: [{name: PodName, value: shop}]}
        period: 60
        stat: Average
        unit: `+unit)
	}))
}

func TestCompareWithAnOldAdapter(t *testing.T) {
	other.replacePlumbline(t)
	config := configFile(t, fmt.Sprintf(configuration, prometheus.URL))
	// No HPA may resize its workload, or the pods would change under the comparison.
	fixed := func(s *scene) *scene {
		s.hpa.Spec.MinReplicas, s.hpa.Spec.MaxReplicas = new(int32(2)), 2
		return s.start()
	}

	t.Run("the same answers, then a few that differ", func(t *testing.T) {
		s := fixed(newScene(t, level, hits, busy, cpu))
		pods := s.pods()
		for key, value := range map[string]string{"/level": "21", "/hits/shop": "20", "/busy/" + pods[0]: "10", "/busy/" + pods[1]: "10"} {
			other.values.Store(s.namespace+key, value)
		}
		outcomes(t, plumbline(t, cluster.Identity, "compare", config, "-A", "-o", "json"), 0,
			map[string]compare.Outcome{"level{queue=orders}": compare.Same, "hits of Service/shop": compare.Same, "busy": compare.Same})

		// The mean of the pods stays the same.
		other.values.Store(s.namespace+"/busy/"+pods[0], "5")
		other.values.Store(s.namespace+"/busy/"+pods[1], "15")
		run := plumbline(t, cluster.Identity, "compare", config, "-n", s.namespace, "--tolerance=1%")
		t.Log(run)
		readable(t, run)
		must(t, says(run.String(), "exit status 1", "served by old-adapter", "level{queue=orders} 21 20 Differs (-4.76%)",
			"hits of Service/shop 20 20 Same", "busy 10/pod 10/pod Differs", pods[0]+": installed 5, Plumbline 10 (+100%)", "2 of 3 metrics"))
	})

	t.Run("a wrong unit, which the old adapter answers with 0", func(t *testing.T) {
		s := fixed(newScene(t, testbed.ExternalMetric("memory", "", testbed.AverageValue("20"))))
		env := cwsim.Env(cloudWatch(t))
		args := list("compare", "--watch-externalmetrics", "--kubeconfig", cluster.Kubeconfig, "-n", s.namespace)
		applyExternalMetric(t, s.namespace, "Count")
		run := plumblineIn(t, env, args...)
		t.Log(run)
		must(t, says(run.String(), "exit status 1", "memory 0 UnitMismatch PlumblineFails", "Percent"))

		applyExternalMetric(t, s.namespace, "Percent")
		other.values.Store(s.namespace+"/memory", "80")
		must(t, says(plumblineIn(t, env, args...).String(), "exit status 0", "memory 80 80 Same"))
	})
}

func TestCompareNeverTakesAFallbackForAnAnswer(t *testing.T) {
	t.Parallel()
	s := newScene(t, testbed.ExternalMetric("guarded", "", testbed.AverageValue("10")))
	neverScaleUp(s)
	must(t, s.start().WaitForActive(t.Context()))
	outcomes(t, plumbline(t, cluster.Identity, "compare", "--config", adapter.ConfigFile, "-n", s.namespace, "-o", "json"), 1,
		map[string]compare.Outcome{"guarded": compare.BothFail})
}

func TestCompareReadsTeamConfigMapsAndWritesNoEvent(t *testing.T) {
	t.Parallel()
	// The metric that differs keeps the command running for longer than a server takes to write one.
	s := newScene(t, level, testbed.ExternalMetric("queue-depth", "", testbed.AverageValue("10"))).start()
	_, err := cluster.Client.CoreV1().ConfigMaps(s.namespace).Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "metrics", Labels: map[string]string{"plumbline/metrics": "true"}},
		Data: map[string]string{"metrics.yaml": `
metrics:
  - {name: queue-depth, prometheus: {query: vector(50)}}
  - {name: level, prometheus: {query: rate()}}`},
	}, metav1.CreateOptions{})
	must(t, err)
	args := list("compare", "--watch-configmaps", "-n", s.namespace, "-o", "json", configFile(t, fmt.Sprintf(`
apiVersion: plumbline/v1
backends: [{name: prom, prometheus: {url: %q, timeout: 20s}, tenants: {namespaces: ["*"]}}]`, prometheus.URL)))

	run := plumbline(t, cluster.Identity, args...)
	outcomes(t, run, 1, map[string]compare.Outcome{"queue-depth": compare.Differs, "level{queue=orders}": compare.PlumblineFails})
	if events, err := cluster.Events(t.Context(), s.namespace, "ConfigMap", "metrics"); err != nil || len(events) > 0 {
		t.Errorf("events %v, error %v", events, err)
	}
	must(t, says(run.stderr, "warning: configmap/"+s.namespace+"/metrics[metrics.yaml]:4:"))
	if strings.Contains(run.stderr, ".go:") {
		t.Errorf("the server's log is on standard error:\n%s", run.stderr)
	}
	must(t, says(plumbline(t, s.tenant(viewRules...), args...).String(), "exit status 1", "loading team ConfigMaps: cannot list ConfigMaps"))
}

// Rules define no metric until their series have been discovered, so the command must wait for that.
func TestCompareReadsPrometheusAdaptersRules(t *testing.T) {
	t.Parallel()
	s := newScene(t, level, busy).start()
	rules := configFile(t, `
rules:
  - seriesQuery: busy
    resources: {template: "<<.Resource>>"}
    metricsQuery: sum by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})
externalRules:
  - seriesQuery: level
    resources: {template: "<<.Resource>>"}
    metricsQuery: <<.Series>>{<<.LabelMatchers>>}`)
	outcomes(t, plumbline(t, cluster.Identity, "compare", rules, "--prometheus-url", prometheus.URL, "-n", s.namespace, "-o", "json"), 0,
		map[string]compare.Outcome{"level{queue=orders}": compare.Same, "busy": compare.Same})
}

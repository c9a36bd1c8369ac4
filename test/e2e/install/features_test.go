//go:build e2e

package install_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/testbed"
)

// Each feature is installed alone, so that another's permissions cannot make up for its own.
func TestEachFeatureHasThePermissionsItNeeds(t *testing.T) {
	const backend = `[{name: prom, prometheus: {url: "PROMETHEUS", timeout: 20s}, tenants: {namespaces: ["*"]}}]`
	sim := cwsim.New()
	aws := httptest.NewServer(sim)
	defer aws.Close()
	defineResource(t, "metrics.aws", "v1alpha1", "ExternalMetric")

	for i, test := range []struct {
		name, values string
		check        func(t *testing.T, p *pod)
	}{
		{"custom metrics", `
config:
  backends: ` + backend + `
  metrics:
    - {name: load, object: {resource: Pod, label: pod}, prometheus: {query: 'load{namespace="<<namespace>>"}'}}
    - {name: lag, object: {resource: deployments, label: deployment}, prometheus: {query: 'lag{namespace="<<namespace>>"}'}}
    - {name: hits, object: {resource: services}, prometheus: {query: vector(30)}}
`, servesCustomMetrics},
		{"a fallback, and the viewer's role", `
config:
  backends: ` + backend + `
  metrics: [{name: orders, prometheus: {query: rate()}, fallback: {replicas: 4}}]
`, fallsBackAndShowsIt},
		{"team ConfigMaps", `
watchConfigMaps: true
config: {backends: ` + backend + `}
`, servesTeams},
		{"ExternalMetric objects", fmt.Sprintf(`
watchExternalMetrics: true
unconfinedImports: true
externalMetricsAllowedRoles: ["arn:aws:iam::123456789012:role/a", "arn:aws:iam::123456789012:role/b"]
env: [{name: AWS_ENDPOINT_URL, value: %q}, {name: AWS_REGION, value: %s}]
`, aws.URL, cwsim.Region), func(t *testing.T, _ *pod) { servesExternalMetricObjects(t, sim) }},
		{"prometheus-adapter's rules", `
extraArgs: ["--prometheus-url=PROMETHEUS", --metrics-relist-interval=1s, --metrics-max-age=1m]
config:
  rules:
    - seriesQuery: '{__name__="sessions"}'
      resources: {overrides: {namespace: {resource: namespace}, pod: {resource: pod}}}
      metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)
`, func(t *testing.T, _ *pod) { scalesOnPods(t, "rules", "sessions") }},
		{"CPU and memory, from cAdvisor's series", `
apis: [external, custom, resource]
config: {backends: ` + backend + `}
`, servesUsage},
		{"HPA annotations", `
watchHPAAnnotations: true
unconfinedImports: true
extraArgs: ["--prometheus-server=PROMETHEUS"]
`, func(t *testing.T, _ *pod) { servesAnnotationsIn(t, "annotations") }},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRelease(t, fmt.Sprintf("feature-%d", i))
			r.upgrade(t, test.values)
			p := runPod(t, r.namespace)
			awaitAPIs(t, allAPIs...)
			test.check(t, p)
			if log := p.Log(); strings.Contains(log, "is forbidden") {
				t.Errorf("the adapter was refused something:\n%s", log)
			}
		})
	}
}

// defineResource installs a CRD that takes any content.
func defineResource(t *testing.T, group, version, kind string) {
	t.Helper()
	plural := strings.ToLower(kind) + "s"
	apply(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]s, kind: %[4]s}
  versions:
    - {name: %[3]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, plural, group, version, kind))
	eventually(t, func(ctx context.Context) error {
		_, err := cluster.Get(ctx, fmt.Sprintf("/apis/%s/%s/%s", group, version, plural))
		return err
	})
}

func scalesOnPods(t *testing.T, namespace, metric string) {
	t.Helper()
	w := deploy(t, testbed.WorkloadSpec{Namespace: namespace, Name: "web", MaxReplicas: 2,
		Metrics: metrics(testbed.PodsMetric(metric, "", testbed.AverageValue("10")))})
	pods, err := w.Pods(t.Context())
	must(t, err)
	feed(t, fmt.Sprintf(`%s{namespace=%q, pod=%q}`, metric, namespace, pods[0]), 20)
	must(t, w.WaitForReplicas(t.Context(), 2))
}

func servesCustomMetrics(t *testing.T, _ *pod) {
	const ns = "custom"
	ctx := t.Context()
	scalesOnPods(t, ns, "load")

	feed(t, fmt.Sprintf(`lag{namespace=%q, deployment="web"}`, ns), 40)
	byDeployment := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "reader", Metrics: metrics(
		testbed.ObjectMetric(testbed.Object{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, "lag", "", testbed.AverageValue("10")))})
	byService := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "cache", Metrics: metrics(
		testbed.ObjectMetric(testbed.Object{APIVersion: "v1", Kind: "Service", Name: "web"}, "hits", "", testbed.AverageValue("10")))})

	must(t, byDeployment.WaitForReplicas(ctx, 4))
	must(t, byService.WaitForReplicas(ctx, 3))
}

func fallsBackAndShowsIt(t *testing.T, p *pod) {
	ctx := t.Context()
	w := deploy(t, testbed.WorkloadSpec{Namespace: "fallback", Name: "checkout",
		Metrics: metrics(testbed.ExternalMetric("orders", "", testbed.AverageValue("10")))})
	must(t, w.WaitForReplicas(ctx, 4))

	viewer, err := cluster.ServiceAccount(ctx, "fallback", "viewer")
	must(t, err)
	stranger, err := cluster.ServiceAccount(ctx, "fallback", "stranger")
	must(t, err)
	kubectl(t, "create", "clusterrolebinding", "viewer", "--clusterrole=plumbline-viewer", "--serviceaccount=fallback:viewer")
	for path, want := range map[string]string{"/debug/queries": "checkout", "/metrics": "plumbline_metric_fallback{"} {
		eventually(t, func(ctx context.Context) error {
			body, err := fetch(ctx, "https://"+p.address+path, viewer.Config.BearerToken)
			if err == nil && !strings.Contains(body, want) {
				return fmt.Errorf("%s does not have %q", path, want)
			}
			return err
		})
		_, err := fetch(ctx, "https://"+p.address+path, stranger.Config.BearerToken)
		wantRefusal(t, err, "403")
	}
}

func servesUsage(t *testing.T, _ *pod) {
	awaitAPIs(t, testbed.ResourceV1beta1)
	web, err := cluster.Deploy(t.Context(), testbed.WorkloadSpec{Namespace: "usage", Name: "web"})
	must(t, err)
	pods, err := web.Pods(t.Context())
	must(t, err)
	labels := fmt.Sprintf(`{namespace="usage",pod=%q,container="app"}`, pods[0])
	feed(t, "container_cpu_usage_seconds_total"+labels, 0)
	feed(t, "container_memory_working_set_bytes"+labels, 64<<20)
	eventually(t, func(ctx context.Context) error {
		if _, err := cluster.Get(ctx, testbed.ResourceV1beta1.Path()+"/nodes"); err != nil {
			return err
		}
		top, err := shell{}.try("kubectl", "top", "pods", "-n", "usage")
		if err == nil && !strings.Contains(top, "64Mi") {
			err = fmt.Errorf("kubectl top prints %s", top)
		}
		return err
	})
	if roles := kubectl(t, "get", "clusterroles", "-l", "rbac.authorization.k8s.io/aggregate-to-view=true", "-o", "name"); !strings.Contains(roles, "plumbline-usage-reader") {
		t.Errorf("the role view is made of %s", roles)
	}
}

func servesTeams(t *testing.T, _ *pod) {
	const ns = "team"
	must(t, cluster.Namespace(t.Context(), ns))
	apply(t, `
apiVersion: v1
kind: ConfigMap
metadata: {name: metrics, namespace: team, labels: {plumbline/metrics: "true"}}
data:
  metrics.yaml: |
    apiVersion: plumbline/v1
    metrics:
      - {name: sound, prometheus: {query: vector(7)}}
      - {name: faulty, prometheus: {query: rate()}, fallback: {replicas: 3}}
`)
	awaitValue(t, ns, "sound", 7)
	w := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "worker",
		Metrics: metrics(testbed.ExternalMetric("faulty", "", testbed.AverageValue("10")))})
	must(t, w.WaitForReplicas(t.Context(), 3))
	eventually(t, func(ctx context.Context) error {
		events, err := cluster.Events(ctx, ns, "ConfigMap", "metrics")
		if err == nil && len(events) == 0 {
			return fmt.Errorf("the faulty ConfigMap in %s has no event", ns)
		}
		return err
	})
}

func servesExternalMetricObjects(t *testing.T, sim *cwsim.Sim) {
	must(t, cluster.Namespace(t.Context(), "aws"))
	sim.Generate(cwsim.Metric{Namespace: "Shop", Name: "Backlog", Unit: "Count", Dimensions: map[string]string{"Queue": "orders"}}, cwsim.Constant(500))
	apply(t, `
apiVersion: metrics.aws/v1alpha1
kind: ExternalMetric
metadata: {name: backlog, namespace: aws}
spec:
  queries:
    - id: backlog
      metricStat:
        metric: {namespace: Shop, metricName: Backlog, dimensions: [{name: Queue, value: orders}]}
        period: 60
        stat: Average
        unit: Count
`)
	awaitValue(t, "aws", "backlog", 500)
}

func servesAnnotationsIn(t *testing.T, ns string) {
	feed(t, `annotated_jobs{}`, 30)
	external := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "external",
		Metrics: metrics(testbed.ExternalMetric("jobs", "type=prometheus", testbed.AverageValue("10")))})
	kubectl(t, "-n", ns, "annotate", "hpa", "external", "metric-config.external.jobs.prometheus/query=sum(annotated_jobs)")
	must(t, external.WaitForReplicas(t.Context(), 3))

	// This one is divided by the workload's size.
	object := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "object", MaxReplicas: 2,
		Metrics: metrics(testbed.ObjectMetric(testbed.Object{APIVersion: "v1", Kind: "Pod", Name: "any"}, "share", "", testbed.Value("15")))})
	kubectl(t, "-n", ns, "annotate", "hpa", "object",
		"metric-config.object.share.prometheus/query=sum(annotated_jobs)", "metric-config.object.share.prometheus/per-replica=true")
	must(t, object.WaitForReplicas(t.Context(), 2))
}

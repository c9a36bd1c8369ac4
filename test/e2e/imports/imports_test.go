//go:build e2e

// Package imports_test shows the real HPA controller scaling on other adapters' objects, and on what
// plumbline convert makes of KEDA's. The tests share a control plane, and each runs its own adapter.
package imports_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/config/compat/cloudwatchadapter"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/testbed"
)

var (
	cluster    *testbed.Cluster
	prometheus *testbed.TSDB
	feeder     *testbed.Feeder

	must = testbed.Must
)

func TestMain(m *testing.M) {
	testbed.Main(m, func(ctx context.Context, bed *testbed.Bed) (err error) {
		if cluster, err = bed.Cluster(ctx); err != nil {
			return err
		}
		if prometheus, err = bed.Prometheus(ctx); err == nil {
			feeder = prometheus.Feed(time.Second)
		}
		return err
	})
}

func startAdapter(t *testing.T, options testbed.AdapterOptions) {
	t.Helper()
	adapter, err := cluster.Adapter(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(adapter.Unregister(context.Background()), adapter.Stop())) })
}

// deploy creates a Deployment, and then an HPA of the same name and namespace.
func deploy(t *testing.T, hpa *autoscalingv2.HorizontalPodAutoscaler) *testbed.Workload {
	t.Helper()
	w, err := cluster.Deploy(t.Context(), testbed.WorkloadSpec{Namespace: hpa.Namespace, Name: hpa.Name})
	must(t, err)
	_, err = cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(hpa.Namespace).Create(t.Context(), hpa, metav1.CreateOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, w.DeleteHPA(context.Background())) })
	return w
}

func newHPA(namespace, name string, metric autoscalingv2.MetricSpec, annotations map[string]string) *autoscalingv2.HorizontalPodAutoscaler {
	hpa := testbed.WorkloadSpec{Namespace: namespace, Name: name, Metrics: []autoscalingv2.MetricSpec{metric}}.HPA()
	hpa.Annotations = annotations
	return hpa
}

// create tries until the resource is served, which a new CRD's is not at once.
func create(t *testing.T, resource schema.GroupVersionResource, text string) {
	t.Helper()
	client, err := dynamic.NewForConfig(cluster.Config)
	must(t, err)
	var object unstructured.Unstructured
	must(t, yaml.Unmarshal([]byte(text), &object))
	objects := client.Resource(resource).Namespace(object.GetNamespace())
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		_, err := objects.Create(ctx, &object, metav1.CreateOptions{})
		return err
	}))
	t.Cleanup(func() { must(t, objects.Delete(context.Background(), object.GetName(), metav1.DeleteOptions{})) })
}

const externalMetricCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: externalmetrics.metrics.aws}
spec:
  group: metrics.aws
  scope: Namespaced
  names: {kind: ExternalMetric, plural: externalmetrics}
  versions:
    - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

const memoryMetric = `
apiVersion: metrics.aws/v1alpha1
kind: ExternalMetric
metadata: {namespace: aws, name: %s}
spec:
  resource: {resource: deployment}
  queries:
    - id: memory
      metricStat:
        metric:
          namespace: ContainerInsights
          metricName: pod_memory_utilization
          dimensions: [{name: PodName, value: shop}]
        period: 60
        stat: Average
        unit: %s`

func TestExternalMetrics(t *testing.T) {
	ctx, sim := t.Context(), cwsim.New()
	server := httptest.NewServer(sim)
	t.Cleanup(server.Close)
	sim.Generate(cwsim.Metric{Namespace: "ContainerInsights", Name: "pod_memory_utilization", Unit: "Percent", Dimensions: map[string]string{"PodName": "shop"}}, cwsim.Constant(80))
	var env []string
	for name, value := range cwsim.Env(server.URL) {
		env = append(env, name+"="+value)
	}
	// It has no --config, has the old adapter's arguments, and gets ready before there is a CRD.
	startAdapter(t, testbed.AdapterOptions{
		Flags: []string{"/adapter", "--cert-dir=" + t.TempDir(), "--logtostderr=true", "--v=2", "--watch-externalmetrics", "--unconfined-imports"},
		Env:   env,
		Rules: []rbacv1.PolicyRule{{APIGroups: []string{cloudwatchadapter.Group}, Resources: []string{"externalmetrics"}, Verbs: []string{"list", "watch"}}},
	})
	right := deploy(t, newHPA("aws", "right", testbed.ExternalMetric("memory", "app=shop", testbed.AverageValue("20")), nil))
	wrong := deploy(t, newHPA("aws", "wrong", testbed.ExternalMetric("memory-as-count", "", testbed.AverageValue("20")), nil))
	_, err := right.WaitForFailure(ctx, "NotConfigured: ")
	must(t, err)
	must(t, wrong.Scale(ctx, 3))

	create(t, schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}, externalMetricCRD)
	create(t, cloudwatchadapter.Resource, fmt.Sprintf(memoryMetric, "memory", "Percent"))
	create(t, cloudwatchadapter.Resource, fmt.Sprintf(memoryMetric, "memory-as-count", "Count"))

	must(t, right.WaitForReplicas(ctx, 4))
	message, err := wrong.WaitForFailure(ctx, "UnitMismatch: ", "Percent")
	must(t, err)
	t.Log(message)
	must(t, wrong.Holds(ctx, 3, 5))
}

func TestHPAAnnotations(t *testing.T) {
	ctx := t.Context()
	feeder.Set(`jobs{queue="orders"}`, 60)
	feeder.Set(`jobs{queue="mail"}`, 30)
	startAdapter(t, testbed.AdapterOptions{Flags: []string{
		"--watch-hpa-annotations", "--unconfined-imports", "--prometheus-server=" + prometheus.URL, "--metrics-ttl=15m", "--enable-custom-metrics-api",
	}})
	external := func(queue string, more map[string]string) *testbed.Workload {
		more["metric-config.external.jobs.prometheus/query"] = `sum(jobs{queue="` + queue + `"})`
		return deploy(t, newHPA("annotated", queue, testbed.ExternalMetric("jobs", "type=prometheus,queue="+queue, testbed.AverageValue("10")), more))
	}
	perReplica := func(name string, described testbed.Object) *testbed.Workload {
		return deploy(t, newHPA("annotated", name, testbed.ObjectMetric(described, "jobs", "", testbed.Value("15")), map[string]string{
			"metric-config.object.jobs.prometheus/query":       `sum(jobs{queue="orders"})`,
			"metric-config.object.jobs.prometheus/per-replica": "true",
		}))
	}
	orders, mail := external("orders", map[string]string{}), external("mail", map[string]string{})
	astray := external("astray", map[string]string{"metric-config.external.jobs.prometheus/prometheus-server": prometheus.URL + "/elsewhere"})
	onPod := perReplica("on-pod", testbed.Object{APIVersion: "v1", Kind: "Pod", Name: "does-not-exist"})
	onLease := perReplica("on-lease", testbed.Object{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Name: "any"})

	must(t, orders.WaitForReplicas(ctx, 6))
	must(t, mail.WaitForReplicas(ctx, 3))
	_, err := astray.WaitForFailure(ctx, "InvalidConfig: ", "no server with that URL")
	must(t, err)
	must(t, onPod.WaitForReplicas(ctx, 4))
	must(t, onLease.WaitForReplicas(ctx, 4))
	must(t, onPod.Holds(ctx, 4, 5))
}

const scaledObject = `
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {namespace: keda, name: worker}
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: %d
  maxReplicaCount: 9
  fallback: {failureThreshold: 0, replicas: 7}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp: {policies: [{type: Pods, value: 10, periodSeconds: 1}]}
  triggers:
    - type: prometheus
      metadata: {serverAddress: %q, query: sum(backlog), threshold: "10"}`

// plumbline runs a command, and returns what it has printed and its exit status.
func plumbline(t *testing.T, stdin string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	binary, err := testbed.Binary()
	must(t, err)
	var out, log bytes.Buffer
	command := exec.CommandContext(t.Context(), binary, args...)
	command.Env, command.Stdin, command.Stdout, command.Stderr = testbed.Environ(), strings.NewReader(stdin), &out, &log
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return out.String(), log.String(), command.ProcessState.ExitCode()
}

func TestConvertedScaledObject(t *testing.T) {
	ctx, input := t.Context(), fmt.Sprintf(scaledObject, 2, prometheus.URL)
	all, log, status := plumbline(t, input, "convert", "-")
	if status != 0 {
		t.Fatalf("convert exits with %d: %s", status, log)
	}
	path := filepath.Join(t.TempDir(), "converted.yaml")
	must(t, os.WriteFile(path, []byte(all), 0o600))
	if out, log, status := plumbline(t, "", "check", "--config", path); status != 0 {
		t.Fatalf("check exits with %d: %s%s", status, out, log)
	}
	manifest, _, _ := plumbline(t, input, "convert", "-", "--only", "hpas")
	var hpa autoscalingv2.HorizontalPodAutoscaler
	must(t, yaml.UnmarshalStrict([]byte(manifest), &hpa))

	feeder.Set("backlog", 40)
	startAdapter(t, testbed.AdapterOptions{Config: all})
	w := deploy(t, &hpa)
	must(t, w.WaitForReplicas(ctx, 4))

	feeder.Set("backlog", -1)
	must(t, w.WaitForReplicas(ctx, 7))
	_, err := w.WaitForFailure(ctx, "OutOfRange: ", "the fallback of 7 replicas")
	must(t, err)

	feeder.Set("backlog", 0)
	must(t, w.WaitForReplicas(ctx, 2))
}

func TestCommandsRefusePlainly(t *testing.T) {
	serve := []string{"serve", "--standalone"}
	tests := []struct {
		name, stdin string
		args        []string
		want        string
	}{
		{"convert names a loss", fmt.Sprintf(scaledObject, 10, prometheus.URL), []string{"convert", "-"}, "standard input:2: ScaledObject worker\n  lost: maxReplicaCount"},
		{"convert without a file", "", []string{"convert"}, "give a file"},
		{"a file that is missing", "", []string{"convert", "missing.yaml"}, "missing.yaml"},
		{"another collector's flag", "", append(serve, "--skipper-ingress-metrics"), "--skipper-ingress-metrics is not supported"},
		{"an API turned off the old way", "", append(serve, "--enable-custom-metrics-api=false"), "--apis"},
		{"a server without the annotations", "", append(serve, "--prometheus-server="+prometheus.URL), "add --watch-hpa-annotations"},
		{"a pattern that is none", "", append(serve, "--watch-externalmetrics", "--externalmetrics-allowed-roles=admin"), "is not a pattern"},
		{"objects without a cluster", "", append(serve, "--watch-externalmetrics"), "needs a cluster"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if _, log, status := plumbline(t, test.stdin, test.args...); status != 1 || !strings.Contains(log, test.want) {
				t.Errorf("got status %d and %q, want 1 and %q", status, log, test.want)
			}
		})
	}
}

func TestAnnotationsOnABackendWithTenants(t *testing.T) {
	ctx := t.Context()
	feeder.Set(`mails{namespace="confined"}`, 30)
	feeder.Set(`mails{namespace="neighbour"}`, 50)
	options := testbed.AdapterOptions{
		Flags:  []string{"--watch-hpa-annotations"},
		Config: fmt.Sprintf(`backends: [{name: prom, prometheus: {url: %q}}]`, prometheus.URL),
	}
	if _, err := cluster.Adapter(ctx, options); err == nil || !strings.Contains(err.Error(), "--unconfined-imports") {
		t.Fatalf("without tenants the adapter starts with %v, want a refusal", err)
	}

	options.Config = strings.Replace(options.Config, "}}]", "}, tenants: {namespaces: [confined], enforceLabel: namespace}}]", 1)
	startAdapter(t, options)
	w := deploy(t, newHPA("confined", "mailer", testbed.ExternalMetric("mails", "type=prometheus", testbed.AverageValue("10")),
		map[string]string{"metric-config.external.mails.prometheus/query": "sum(mails)"}))
	must(t, w.WaitForReplicas(ctx, 3))
	must(t, w.Holds(ctx, 3, 2))
}

//go:build e2e

// Package usage_test shows kubectl and the real HPA controller reading metrics.k8s.io from Plumbline.
// The tests share one control plane, Prometheus and adapter, and each works in its own namespace.
package usage_test

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/plumbline/plumbline/test/testbed"
)

var (
	cluster *testbed.Cluster
	feeder  *testbed.Feeder
	adapter *testbed.Adapter

	must = testbed.Must
)

const mebibyte = 1 << 20

func TestMain(m *testing.M) {
	testbed.Main(m, func(ctx context.Context, bed *testbed.Bed) (err error) {
		if cluster, err = bed.Cluster(ctx); err != nil {
			return err
		}
		prometheus, err := bed.Prometheus(ctx)
		if err != nil {
			return err
		}
		feeder = prometheus.Feed(time.Second)
		// There is no --apis, so resourceRules turn the API on.
		adapter, err = cluster.Adapter(ctx, testbed.AdapterOptions{
			Config:    fmt.Sprintf("backends: [{name: prom, prometheus: {url: %q}}]\nresourceRules: {cacheFor: 1s, maxAge: 15s}\n", prometheus.URL),
			APIs:      []testbed.API{testbed.ResourceV1beta1},
			Resources: []string{"pods", "nodes"},
		})
		return err
	})
}

func labelsOf(namespace, pod, container string) string {
	return fmt.Sprintf("{namespace=%q,pod=%q,container=%q}", namespace, pod, container)
}

func use(labels string, cores, mebibytes float64) {
	feeder.SetRate("container_cpu_usage_seconds_total"+labels, cores)
	feeder.Set("container_memory_working_set_bytes"+labels, mebibytes*mebibyte)
}

// deploy creates pods with the container app and the sidecar proxy, which request a core each, and
// their HPA if there are metrics.
func deploy(t *testing.T, namespace string, replicas int32, metrics ...autoscalingv2.MetricSpec) *testbed.Workload {
	t.Helper()
	ctx, spec := t.Context(), testbed.WorkloadSpec{Namespace: namespace, Name: "web", Replicas: replicas, Metrics: metrics}
	deployment := spec.Deployment()
	pod := &deployment.Spec.Template.Spec
	pod.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	pod.InitContainers = []corev1.Container{
		{Name: "setup", Image: "never-pulled"},
		{Name: "proxy", Image: "never-pulled", Resources: pod.Containers[0].Resources, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
	}
	must(t, cluster.Namespace(ctx, namespace))
	_, err := cluster.Client.AppsV1().Deployments(namespace).Create(ctx, deployment, metav1.CreateOptions{})
	must(t, err)
	workload := cluster.Workload(namespace, spec.Name)
	must(t, workload.WaitForReplicas(ctx, replicas))
	if len(metrics) > 0 {
		_, err = cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(namespace).Create(ctx, spec.HPA(), metav1.CreateOptions{})
		must(t, err)
	}
	return workload
}

func podsOf(t *testing.T, workload *testbed.Workload) []string {
	t.Helper()
	pods, err := workload.Pods(t.Context())
	must(t, err)
	return pods
}

// prints waits until a program's output matches each pattern. Any run of spaces in it counts as one.
func prints(t *testing.T, program, args string, patterns ...string) {
	t.Helper()
	path, err := testbed.Binary()
	if program != "plumbline" {
		path, err = testbed.LookPath(program)
		args += " --cache-dir=" + t.TempDir()
	}
	must(t, err)
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		command := exec.CommandContext(ctx, path, strings.Fields(args+" --kubeconfig="+cluster.Kubeconfig)...)
		command.Env = testbed.Environ()
		out, _ := command.CombinedOutput() // Some of the expected outputs are errors.
		words := bytes.Join(bytes.Fields(out), []byte(" "))
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).Match(words) {
				return fmt.Errorf("no %s in the output of %s %s:\n%s", pattern, program, args, out)
			}
		}
		return nil
	}))
}

func TestKubectl(t *testing.T) {
	t.Parallel()
	pods := podsOf(t, deploy(t, "top", 2))
	whole, half := pods[0], pods[1]
	use(labelsOf("top", whole, "app"), 0.25, 100)
	use(labelsOf("top", whole, "proxy"), 0, 20)
	use(labelsOf("top", half, "app"), 0.25, 100)
	_, err := cluster.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node-a", Labels: map[string]string{"pool": "large"}},
		Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("4Gi")}},
	}, metav1.CreateOptions{})
	must(t, err)
	use(`{node="node-a",id="/"}`, 2, 1024)

	const quarter = ` 2[45]\dm ` // Timestamps are whole milliseconds, and kubectl rounds up.
	for args, patterns := range map[string][]string{
		"top pods -n top":                     {whole + quarter + "120Mi", "Warning: LeftOut: " + half + ": for the cpu of top/" + half + "/proxy"},
		"top pods -A -l app=web --containers": {"top " + whole + " app" + quarter + "100Mi", whole + " proxy 0m 20Mi"},
		"top pod -n top " + whole:             {whole + quarter + "120Mi"},
		"top pod -n top " + half:              {"NoData: for the cpu of"},
		"top pod -n top gone":                 {"NotFound"},
		"top pods -n default":                 {"No resources found"},
		"top nodes -l pool=large":             {`node-a (199|200)\dm (49|50)% 1024Mi 25%`},
		"top node node-a":                     {"1024Mi"},
		"get podmetrics -n top --show-labels": {"NAME CPU MEMORY WINDOW", whole + ` \S+ 125829120 3m0s app=web`},
		"get nodemetrics":                     {`node-a \S+ 1073741824 3m0s`},
		"get podmetrics -A --field-selector=metadata.name=" + whole + " -o name": {"^podmetrics.metrics.k8s.io/" + whole + "$"},
	} {
		prints(t, "kubectl", args, patterns...)
	}
}

func TestAnHPAOnCPUUtilization(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	web := deploy(t, "cpu", 2, autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
		Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(50))},
	}})
	load := func(pods []string, app, proxy float64) {
		for _, pod := range pods {
			use(labelsOf("cpu", pod, "proxy"), proxy, 10)
			use(labelsOf("cpu", pod, "app"), app, 100)
		}
	}
	_, err := web.WaitForFailure(ctx, "NoData: for the cpu of cpu/web-")
	must(t, err)

	t.Log("Two pods use 1.9 of their 2 cores, which takes four at half.")
	load(podsOf(t, web), 0.95, 0.95)
	must(t, web.WaitForReplicas(ctx, 4))
	pods := podsOf(t, web)
	load(pods, 0.1, 0.9)
	must(t, web.Holds(ctx, 4, 3))

	t.Log("The busy sidecar of three pods goes unseen. What is left of them would take the workload down to two.")
	for _, pod := range pods[1:] {
		feeder.End("container_cpu_usage_seconds_total" + labelsOf("cpu", pod, "proxy"))
	}
	prints(t, "plumbline", "doctor -n cpu", "no value for 3 of 4 ready pods", `for the cpu of cpu/web-\S+/proxy`)
	must(t, web.Holds(ctx, 4, 8))

	t.Log("The load really falls.")
	load(podsOf(t, web), 0.05, 0.05)
	must(t, web.WaitForReplicas(ctx, 1))
}

func TestAnHPAOnAContainersMemory(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	web := deploy(t, "memory", 1, autoscalingv2.MetricSpec{Type: autoscalingv2.ContainerResourceMetricSourceType, ContainerResource: &autoscalingv2.ContainerResourceMetricSource{
		Name: corev1.ResourceMemory, Container: "app", Target: testbed.AverageValue("100Mi"),
	}})
	load := func(mebibytes float64) {
		for _, pod := range podsOf(t, web) {
			use(labelsOf("memory", pod, "app"), 0.1, mebibytes)
			use(labelsOf("memory", pod, "proxy"), 0.1, 5000)
		}
	}
	load(300)
	must(t, web.WaitForReplicas(ctx, 3))
	must(t, web.Holds(ctx, 3, 3))
	prints(t, "plumbline", "compare -n memory -o json --config="+adapter.ConfigFile, `"outcome": "Same"`, `"plumbline": \{ "value": 314572800`)
	load(20)
	must(t, web.WaitForReplicas(ctx, 1))
}

func TestBothVersionsNeedTheRightToRead(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	must(t, cluster.Namespace(ctx, "access"))
	nobody, err := cluster.ServiceAccount(ctx, "access", "nobody")
	must(t, err)
	for _, version := range []string{"v1", "v1beta1"} {
		for caller, allowed := range map[*testbed.Identity]bool{cluster.HPA: true, nobody: false} {
			client, err := kubernetes.NewForConfig(adapter.Direct(caller))
			must(t, err)
			body, err := client.RESTClient().Get().AbsPath("/apis/metrics.k8s.io", version, "namespaces/access/pods").DoRaw(ctx)
			if allowed && !bytes.Contains(body, []byte(`"kind":"PodMetricsList","apiVersion":"metrics.k8s.io/`+version+`"`)) || !allowed && !apierrors.IsForbidden(err) {
				t.Errorf("%s, allowed %t: %v, %s", version, allowed, err, body)
			}
		}
	}
}

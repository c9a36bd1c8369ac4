//go:build e2e

// Package doctor_test runs plumbline doctor and plumbline compare against the real HPA controller.
//
// The tests share one control plane, with Plumbline as its adapter and a stand-in for
// metrics-server, and each works in a namespace of its own. Those that take an API away or stop the
// controller do not call t.Parallel, and so run alone.
package doctor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/adapter/tools/doctor"
	"github.com/plumbline/plumbline/test/testbed"
)

var (
	cluster    *testbed.Cluster
	prometheus *testbed.TSDB
	feeder     *testbed.Feeder
	adapter    *testbed.Adapter
	other      *standIn

	must = testbed.Must
)

const configuration = `
apiVersion: plumbline/v1
backends:
  - {name: prom, prometheus: {url: %q, timeout: 20s}, defaults: {cacheFor: 0s}}
metrics:
  - {name: queue-depth, prometheus: {query: vector(20)}}
  - {name: latency-seconds, prometheus: {query: vector(0.2)}}
  - {name: silent, prometheus: {query: never_scraped}}
  - {name: guarded, prometheus: {query: never_scraped}, fallback: {after: 0s, replicas: 4}}
  - {name: level, prometheus: {query: 'level{namespace="<<namespace>>", queue="<<queue>>"}'}}
  - {name: per-pod, prometheus: {query: 'sum(level{namespace="<<namespace>>"}) / count(kube_pod_info{namespace="<<namespace>>"})'}}
  - {name: masked, prometheus: {query: 'sum(level{namespace="<<namespace>>"}) or vector(0)'}}
  - {name: hits, object: {resource: services}, prometheus: {query: vector(20)}}
  - {name: guarded-hits, object: {resource: services}, prometheus: {query: never_scraped}, fallback: {after: 0s, replicas: 4}}
  - {name: busy, object: {resource: pods, label: pod}, prometheus: {query: 'busy{namespace="<<namespace>>"}'}}
`

func TestMain(m *testing.M) {
	testbed.Main(m, func(ctx context.Context, bed *testbed.Bed) (err error) {
		if cluster, err = bed.Cluster(ctx); err != nil {
			return err
		}
		if prometheus, err = bed.Prometheus(ctx); err != nil {
			return err
		}
		feeder = prometheus.Feed(time.Second)
		adapter, err = cluster.Adapter(ctx, testbed.AdapterOptions{
			Config: fmt.Sprintf(configuration, prometheus.URL), Resources: []string{"pods", "services"},
		})
		if err != nil {
			return err
		}
		if other, err = startStandIn(ctx); err != nil {
			return err
		}
		return other.register(ctx, resourceAPI)
	})
}

// outcome is how a run of the binary ended.
type outcome struct {
	stdout, stderr string
	status         int
}

func (o outcome) String() string {
	return fmt.Sprintf("exit status %d\n%s%s", o.status, o.stdout, o.stderr)
}

func plumbline(t *testing.T, who *testbed.Identity, args ...string) outcome {
	t.Helper()
	if who == nil {
		return plumblineIn(t, nil, args...)
	}
	return plumblineIn(t, map[string]string{"KUBECONFIG": who.Kubeconfig}, args...)
}

func plumblineIn(t *testing.T, env map[string]string, args ...string) outcome {
	t.Helper()
	binary, err := testbed.Binary()
	must(t, err)
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), binary, args...)
	command.Env, command.Stdout, command.Stderr = testbed.Environ(), &stdout, &stderr
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	if err := command.Run(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			t.Fatal(err)
		}
	}
	return outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func decode[Report any](t *testing.T, run outcome) (report Report) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(run.stdout))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&report); err != nil {
		t.Fatalf("%v in %s", err, run)
	}
	return report
}

// expectation is all the findings that an HPA should have, each as "severity Code".
type expectation struct {
	findings []string
	// says are texts that the findings must hold between them.
	says []string
}

func (want expectation) check(t *testing.T, run outcome) error {
	t.Helper()
	got, text := []string{}, ""
	for _, f := range decode[doctor.Report](t, run).HPAs[0].Findings {
		got = append(got, fmt.Sprint(f.Severity, " ", f.Code))
		text += f.Metric + "\n" + f.Message + "\n" + f.Fix + "\n"
	}
	status := 0
	if slices.ContainsFunc(want.findings, func(f string) bool { return strings.HasPrefix(f, "problem") }) {
		status = 1
	}
	if !slices.Equal(got, want.findings) || run.status != status {
		return fmt.Errorf("got %q, want %q and status %d; %s", got, want.findings, status, run)
	}
	for _, part := range want.says {
		if !strings.Contains(text, part) {
			return fmt.Errorf("the findings do not say %q:\n%s", part, text)
		}
	}
	return nil
}

// await runs doctor on the HPA until it finds what is expected, and nothing else.
func (want expectation) await(t *testing.T, who *testbed.Identity, s *scene, flags ...string) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), func(context.Context) error {
		return want.check(t, plumbline(t, who, append([]string{"doctor", "-n", s.namespace, name, "-o", "json", "--wait=2s"}, flags...)...))
	}))
}

// name is that of each scene's Deployment and HPA.
const name = "web"

var scenes atomic.Int32

// scene is a Deployment of two pods with its HPA, which a test may change before it starts them.
type scene struct {
	*testbed.Workload
	t          *testing.T
	namespace  string
	deployment *appsv1.Deployment
	pod        *corev1.PodSpec
	hpa        *autoscalingv2.HorizontalPodAutoscaler
}

func newScene(t *testing.T, metrics ...autoscalingv2.MetricSpec) *scene {
	t.Helper()
	spec := testbed.WorkloadSpec{Namespace: fmt.Sprintf("scene-%03d", scenes.Add(1)), Name: name, Replicas: 2, Metrics: metrics}
	must(t, cluster.Namespace(t.Context(), spec.Namespace))
	s := &scene{Workload: cluster.Workload(spec.Namespace, name), t: t, namespace: spec.Namespace, deployment: spec.Deployment(), hpa: spec.HPA()}
	s.pod = &s.deployment.Spec.Template.Spec
	s.pod.Containers[0].Resources = requests("100m")
	t.Cleanup(func() {
		must(t, cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(s.namespace).
			DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	return s
}

// start gives each pod a "busy" of 10, and creates the HPA last.
func (s *scene) start() *scene {
	s.t.Helper()
	s.deploy()
	s.create(s.hpa)
	return s
}

func (s *scene) deploy() {
	s.t.Helper()
	ctx := s.t.Context()
	_, err := cluster.Client.AppsV1().Deployments(s.namespace).Create(ctx, s.deployment, metav1.CreateOptions{})
	must(s.t, err)
	must(s.t, s.WaitForReplicas(ctx, *s.deployment.Spec.Replicas))
	for _, pod := range s.pods() {
		feeder.Set(fmt.Sprintf("busy{namespace=%q, pod=%q}", s.namespace, pod), 10)
	}
	s.setLevel(20)
}

func (s *scene) pods() []string {
	s.t.Helper()
	pods, err := s.Pods(s.t.Context())
	must(s.t, err)
	return pods
}

func (s *scene) create(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	s.t.Helper()
	_, err := cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(s.namespace).Create(s.t.Context(), hpa, metav1.CreateOptions{})
	must(s.t, err)
}

func (s *scene) levelSeries() string {
	return fmt.Sprintf(`level{namespace=%q, queue="orders"}`, s.namespace)
}

func (s *scene) setLevel(value float64) {
	s.t.Helper()
	feeder.Set(s.levelSeries(), value)
	must(s.t, feeder.Flush(s.t.Context()))
}

// These are on target for a scene as it starts.
var (
	service = testbed.Object{APIVersion: "v1", Kind: "Service", Name: "shop"}

	level = testbed.ExternalMetric("level", "queue=orders", testbed.AverageValue("10"))
	hits  = testbed.ObjectMetric(service, "hits", "", testbed.AverageValue("10"))
	busy  = testbed.PodsMetric("busy", "", testbed.AverageValue("10"))
	cpu   = resourceMetric(corev1.ResourceCPU, utilization(50))
)

func utilization(percent int32) autoscalingv2.MetricTarget {
	return autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent}
}

func resourceMetric(name corev1.ResourceName, target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{
		Type:     autoscalingv2.ResourceMetricSourceType,
		Resource: &autoscalingv2.ResourceMetricSource{Name: name, Target: target},
	}
}

func containerCPU(container string) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{
		Type:              autoscalingv2.ContainerResourceMetricSourceType,
		ContainerResource: &autoscalingv2.ContainerResourceMetricSource{Name: corev1.ResourceCPU, Container: container, Target: utilization(50)},
	}
}

func requests(cpu string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}
}

func container(name string) corev1.Container {
	return corev1.Container{Name: name, Image: "never-pulled"}
}

func sidecar(resources corev1.ResourceRequirements) corev1.Container {
	c := container("proxy")
	c.RestartPolicy, c.Resources = new(corev1.ContainerRestartPolicyAlways), resources
	return c
}

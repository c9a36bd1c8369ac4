//go:build e2e

package doctor_test

import (
	"context"
	"fmt"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/test/testbed"
)

func list[T any](items ...T) []T { return items }

func TestFindings(t *testing.T) {
	t.Parallel()
	silent := testbed.ExternalMetric("silent", "", testbed.AverageValue("10"))
	target := func(apiVersion, kind, name string) func(*scene) {
		return func(s *scene) {
			s.hpa.Spec.ScaleTargetRef = testbed.Object{APIVersion: apiVersion, Kind: kind, Name: name}
		}
	}
	for _, tt := range []struct {
		name          string
		metrics       []autoscalingv2.MetricSpec
		before, after func(*scene)
		// controller is what a condition of the real controller must say of the same trouble.
		controller     string
		findings, says []string
	}{
		{name: "a target that does not exist", metrics: list(level, busy), before: target("apps/v1", "Deployment", "wbe"),
			controller: `"wbe" not found`, findings: list("problem TargetNotFound"), says: list("has no Deployment/wbe")},
		{name: "a target of an unknown kind", metrics: list(level), before: target("argoproj.io/v1alpha1", "Rollout", name),
			controller: "no matches for kind", findings: list("problem TargetNotFound"), says: list("install the CRD")},
		{name: "a target that has no scale", metrics: list(level), before: target("apps/v1", "DaemonSet", name),
			controller: "could not find the requested resource", findings: list("problem TargetNotScalable")},
		{name: "a target in a retired group", metrics: list(level), before: target("extensions/v1beta1", "Deployment", name),
			controller: "no matches for kind", findings: list("problem RetiredAPIVersion"), says: list("apiVersion to apps/v1")},
		{name: "a target in a retired version, which still works", metrics: list(level), before: target("apps/v1beta2", "Deployment", name),
			controller: "successfully calculate", findings: list("warning RetiredAPIVersion"), says: list("apiVersion to apps/v1")},
		{name: "a target at zero replicas", metrics: list(level, cpu), before: func(s *scene) { s.deployment.Spec.Replicas = new(int32(0)) },
			controller: "target is zero", findings: list("problem TargetAtZero"), says: list("deployment/web --replicas=1")},
		{name: "a target of two HPAs", metrics: list(level),
			after:      func(s *scene) { s.hpa.Name = "second"; s.create(s.hpa) },
			controller: "multiple HPAs", findings: list("problem TargetShared"), says: list("HPA second")},
		{name: "pods that two HPAs' targets select", metrics: list(level),
			after: func(s *scene) {
				s.deployment.Name, s.hpa.Name, s.hpa.Spec.ScaleTargetRef.Name = "canary", "canary", "canary"
				_, err := cluster.Client.AppsV1().Deployments(s.namespace).Create(s.t.Context(), s.deployment, metav1.CreateOptions{})
				must(s.t, err)
				s.create(s.hpa)
			},
			controller: "multiple HPAs", findings: list("problem TargetShared"), says: list("canary")},
		{name: "no ready pod", metrics: list(cpu), before: func(s *scene) { s.deployment.Spec.Template.Labels[testbed.RunLabel] = "false" },
			controller: "no metrics returned", findings: list("problem NoReadyPods"), says: list("-l 'app=web'")},

		{name: "a container without requests", metrics: list(cpu), before: func(s *scene) { s.pod.Containers = append(s.pod.Containers, container("logs")) },
			controller: "missing request for cpu", findings: list("problem MissingRequests"), says: list("container logs has no cpu request in 2 of 2 pods")},
		{name: "a sidecar without requests", metrics: list(cpu), before: func(s *scene) { s.pod.InitContainers = list(sidecar(corev1.ResourceRequirements{})) },
			controller: "missing request for cpu", findings: list("problem MissingRequests"), says: list("container proxy")},
		{name: "pod-level requests for another resource", metrics: list(resourceMetric(corev1.ResourceMemory, utilization(50))),
			before:     func(s *scene) { s.pod.Resources = new(requests("200m")) },
			controller: "request for memory", findings: list("problem MissingRequests"), says: list("resources.requests.memory")},
		{name: "a container that does not exist", metrics: list(containerCPU("ap")),
			controller: "unable to compute", findings: list("problem ContainerNotFound"), says: list("own: app")},
		{name: "a selector that the HPA cannot send", metrics: list(level),
			before: func(s *scene) {
				s.hpa.Spec.Metrics = list(*level.DeepCopy())
				s.hpa.Spec.Metrics[0].External.Metric.Selector.MatchLabels["queue"] = "app/my-alb/123"
			},
			controller: "app/my-alb/123", findings: list("problem UnsendableSelector"), says: list("app/my-alb/123")},
		{name: "an object in a retired group",
			metrics:    list(testbed.ObjectMetric(testbed.Object{APIVersion: "extensions/v1beta1", Kind: "Ingress", Name: "shop"}, "hits", "", testbed.AverageValue("10"))),
			controller: "unable to map kind", findings: list("problem UnknownObjectKind"), says: list("networking.k8s.io/v1")},
		{name: "a metric without data", metrics: list(silent),
			controller: "NoData: ", findings: list("problem MetricFailing"), says: list("NoData: ", "never_scraped", "Service plumbline/plumbline-")},
		{name: "a misspelled Pods metric", metrics: list(testbed.PodsMetric("bussy", "", testbed.AverageValue("10"))),
			controller: "NotConfigured: ", findings: list("problem MetricFailing"), says: list(`did you mean "busy"`)},
		{name: "a pod without a value", metrics: list(busy),
			after:    func(s *scene) { feeder.End(fmt.Sprintf("busy{namespace=%q, pod=%q}", s.namespace, s.pods()[0])) },
			findings: list("warning PodsWithoutValue"), says: list("1 of 2 ready pods", "busy{")},

		{name: "a failing metric that blocks scale-down", metrics: list(testbed.ExternalMetric("queue-depth", "", testbed.AverageValue("100")), silent),
			controller: "NoData: ", findings: list("problem MetricFailing", "problem ScaleDownBlocked"), says: list("ask for 1 replica of the present 2", "fails: silent")},
		{name: "a failing metric that the HPA's conditions hide", metrics: list(level, silent),
			controller: "successfully calculate", findings: list("problem MetricFailing")},
		{name: "a workload pinned at its maximum", metrics: list(level), before: func(s *scene) { s.hpa.Spec.MaxReplicas = 3 }, after: func(s *scene) { s.setLevel(500) },
			controller: "more than the maximum replica count", findings: list("problem PinnedAtMaximum"), says: list("asks for 50 replicas, and maxReplicas is 3")},
		{name: "a Value target that has run a queue's workers to the maximum", metrics: list(testbed.ExternalMetric("queue-depth", "", testbed.Value("10"))),
			before:     func(s *scene) { s.hpa.Spec.MaxReplicas = 5 },
			controller: "more than the maximum replica count", findings: list("problem ValueTarget", "problem PinnedAtMaximum"), says: list("type: AverageValue", "by 20/10")},
		{name: "a Value target on a queue that is quiet for now", metrics: list(testbed.ExternalMetric("queue-depth", "", testbed.Value("20"))),
			controller: "successfully calculate", findings: list("warning ValueTarget")},
		{name: "a scale-down that the spec forbids", metrics: list(level),
			before: func(s *scene) {
				s.hpa.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleDown: &autoscalingv2.HPAScalingRules{SelectPolicy: new(autoscalingv2.DisabledPolicySelect)}}
			},
			after:    func(s *scene) { s.setLevel(1) },
			findings: list("warning HeldBySpec"), says: list("scaleDown is disabled")},

		{name: "a fallback that holds the workload", metrics: list(testbed.ExternalMetric("guarded", "", testbed.AverageValue("10"))),
			controller: "is in force", findings: list("problem FallbackInForce"), says: list("NoData: ", "the fallback of 4 replicas")},
		{name: "a fallback served for an External metric", metrics: list(testbed.ExternalMetric("guarded", "", testbed.AverageValue("10"))), before: neverScaleUp,
			controller: "successfully calculate", findings: list("problem FallbackInForce", "warning HeldBySpec"), says: list("not a measurement")},
		{name: "a fallback served for an Object metric", metrics: list(testbed.ObjectMetric(service, "guarded-hits", "", testbed.AverageValue("10"))), before: neverScaleUp,
			controller: "successfully calculate", findings: list("problem FallbackInForce", "warning HeldBySpec"), says: list("not a measurement")},

		{name: "a value for each pod under an AverageValue target", metrics: list(testbed.ExternalMetric("per-pod", "", testbed.AverageValue("10"))),
			before:   func(s *scene) { feeder.Set(fmt.Sprintf("kube_pod_info{namespace=%q}", s.namespace), 1) },
			findings: list("warning DividedTwice"), says: list("by its query", "use a Value target")},
		{name: "a definition that check warns of", metrics: list(testbed.ExternalMetric("masked", "", testbed.AverageValue("10"))),
			findings: list("warning LikelyMistake"), says: list("vector(0)")},

		{name: "an API that refuses the controller alone", metrics: list(cpu), before: func(s *scene) { other.closed.Store(s.namespace, true) },
			controller: "is not welcome", findings: list("problem ControllerFailing"), says: list("is not welcome")},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, tt.metrics...)
			if tt.before != nil {
				tt.before(s)
			}
			if s.start(); tt.after != nil {
				tt.after(s)
			}
			s.awaitCondition(tt.controller)
			expectation{tt.findings, tt.says}.await(t, cluster.Identity, s)
		})
	}
}

// neverScaleUp keeps a workload below its fallback, which it otherwise reaches within a sync.
func neverScaleUp(s *scene) {
	s.hpa.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: &autoscalingv2.HPAScalingRules{SelectPolicy: new(autoscalingv2.DisabledPolicySelect)}}
}

func (s *scene) awaitCondition(text string) {
	s.t.Helper()
	must(s.t, testbed.Eventually(s.t.Context(), func(ctx context.Context) error {
		hpa, err := s.HPA(ctx)
		if err != nil {
			return err
		}
		messages := ""
		for _, condition := range hpa.Status.Conditions {
			messages += condition.Message + "\n"
		}
		return says(messages, text)
	}))
}

func TestAPIsThatAreMissingOrUnavailable(t *testing.T) {
	ctx := t.Context()
	s := newScene(t, cpu, level, hits).start()
	tenant := s.tenant(viewRules...)
	removePlumbline(t)
	t.Cleanup(func() { must(t, other.register(context.Background(), resourceAPI)) })
	must(t, cluster.UnregisterAPI(ctx, resourceAPI))

	missing := expectation{
		list("problem APIMissing", "problem APIMissing", "problem APIMissing"),
		list("install metrics-server", "adding resource to its chart's apis", "Heapster does not count", "serves external.metrics.k8s.io", "serves custom.metrics.k8s.io"),
	}
	missing.await(t, cluster.Identity, s)
	missing.await(t, tenant, s)

	must(t, other.point(ctx, testbed.ExternalV1beta1, "uninstalled"))
	unavailable := list("problem APIMissing", "problem APIUnavailable", "problem APIMissing")
	expectation{unavailable, list("old-adapter (Service kube-system/uninstalled)", "ServiceNotFound", "no namespace finishes deleting")}.await(t, cluster.Identity, s)
	expectation{unavailable, list("kubectl describe apiservice")}.await(t, tenant, s)
}

func TestAnotherAdapter(t *testing.T) {
	other.replacePlumbline(t)
	t.Run("healthy metrics over v1beta1", func(t *testing.T) {
		s := newScene(t, level, hits, busy)
		s.deploy()
		for _, key := range []string{"/level", "/hits/shop"} {
			other.values.Store(s.namespace+key, "20")
		}
		for _, pod := range s.pods() {
			other.values.Store(s.namespace+"/busy/"+pod, "10")
		}
		s.create(s.hpa)
		must(t, s.WaitForActive(t.Context()))
		must(t, expectation{}.check(t, plumbline(t, cluster.Identity, "doctor", "-n", s.namespace, "-o", "json")))
	})
	t.Run("a negative value", func(t *testing.T) {
		s := newScene(t, level)
		other.values.Store(s.namespace+"/level", "-1")
		s.hpa.Spec.MaxReplicas = 3
		must(t, s.start().WaitForReplicas(t.Context(), 3))
		expectation{list("problem NegativeValue"), list("old-adapter")}.await(t, cluster.Identity, s)
	})
	t.Run("no answer", func(t *testing.T) {
		s := newScene(t, testbed.ExternalMetric(hanging, "", testbed.AverageValue("10")))
		s.deployment.Spec.Replicas = new(int32(0)) // or the request would hold one of the controller's workers
		expectation{list("problem TargetAtZero", "problem MetricFailing"), list("no answer within 3s")}.await(t, cluster.Identity, s.start(), "--request-timeout=3s")
	})
}

func TestAStoppedController(t *testing.T) {
	moved, ended, steady, unseen := newScene(t, level).start(), newScene(t, level).start(), newScene(t, level).start(), newScene(t, level)
	for _, s := range list(moved, ended, steady) {
		must(t, s.WaitForActive(t.Context()))
	}
	unseen.deploy()
	t.Cleanup(func() { must(t, cluster.ControllerManager.Start(context.Background())) })
	cluster.ControllerManager.Kill()

	unseen.create(unseen.hpa)
	feeder.End(ended.levelSeries())
	moved.setLevel(80)

	expectation{list("problem DisplayedValueStale"), list("keeps showing 10/pod, but it is now 40/pod")}.await(t, cluster.Identity, moved)
	expectation{list("problem MetricFailing", "problem DisplayedValueStale"), list("but the metric is failing")}.await(t, cluster.Identity, ended)
	expectation{list("problem NotReconciled"), nil}.await(t, cluster.Identity, unseen)
	expectation{}.await(t, cluster.Identity, steady)
	expectation{}.await(t, cluster.Identity, moved, "--wait=0")
}

//go:build e2e

package doctor_test

import (
	"context"
	"math"
	"sync"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/adapter/tools/doctor"
	"github.com/plumbline/plumbline/test/testbed"
)

// The real controller is the judge of what is healthy, and of doctor's arithmetic.
func TestAHealthyHPAHasNoFindings(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name    string
		metric  autoscalingv2.MetricSpec
		arrange func(*scene)
		current float64
	}{
		{"External, with a selector", level, nil, 10},
		{"External, named in capitals", testbed.ExternalMetric("Queue-Depth", "", testbed.AverageValue("10")), nil, 10},
		{"a latency with a Value target", testbed.ExternalMetric("latency-seconds", "", testbed.Value("200m")), nil, 0.2},
		{"Object", hits, nil, 10},
		{"Object, of the namespace, under another's name",
			testbed.ObjectMetric(testbed.Object{APIVersion: "v1", Kind: "Namespace", Name: "other"}, "level", "queue=orders", testbed.AverageValue("10")), nil, 10},
		{"Pods", busy, nil, 10},
		{"CPU utilization", cpu, nil, 50},
		{"memory by AverageValue, which needs no request", resourceMetric(corev1.ResourceMemory, testbed.AverageValue("64Mi")), nil, 64 << 20},
		{"one container's CPU, beside a container without requests", containerCPU("app"),
			func(s *scene) { s.pod.Containers = append(s.pod.Containers, container("logs")) }, 50},
		{"a sidecar's CPU", containerCPU("proxy"),
			func(s *scene) { s.pod.InitContainers = []corev1.Container{sidecar(requests("100m"))} }, 50},
		{"a sidecar with requests, and an init container without", cpu,
			func(s *scene) {
				s.pod.InitContainers = []corev1.Container{container("migrate"), sidecar(requests("100m"))}
			}, 50},
		{"pod-level requests, and containers without any", cpu, func(s *scene) {
			s.pod.Containers, s.pod.Resources = []corev1.Container{container("app"), container("logs")}, new(requests("200m"))
		}, 50},
		{"at its maximum, and wanting no more", level, func(s *scene) { s.hpa.Spec.MaxReplicas = 2 }, 10},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, tt.metric)
			if tt.arrange != nil {
				tt.arrange(s)
			}
			must(t, s.start().WaitForActive(t.Context()))
			must(t, s.Holds(t.Context(), 2, 2))

			run := plumbline(t, cluster.Identity, "doctor", "-n", s.namespace, "-o", "json")
			must(t, expectation{}.check(t, run))
			r := decode[doctor.Report](t, run).HPAs[0].Metrics[0]
			if r.Current == nil || r.Displayed == nil || r.Replicas == nil || *r.Current != tt.current || *r.Displayed != tt.current || *r.Replicas != 2 {
				t.Errorf("want %v, live and displayed, asking for 2 replicas; %s", tt.current, run)
			}
		})
	}
}

func TestAMovingMetricIsNotAStaleDisplay(t *testing.T) {
	t.Parallel()
	s := newScene(t, testbed.ExternalMetric("level", "queue=orders", testbed.AverageValue("1T")))
	must(t, s.start().WaitForReplicas(t.Context(), 1))

	ctx, stop := context.WithCancel(t.Context())
	var moving sync.WaitGroup
	defer moving.Wait()
	defer stop()
	moving.Go(func() {
		for step := 0.0; ctx.Err() == nil; step++ {
			feeder.Set(s.levelSeries(), math.Round(20*math.Pow(1.2, math.Mod(step, 101))))
			_ = feeder.Flush(ctx) // the next step makes up for it
			time.Sleep(50 * time.Millisecond)
		}
	})
	must(t, testbed.Eventually(ctx, func(context.Context) error {
		run := plumbline(t, cluster.Identity, "doctor", "-n", s.namespace, "-o", "json")
		must(t, expectation{}.check(t, run))
		return says(run.stderr, "Waiting up to 35s") // the status did lag
	}))
}

func TestAWorkloadThatKEDAKeepsAtZeroHasNoFindings(t *testing.T) {
	t.Parallel()
	s := newScene(t, level, cpu)
	s.deployment.Spec.Replicas = new(int32(0))
	s.hpa.OwnerReferences = []metav1.OwnerReference{{APIVersion: "keda.sh/v1alpha1", Kind: "ScaledObject", Name: name, UID: "1"}}
	_, err := s.start().WaitForFailure(t.Context(), "replica count of the target is zero")
	must(t, err)
	must(t, expectation{}.check(t, plumbline(t, cluster.Identity, "doctor", "-n", s.namespace, "-o", "json")))
}

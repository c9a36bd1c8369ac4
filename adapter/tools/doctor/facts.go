package doctor

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
)

// facts is all that the cluster says about one HPA.
type facts struct {
	hpa *autoscaler.HPA
	now time.Time
	// sameTarget are the other HPAs with the same target.
	sameTarget []string

	target    hpaclient.Target
	targetErr error
	// pods is meaningful only if podsKnown. They are listed only for metrics that depend on them.
	pods      []corev1.Pod
	podsKnown bool
	podsErr   error

	metrics []metric
	// events are the HPA's warnings. They are listed only while no metric fails.
	events    []corev1.Event
	eventsErr error
}

// metric is one of the HPA's metrics with its live answer.
type metric struct {
	autoscaler.Metric
	api    hpaclient.API
	answer hpaclient.Answer
	err    error
}

func gather(ctx context.Context, client *hpaclient.Client, hpa *autoscaler.HPA) facts {
	f := facts{hpa: hpa, now: time.Now()}
	f.target, f.targetErr = client.Target(ctx, hpa)
	for _, spec := range autoscaler.Metrics(hpa) {
		m := metric{Metric: spec, api: client.API(hpaclient.GroupOf(spec.Type))}
		var question autoscaler.Question
		if question, m.err = client.Question(hpa.Namespace, spec, f.target); m.err == nil {
			m.answer, m.err = client.Ask(ctx, question)
		}
		f.metrics = append(f.metrics, m)
	}
	if f.target.Selector != "" && slices.ContainsFunc(f.metrics, metric.dependsOnPods) {
		f.pods, f.podsErr = client.Pods(ctx, hpa.Namespace, f.target)
		f.podsKnown = f.podsErr == nil
	}
	if !slices.ContainsFunc(f.metrics, func(m metric) bool { return m.err != nil && !hpaclient.Denied(m.err) }) {
		f.events, f.eventsErr = client.Warnings(ctx, hpa)
	}
	return f
}

func (m metric) dependsOnPods() bool { return m.PerPod() || m.Target.AverageValue == nil }

func (f facts) minReplicas() int32 { return autoscaler.MinReplicas(f.hpa) }

func (f facts) targetName() string {
	return f.hpa.Spec.ScaleTargetRef.Kind + "/" + f.hpa.Spec.ScaleTargetRef.Name
}

// atZero is true if the target is known to want no pods.
func (f facts) atZero() bool { return f.targetErr == nil && f.target.Replicas == 0 }

// readySince returns since when a pod has been running and ready, if it is.
func readySince(pod *corev1.Pod) (time.Time, bool) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return condition.LastTransitionTime.Time, pod.Status.Phase == corev1.PodRunning
		}
	}
	return time.Time{}, false
}

func (f facts) readyPods() int {
	ready := 0
	for i := range f.pods {
		if _, ok := readySince(&f.pods[i]); ok {
			ready++
		}
	}
	return ready
}

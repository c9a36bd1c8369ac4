package doctor

import (
	"fmt"
	"maps"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/backends/message"
)

// displayTolerance is how far a displayed value may be from the live one, as a fraction of the latter.
const displayTolerance = 0.1

// condition returns one of the HPA's conditions, or an empty one.
func (f facts) condition(kind autoscalingv2.HorizontalPodAutoscalerConditionType) autoscalingv2.HorizontalPodAutoscalerCondition {
	for _, condition := range f.hpa.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return autoscalingv2.HorizontalPodAutoscalerCondition{}
}

// checkStatus compares what the controller last wrote with what doctor sees now. The two may be a
// sync apart, so these findings are provisional.
func (c *checker) checkStatus() {
	if c.atZero() && c.minReplicas() > 0 {
		return // the controller reads no metrics
	}
	if !hasProblem(c.findings) {
		c.checkConditions()
	}
	for i, m := range c.metrics {
		c.checkDisplayed(m, c.readings[i])
	}
}

// checkConditions reports a failure in the HPA's conditions that no other finding explains.
func (c *checker) checkConditions() {
	if len(c.hpa.Status.Conditions) == 0 {
		c.problem(notReconciled, "check that kube-controller-manager runs, with its horizontalpodautoscaling controller on",
			"the controller has never written this HPA's status").evidence = "no conditions"
		return
	}
	for _, kind := range []autoscalingv2.HorizontalPodAutoscalerConditionType{autoscalingv2.AbleToScale, autoscalingv2.ScalingActive} {
		condition := c.condition(kind)
		if condition.Status != corev1.ConditionFalse {
			continue
		}
		unchecked := hasUnchecked(c.findings)
		f := c.problem(controllerFailing, "do as the message says; kubectl describe hpa has the events that led to it",
			"the controller says %s: %s", condition.Reason, condition.Message)
		if !unchecked {
			f.evidence = condition.Reason
			f.Fix = "doctor does not meet this error itself, so check the HPA's spec against the message, then the controller's own permissions"
		}
		return
	}
}

func (c *checker) checkDisplayed(m metric, r reading) {
	if r.Displayed == nil || m.answer.Fallback || m.answer.Negative {
		return
	}
	var side, live string
	if m.err != nil {
		if !r.fails {
			return
		}
		side, live = "failing", "the metric is failing"
	} else {
		low, high, ok := c.displayRange(m, r)
		switch {
		case !ok || (low <= *r.Displayed && *r.Displayed <= high):
			return
		case *r.Displayed < low:
			side = "below"
		default:
			side = "above"
		}
		live = "it is now " + r.format(r.Current)
	}
	f := c.problem(displayedValueStale,
		"the controller is not updating this HPA. Mend its other problems first; if it has none, check that kube-controller-manager runs and that no slow adapter holds it up",
		"the HPA keeps showing %s, but %s", r.format(r.Displayed), live)
	f.Metric, f.evidence = r.Metric, fmt.Sprint(message.Number(*r.Displayed), " ", side)
}

// displayRange is the range in which a controller that read the same answer would display it.
func (f facts) displayRange(m metric, r reading) (low, high float64, ok bool) {
	if r.Current == nil || (m.PerPod() && !f.podsKnown) || (f.atZero() && !m.hasValueTarget()) {
		return 0, 0, false
	}
	low, high = *r.Current, *r.Current
	if r.resource == corev1.ResourceCPU && low > 0 {
		// The controller leaves out pods that are starting up, so any pod's value may be all it has.
		counted := m.answer.Counted(f.pods)
		values, perUnit := slices.Collect(maps.Values(counted)), *r.Current/hpaclient.Mean(counted)
		low, high = slices.Min(values)*perUnit, slices.Max(values)*perUnit
	}
	rounding := 0.001
	if m.hasUtilizationTarget() {
		rounding = 1
	}
	return low*(1-displayTolerance) - rounding, high*(1+displayTolerance) + rounding, true
}

package doctor

import (
	"math"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
)

// The controller goes by which of a target's fields is set, not by its type.
func (m metric) utilization() bool {
	return m.Group() == hpaclient.ResourceGroup && m.Target.AverageValue == nil && m.Target.AverageUtilization != nil
}

func (m metric) wholeValue() bool {
	if m.Type == hpaclient.Object {
		return m.Target.Type == autoscalingv2.ValueMetricType
	}
	return m.Type == hpaclient.External && m.Target.AverageValue == nil
}

func number(quantity *resource.Quantity) *float64 {
	if quantity == nil {
		return nil
	}
	return new(float64(quantity.MilliValue()) / 1000)
}

// read follows the controller's arithmetic, apart from its caution over unready and silent pods.
func (f facts) read(m metric) Reading {
	r := Reading{Metric: m.String(), Type: m.Type}
	if m.Group() == hpaclient.ResourceGroup {
		r.resource = corev1.ResourceName(m.Name)
	}
	target := number(m.Target.AverageValue)
	r.TargetType, r.Displayed = string(autoscalingv2.AverageValueMetricType), number(m.Displayed.AverageValue)
	switch {
	case m.wholeValue():
		target = number(m.Target.Value)
		r.TargetType, r.Displayed = string(autoscalingv2.ValueMetricType), number(m.Displayed.Value)
	case m.utilization():
		target = new(float64(*m.Target.AverageUtilization))
		r.TargetType, r.Displayed = string(autoscalingv2.UtilizationMetricType), nil
		if shown := m.Displayed.AverageUtilization; shown != nil {
			r.Displayed = new(float64(*shown))
		}
	}
	if target != nil {
		r.Target = *target
	}
	if m.err != nil {
		r.Error = m.err.Error()
		return r
	}
	r.Value = &m.answer.Value

	// pods is what the ratio of current to target is multiplied by. It is 0 if that is not known.
	var pods float64
	switch {
	case m.PerPod():
		r.Current, pods = f.perPod(m)
	case f.atZero():
		pods, r.Current = 1, r.Value
	case m.wholeValue():
		pods, r.Current = float64(f.readyPods()), r.Value
	case f.target.Existing > 0:
		pods = float64(f.target.Existing)
		r.Current = new(m.answer.Value / pods)
	}
	if r.Current != nil && pods > 0 && r.Target > 0 && f.targetErr == nil && !m.answer.Negative {
		r.Replicas = new(f.replicasFor(*r.Current/r.Target, pods))
	}
	return r
}

func (f facts) perPod(m metric) (current *float64, pods float64) {
	values := m.answer.Counted(f.pods)
	if len(values) == 0 {
		return nil, 0
	}
	if !m.utilization() {
		return new(round(hpaclient.Mean(values))), float64(len(values))
	}
	var used, requested float64
	for i := range f.pods {
		amount, lacking := request(&f.pods[i], m)
		if len(lacking) > 0 {
			return nil, 0
		}
		if value, ok := values[f.pods[i].Name]; ok {
			used, requested, pods = used+value, requested+amount, pods+1
		}
	}
	if requested == 0 {
		return nil, 0
	}
	return new(math.Floor(round(100 * used / requested))), pods
}

// round removes the noise of floating-point sums, which would tip a ceiling or a floor.
func round(value float64) float64 { return math.Round(value*1e6) / 1e6 }

func (f facts) replicasFor(ratio, pods float64) int32 {
	tolerance := autoscaler.DefaultTolerance
	if rules := f.rules(ratio > 1); rules != nil && rules.Tolerance != nil {
		tolerance = rules.Tolerance.AsApproximateFloat64()
	}
	if !f.atZero() && round(math.Abs(ratio-1)) <= tolerance {
		return f.target.Replicas
	}
	return int32(min(math.Ceil(round(ratio*pods)), math.MaxInt32))
}

// rules returns the HPA's behavior for one direction, or nil.
func (f facts) rules(up bool) *autoscalingv2.HPAScalingRules {
	switch behavior := f.hpa.Spec.Behavior; {
	case behavior == nil:
		return nil
	case up:
		return behavior.ScaleUp
	default:
		return behavior.ScaleDown
	}
}

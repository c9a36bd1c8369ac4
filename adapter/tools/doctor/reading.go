package doctor

import (
	"math"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
)

func (m metric) hasUtilizationTarget() bool {
	return m.TargetType() == autoscalingv2.UtilizationMetricType
}

func (m metric) hasValueTarget() bool { return m.TargetType() == autoscalingv2.ValueMetricType }

func number(quantity *resource.Quantity) *float64 {
	if quantity == nil {
		return nil
	}
	return new(float64(quantity.MilliValue()) / 1000)
}

// read works out what the controller makes of an answer, except that it does not damp for unready pods
// or those without a value.
func (f facts) read(m metric) reading {
	reader := autoscaler.NewReader(f.hpa, m.Metric, autoscaler.DefaultTolerance,
		autoscaler.Size{Replicas: f.target.Replicas, Existing: f.target.Existing})
	r := reading{Metric: m.String(), Type: m.Type, Target: reader.Target, TargetType: reader.TargetType}
	if hpaclient.GroupOf(m.Type) == hpaclient.ResourceGroup {
		r.resource = corev1.ResourceName(m.Name)
	}
	switch shown := m.Displayed; {
	case m.hasValueTarget():
		r.Displayed = number(shown.Value)
	case !m.hasUtilizationTarget():
		r.Displayed = number(shown.AverageValue)
	case shown.AverageUtilization != nil:
		r.Displayed = new(float64(*shown.AverageUtilization))
	}
	if m.err != nil {
		r.Error = m.err.Error()
		return r
	}
	r.Value, r.AtLeast = &m.answer.Value, m.answer.AtLeast

	// pods is what the ratio of current to target is multiplied by. It is 0 if that is not known.
	var pods float64
	switch {
	case m.PerPod():
		r.Current, pods = f.perPod(m)
	case f.atZero():
		pods, r.Current = 1, r.Value
	case m.hasValueTarget():
		pods, r.Current = float64(f.readyPods()), r.Value
	case f.target.Existing > 0:
		pods = float64(f.target.Existing)
		r.Current = new(m.answer.Value / pods)
	}
	if r.Current != nil && pods > 0 && r.Target > 0 && f.targetErr == nil && !m.answer.Negative {
		value := m.answer.Value
		if m.PerPod() {
			value = *r.Current
		}
		reader.Ready = int32(pods)
		r.Replicas = new(reader.Asks(value))
	}
	return r
}

func (f facts) perPod(m metric) (current *float64, pods float64) {
	values := m.answer.Counted(f.pods)
	if len(values) == 0 {
		return nil, 0
	}
	if !m.hasUtilizationTarget() {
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

// Package autoscaler is the model of Kubernetes' HPA controller: what it asks of an adapter, what
// size an answer makes it ask for, and how it acts on that over time. It does no I/O and reads no
// clock.
//
// The algorithm is documented at
// https://kubernetes.io/docs/tasks/run-application/horizontal-pod-autoscale/#algorithm-details.
package autoscaler

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HPA is a HorizontalPodAutoscaler.
type HPA = autoscalingv2.HorizontalPodAutoscaler

// Reference is how an HPA names its workload, or the object of a metric.
type Reference = autoscalingv2.CrossVersionObjectReference

// Type is the source of an HPA's metric.
type Type = autoscalingv2.MetricSourceType

// The types.
const (
	External          = autoscalingv2.ExternalMetricSourceType
	Object            = autoscalingv2.ObjectMetricSourceType
	Pods              = autoscalingv2.PodsMetricSourceType
	Resource          = autoscalingv2.ResourceMetricSourceType
	ContainerResource = autoscalingv2.ContainerResourceMetricSourceType
)

// Metric is one of an HPA's metrics, in the same shape whatever its type.
type Metric struct {
	Type Type
	// Name is the metric's, or the resource's.
	Name      string
	Selector  *metav1.LabelSelector
	Object    Reference
	Container string
	Target    autoscalingv2.MetricTarget
	// Displayed is what the HPA's status holds for it. It is empty where kubectl shows <unknown>.
	Displayed autoscalingv2.MetricValueStatus
}

// Metrics lists an HPA's metrics in the order of its spec.
func Metrics(hpa *HPA) []Metric {
	metrics := make([]Metric, len(hpa.Spec.Metrics))
	for i, spec := range hpa.Spec.Metrics {
		m := Metric{Type: spec.Type}
		switch {
		case spec.External != nil:
			m.Name, m.Selector, m.Target = spec.External.Metric.Name, spec.External.Metric.Selector, spec.External.Target
		case spec.Object != nil:
			m.Name, m.Selector, m.Target = spec.Object.Metric.Name, spec.Object.Metric.Selector, spec.Object.Target
			m.Object = spec.Object.DescribedObject
		case spec.Pods != nil:
			m.Name, m.Selector, m.Target = spec.Pods.Metric.Name, spec.Pods.Metric.Selector, spec.Pods.Target
		case spec.Resource != nil:
			m.Name, m.Target = string(spec.Resource.Name), spec.Resource.Target
		case spec.ContainerResource != nil:
			m.Name, m.Target = string(spec.ContainerResource.Name), spec.ContainerResource.Target
			m.Container = spec.ContainerResource.Container
		}
		// Like kubectl, pair the status with the spec by position.
		if statuses := hpa.Status.CurrentMetrics; i < len(statuses) && statuses[i].Type == m.Type {
			m.Displayed = displayed(statuses[i])
		}
		metrics[i] = m
	}
	return metrics
}

func displayed(status autoscalingv2.MetricStatus) autoscalingv2.MetricValueStatus {
	switch {
	case status.External != nil:
		return status.External.Current
	case status.Object != nil:
		return status.Object.Current
	case status.Pods != nil:
		return status.Pods.Current
	case status.Resource != nil:
		return status.Resource.Current
	case status.ContainerResource != nil:
		return status.ContainerResource.Current
	}
	return autoscalingv2.MetricValueStatus{}
}

// PerPod reports whether the metric has a value for each pod.
func (m Metric) PerPod() bool { return m.Type != External && m.Type != Object }

// TargetType says how the controller reads the metric's target. Except for an Object metric, it goes
// by which field is set, and not by the type that the spec names.
func (m Metric) TargetType() autoscalingv2.MetricTargetType {
	switch {
	case m.Type == Object && m.Target.Type == autoscalingv2.ValueMetricType, m.Type == External && m.Target.AverageValue == nil:
		return autoscalingv2.ValueMetricType
	case (m.Type == Resource || m.Type == ContainerResource) && m.Target.AverageValue == nil && m.Target.AverageUtilization != nil:
		return autoscalingv2.UtilizationMetricType
	}
	return autoscalingv2.AverageValueMetricType
}

// targetValue is in percent for a utilization, and 0 if the spec lacks it.
func (m Metric) targetValue() float64 {
	quantity := m.Target.AverageValue
	switch m.TargetType() {
	case autoscalingv2.UtilizationMetricType:
		return float64(*m.Target.AverageUtilization)
	case autoscalingv2.ValueMetricType:
		quantity = m.Target.Value
	}
	if quantity == nil {
		return 0
	}
	return float64(quantity.MilliValue()) / 1000
}

// String tells the metric from the HPA's others, as in "rps{method=GET} of Ingress/shop".
func (m Metric) String() string {
	text := m.Name
	if selector, err := metav1.LabelSelectorAsSelector(m.Selector); err == nil && selector.String() != "" {
		text += "{" + selector.String() + "}"
	}
	switch m.Type {
	case Object:
		text += " of " + m.Object.Kind + "/" + m.Object.Name
	case ContainerResource:
		text += " of container " + m.Container
	}
	return text
}

package hpaclient

import (
	"errors"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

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

// Group is the API group that serves the metric.
func (m Metric) Group() string { return groupOf(m.Type) }

func groupOf(kind Type) string {
	switch kind {
	case External:
		return ExternalGroup
	case Object, Pods:
		return CustomGroup
	default:
		return ResourceGroup
	}
}

// PerPod reports whether the metric has a value for each pod.
func (m Metric) PerPod() bool { return m.Type != External && m.Type != Object }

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

// Question is one request to a metrics API. Equal questions get the same answer.
type Question struct {
	Type              Type
	Namespace, Metric string
	// Selector is the metric's, and Pods the target's.
	Selector, Pods string
	// Resource and Name are those of the object that an Object metric describes.
	Resource schema.GroupResource
	Name     string
	// Container is that of a ContainerResource metric.
	Container string
}

// OfNamespace reports whether the question is about the Namespace object itself.
func (q Question) OfNamespace() bool {
	return q.Resource == schema.GroupResource{Resource: "namespaces"}
}

// SelectorError says that a metric's selector is not one that Kubernetes can send.
type SelectorError struct{ cause error }

func (e *SelectorError) Error() string {
	// The rest recites the grammar of labels, with its regular expression.
	text, _, _ := strings.Cut(e.cause.Error(), " (e.g. ")
	return "the HPA cannot send its selector: " + text
}

// ErrNoPodSelector says that a metric is per pod, and its target's pods are not known.
var ErrNoPodSelector = errors.New("the target reports no selector for its pods")

// Question returns what the controller asks for a metric. If it cannot ask at all, the error is a
// *SelectorError, a *KindError or ErrNoPodSelector.
func (c *Client) Question(namespace string, m Metric, target Target) (Question, error) {
	selector, err := metav1.LabelSelectorAsSelector(m.Selector)
	if err != nil {
		return Question{}, &SelectorError{err}
	}
	q := Question{Type: m.Type, Namespace: namespace, Metric: m.Name, Selector: selector.String(), Container: m.Container}
	switch m.Type {
	case External:
		// The controller's client sends the name as that of a resource, and so in lower case.
		q.Metric = strings.ToLower(m.Name)
	case Object:
		resource, unknown := c.kinds.resource(m.Object)
		if unknown != nil {
			return Question{}, unknown
		}
		if q.Resource, q.Name = resource.GroupResource(), m.Object.Name; q.OfNamespace() {
			q.Name = namespace // an HPA reads its own namespace, whichever it names
		}
	default:
		if q.Pods = target.Selector; q.Pods == "" {
			return Question{}, ErrNoPodSelector
		}
	}
	return q, nil
}

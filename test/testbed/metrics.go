package testbed

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These build the metrics of an HPA. They take quantities and selectors as
// kubectl writes them ("500m", "queue=orders"), and panic on a malformed one.

// AverageValue is a target for the metric divided by the number of pods.
func AverageValue(quantity string) autoscalingv2.MetricTarget {
	return autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: new(resource.MustParse(quantity))}
}

// Value is a target for the metric as a whole.
func Value(quantity string) autoscalingv2.MetricTarget {
	return autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: new(resource.MustParse(quantity))}
}

// ExternalMetric is an HPA metric of type External. The selector may be empty.
func ExternalMetric(name, selector string, target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{
		Type:     autoscalingv2.ExternalMetricSourceType,
		External: &autoscalingv2.ExternalMetricSource{Metric: identifier(name, selector), Target: target},
	}
}

// PodsMetric is an HPA metric of type Pods. The selector may be empty.
func PodsMetric(name, selector string, target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{
		Type: autoscalingv2.PodsMetricSourceType,
		Pods: &autoscalingv2.PodsMetricSource{Metric: identifier(name, selector), Target: target},
	}
}

// Object names what an Object metric describes.
type Object = autoscalingv2.CrossVersionObjectReference

// ObjectMetric is an HPA metric of type Object. The selector may be empty.
func ObjectMetric(object Object, name, selector string, target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{
		Type:   autoscalingv2.ObjectMetricSourceType,
		Object: &autoscalingv2.ObjectMetricSource{DescribedObject: object, Metric: identifier(name, selector), Target: target},
	}
}

func identifier(name, selector string) autoscalingv2.MetricIdentifier {
	if selector == "" {
		return autoscalingv2.MetricIdentifier{Name: name}
	}
	parsed, err := metav1.ParseToLabelSelector(selector)
	if err != nil {
		panic(err)
	}
	return autoscalingv2.MetricIdentifier{Name: name, Selector: parsed}
}

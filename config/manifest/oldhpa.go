package manifest

import (
	"encoding/json"

	"go.yaml.in/yaml/v3"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// oldFieldPrefix starts the annotations that hold, as JSON, the fields which an old version lacks.
const oldFieldPrefix = "autoscaling.alpha.kubernetes.io/"

// oldSpec reads autoscaling/v1 and v2beta1, whose metrics have the same form.
func (o Object) oldSpec(node *yaml.Node, annotations map[string]string) (autoscalingv2.HorizontalPodAutoscalerSpec, config.Unreadable) {
	var old struct {
		autoscalingv1.HorizontalPodAutoscalerSpec `yaml:",inline"`
		Metrics                                   []autoscalingv1.MetricSpec `yaml:"metrics"`
	}
	var problems config.Unreadable
	if o.Version == "v1" {
		problems = o.decodeSpec(node, &old.HorizontalPodAutoscalerSpec)
	} else {
		problems = o.decodeSpec(node, &old)
	}
	spec := autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(old.ScaleTargetRef), MinReplicas: old.MinReplicas, MaxReplicas: old.MaxReplicas,
	}
	unreadable := func(key string) {
		problems = append(problems, o.Problem("is not the JSON that Kubernetes writes there; write the HPA as autoscaling/v2", "metadata", "annotations", oldFieldPrefix+key))
	}
	if text := annotations[oldFieldPrefix+"metrics"]; text != "" && o.Version == "v1" {
		roots, _ := strictyaml.Parse([]byte(text), Limits)
		if len(roots) != 1 || len(strictyaml.DecodeKnown(roots[0], &old.Metrics)) > 0 {
			unreadable("metrics")
		}
	}
	// The API server capitalises the keys of this one, which only encoding/json overlooks.
	if text := annotations[oldFieldPrefix+"behavior"]; text != "" && json.Unmarshal([]byte(text), &spec.Behavior) != nil {
		unreadable("behavior")
	}
	if percent := old.TargetCPUUtilizationPercentage; percent != nil {
		old.Metrics = append(old.Metrics, autoscalingv1.MetricSpec{
			Type:     autoscalingv1.ResourceMetricSourceType,
			Resource: &autoscalingv1.ResourceMetricSource{Name: corev1.ResourceCPU, TargetAverageUtilization: percent},
		})
	}
	for _, metric := range old.Metrics {
		spec.Metrics = append(spec.Metrics, upgradeMetric(metric))
	}
	return spec, problems
}

func upgradeMetric(old autoscalingv1.MetricSpec) autoscalingv2.MetricSpec {
	metric := autoscalingv2.MetricSpec{Type: autoscalingv2.MetricSourceType(old.Type)}
	if s := old.External; s != nil {
		metric.External = &autoscalingv2.ExternalMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: s.MetricName, Selector: s.MetricSelector},
			Target: upgradeTarget(nil, s.TargetAverageValue, s.TargetValue),
		}
	}
	if s := old.Object; s != nil {
		metric.Object = &autoscalingv2.ObjectMetricSource{
			DescribedObject: autoscalingv2.CrossVersionObjectReference(s.Target),
			Metric:          autoscalingv2.MetricIdentifier{Name: s.MetricName, Selector: s.Selector},
			Target:          upgradeTarget(nil, s.AverageValue, &s.TargetValue),
		}
	}
	if s := old.Pods; s != nil {
		metric.Pods = &autoscalingv2.PodsMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: s.MetricName, Selector: s.Selector},
			Target: upgradeTarget(nil, &s.TargetAverageValue, nil),
		}
	}
	if s := old.Resource; s != nil {
		metric.Resource = &autoscalingv2.ResourceMetricSource{Name: s.Name, Target: upgradeTarget(s.TargetAverageUtilization, s.TargetAverageValue, nil)}
	}
	if s := old.ContainerResource; s != nil {
		metric.ContainerResource = &autoscalingv2.ContainerResourceMetricSource{
			Name: s.Name, Container: s.Container, Target: upgradeTarget(s.TargetAverageUtilization, s.TargetAverageValue, nil),
		}
	}
	return metric
}

// upgradeTarget takes the first that is given. An old Object metric has a value even beside an average.
func upgradeTarget(utilization *int32, average, value *resource.Quantity) autoscalingv2.MetricTarget {
	switch {
	case utilization != nil:
		return autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: utilization}
	case average != nil:
		return autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: average}
	}
	return autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: value}
}

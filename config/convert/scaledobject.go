package convert

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/config/compat/keda"
)

func (c *converter) scaledObject(it *item) {
	scaler := keda.Translate(it.root, keda.Options{Namespace: it.namespace, Authentications: c.authentications, SecretsDir: c.SecretsDir})
	for _, message := range scaler.Lost {
		it.lose("%s", message)
	}
	var metrics []autoscalingv2.MetricSpec
	for _, trigger := range scaler.Triggers {
		trigger.Metric.Namespaces = c.scope(it)
		c.rename(&trigger.Metric)
		if c.add(it, trigger.Path+": ", trigger.Backend, trigger.Metric) {
			metrics = append(metrics, c.reading(it.namespace, trigger))
		}
	}
	for _, message := range scaler.Notes {
		it.note("%s", message)
	}
	if scaler.HPA == nil {
		return
	}
	// An HPA without metrics would scale on CPU.
	if scaler.HPA.Spec.Metrics = append(metrics, scaler.HPA.Spec.Metrics...); len(scaler.HPA.Spec.Metrics) == 0 {
		it.lose("no trigger is left (no HPA is printed)")
		return
	}
	c.addHPA(it, scaler.HPA)
}

// reading is the entry with which an HPA asks for a trigger's metric.
func (c *converter) reading(namespace string, trigger keda.Trigger) autoscalingv2.MetricSpec {
	id := autoscalingv2.MetricIdentifier{Name: trigger.Metric.Name}
	if c.CustomAPI {
		return autoscalingv2.MetricSpec{Type: autoscalingv2.ObjectMetricSourceType, Object: &autoscalingv2.ObjectMetricSource{
			DescribedObject: autoscalingv2.CrossVersionObjectReference{APIVersion: "v1", Kind: "Namespace", Name: namespace},
			Metric:          id, Target: trigger.Target,
		}}
	}
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{Metric: id, Target: trigger.Target}}
}

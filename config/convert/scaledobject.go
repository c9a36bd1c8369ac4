package convert

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/keda"
)

func (c *converter) scaledObject(it *item) {
	options := keda.Options{Authentications: c.authentications, SecretsDir: c.SecretsDir, KeepOneReplica: c.KeepOneReplica}
	if hpa := keda.Translate(it.Object, options, triggers{it, c}); hpa != nil {
		c.addHPA(it, hpa)
	}
}

// triggers takes the metrics of one ScaledObject.
type triggers struct {
	*item
	c *converter
}

// Define implements keda.Output.
func (t triggers) Define(path string, backend config.BackendSpec, metric config.MetricSpec, target autoscalingv2.MetricTarget) (autoscalingv2.MetricSpec, bool) {
	metric.Namespaces = t.c.scope(t.item)
	t.c.rename(&metric)
	// KEDA refuses several series from Prometheus, but takes the first from CloudWatch.
	if metric.CloudWatch != nil {
		reduceSeveral(t.item, path+": ", &metric)
	}
	id, defined := autoscalingv2.MetricIdentifier{Name: metric.Name}, t.c.add(t.item, path+": ", backend, metric)
	if t.c.CustomAPI {
		return autoscalingv2.MetricSpec{Type: autoscalingv2.ObjectMetricSourceType, Object: &autoscalingv2.ObjectMetricSource{
			DescribedObject: autoscalingv2.CrossVersionObjectReference{APIVersion: "v1", Kind: "Namespace", Name: t.Namespace},
			Metric:          id, Target: target,
		}}, defined
	}
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{Metric: id, Target: target}}, defined
}

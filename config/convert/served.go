package convert

import (
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

// otherCollectors are the values of the label "type", and the older metric names, that choose one of
// kube-metrics-adapter's collectors without any annotation.
var otherCollectors = []string{"sqs-queue-length", "requests-per-second", "json-path", "influxdb", "flux-query", "zmon", "zmon-check", "nakadi"}

// identifier returns what an HPA's entry asks an adapter for, or nil for CPU and memory.
func identifier(entry autoscalingv2.MetricSpec) *autoscalingv2.MetricIdentifier {
	switch {
	case entry.External != nil:
		return &entry.External.Metric
	case entry.Object != nil:
		return &entry.Object.Metric
	case entry.Pods != nil:
		return &entry.Pods.Metric
	}
	return nil
}

// otherCollector names the collector of kube-metrics-adapter that serves an entry unasked, if any does.
func otherCollector(entry autoscalingv2.MetricSpec) string {
	if source := entry.Object; source != nil {
		switch kind := source.DescribedObject.Kind; {
		case strings.HasSuffix(kind, "ScalingSchedule"):
			return "scaling-schedule"
		case (kind == "Ingress" || kind == "RouteGroup") && strings.HasPrefix(source.Metric.Name+",", "requests-per-second,"):
			return "skipper"
		}
	}
	if source := entry.External; source != nil {
		name := source.Metric.Name
		if selector := source.Metric.Selector; selector != nil && selector.MatchLabels["type"] != "" {
			name = selector.MatchLabels["type"]
		}
		if slices.Contains(otherCollectors, name) {
			return name
		}
	}
	return ""
}

// checkServed names an entry of an HPA that nothing in the output answers, since one failing metric
// keeps an HPA from ever scaling down. It reports whether the HPA may still be printed.
func (c *converter) checkServed(it *item, index int, entry autoscalingv2.MetricSpec, annotated bool) bool {
	id := identifier(entry)
	if id == nil || c.defines(it.Namespace, entry) {
		return true
	}
	const effect = "so the HPA would never scale down"
	switch collector := otherCollector(entry); {
	case collector != "":
		it.Lose("metrics[%d]: %s comes from kube-metrics-adapter's collector %s, which is not served, %s; write it as a Prometheus or CloudWatch metric",
			index, message.Quote(id.Name), collector, effect)
		return false
	case entry.External != nil && c.keepsExternalRules, entry.External == nil && c.keepsRules:
	case entry.External == nil && slices.ContainsFunc(c.document.Metrics, func(m config.MetricSpec) bool { return m.Object != nil && m.Name == id.Name }):
		it.Lose("metrics[%d]: the output defines %s for other kinds of object only, %s; convert with --discover, or keep the rule", index, message.Quote(id.Name), effect)
	case annotated:
		it.Lose("metrics[%d]: nothing in the input defines %s, %s; add its rule to the input, or a metric of that name to the output", index, message.Quote(id.Name), effect)
	default:
		it.Note("metrics[%d]: nothing in the input defines %s; unless your configuration or another adapter does, the HPA never scales down", index, message.Quote(id.Name))
	}
	return true
}

func (c *converter) defines(namespace string, entry autoscalingv2.MetricSpec) bool {
	name := identifier(entry).Name
	// An external metric is also an Object metric of the Namespace.
	if entry.External != nil || entry.Object != nil && entry.Object.DescribedObject.Kind == "Namespace" {
		if c.names.have(config.MetricSpec{Name: name, Namespaces: []string{namespace}}) {
			return true
		}
	}
	kind := "pod"
	if entry.Object != nil {
		// Without a final y, a kind is the start of its plural.
		kind = strings.TrimSuffix(strings.ToLower(entry.Object.DescribedObject.Kind), "y")
	}
	return entry.External == nil && slices.ContainsFunc(c.document.Metrics, func(m config.MetricSpec) bool {
		return m.Name == name && m.Object != nil && strings.HasPrefix(m.Object.Resource, kind)
	})
}

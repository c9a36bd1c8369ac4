package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/keda"
	"github.com/plumbline/plumbline/config/compat/kubemetricsadapter"
)

// hpa moves the queries in an HPA's annotations into the document, and rewrites the HPA to ask for
// them. They get new names, since a native metric would refuse the old selector: the HPA then works
// both before it is replaced and after.
func (c *converter) hpa(it *item) {
	hpa, problems := it.HPA()
	if it.report(true, problems); problems != nil {
		return
	}
	if owner := hpa.Labels[keda.OwnerLabel]; owner != "" {
		if c.seen[objectName{scaledObjectKind, it.Namespace, owner}] {
			it.Note("passed over, since it is KEDA's, and is deleted with ScaledObject %s", owner)
		} else {
			it.Lose("it is KEDA's, and works only while KEDA does; give ScaledObject %s as input too", owner)
		}
		return
	}
	read := kubemetricsadapter.Read(hpa)
	if len(read.Queries) > 0 && it.isTemplate() {
		return
	}
	whole := true
	for i, entry := range hpa.Spec.Metrics {
		if at := slices.IndexFunc(read.Queries, func(q kubemetricsadapter.Query) bool { return q.Index == i }); at >= 0 {
			whole = c.annotated(it, hpa, read.Queries[at]) && whole
		} else {
			whole = c.checkServed(it, i, entry, len(read.Queries) > 0) && whole
		}
	}
	for _, key := range read.Unused {
		it.Note("the annotation %s has no effect, and is left out", key)
	}
	switch stripped := c.stripSelectors(it, hpa); {
	case !whole:
		it.Lose("not all of its metrics are carried over (no HPA is printed)")
	case len(read.Queries) == 0 && !stripped:
		it.Note("passed over, since it needs no change")
	default:
		// Tools keep copies of the whole object in annotations, and a server's URL may hold a password.
		maps.DeleteFunc(hpa.Annotations, func(key, value string) bool {
			return strings.HasPrefix(key, kubemetricsadapter.Prefix) || strings.Contains(value, kubemetricsadapter.Prefix) || key == corev1.LastAppliedConfigAnnotation
		})
		c.addHPA(it, hpa)
	}
}

func (c *converter) annotated(it *item, hpa *autoscalingv2.HorizontalPodAutoscaler, q kubemetricsadapter.Query) bool {
	part := fmt.Sprintf("metrics[%d]: ", q.Index)
	if q.Problem != "" {
		it.Lose("%s%s", part, q.Problem)
		return false
	}
	backend, ok := c.server(it, q)
	if !ok {
		it.Lose("%sthe URL of the alias %q is unknown; give it with --additional-prometheus-server", part, q.Alias)
		return false
	}
	metric := config.MetricSpec{Name: hpa.Name + "-" + cmp.Or(q.QueryName, q.Metric), Namespaces: c.scope(it), Prometheus: &prometheus.Spec{Query: q.PromQL}}
	if q.Interval > 0 {
		metric.CacheFor = new(backends.Duration(q.Interval))
	}
	entry := hpa.Spec.Metrics[q.Index]
	if entry.Object != nil {
		metric.Object = &config.Object{Resource: q.Resource}
	}
	if q.PerReplica {
		target := &entry.Object.Target
		if target.Type != autoscalingv2.ValueMetricType {
			it.Lose("%sper-replica with an AverageValue target divides by the pods twice; remove one of the two", part)
			return false
		}
		*target = autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: target.Value}
		it.Note("%sper-replica became an AverageValue target, with which the HPA divides by the pods", part)
	}
	c.rename(&metric)
	reduceSeveral(it, part, &metric)
	*identifier(entry) = autoscalingv2.MetricIdentifier{Name: metric.Name}
	return c.add(it, part, backend, metric)
}

// server returns the backend of a query, or false for an alias that the flags do not have.
func (c *converter) server(it *item, q kubemetricsadapter.Query) (config.BackendSpec, bool) {
	for _, known := range c.servers {
		if q.Server == "" && known.Spec.Name == cmp.Or(q.Alias, kubemetricsadapter.DefaultServer) || kubemetricsadapter.SameServer(q.Server, known.Spec.Prometheus.URL) {
			return config.BackendSpec{Prometheus: known.Spec.Prometheus}, true
		}
	}
	switch {
	case q.Server != "":
		it.Note("its prometheus-server annotation becomes a backend; check that the adapter should reach that server")
	case q.Alias == "":
		it.Note("the address of Prometheus is not in an HPA; give --prometheus-server, or replace %s in the output", unknownServer)
	}
	return config.BackendSpec{Prometheus: &prometheus.Settings{URL: cmp.Or(q.Server, unknownServer)}}, q.Server != "" || q.Alias == ""
}

// stripSelectors removes those on metrics from ExternalMetrics, where they never had an effect.
func (c *converter) stripSelectors(it *item, hpa *autoscalingv2.HorizontalPodAutoscaler) (stripped bool) {
	for i, entry := range hpa.Spec.Metrics {
		if entry.External == nil || entry.External.Metric.Selector == nil {
			continue
		}
		if id := &entry.External.Metric; c.externalMetrics.have(config.MetricSpec{Name: id.Name, Namespaces: []string{it.Namespace}}) {
			id.Selector, stripped = nil, true
			it.Note("metrics[%d]: the selector had no effect, and is left out; the old HPA gets BadSelector from the native metric until it is replaced", i)
		}
	}
	return stripped
}

package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/keda"
	"github.com/plumbline/plumbline/config/compat/kubemetricsadapter"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// hpa moves the queries in an HPA's annotations into the document, and rewrites the HPA to ask for
// them. They get new names, since a native metric would refuse the old selector: the HPA then works
// both before it is replaced and after.
func (c *converter) hpa(it *item) {
	hpa, ok := decodeHPA(it)
	if !ok {
		return
	}
	if owner := hpa.Labels[keda.OwnerLabel]; owner != "" {
		if c.seen[objectName{scaledObjectKind, it.namespace, owner}] {
			it.note("passed over, since it is KEDA's, and is deleted with ScaledObject %s", owner)
		} else {
			it.lose("it is KEDA's, and works only while KEDA does; give ScaledObject %s as input too", owner)
		}
		return
	}
	read := kubemetricsadapter.Read(hpa)
	whole := true
	for _, q := range read.Queries {
		whole = c.annotated(it, hpa, q) && whole
	}
	for _, key := range read.Unused {
		it.note("the annotation %s has no effect, and is left out", key)
	}
	switch stripped := c.stripSelectors(it, hpa); {
	case !whole:
		it.lose("not all of its metrics are carried over (no HPA is printed)")
	case len(read.Queries) == 0 && !stripped:
		it.note("passed over, since it needs no change")
	default:
		// Tools keep copies of the whole object in annotations, and a server's URL may hold a password.
		maps.DeleteFunc(hpa.Annotations, func(key, value string) bool {
			return strings.HasPrefix(key, kubemetricsadapter.Prefix) || strings.Contains(value, kubemetricsadapter.Prefix) || key == corev1.LastAppliedConfigAnnotation
		})
		c.addHPA(it, hpa)
	}
}

func decodeHPA(it *item) (*autoscalingv2.HorizontalPodAutoscaler, bool) {
	var object struct {
		APIVersion string `yaml:"apiVersion"`
		Metadata   struct {
			Labels      map[string]*yaml.Node `yaml:"labels"`
			Annotations map[string]*yaml.Node `yaml:"annotations"`
		} `yaml:"metadata"`
		Spec *yaml.Node `yaml:"spec"`
	}
	if mistakes := strictyaml.DecodeKnown(it.root, &object); len(mistakes) > 0 {
		it.lose("%s", config.ProblemsIn("", mistakes[0])[0].Message)
		return nil, false
	}
	if !slices.Contains([]string{"", "autoscaling/v2", "autoscaling/v2beta2"}, object.APIVersion) {
		it.lose("%s is not read; export it with kubectl get hpa.v2.autoscaling -o yaml", object.APIVersion)
		return nil, false
	}
	if it.name == "" || object.Spec == nil {
		it.lose("metadata.name and spec are required")
		return nil, false
	}
	hpa := &autoscalingv2.HorizontalPodAutoscaler{}
	hpa.Namespace, hpa.Name = it.namespace, it.name
	hpa.Labels, hpa.Annotations = texts(object.Metadata.Labels), texts(object.Metadata.Annotations)
	if err := keda.DecodeKubernetes(object.Spec, &hpa.Spec); err != nil {
		it.lose("spec: %v", err)
		return nil, false
	}
	return hpa, true
}

// texts keeps a key without a value, as in "per-replica:", which counts by its presence.
func texts(nodes map[string]*yaml.Node) map[string]string {
	values := make(map[string]string, len(nodes))
	for key, node := range nodes {
		values[key] = strictyaml.Text(node)
	}
	return values
}

func (c *converter) annotated(it *item, hpa *autoscalingv2.HorizontalPodAutoscaler, q kubemetricsadapter.Query) bool {
	part := fmt.Sprintf("metrics[%d]: ", q.Index)
	if q.Problem != "" {
		it.lose("%s%s", part, q.Problem)
		return false
	}
	backend, ok := c.server(it, q)
	if !ok {
		it.lose("%sthe URL of the alias %q is unknown; give it with --additional-prometheus-server", part, q.Alias)
		return false
	}
	metric := config.MetricSpec{Name: hpa.Name + "-" + cmp.Or(q.QueryName, q.Metric), Namespaces: c.scope(it), Prometheus: &prometheus.Spec{Query: q.PromQL}}
	if q.Interval > 0 {
		metric.CacheFor = new(backends.Duration(q.Interval))
	}
	entry := hpa.Spec.Metrics[q.Index]
	var id *autoscalingv2.MetricIdentifier
	if entry.External != nil {
		id = &entry.External.Metric
	} else {
		id, metric.Object = &entry.Object.Metric, &config.Object{Resource: q.Resource}
	}
	if q.PerReplica {
		target := &entry.Object.Target
		if target.Type != autoscalingv2.ValueMetricType {
			it.lose("%sper-replica with an AverageValue target divides by the pods twice; remove one of the two", part)
			return false
		}
		*target = autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: target.Value}
		it.note("%sper-replica became an AverageValue target, with which the HPA divides by the pods", part)
	}
	c.rename(&metric)
	*id = autoscalingv2.MetricIdentifier{Name: metric.Name}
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
		it.note("its prometheus-server annotation becomes a backend; check that the adapter should reach that server")
	case q.Alias == "":
		it.note("the address of Prometheus is not in an HPA; give --prometheus-server, or replace %s in the output", unknownServer)
	}
	return config.BackendSpec{Prometheus: &prometheus.Settings{URL: cmp.Or(q.Server, unknownServer)}}, q.Server != "" || q.Alias == ""
}

// stripSelectors removes those on metrics from ExternalMetrics, where they never had an effect.
func (c *converter) stripSelectors(it *item, hpa *autoscalingv2.HorizontalPodAutoscaler) (stripped bool) {
	for i, entry := range hpa.Spec.Metrics {
		if entry.External == nil || entry.External.Metric.Selector == nil {
			continue
		}
		if id := &entry.External.Metric; c.externalMetrics.have(config.MetricSpec{Name: id.Name, Namespaces: []string{it.namespace}}) {
			id.Selector, stripped = nil, true
			it.note("metrics[%d]: the selector had no effect, and is left out; the old HPA gets BadSelector from the native metric until it is replaced", i)
		}
	}
	return stripped
}

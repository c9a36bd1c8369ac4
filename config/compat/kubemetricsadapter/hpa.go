// Package kubemetricsadapter serves the Prometheus queries that kube-metrics-adapter reads from an HPA's
// annotations.
package kubemetricsadapter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

// Prefix starts each annotation of the format: metric-config.TYPE.METRIC.COLLECTOR/KEY.
const Prefix = "metric-config."

const (
	// collector is the only one of kube-metrics-adapter's that is served, and the kind of its backends.
	collector = "prometheus"
	// legacyName chooses the collector in place of the label "type".
	legacyName = "prometheus-query"
)

// HPA is what one HPA's annotations say. Its status plays no part.
type HPA struct {
	Queries []Query
	// Unused are the annotations of the format that have no effect.
	Unused []string

	namespace, name string
	target          autoscalingv2.CrossVersionObjectReference
}

// Query is one of an HPA's metrics, with what the annotations say about it.
type Query struct {
	// Index is its place in spec.metrics.
	Index  int
	Metric string
	// Resource is empty for an External metric.
	Resource string
	// QueryName is the label query-name of the legacy form, if that chose the PromQL.
	QueryName string
	PromQL    string
	// Server and Alias are both empty for the default server.
	Server, Alias string
	// PerReplica divides the value by the pods of the HPA's target.
	PerReplica bool
	// Interval is zero if none is given.
	Interval time.Duration
	// Problem says why it cannot be served.
	Problem string

	// request is the config.RequestKey of what the HPA will ask.
	request string
}

// subject is the metric that an annotation is about.
type subject struct {
	kind autoscalingv2.MetricSourceType
	name string
}

// section holds the annotations about one metric, by the key after their slash.
type section map[string]annotation

type annotation struct{ key, collector, value string }

// reader reads one HPA.
type reader struct {
	namespace string
	sections  map[subject]section
	unused    map[string]bool
}

// Read finds the metrics that an HPA's annotations describe.
func Read(object *autoscalingv2.HorizontalPodAutoscaler) HPA {
	hpa := HPA{namespace: object.Namespace, name: object.Name, target: object.Spec.ScaleTargetRef}
	r := reader{namespace: object.Namespace, sections: map[subject]section{}, unused: map[string]bool{}}
	for _, key := range slices.Sorted(maps.Keys(object.Annotations)) {
		r.add(key, object.Annotations[key])
	}
	for i, metric := range object.Spec.Metrics {
		if q, ok := r.metric(metric); ok {
			q.Index = i
			hpa.Queries = append(hpa.Queries, q)
		}
	}
	hpa.Unused = slices.Sorted(maps.Keys(r.unused))
	return hpa
}

// add puts an annotation of the format into the section of its metric.
func (r *reader) add(key, value string) {
	rest, ours := strings.CutPrefix(key, Prefix)
	if !ours {
		return
	}
	r.unused[key] = true
	rest, setting, _ := strings.Cut(rest, "/")
	kind, rest, _ := strings.Cut(rest, ".")
	dot := strings.LastIndex(rest, ".")
	if dot < 0 || setting == "" {
		return
	}
	about := subject{autoscalingv2.ExternalMetricSourceType, rest[:dot]}
	switch kind {
	case "pods":
		about.kind = autoscalingv2.PodsMetricSourceType
	case "object":
		about.kind = autoscalingv2.ObjectMetricSourceType
	}
	if r.sections[about] == nil {
		r.sections[about] = section{}
	}
	r.sections[about][setting] = annotation{key, rest[dot+1:], value}
}

func (r *reader) get(s section, setting string) (value string, given bool) {
	a, given := s[setting]
	delete(r.unused, a.key)
	return strings.TrimSpace(a.value), given
}

func (r *reader) metric(metric autoscalingv2.MetricSpec) (Query, bool) {
	switch {
	case metric.External != nil:
		return r.external(metric.External.Metric)
	case metric.Object != nil:
		return r.object(metric.Object)
	case metric.Pods != nil:
		id := metric.Pods.Metric
		s := r.sections[subject{autoscalingv2.PodsMetricSourceType, id.Name}]
		q := Query{Metric: id.Name, Resource: "pods", request: requestKey("", id.Selector)}
		r.refuse(&q, s, "annotations cannot define a Pods metric; have Prometheus scrape the pods, and define the metric in the adapter's configuration")
		return q, s != nil
	}
	return Query{}, false
}

func (r *reader) external(id autoscalingv2.MetricIdentifier) (Query, bool) {
	q := Query{Metric: id.Name, request: requestKey("", id.Selector)}
	s, labels := r.sections[subject{autoscalingv2.ExternalMetricSourceType, id.Name}], matchLabels(id.Selector)
	// A selector's labels are settings too, which annotations override.
	setting := func(key string) string {
		value, _ := r.get(s, key)
		return cmp.Or(value, labels[key])
	}
	kind, typed := labels["type"]
	ours := kind == collector || !typed && id.Name == legacyName
	switch {
	case s == nil && (!ours || labels["query"] == ""):
		return q, false // Another source may define it.
	case !ours && typed:
		r.refuse(&q, s, unsupported(kind))
		return q, true
	case !ours && s.collector() != collector:
		r.refuse(&q, s, unsupported(s.collector()))
		return q, true
	}
	q.Server, q.Alias = setting("prometheus-server"), setting("prometheus-server-alias")
	if q.PromQL = setting("query"); q.PromQL == "" {
		q.QueryName = setting("query-name")
		q.PromQL = setting(q.QueryName)
	}
	r.finish(&q, s, "external")
	return q, true
}

func (r *reader) object(source *autoscalingv2.ObjectMetricSource) (Query, bool) {
	id, described := source.Metric, source.DescribedObject
	q := Query{Metric: id.Name, Resource: resourceOf(described)}
	if q.Resource == "namespaces" {
		described.Name = r.namespace // The HPA asks about its own, whichever it names.
	}
	q.request = requestKey(described.Name, id.Selector)
	s := r.sections[subject{autoscalingv2.ObjectMetricSourceType, id.Name}]
	switch {
	case s == nil:
		return q, false
	case s.collector() != collector:
		r.refuse(&q, s, unsupported(s.collector()))
		return q, true
	}
	query, _ := r.get(s, "query")
	q.PromQL = cmp.Or(query, matchLabels(id.Selector)["query"])
	// As in the old adapter, even "false" turns it on, since targets were tuned to the divided value.
	_, q.PerReplica = r.get(s, "per-replica")
	r.finish(&q, s, "object")
	return q, true
}

func (r *reader) finish(q *Query, s section, kind string) {
	if text, given := r.get(s, "interval"); given {
		var err error
		if q.Interval, err = time.ParseDuration(text); err != nil || q.Interval < 0 {
			q.Interval, q.Problem = 0, fmt.Sprintf("interval: %s is not a duration; write 30s or 5m", message.Quote(text))
		}
	}
	if q.PromQL == "" {
		q.Problem = fmt.Sprintf("there is no query; add the annotation %s%s.%.80s.%s/%.80s", Prefix, kind, q.Metric, collector, cmp.Or(q.QueryName, "query"))
	}
}

// refuse faults a metric, and keeps its annotations from also being reported as unused.
func (r *reader) refuse(q *Query, s section, problem string) {
	q.Problem = problem
	for _, a := range s {
		delete(r.unused, a.key)
	}
}

func unsupported(kind string) string {
	return fmt.Sprintf("kube-metrics-adapter's collector %s is not supported, only %s; write the metric as a Prometheus or CloudWatch query", message.Quote(kind), collector)
}

func (s section) collector() string {
	if query, ok := s["query"]; ok {
		return query.collector
	}
	first := ""
	for _, a := range s {
		if first == "" || a.collector < first {
			first = a.collector
		}
	}
	return first
}

func requestKey(object string, written *metav1.LabelSelector) string {
	// The HPA controller converts it alike, and never asks with one that it cannot convert.
	selector, _ := metav1.LabelSelectorAsSelector(written)
	return config.RequestKey(object, selector)
}

func matchLabels(selector *metav1.LabelSelector) map[string]string {
	if selector == nil {
		return nil
	}
	return selector.MatchLabels
}

// resourceOf gives a plural where English rules are known to find it. For the rest it gives the kind,
// which a request is matched with through discovery.
func resourceOf(object autoscalingv2.CrossVersionObjectReference) string {
	kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind)
	plural, singular := meta.UnsafeGuessKindToResource(kind)
	if strings.Contains(kind.Group, ".") && kind.Group != "networking.k8s.io" {
		return singular.GroupResource().String()
	}
	return plural.GroupResource().String()
}

package cluster

import (
	"context"
	"path"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// Question is a request as an HPA's spec determines it. The HPA sends neither its name nor its
// target, so this is all there is to find it by.
type Question struct {
	Namespace, Metric string
	// Selector is the metric selector, as its String method writes it.
	Selector string
	// Kind is zero for an External metric.
	Kind schema.GroupKind
	// Name is that of an Object metric's object.
	Name string
}

func (q Question) key() string {
	if q.Kind.Empty() {
		q.Metric = strings.ToLower(q.Metric)
	}
	if q.Kind == (schema.GroupKind{Kind: Namespaces.Kind}) {
		q.Name = q.Namespace // The HPA asks about its own namespace, whichever it names.
	}
	return strings.Join([]string{q.Namespace, q.Metric, q.Selector, q.Kind.String(), q.Name}, "\x00")
}

// Reader is one entry of an HPA's metrics.
type Reader struct {
	// HPA is shared, and lacks its status.
	HPA    *autoscalingv2.HorizontalPodAutoscaler
	Target autoscalingv2.MetricTarget
}

const questionIndex = "question"

// Readers returns the entries that put a question, in order of their HPA's name.
func (c *Cluster) Readers(ctx context.Context, question Question) ([]Reader, error) {
	resource := autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
	hpas, err := c.mirrored(ctx, mirrorKey{resource: resource, whole: true}, c.hpaOrigin)
	if err != nil {
		return nil, err
	}
	key := question.key()
	items, _ := hpas.ByIndex(questionIndex, key) // It fails only on an unknown index.
	var readers []Reader
	for _, item := range items {
		hpa := item.(*autoscalingv2.HorizontalPodAutoscaler)
		for _, metric := range hpa.Spec.Metrics {
			if asked, target, ok := questionOf(hpa.Namespace, metric); ok && asked.key() == key {
				readers = append(readers, Reader{hpa, target})
			}
		}
	}
	slices.SortStableFunc(readers, func(a, b Reader) int { return strings.Compare(a.HPA.Name, b.HPA.Name) })
	return readers, nil
}

func (c *Cluster) hpaOrigin() origin {
	client := c.client.AutoscalingV2().HorizontalPodAutoscalers(metav1.NamespaceAll)
	return origin{
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		watch:   client.Watch,
		example: &autoscalingv2.HorizontalPodAutoscaler{},
		indexers: cache.Indexers{questionIndex: func(item any) ([]string, error) {
			hpa := item.(*autoscalingv2.HorizontalPodAutoscaler)
			var keys []string
			for _, metric := range hpa.Spec.Metrics {
				if question, _, ok := questionOf(hpa.Namespace, metric); ok {
					keys = append(keys, question.key())
				}
			}
			return keys, nil
		}},
		trim: func(item any) (any, error) {
			if hpa, ok := item.(*autoscalingv2.HorizontalPodAutoscaler); ok {
				hpa.Annotations, hpa.ManagedFields, hpa.Status = nil, nil, autoscalingv2.HorizontalPodAutoscalerStatus{}
			}
			return item, nil
		},
	}
}

// questionOf fails for a metric that never reaches an adapter.
func questionOf(namespace string, metric autoscalingv2.MetricSpec) (Question, autoscalingv2.MetricTarget, bool) {
	question := Question{Namespace: namespace}
	var id autoscalingv2.MetricIdentifier
	var target autoscalingv2.MetricTarget
	switch {
	case metric.External != nil:
		id, target = metric.External.Metric, metric.External.Target
	case metric.Pods != nil:
		id, target, question.Kind = metric.Pods.Metric, metric.Pods.Target, schema.GroupKind{Kind: "Pod"}
	case metric.Object != nil:
		id, target = metric.Object.Metric, metric.Object.Target
		question.Kind, question.Name = kindOf(metric.Object.DescribedObject), metric.Object.DescribedObject.Name
	default:
		return Question{}, target, false
	}
	selector, err := metav1.LabelSelectorAsSelector(id.Selector)
	if err != nil {
		return Question{}, target, false
	}
	question.Metric, question.Selector = id.Name, selector.String()
	return question, target, true
}

func kindOf(object autoscalingv2.CrossVersionObjectReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
}

// Scale reads the size of an HPA's workload from the API server. The HPA's status would do, but for
// being one sync behind.
func (c *Cluster) Scale(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler) (autoscalingv1.Scale, error) {
	target := hpa.Spec.ScaleTargetRef
	resource, err := c.Resource(ctx, kindOf(target).String())
	if err != nil {
		return autoscalingv1.Scale{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	at := path.Join(root(resource.GroupVersion()), "namespaces", hpa.Namespace, resource.Resource, target.Name, "scale")
	scale, err := get[autoscalingv1.Scale](ctx, c, at)
	if err != nil {
		return scale, failed("get "+resource.String()+"/scale", err)
	}
	return scale, nil
}

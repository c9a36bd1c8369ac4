package cluster

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
)

const questionIndex = "question"

func questionKey(question autoscaler.Question) string { return fmt.Sprintf("%q", question) }

// Readers returns the HPAs' entries that put a question, in order of their HPA's name. The tolerance
// is the controller's. It reads informers only, so the sizes are those of the HPAs' last sync.
func (c *Cluster) Readers(ctx context.Context, question autoscaler.Question, tolerance float64) ([]autoscaler.Reader, error) {
	resource := autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
	hpas, err := c.indexed(ctx, informerKey{resource: resource, whole: true}, c.hpaListWatch)
	if err != nil {
		return nil, err
	}
	question = question.Canonical()
	items, _ := hpas.ByIndex(questionIndex, questionKey(question)) // It fails only on an unknown index.
	var readers []autoscaler.Reader
	for _, item := range items {
		hpa := item.(*autoscaler.HPA)
		for _, metric := range autoscaler.Metrics(hpa) {
			if asked, err := metric.Question(hpa.Namespace); err != nil || asked != question {
				continue
			}
			replicas := autoscaler.SizeInStatus(hpa)
			size := autoscaler.Size{Replicas: replicas, Ready: replicas}
			if metric.TargetType() == autoscalingv2.ValueMetricType {
				size.Ready = c.readyPods(ctx, hpa)
			}
			readers = append(readers, autoscaler.NewReader(hpa, metric, tolerance, size))
		}
	}
	slices.SortStableFunc(readers, func(a, b autoscaler.Reader) int { return strings.Compare(a.HPA, b.HPA) })
	return readers, nil
}

func (c *Cluster) hpaListWatch() listWatch {
	client := c.client.AutoscalingV2().HorizontalPodAutoscalers(metav1.NamespaceAll)
	return listWatch{
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		watch: client.Watch,
		indexers: cache.Indexers{questionIndex: func(item any) ([]string, error) {
			hpa := item.(*autoscaler.HPA)
			var keys []string
			for _, metric := range autoscaler.Metrics(hpa) {
				if question, err := metric.Question(hpa.Namespace); err == nil {
					keys = append(keys, questionKey(question))
				}
			}
			return keys, nil
		}},
		trim: func(item any) (any, error) {
			if hpa, ok := item.(*autoscaler.HPA); ok {
				hpa.Annotations, hpa.ManagedFields, hpa.Status.CurrentMetrics = nil, nil, nil
				for i := range hpa.Status.Conditions {
					hpa.Status.Conditions[i].Message = ""
				}
			}
			return item, nil
		},
	}
}

// readyPods returns the status.readyReplicas of an HPA's workload: watching workloads costs far less
// than watching pods. A workload that may not be watched, or does not say, counts as one ready pod,
// which is the fewest with which a value makes any difference.
func (c *Cluster) readyPods(ctx context.Context, hpa *autoscaler.HPA) int32 {
	const unknown = 1
	resource, err := c.Resource(ctx, autoscaler.KindOf(hpa.Spec.ScaleTargetRef).String())
	if err != nil {
		return unknown
	}
	workloads, err := c.indexed(ctx, informerKey{resource: resource.GroupVersionResource, whole: true}, func() listWatch { return c.workloadListWatch(resource) })
	if err != nil {
		return unknown
	}
	item, _, _ := workloads.GetByKey(cache.NewObjectName(hpa.Namespace, hpa.Spec.ScaleTargetRef.Name).String()) // A local store cannot fail.
	workload, found := item.(*unstructured.Unstructured)
	switch {
	case !found:
		return unknown
	case resource.Group == "apps": // These leave out a count of 0.
		return int32(readyReplicas(workload))
	}
	return max(int32(readyReplicas(workload)), unknown)
}

func readyReplicas(workload *unstructured.Unstructured) int64 {
	ready, _, _ := unstructured.NestedInt64(workload.Object, "status", "readyReplicas") // Anything else is 0.
	return ready
}

func (c *Cluster) workloadListWatch(resource Resource) listWatch {
	client := c.dynamic.Resource(resource.GroupVersionResource)
	return listWatch{
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		watch: client.Watch,
		trim: func(item any) (any, error) {
			workload, ok := item.(*unstructured.Unstructured)
			if !ok {
				return item, nil
			}
			trimmed := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"readyReplicas": readyReplicas(workload)}}}
			trimmed.SetNamespace(workload.GetNamespace())
			trimmed.SetName(workload.GetName())
			trimmed.SetResourceVersion(workload.GetResourceVersion())
			return trimmed, nil
		},
	}
}

// Scale reads the present size of a workload from the API server, without its ready pods.
func (c *Cluster) Scale(ctx context.Context, namespace string, workload autoscaler.Reference) (autoscaler.Size, error) {
	resource, err := c.Resource(ctx, autoscaler.KindOf(workload).String())
	if err != nil {
		return autoscaler.Size{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	at := path.Join(root(resource.GroupVersion()), "namespaces", namespace, resource.Resource, workload.Name)
	scale, err := get[autoscalingv1.Scale](ctx, c, path.Join(at, "scale"))
	// kube-metrics-adapter's role grants the workload but not its scale. Both have the counts in the same fields.
	if apierrors.IsForbidden(err) && resource.Group == "apps" {
		scale, err = get[autoscalingv1.Scale](ctx, c, at)
	}
	if apierrors.IsNotFound(err) {
		return autoscaler.Size{}, backends.Errorf(backends.NoData, "correct scaleTargetRef in the HPA", "there is no %s named %q", workload.Kind, workload.Name)
	} else if err != nil {
		return autoscaler.Size{}, failed("get "+resource.String()+"/scale", err)
	}
	return autoscaler.Size{Replicas: scale.Spec.Replicas, Existing: scale.Status.Replicas}, nil
}

package cluster

import (
	"context"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/plumbline/plumbline/adapter/autoscaler"
)

const questionIndex = "question"

// watchedHPA is all that is kept of an HPA: a reader for each metric that it can ask for.
type watchedHPA struct {
	objectName
	entries []hpaEntry
}

type hpaEntry struct {
	// question is the Key of one.
	question string
	reader   autoscaler.Reader
}

// Readers returns the HPAs' entries that put a question, in order of their HPA's name. It reads
// informers only, so the sizes are those of the HPAs' last sync.
func (c *Cluster) Readers(ctx context.Context, question autoscaler.Question) ([]autoscaler.Reader, error) {
	resource := autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
	hpas, err := c.indexed(ctx, informerKey{resource: resource, whole: true}, c.hpaListWatch)
	if err != nil {
		return nil, err
	}
	key := question.Key()
	items, _ := hpas.ByIndex(questionIndex, key) // It fails only on an unknown index.
	var readers []autoscaler.Reader
	for _, item := range items {
		for _, entry := range item.(*watchedHPA).entries {
			if entry.question != key {
				continue
			}
			if entry.reader.TargetType == autoscalingv2.ValueMetricType {
				entry.reader.Ready = c.readyPods(ctx, question.Namespace, entry.reader.Workload)
			}
			readers = append(readers, entry.reader)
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
		indexers: cache.Indexers{questionIndex: func(item any) (keys []string, _ error) {
			for _, entry := range item.(*watchedHPA).entries {
				keys = append(keys, entry.question)
			}
			return keys, nil
		}},
		trim: trimmer(func(hpa *autoscaler.HPA) *watchedHPA {
			watched, replicas := &watchedHPA{objectName: nameOf(hpa)}, autoscaler.SizeInStatus(hpa)
			for _, metric := range autoscaler.Metrics(hpa) {
				if question, err := metric.Question(hpa.Namespace); err == nil {
					reader := autoscaler.NewReader(hpa, metric, c.tolerance, autoscaler.Size{Replicas: replicas, Ready: replicas})
					watched.entries = append(watched.entries, hpaEntry{question.Key(), reader})
				}
			}
			return watched
		}),
	}
}

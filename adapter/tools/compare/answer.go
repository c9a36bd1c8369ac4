package compare

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/server/usage"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/config"
)

// answer reads the engine's answer as the controller would read it from the API.
func answer(ctx context.Context, cluster hpaClient, engine answerer, q autoscaler.Question) (hpaclient.Answer, error) {
	var described schema.GroupResource
	if q.Type == autoscaler.Object {
		described = cluster.Resource(q.Kind)
	}
	request, err := adapter.RequestOf(q, described)
	if err != nil {
		return hpaclient.Answer{}, err
	}
	evaluation := engine.Answer(ctx, request)
	if evaluation.Err != nil { // also where a fallback would cover it
		return hpaclient.Answer{}, evaluation.Err
	}
	items := make([]hpaclient.Item, len(evaluation.Values))
	for i, value := range evaluation.Values {
		items[i] = hpaclient.Item{Object: value.Object, Value: adapter.Quantity(value.Number)}
	}
	return hpaclient.Read(q, items)
}

// usageAnswer does the same for a question to metrics.k8s.io.
func usageAnswer(ctx context.Context, reader usage.Reader, q autoscaler.Question) (hpaclient.Answer, error) {
	selector, err := labels.Parse(q.Pods)
	if err != nil {
		return hpaclient.Answer{}, err
	}
	answer, failure := reader.Read(ctx, usage.Request{Resource: config.PodUsage, Namespace: q.Namespace, Selector: selector})
	if failure != nil {
		return hpaclient.Answer{}, failure
	}
	var items []hpaclient.Item
	for _, pod := range answer.Items {
		item, reported := hpaclient.Item{Object: pod.Name}, false
		for i, amount := range pod.Amounts {
			number, known := map[string]float64{config.CPU: amount.CPU, config.Memory: amount.Memory}[q.Metric]
			if known && (q.Container == "" || q.Container == pod.Containers[i]) {
				item.Value.Add(adapter.Quantity(number))
				reported = true
			}
		}
		if reported {
			items = append(items, item)
		}
	}
	return hpaclient.Read(q, items)
}

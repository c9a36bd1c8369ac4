package server

import (
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	custom "k8s.io/metrics/pkg/apis/custom_metrics"
	external "k8s.io/metrics/pkg/apis/external_metrics"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/cluster"
)

// Provider puts an engine's answers in the types of the external and the custom API.
type Provider struct {
	Engine *adapter.Engine
}

var _ provider.MetricsProvider = Provider{}

var fallbackLabels = labels.Set{adapter.FallbackLabel: "true"}

// GetExternalMetric implements provider.ExternalMetricsProvider.
func (p Provider) GetExternalMetric(
	ctx context.Context, namespace string, selector labels.Selector, info provider.ExternalMetricInfo,
) (*external.ExternalMetricValueList, error) {
	answer := p.answer(ctx, adapter.Request{Namespace: namespace, Metric: info.Metric, Selector: selector})
	if len(answer.Values) == 0 {
		return nil, status(answer.Err)
	}
	items := make([]external.ExternalMetricValue, len(answer.Values))
	for i, value := range answer.Values {
		set := make(labels.Set, len(value.Labels))
		for _, label := range value.Labels {
			set[label.Name] = label.Value
		}
		// Only the adapter may say that a value is its fallback.
		delete(set, adapter.FallbackLabel)
		if answer.Fallback == adapter.Lifting {
			maps.Copy(set, fallbackLabels)
		}
		items[i] = external.ExternalMetricValue{
			MetricName:   info.Metric,
			MetricLabels: set,
			Timestamp:    metav1.NewTime(value.Time),
			Value:        adapter.Quantity(value.Number),
		}
	}
	return &external.ExternalMetricValueList{Items: items}, nil
}

// GetMetricByName implements provider.CustomMetricsProvider.
func (p Provider) GetMetricByName(
	ctx context.Context, name types.NamespacedName, info provider.CustomMetricInfo, selector labels.Selector,
) (*custom.MetricValue, error) {
	request := adapter.Request{
		Namespace: name.Namespace, Metric: info.Metric, Selector: selector,
		Resource: info.GroupResource.String(), Name: name.Name,
	}
	if request.Resource == cluster.Namespaces.String() && request.Namespace == "" {
		request.Namespace = name.Name
	}
	list, err := p.custom(ctx, request)
	if err != nil {
		return nil, err
	}
	return &list.Items[0], nil
}

// GetMetricBySelector implements provider.CustomMetricsProvider.
func (p Provider) GetMetricBySelector(
	ctx context.Context, namespace string, objects labels.Selector, info provider.CustomMetricInfo, selector labels.Selector,
) (*custom.MetricValueList, error) {
	return p.custom(ctx, adapter.Request{
		Namespace: namespace, Metric: info.Metric, Selector: selector,
		Resource: info.GroupResource.String(), Objects: objects,
	})
}

func (p Provider) custom(ctx context.Context, request adapter.Request) (*custom.MetricValueList, error) {
	answer := p.answer(ctx, request)
	if len(answer.Values) == 0 {
		return nil, status(answer.Err)
	}
	metric := custom.MetricIdentifier{Name: request.Metric, Selector: echo(answer)}
	object := custom.ObjectReference{APIVersion: answer.Described.GroupVersion().String(), Kind: answer.Described.Kind}
	if answer.Described.Namespaced {
		object.Namespace = request.Namespace
	}
	items := make([]custom.MetricValue, len(answer.Values))
	for i, value := range answer.Values {
		object.Name = value.Object
		items[i] = custom.MetricValue{
			DescribedObject: object,
			Metric:          metric,
			Timestamp:       metav1.NewTime(value.Time),
			Value:           adapter.Quantity(value.Number),
		}
	}
	return &custom.MetricValueList{Items: items}, nil
}

// echo returns the request's metric selector. A custom item has no labels, so this is also where
// it is marked as a fallback.
func echo(answer adapter.Evaluation) *metav1.LabelSelector {
	var selector *metav1.LabelSelector
	if text := adapter.Text(answer.Request.Selector); text != "" {
		selector, _ = metav1.ParseToLabelSelector(text) // It has no form for !=, which no HPA sends.
	}
	if answer.Fallback != adapter.Lifting {
		return selector
	}
	if selector == nil {
		selector = &metav1.LabelSelector{}
	}
	selector.MatchLabels = labels.Merge(selector.MatchLabels, fallbackLabels)
	return selector
}

package server

import (
	"cmp"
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
	"github.com/plumbline/plumbline/adapter/verdict"
)

// Provider puts an engine's answers in the types of the external and the custom API.
type Provider struct {
	Engine *adapter.Engine
}

var _ provider.MetricsProvider = Provider{}

// marks are the labels by which the adapter says that a value is no exact measurement.
func marks(answer adapter.Evaluation, value verdict.Value) labels.Set {
	switch {
	case answer.Fallback == adapter.Lifting:
		return labels.Set{adapter.FallbackLabel: "true"}
	case value.AtLeast():
		return labels.Set{adapter.AtLeastLabel: "true"}
	}
	return nil
}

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
		// Only the adapter may set its marks.
		delete(set, adapter.FallbackLabel)
		delete(set, adapter.AtLeastLabel)
		maps.Copy(set, marks(answer, value))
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
	var selector *metav1.LabelSelector
	if text := adapter.Text(request.Selector); text != "" {
		selector, _ = metav1.ParseToLabelSelector(text) // It has no form for !=, which no HPA sends.
	}
	object := custom.ObjectReference{APIVersion: answer.Described.GroupVersion().String(), Kind: answer.Described.Kind}
	if answer.Described.Namespaced {
		object.Namespace = request.Namespace
	}
	items := make([]custom.MetricValue, len(answer.Values))
	for i, value := range answer.Values {
		object.Name = value.Object
		items[i] = custom.MetricValue{
			DescribedObject: object,
			Metric:          custom.MetricIdentifier{Name: request.Metric, Selector: withMarks(selector, marks(answer, value))},
			Timestamp:       metav1.NewTime(value.Time),
			Value:           adapter.Quantity(value.Number),
		}
	}
	return &custom.MetricValueList{Items: items}, nil
}

// withMarks adds labels to the metric selector that a custom item repeats, since the item has none of its own.
func withMarks(selector *metav1.LabelSelector, set labels.Set) *metav1.LabelSelector {
	if len(set) == 0 {
		return selector
	}
	marked := cmp.Or(selector.DeepCopy(), &metav1.LabelSelector{})
	marked.MatchLabels = labels.Merge(marked.MatchLabels, set)
	return marked
}

package adapter

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
)

// Readers returns the HPAs' entries that make the request of an evaluation, with the sizes of their
// workloads. It is cheap enough for every poll.
//
// With no readers and no error, no HPA makes the request, or there is no cluster. An error means that
// the HPAs are not known. It is a *backends.Error, BackendDenied if the adapter may not list them.
func (e *Engine) Readers(ctx context.Context, evaluation Evaluation) ([]autoscaler.Reader, error) {
	if e.options.Cluster == nil {
		return nil, nil
	}
	request, described := evaluation.Request, evaluation.Described
	if request.Resource != "" && described.Kind == "" {
		var err *backends.Error
		if described, err = e.resource(ctx, request.Resource); err != nil {
			return nil, err
		}
	}
	question := autoscaler.Question{Namespace: request.Namespace, Metric: request.Metric, Selector: Text(request.Selector)}
	switch kind := (schema.GroupKind{Group: described.Group, Kind: described.Kind}); {
	case request.Resource == "":
		question.Type = autoscaler.External
	case request.Name == "" && kind == schema.GroupKind{Kind: "Pod"}:
		question.Type = autoscaler.Pods
	default:
		question.Type, question.Kind, question.Name = autoscaler.Object, kind, request.Name
	}
	return e.options.Cluster.Readers(ctx, question)
}

// RequestOf returns the request that an HPA's question becomes. The resource is that of the kind that
// an Object metric describes.
func RequestOf(question autoscaler.Question, resource schema.GroupResource) (Request, error) {
	selector, selectorErr := labels.Parse(question.Selector)
	pods, podsErr := labels.Parse(question.Pods)
	request := Request{Namespace: question.Namespace, Metric: question.Metric, Selector: selector}
	switch question.Type {
	case autoscaler.Object:
		request.Resource, request.Name = resource.String(), question.Name
	case autoscaler.Pods:
		request.Resource, request.Objects = "pods", pods
	}
	return request, errors.Join(selectorErr, podsErr)
}

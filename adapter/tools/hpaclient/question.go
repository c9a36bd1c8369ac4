package hpaclient

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter/autoscaler"
)

// GroupOf returns the API group that serves a type of metric.
func GroupOf(kind autoscaler.Type) string {
	switch kind {
	case autoscaler.External:
		return ExternalGroup
	case autoscaler.Object, autoscaler.Pods:
		return CustomGroup
	default:
		return ResourceGroup
	}
}

// ErrNoPodSelector says that a metric is per pod, and its target's pods are not known.
var ErrNoPodSelector = errors.New("the target reports no selector for its pods")

// Question returns what the controller asks for a metric. If it cannot ask at all, the error is an
// *autoscaler.SelectorError, a *KindError or ErrNoPodSelector.
func (c *Client) Question(namespace string, m autoscaler.Metric, target Target) (autoscaler.Question, error) {
	question, err := m.Question(namespace)
	switch {
	case err != nil:
		return autoscaler.Question{}, err
	case m.Type == autoscaler.Object:
		if _, unknown := c.kinds.resource(m.Object); unknown != nil {
			return autoscaler.Question{}, unknown
		}
	case m.PerPod():
		if question.Pods = target.Selector; question.Pods == "" {
			return autoscaler.Question{}, ErrNoPodSelector
		}
	}
	return question, nil
}

// Resource returns the resource of a kind that the cluster serves, and zero for any other.
func (c *Client) Resource(kind schema.GroupKind) schema.GroupResource {
	mapping, err := c.kinds.mapper.RESTMapping(kind)
	if err != nil {
		return schema.GroupResource{}
	}
	return mapping.Resource.GroupResource()
}

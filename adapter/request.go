package adapter

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/plumbline/plumbline/backends"
)

// maxSelector bounds the text of a metric selector, and so that of a query.
const maxSelector = 4096

// Request asks for a metric. A nil selector is an empty one.
type Request struct {
	// Namespace is empty only for objects outside any. For a Namespace object, it is that one.
	Namespace string
	Metric    string
	// Selector is the metric selector.
	Selector labels.Selector

	// Resource is empty for an external metric, else as in "pods" or "ingresses.networking.k8s.io".
	Resource string
	// Name is that of the one object asked about. If it is empty, Objects selects them.
	Name    string
	Objects labels.Selector

	// undivided asks for the total of a per-replica metric.
	undivided bool
}

// Text writes a selector that may be nil.
func Text(selector labels.Selector) string {
	if selector == nil {
		return ""
	}
	return selector.String()
}

// key is equal for requests that mean the same.
func (r Request) key() string {
	if r.Resource == "" {
		r.Metric = strings.ToLower(r.Metric)
	}
	return strings.Join([]string{r.Namespace, r.Resource, r.Metric, r.Name, Text(r.Selector), Text(r.Objects)}, "\x00")
}

// requirements translates the metric selector for a backend.
func (r Request) requirements() ([]backends.Requirement, *backends.Error) {
	if r.Selector == nil {
		return nil, nil
	}
	if len(r.Selector.String()) > maxSelector {
		return nil, backends.Errorf(backends.BadSelector, "move the long lists into the metric's query",
			"the selector is longer than %d bytes", maxSelector)
	}
	terms, _ := r.Selector.Requirements()
	requirements := make([]backends.Requirement, len(terms))
	for i, term := range terms {
		operator, known := operators[term.Operator()]
		if !known {
			return nil, backends.Errorf(backends.BadSelector, "use =, !=, in, notin, or the key's presence",
				"the selector has %q, whose operator no backend can apply", term.String())
		}
		values := slices.Sorted(slices.Values(term.ValuesUnsorted()))
		requirements[i] = backends.Requirement{Key: term.Key(), Operator: operator, Values: values}
	}
	return requirements, nil
}

var operators = map[selection.Operator]backends.Operator{
	selection.Equals:       backends.Equals,
	selection.DoubleEquals: backends.Equals,
	selection.NotEquals:    backends.NotEquals,
	selection.In:           backends.In,
	selection.NotIn:        backends.NotIn,
	selection.Exists:       backends.Exists,
	selection.DoesNotExist: backends.DoesNotExist,
}

package kubemetricsadapter

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// question is what tells apart the requests for one metric name in a namespace. An HPA does not say
// who it is, so its query has to be found by this.
type question struct{ object, selector string }

var operators = map[metav1.LabelSelectorOperator]backends.Operator{
	metav1.LabelSelectorOpIn:           backends.In,
	metav1.LabelSelectorOpNotIn:        backends.NotIn,
	metav1.LabelSelectorOpExists:       backends.Exists,
	metav1.LabelSelectorOpDoesNotExist: backends.DoesNotExist,
}

// questionOf is the question that an HPA will ask.
func questionOf(object string, selector *metav1.LabelSelector) question {
	request := backends.Request{Name: object}
	if selector != nil {
		for key, value := range selector.MatchLabels {
			request.Selector = append(request.Selector, backends.Requirement{Key: key, Operator: backends.Equals, Values: []string{value}})
		}
		for _, term := range selector.MatchExpressions {
			request.Selector = append(request.Selector, backends.Requirement{Key: term.Key, Operator: operators[term.Operator], Values: term.Values})
		}
	}
	return asked(request)
}

// asked is the question that a request puts.
func asked(request backends.Request) question {
	terms := make([]string, len(request.Selector))
	for i, term := range request.Selector {
		term.Values = slices.Compact(slices.Sorted(slices.Values(term.Values)))
		terms[i] = term.String()
	}
	slices.Sort(terms)
	return question{request.Name, strings.Join(terms, ",")}
}

// String reads `selector "a=b"` or `object "x" and selector "a=b"`.
func (q question) String() string {
	if q.object == "" {
		return "selector " + message.Quote(q.selector)
	}
	return "object " + message.Quote(q.object) + " and selector " + message.Quote(q.selector)
}

package config

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline/plumbline/backends"
)

// RequestKey tells apart the requests for one metric name in a namespace. It reads `selector "a=b"`
// or `object "x" and selector "a=b"`. The selector may be nil.
func RequestKey(object string, selector labels.Selector) string {
	var terms []string
	if selector != nil {
		requirements, _ := selector.Requirements()
		for _, term := range requirements {
			terms = append(terms, strings.Replace(term.String(), "==", "=", 1))
		}
	}
	slices.Sort(terms)
	key := fmt.Sprintf("selector %q", strings.Join(terms, ","))
	if object != "" {
		return fmt.Sprintf("object %q and %s", object, key)
	}
	return key
}

// onlyRequest is the one request that a definition answers.
type onlyRequest struct {
	key string
	// others has the other definitions of its name by key, if it is the one that Lookup returns.
	others map[string]*Definition
}

// For returns the definition of d's name that answers a request for an object, with a selector. That
// is d, unless it comes from an HPA's annotations: an HPA does not say who it is, so its own query has
// to be found by what it asks.
func (d *Definition) For(object string, selector labels.Selector) (*Definition, *backends.Error) {
	if d.request == nil {
		return d, nil
	}
	if d.Resource == "" {
		object = ""
	}
	switch key := RequestKey(object, selector); {
	case d.request.others[key] != nil:
		return d.request.others[key], nil
	case key == d.request.key, len(d.request.others) == 0 && len(d.Problems) > 0:
		return d, nil
	default:
		return d, backends.Errorf(backends.BadSelector, "add the annotation with its query to the HPA, or ask as another does, with "+d.request.key,
			"no HPA's annotations describe this metric for %s", key)
	}
}

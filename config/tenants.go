package config

import (
	"slices"
	"strconv"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plumbline/plumbline/backends/pattern"
)

// everyNamespace stands for all of them in a list of namespaces.
const everyNamespace = "*"

// Admits reports whether the block, which may be nil, opens its backend to a namespace.
func (t *Tenants) Admits(namespace string) bool {
	return t != nil && (slices.Contains(t.Namespaces, namespace) || slices.Contains(t.Namespaces, everyNamespace))
}

// validate refuses a confinement that would not be applied, since the administrator relies on it.
func (t *Tenants) validate(k kind) []Problem {
	if t == nil {
		return nil
	}
	problems := under("tenants", validateNamespaces(t.Namespaces))
	refuse := func(key string, given bool) {
		if given && key != k.enforcedBy {
			problems = append(problems, problemf("tenants."+key, "does not confine a %s backend; use %s", k.name, k.enforcedBy))
		}
	}
	refuse("enforceLabel", t.EnforceLabel != "")
	refuse("enforceDimensions", t.EnforceDimensions != nil)
	if label := t.EnforceLabel; label != "" && (!isPrintable(label) || label == model.MetricNameLabel) {
		problems = append(problems, problemf("tenants.enforceLabel", "%q cannot hold a namespace; name the label that does, such as namespace", clip(label)))
	}
	for _, dimension := range t.EnforceDimensions {
		if _, ok := pattern.Parse(dimension.Value); !ok {
			problems = append(problems, Problem{
				Path:    []string{"tenants", "enforceDimensions", dimension.Name},
				Message: strconv.Quote(clip(dimension.Value)) + " is not a pattern; write text with * and <<namespace>>, and no other placeholder",
			})
		}
	}
	return problems
}

func validateNamespaces(namespaces []string) []Problem {
	var problems []Problem
	for i, namespace := range namespaces {
		if namespace != everyNamespace && len(validation.IsDNS1123Label(namespace)) > 0 {
			problems = append(problems, problemf("namespaces."+strconv.Itoa(i),
				`%q is not the name of a namespace; list each in full and in lower case, or write "*" for all`, clip(namespace)))
		}
	}
	return problems
}

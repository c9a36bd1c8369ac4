package backends

import "strings"

// Request is what a caller says about the number it wants.
type Request struct {
	// Namespace is empty only for an object outside any namespace.
	Namespace string
	// Name is the object's, on a request for one object.
	Name string
	// Selector is the HPA's metric selector.
	Selector []Requirement
	// Namespaces names all that exist, in any order, if the template's traits ask for them.
	Namespaces []string
	// Replicas counts the pods of the workload, for a metric that is divided by them.
	Replicas int32
}

// Operator is how a Requirement compares.
type Operator string

// The operators of a metric selector.
const (
	Equals       Operator = "="
	NotEquals    Operator = "!="
	In           Operator = "in"
	NotIn        Operator = "notin"
	Exists       Operator = "exists"
	DoesNotExist Operator = "!"
)

// Requirement is one term of a metric selector.
type Requirement struct {
	Key      string
	Operator Operator
	// Values has one item for Equals and NotEquals, at least one for In and NotIn, else none.
	Values []string
}

// String writes the term as a Kubernetes selector does.
func (r Requirement) String() string {
	values := strings.Join(r.Values, ",")
	switch r.Operator {
	case Exists:
		return r.Key
	case DoesNotExist:
		return "!" + r.Key
	case In, NotIn:
		return r.Key + " " + string(r.Operator) + " (" + values + ")"
	default:
		return r.Key + string(r.Operator) + values
	}
}

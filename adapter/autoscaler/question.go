package autoscaler

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Question is one request of an HPA to a metrics API. The HPA sends neither its name nor its target,
// so this is all there is to find it by. Canonical questions that are equal get the same answer.
type Question struct {
	Type              Type
	Namespace, Metric string
	// Selector is the metric selector, as its String method writes it.
	Selector string
	// Kind and Name are those of the object that an Object metric describes.
	Kind schema.GroupKind
	Name string
	// Pods selects the workload's pods, for a metric that is per pod. It comes from the workload, so it
	// is empty in a question that was read from an HPA's spec alone.
	Pods string
	// Container is that of a ContainerResource metric.
	Container string
}

// Canonical returns the question as the controller sends it: the name of an External metric in lower
// case, and its own namespace in place of any other that it describes.
func (q Question) Canonical() Question {
	if q.Type == External {
		q.Metric = strings.ToLower(q.Metric)
	}
	if q.OfNamespace() {
		q.Name = q.Namespace
	}
	return q
}

// Key is equal for questions that get the same answer.
func (q Question) Key() string {
	q = q.Canonical()
	return strings.Join([]string{string(q.Type), q.Namespace, q.Metric, q.Selector, q.Kind.Group, q.Kind.Kind, q.Pods, q.Container, q.Name}, "\x00")
}

// OfNamespace reports whether the question is about the Namespace object itself.
func (q Question) OfNamespace() bool { return q.Kind == schema.GroupKind{Kind: "Namespace"} }

// Question returns what an HPA in a namespace asks for the metric. The error is a *SelectorError.
func (m Metric) Question(namespace string) (Question, error) {
	selector, err := metav1.LabelSelectorAsSelector(m.Selector)
	if err != nil {
		return Question{}, &SelectorError{err}
	}
	return Question{
		Type: m.Type, Namespace: namespace, Metric: m.Name, Selector: selector.String(),
		Kind: KindOf(m.Object), Name: m.Object.Name, Container: m.Container,
	}.Canonical(), nil
}

// KindOf ignores the version in a reference, as the controller does.
func KindOf(object Reference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
}

// SelectorError says that a metric's selector is not one that Kubernetes can send.
type SelectorError struct{ cause error }

func (e *SelectorError) Error() string {
	// The rest recites the grammar of labels, with its regular expression.
	text, _, _ := strings.Cut(e.cause.Error(), " (e.g. ")
	return "the HPA cannot send its selector: " + text
}

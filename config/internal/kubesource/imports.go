package kubesource

import (
	"slices"

	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/budget"
)

// Imports returns the Format.NewNamespace for another adapter's objects. Declare turns those of one
// namespace, oldest first, into metrics, and is called again whenever a backend changes. Which metrics it
// returns, and in what order, must not depend on the backends.
func Imports[T any](source string, declare func([]T, []*config.Backend) []config.Declaration) func(string) Namespace[T] {
	return func(name string) Namespace[T] { return &imported[T]{source: source, namespace: name, declare: declare} }
}

type imported[T any] struct {
	source, namespace string
	declare           func([]T, []*config.Backend) []config.Declaration
	logged            []config.Problem
}

func (n *imported[T]) Declare(entries []Entry[T], memory *budget.Account) map[string]config.Content {
	if len(entries) == 0 {
		return map[string]config.Content{n.namespace: {}}
	}
	objects := make([]T, len(entries))
	for i, e := range entries {
		objects[i] = e.Value
	}
	var content config.Content
	all := n.declare(objects, nil)
	kept, leftOut := 0, []string{}
	for _, d := range all {
		if memory.Take(d.Size()) {
			kept++
		} else {
			leftOut = append(leftOut, d.Spec.Name)
		}
	}
	if kept < len(all) {
		content = config.Mentioning(n.namespace, leftOut)
		content.Problems = []config.Problem{all[kept].OutOfMemory()}
	}
	content.Created = entries[0].Created
	content.Derive = map[string]func([]*config.Backend) []config.Declaration{n.namespace: func(list []*config.Backend) []config.Declaration {
		metrics := n.declare(objects, list)[:kept]
		for i := range metrics {
			metrics[i].Scope, metrics[i].Team, metrics[i].Rank = n.namespace, true, config.Imported
		}
		return metrics
	}}
	return map[string]config.Content{n.namespace: content}
}

// Report logs each problem once.
func (n *imported[T]) Report(logger klog.Logger, catalog *config.Catalog) {
	problems := catalog.ProblemsOf(n.source, n.namespace)
	if slices.EqualFunc(problems, n.logged, config.Problem.Equal) {
		return
	}
	for _, problem := range problems {
		if !slices.ContainsFunc(n.logged, problem.Equal) {
			logger.Error(nil, "Faulty configuration", "source", problem.Source, "metric", problem.Metric, "problem", problem.Message)
		}
	}
	n.logged = problems
}

// DefaultBackend returns the backend of a namespace's imported metrics that name none, or nil. It is
// the first of the kind. If a tenants block closes that to the namespace, it is the first whose block
// admits it, as for a team's ConfigMap.
func DefaultBackend(list []*config.Backend, kind, namespace string) *config.Backend {
	closed := false
	for _, b := range list {
		switch {
		case b.Kind != kind && b.Kind != "": // One too broken to have a kind is not skipped: it may be the default.
		case b.Tenants.Admits(namespace), b.Tenants == nil && !closed:
			return b
		default:
			closed = true
		}
	}
	return nil
}

// Assign gives an imported metric to a backend, which is nil if there is none.
func Assign(d *config.Declaration, b *config.Backend) {
	if b != nil {
		d.Spec.Backend, d.Unconfined = b.Name, b.Tenants == nil
	}
}

// WithoutSelector is a template that ignores the HPA's selector, for a format in which that does not
// narrow the query.
type WithoutSelector struct{ backends.Template }

// Resolve implements backends.Template.
func (t WithoutSelector) Resolve(request backends.Request) (backends.Query, error) {
	request.Selector = nil
	return t.Template.Resolve(request)
}

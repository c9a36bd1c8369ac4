package adapter

import (
	"context"
	"slices"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// namespaces returns those that exist. Outside a cluster, they are those that the configuration names.
func (e *Engine) namespaces(ctx context.Context) ([]string, *backends.Error) {
	if e.options.Cluster != nil {
		names, err := e.options.Cluster.NamespaceNames(ctx)
		if err != nil {
			return nil, backends.AsError(err).Observe("without them it is unknown which namespace a value of a <<namespace>> pattern belongs to")
		}
		return names, nil
	}
	var names []string
	seen := map[*config.Backend]bool{nil: true}
	for _, definition := range e.store.Catalog().Definitions() {
		names = append(names, definition.Scope)
		if backend := definition.Backend; !seen[backend] && backend.Tenants != nil {
			seen[backend], names = true, append(names, backend.Tenants.Namespaces...)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" || name == "*" }), nil
}

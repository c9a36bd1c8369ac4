package config

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// Catalog is every definition in force at one moment. It is immutable, and so is what its methods
// return.
type Catalog struct {
	// scopes has the cluster-wide definitions under "".
	scopes     map[string]*scope
	configured backendList
	parts      map[partKey]*part

	// The lists are made on first use, so that a change to one namespace costs the others nothing.
	listOnce    sync.Once
	definitions []*Definition
	backends    []*Backend
}

// Lookup returns the definition that answers a request from a namespace, or nil. The resource is
// empty for an external metric, whose name matches in any letter case. Among HPAs' annotations that
// share the name, [Definition.For] makes the last choice.
func (c *Catalog) Lookup(namespace, resource, name string) *Definition {
	var best *Definition
	for _, candidates := range c.candidates(namespace, name) {
		for _, e := range candidates {
			if def := e.def; def.Resource == resource && (resource == "" || def.Name == name) && (best == nil || def.Rank < best.Rank) {
				best = def
			}
		}
	}
	if r, reserved := c.reservation(namespace, name); reserved && (best == nil || r.rank < best.Rank || r.rank == best.Rank && best.Scope == "") {
		return r.definition(Identity{namespace, resource, name})
	}
	return best
}

// Named returns the definitions that answer a namespace under a name in any letter case, whatever
// their resource.
func (c *Catalog) Named(namespace, name string) []*Definition {
	var named []*Definition
	for _, candidates := range c.candidates(namespace, name) {
		for _, e := range candidates {
			if def := e.def; c.Lookup(namespace, def.Resource, def.Name) == def {
				named = append(named, def)
			}
		}
	}
	if r, reserved := c.reservation(namespace, name); reserved && len(named) == 0 {
		return []*Definition{r.definition(Identity{Scope: namespace, Name: name})}
	}
	return named
}

// candidates returns what a namespace may read of a name, its own definitions first.
func (c *Catalog) candidates(namespace, name string) (found [3]nameIndex) {
	name = strings.ToLower(name)
	if own := c.scopes[namespace]; own != nil && namespace != "" {
		found[0] = own.byReader[""].find(name)
	}
	if cluster := c.scopes[""]; cluster != nil {
		if namespace != "" {
			found[1] = cluster.byReader[namespace].find(name)
		}
		found[2] = cluster.byReader[""].find(name)
	}
	return found
}

// Definitions returns the cluster-wide definitions as they were written, then each namespace's. It
// includes faulty ones, but not an imported one that a native one replaces for all its readers.
func (c *Catalog) Definitions() []*Definition {
	c.listOnce.Do(c.list)
	return c.definitions
}

// Backends returns the configured backends, faulty ones included, then the variations in use.
func (c *Catalog) Backends() []*Backend {
	c.listOnce.Do(c.list)
	return c.backends
}

func (c *Catalog) list() {
	listed := map[string]bool{}
	for _, b := range c.configured {
		c.backends, listed[b.Digest] = append(c.backends, b.Backend), true
	}
	for _, namespace := range slices.Sorted(maps.Keys(c.scopes)) {
		for _, def := range c.scopes[namespace].definitions {
			if c.replaced(def) {
				continue
			}
			c.definitions = append(c.definitions, def)
			if b := def.Backend; b != nil && !listed[b.Digest] {
				c.backends, listed[b.Digest] = append(c.backends, b), true
			}
		}
	}
	c.definitions, c.backends = slices.Clip(c.definitions), slices.Clip(c.backends)
}

// replaced reports whether a native metric hides an imported one from every namespace that may read it.
func (c *Catalog) replaced(def *Definition) bool {
	readers := def.Namespaces
	if len(readers) == 0 {
		readers = []string{def.Scope}
	}
	return def.Rank != Native && !slices.ContainsFunc(readers, func(namespace string) bool {
		winner := c.Lookup(namespace, def.Resource, def.Name)
		return winner == nil || winner.Rank >= def.Rank
	})
}

// BackendsWith returns the configured backends as they would be if content replaced a part.
func (c *Catalog) BackendsWith(source, name string, content Content) []*Backend {
	parts, key := maps.Clone(c.parts), partKey{source, name}
	parts[key] = &part{Content: content, key: key}
	return newBackendList(sortedParts(parts)).public()
}

// Problems returns every problem, those of backends and those that belong to no metric included.
func (c *Catalog) Problems() []Problem {
	var problems []Problem
	for _, p := range sortedParts(c.parts) {
		problems = append(problems, c.report(p).problems...)
	}
	return problems
}

// ProblemsOf returns the problems of one part of a source.
func (c *Catalog) ProblemsOf(source, name string) []Problem {
	if p := c.parts[partKey{source, name}]; p != nil {
		return c.report(p).problems
	}
	return nil
}

// ProblemsOfNamespace returns the problems of a source's parts that are named "namespace/name".
func (c *Catalog) ProblemsOfNamespace(source, namespace string) []Problem {
	parts := maps.Clone(c.parts)
	maps.DeleteFunc(parts, func(key partKey, _ *part) bool {
		return key.source != source || !strings.HasPrefix(key.name, namespace+"/")
	})
	var problems []Problem
	for _, p := range sortedParts(parts) {
		problems = append(problems, c.report(p).problems...)
	}
	return problems
}

// report adds up what became of a part's backends, and of its metrics in every namespace.
func (c *Catalog) report(p *part) partReport {
	total := partReport{problems: slices.Clone(p.Problems)}
	for _, b := range c.configured {
		if b.part == p.key {
			total.problems = append(total.problems, b.Problems...)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(p.byScope)) {
		report := c.scopes[namespace].reports[p.key]
		total.metrics += report.metrics
		total.problems = append(total.problems, report.problems...)
	}
	return total
}

package config

import (
	"cmp"
	"maps"
	"slices"
)

type partKey struct{ source, name string }

// part is Content as a Store keeps it. It is immutable.
type part struct {
	Content
	key     partKey
	byScope map[string][]digested
}

type digested struct {
	*Declaration
	digest string
}

// newPart returns nil if there is nothing to keep.
func newPart(key partKey, content Content) *part {
	if len(content.Backends)+len(content.Metrics)+len(content.Problems) == 0 {
		return nil
	}
	p := &part{Content: content, key: key, byScope: map[string][]digested{}}
	for i := range content.Metrics {
		d := &content.Metrics[i]
		p.byScope[d.Scope] = append(p.byScope[d.Scope], digested{d, d.digest()})
	}
	return p
}

// compareParts gives the same order on every replica, whatever the order of arrival.
func compareParts(a, b *part) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.key.source, b.key.source), cmp.Compare(a.key.name, b.key.name))
}

func sortedParts(parts map[partKey]*part) []*part {
	return slices.SortedFunc(maps.Values(parts), compareParts)
}

// with returns the catalog in which changed parts replace their namesakes; a nil one removes it.
// Only the namespaces that they touch are defined again, unless they touch a backend.
func (c *Catalog) with(changed map[partKey]*part) *Catalog {
	next := &Catalog{scopes: maps.Clone(c.scopes), configured: c.configured, parts: maps.Clone(c.parts)}
	touched := map[string][]*part{}
	backendsTouched := false
	for key, p := range changed {
		for _, version := range []*part{c.parts[key], p} {
			if version != nil {
				backendsTouched = backendsTouched || len(version.Backends) > 0
				for namespace := range version.byScope {
					touched[namespace] = nil
				}
			}
		}
		if next.parts[key] = p; p == nil {
			delete(next.parts, key)
		}
	}
	if backendsTouched {
		next.configured = newBackendList(sortedParts(next.parts))
		for namespace := range c.scopes {
			touched[namespace] = nil
		}
	}
	for _, p := range next.parts {
		for namespace := range p.byScope {
			if parts, ok := touched[namespace]; ok {
				touched[namespace] = append(parts, p)
			}
		}
	}
	for namespace, parts := range touched {
		if len(parts) == 0 {
			delete(next.scopes, namespace)
			continue
		}
		slices.SortFunc(parts, compareParts)
		next.scopes[namespace] = newScope(namespace, parts, next.configured, c.scopes[namespace])
	}
	return next
}

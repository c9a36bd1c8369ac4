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
	digest digest
}

// newPart returns nil if there is nothing to keep.
func newPart(key partKey, content Content) *part {
	if len(content.Backends)+len(content.Metrics)+len(content.Problems) == 0 && content.Derive == nil {
		return nil
	}
	p := &part{Content: content, key: key, byScope: map[string][]digested{}}
	for i := range content.Metrics {
		d := &content.Metrics[i]
		p.byScope[d.Scope] = append(p.byScope[d.Scope], digested{d, d.digest()})
	}
	for namespace := range content.Mentions {
		p.byScope[namespace] = slices.Clip(p.byScope[namespace]) // Even without a metric, it is a part of that scope.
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
// Only the namespaces that they touch are defined again, unless they touch a backend. What c
// or draft has compiled is not compiled again.
func (c *Catalog) with(changed map[partKey]*part, draft *Catalog) *Catalog {
	next := &Catalog{scopes: maps.Clone(c.scopes), configured: c.configured, parts: maps.Clone(c.parts)}
	backendsTouched := false
	for key, p := range changed {
		for _, version := range []*part{c.parts[key], p} {
			backendsTouched = backendsTouched || version != nil && len(version.Backends) > 0
		}
		if next.parts[key] = p; p == nil {
			delete(next.parts, key)
		}
	}
	touched := map[string][]*part{}
	if backendsTouched {
		next.configured = newBackendList(sortedParts(next.parts))
		for namespace := range c.scopes {
			touched[namespace] = nil
		}
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(changed)), next.derive(c)) {
		for _, version := range []*part{c.parts[key], next.parts[key]} {
			if version != nil {
				for namespace := range version.byScope {
					touched[namespace] = nil
				}
			}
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
		next.scopes[namespace] = newScope(namespace, parts, next.configured, c.scopes[namespace], draft.scopes[namespace])
	}
	return next
}

// derive fills in the parts that depend on the backends, if either is new since the previous catalog.
// It returns their keys.
func (c *Catalog) derive(previous *Catalog) (keys []partKey) {
	sameBackends := slices.EqualFunc(c.configured, previous.configured, func(a, b configured) bool {
		return a.policy == b.policy && len(a.Problems) == len(b.Problems)
	})
	list := c.configured.public()
	for key, p := range c.parts {
		if p.Derive != nil && (!sameBackends || p != previous.parts[key]) {
			content := p.Content
			content.Metrics = p.Derive(list)
			c.parts[key], keys = newPart(key, content), append(keys, key)
		}
	}
	return keys
}

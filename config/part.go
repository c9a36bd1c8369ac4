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
	key partKey
	// byScope has a key for each namespace that the part has a bearing on, even if it has no metric for it.
	byScope map[string][]digested
}

type digested struct {
	*Declaration
	digest digest
}

// newPart returns nil if there is nothing to keep.
func newPart(key partKey, content Content) *part {
	if len(content.Backends)+len(content.Metrics)+len(content.Problems)+len(content.Derive) == 0 {
		return nil
	}
	p := &part{Content: content, key: key, byScope: map[string][]digested{}}
	for namespace := range content.mentions {
		p.byScope[namespace] = nil
	}
	for namespace := range content.Derive {
		p.byScope[namespace] = nil
	}
	for i := range content.Metrics {
		d := &content.Metrics[i]
		p.byScope[d.Scope] = append(p.byScope[d.Scope], digested{d, d.digest()})
	}
	return p
}

// metrics returns what the part declares for a namespace, given the backends.
func (p *part) metrics(namespace string, list backendList) []digested {
	metrics := slices.Clip(p.byScope[namespace])
	if derive := p.Derive[namespace]; derive != nil {
		for _, d := range derive(list.public()) {
			metrics = append(metrics, digested{&d, d.digest()})
		}
	}
	return metrics
}

// compareParts gives the same order on every replica, whatever the order of arrival.
func compareParts(a, b *part) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.key.source, b.key.source), cmp.Compare(a.key.name, b.key.name))
}

func sortedParts(parts map[partKey]*part) []*part {
	return slices.SortedFunc(maps.Values(parts), compareParts)
}

// with returns the catalog in which changed parts replace those with the same key. A nil part removes its key.
// Only the namespaces that they touch are defined again, unless they change a backend. Draft is the result
// of an earlier call with the same changes, or empty. What c or draft has compiled is not compiled again.
func (c *Catalog) with(changed map[partKey]*part, draft *Catalog) *Catalog {
	next := &Catalog{scopes: maps.Clone(c.scopes), configured: c.configured, parts: maps.Clone(c.parts)}
	touched, hasBackends := map[string][]*part{}, false
	for key, p := range changed {
		for _, version := range []*part{c.parts[key], p} {
			if version != nil {
				hasBackends = hasBackends || len(version.Backends) > 0
				for namespace := range version.byScope {
					touched[namespace] = nil
				}
			}
		}
		if next.parts[key] = p; p == nil {
			delete(next.parts, key)
		}
	}
	if hasBackends {
		next.configured = newBackendList(sortedParts(next.parts))
	}
	if !next.configured.equal(c.configured) {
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
	draftIsCurrent := next.configured.equal(draft.configured)
	for namespace, parts := range touched {
		slices.SortFunc(parts, compareParts)
		switch drafted := draft.scopes[namespace]; {
		case len(parts) == 0:
			delete(next.scopes, namespace)
		case draftIsCurrent && drafted != nil && slices.Equal(drafted.parts, parts):
			next.scopes[namespace] = drafted
		default:
			next.scopes[namespace] = newScope(namespace, parts, next.configured, c.scopes[namespace], drafted)
		}
	}
	return next
}

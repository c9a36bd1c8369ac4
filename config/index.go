package config

import (
	"fmt"
	"slices"
	"strings"
)

// nameIndex is sorted by name. It takes a third of the memory of a map.
type nameIndex []indexed

type indexed struct {
	// name is in lower case.
	name string
	def  *Definition
}

// find returns the entries with a name, in the order written.
func (x nameIndex) find(name string) nameIndex {
	first, _ := slices.BinarySearchFunc(x, name, func(e indexed, name string) int { return strings.Compare(e.name, name) })
	end := first
	for end < len(x) && x[end].name == name {
		end++
	}
	return x[first:end]
}

// index files each definition under its readers, and faults those that one request could mean alike.
// Definitions may share a name if no namespace can read two of them, or if each answers another request.
func (s *scope) index() {
	type identity struct {
		rank           Rank
		resource, name string
	}
	type claim struct {
		identity
		reader string
	}
	var (
		claims  = map[claim]*Definition{}
		faulted = map[*Definition]bool{}
	)
	fault := func(def, other *Definition) {
		if !faulted[def] {
			faulted[def] = true
			def.addProblems(duplicate(def, other))
		}
	}
	clash := func(def, other *Definition) {
		switch {
		case other == nil || other == def:
		case def.request != nil && other.request != nil && def.request.key != other.request.key:
			if other.request.others == nil {
				other.request.others = map[string]*Definition{}
			}
			other.request.others[def.request.key] = def
		default:
			fault(def, other)
			fault(other, def)
		}
	}
	identify := func(def *Definition) identity {
		if def.Resource == "" {
			return identity{def.Rank, "", strings.ToLower(def.Name)}
		}
		return identity{def.Rank, def.Resource, def.Name}
	}
	for _, def := range s.definitions {
		id, readers := identify(def), def.Namespaces
		if readers == nil {
			readers = []string{""}
		}
		for _, reader := range readers {
			if earlier := claims[claim{id, reader}]; earlier != nil {
				clash(def, earlier)
				continue
			}
			if reader == "" && def.Namespaces != nil {
				continue // An empty entry of a faulty list must not open the metric to all.
			}
			claims[claim{id, reader}] = def
			s.byReader[reader] = append(s.byReader[reader], indexed{strings.ToLower(def.Name), def})
		}
	}
	for _, index := range s.byReader {
		slices.SortStableFunc(index, func(a, b indexed) int { return strings.Compare(a.name, b.name) })
	}
	for _, def := range s.definitions {
		clash(def, claims[claim{identify(def), ""}])
	}
}

func duplicate(def, other *Definition) Problem {
	message := fmt.Sprintf("name: %q is also defined at %s; remove or rename one", clip(def.Name), other.Source)
	if def.Name != other.Name {
		message = fmt.Sprintf("name: %q differs only in letter case from %q at %s, and an HPA asks for external metrics in lower case; rename one",
			clip(def.Name), clip(other.Name), other.Source)
	}
	return Problem{Source: def.Source, Message: message}
}

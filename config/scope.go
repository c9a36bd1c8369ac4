package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
)

// scope holds the definitions of one namespace, or the cluster-wide ones. It is immutable, and is
// shared by successive catalogs until one of its declarations or a backend changes.
type scope struct {
	// parts are those that it was made from, in order.
	parts       []*part
	definitions []*Definition
	// byReader goes by each of a definition's Namespaces, or by "" if it has none.
	byReader map[string]nameIndex
	reports  map[partKey]*partReport
	compiled compiled
	// reserved goes by name, in lower case.
	reserved  map[string]reservation
	mentioned []mentions
}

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

// partReport is what became of one part's declarations.
type partReport struct {
	metrics  int
	problems []Problem
}

// newScope defines the metrics that parts declare for a namespace. It reuses what the earlier scopes,
// which may be nil, have compiled.
func newScope(namespace string, parts []*part, list backendList, earlier ...*scope) *scope {
	s := &scope{
		parts: parts, byReader: map[string]nameIndex{}, reports: map[partKey]*partReport{}, reserved: map[string]reservation{},
		compiled: compiled{map[digest]backends.Template{}, map[digest][]Problem{}},
	}
	f := definer{backends: list, after: s.compiled}
	for _, other := range earlier {
		if other != nil {
			f.before = append(f.before, other.compiled)
		}
	}
	defined := map[partKey][]*Definition{}
	used := usage{names: map[string]bool{}, imports: map[string]int{}}
	for _, p := range parts {
		report := &partReport{}
		s.reports[p.key] = report
		for _, m := range p.metrics(namespace, list) {
			if problem, over := used.admit(p.key.source, m.Declaration); over {
				if report.problems == nil {
					report.problems = []Problem{problem}
				}
				s.reserve(m.Spec.Name, m.Rank, &report.problems[0])
				continue
			}
			def := f.define(m)
			used.charge(m.Declaration, def)
			defined[p.key] = append(defined[p.key], def)
			// Without a name or a resource nobody can ask for it, and only its problems remain.
			if def.Name != "" && (m.Spec.Object == nil || def.Resource != "") {
				s.definitions = append(s.definitions, def)
				report.metrics++
			}
			if m.Team && def.identityInDoubt(m.Declaration) {
				s.reserve(def.Name, def.Rank, &def.Problems[0])
			}
		}
	}
	s.index()
	for _, p := range parts {
		var problems []Problem
		for _, def := range defined[p.key] {
			problems = append(problems, def.Problems...)
		}
		s.reports[p.key].problems = append(problems, s.reports[p.key].problems...)
		if all := slices.Concat(p.Problems, s.reports[p.key].problems); len(all) > 0 && p.Mentions[namespace] != nil {
			if len(p.Problems) > 0 && len(p.Mentions) > 1 {
				// The problem may be in another namespace's text, which this one must not be shown.
				all[0] = Problem{Message: "the file that has this namespace's ConfigMap is faulty; plumbline check names the place"}
			}
			rank := Native
			if p.Derive != nil {
				rank = Imported
			}
			s.mentioned = append(s.mentioned, mentions{reservation{rank, new(all[0])}, p.Mentions[namespace], defined[p.key]})
		}
	}
	return s
}

// index files each definition under its readers, and faults those that one request could mean alike.
// Cluster-wide definitions may so share a name, as long as no namespace can read two of them, and
// so may those that each answer one request.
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

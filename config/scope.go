package config

import (
	"slices"

	"github.com/plumbline/plumbline/backends"
)

// scope holds the definitions of one namespace, or the cluster-wide ones. It is immutable, and is
// shared by successive catalogs until one of its declarations or a backend changes.
type scope struct {
	// parts are those that it was made from, in order.
	parts       []*part
	definitions []*Definition
	// byReader has a definition under each of its Namespaces, or under "" if it lists none.
	byReader map[string]nameIndex
	reports  map[partKey]*partReport
	compiled compiled
	// reserved is keyed by name, in lower case.
	reserved  map[string]reservation
	mentioned []mentionedNames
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
	used := tally{names: map[string]bool{}, imports: map[string]int{}}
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
		if all := slices.Concat(p.Problems, s.reports[p.key].problems); len(all) > 0 && p.mentions[namespace] != nil {
			if len(p.Problems) > 0 && len(p.mentions) > 1 {
				// The problem may be in another namespace's text, which this one must not be shown.
				all[0] = Problem{Message: "the file that has this namespace's ConfigMap is faulty; plumbline check names the place"}
			}
			rank := Native
			if p.Derive != nil {
				rank = Imported
			}
			s.mentioned = append(s.mentioned, mentionedNames{reservation{rank, new(all[0])}, p.mentions[namespace], defined[p.key]})
		}
	}
	return s
}

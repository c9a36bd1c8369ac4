package config

import (
	"fmt"
	"strings"
)

// scope holds the definitions of one namespace, or the cluster-wide ones. It is immutable, and is
// shared by successive catalogs until one of its declarations or a backend changes.
type scope struct {
	definitions []*Definition
	byName      map[nameKey][]*Definition
	reports     map[partKey]*partReport
	compiled    map[string]compiled
}

type nameKey struct {
	// reader is one of a definition's Namespaces, or empty if it has none.
	reader string
	// name is in lower case.
	name string
}

// partReport is what became of one part's declarations.
type partReport struct {
	metrics  int
	problems []Problem
}

// newScope defines the metrics that parts declare for a namespace. It reuses what previous, which
// may be nil, has compiled.
func newScope(namespace string, parts []*part, list backendList, previous *scope) *scope {
	s := &scope{byName: map[nameKey][]*Definition{}, reports: map[partKey]*partReport{}, compiled: map[string]compiled{}}
	f := definer{backends: list, after: s.compiled}
	if previous != nil {
		f.before = previous.compiled
	}
	defined := map[partKey][]*Definition{}
	teamMetrics := 0
	for _, p := range parts {
		report := &partReport{}
		s.reports[p.key] = report
		for _, m := range p.byScope[namespace] {
			if m.Team {
				if teamMetrics++; teamMetrics > MaxTeamMetrics {
					report.problems = []Problem{{Source: m.Place.At(), Message: fmt.Sprintf(
						"namespace %s has reached its limit of %d metrics, so this one and those after it are left out; remove some", namespace, MaxTeamMetrics)}}
					break
				}
			}
			def := f.define(m.Declaration, m.digest)
			defined[p.key] = append(defined[p.key], def)
			// Without a name or a resource nobody can ask for it, and only its problems remain.
			if def.Name != "" && (m.Spec.Object == nil || def.Resource != "") {
				s.definitions = append(s.definitions, def)
				report.metrics++
			}
		}
	}
	s.index()
	for key, definitions := range defined {
		var problems []Problem
		for _, def := range definitions {
			problems = append(problems, def.Problems...)
		}
		s.reports[key].problems = append(problems, s.reports[key].problems...)
	}
	return s
}

// index files each definition under its readers, and faults those that one request could mean alike.
// Cluster-wide definitions may so share a name, as long as no namespace can read two of them.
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
		if other != nil && other != def {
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
			key := nameKey{reader, strings.ToLower(def.Name)}
			s.byName[key] = append(s.byName[key], def)
		}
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

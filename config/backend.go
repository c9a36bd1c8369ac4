package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// configured is a Backend with the facts that only this package needs.
type configured struct {
	*Backend
	part partKey
	rank Rank
	// source is where it was written.
	source string
	// policy is a digest of everything in it that a metric depends on.
	policy string
	// options is a digest of the part of that which a metric's template depends on.
	options string
	// unsure is true if a mistake leaves it open which teams the backend is meant for.
	unsure bool
}

// backendList holds the backends in force, each kind's default first.
type backendList []configured

// newBackendList drops an imported backend that has the name of a native one, and faults two of one
// rank that share a name.
func newBackendList(parts []*part) backendList {
	var list backendList
	for _, p := range parts {
		for i := range p.Backends {
			d := &p.Backends[i]
			b := defineBackend(d)
			tenants := cmp.Or(b.Tenants, &Tenants{})
			list = append(list, configured{
				Backend: b, part: p.key, rank: d.Rank, source: d.Place.At(), unsure: d.unsure(),
				policy:  strictyaml.Digest(b.Digest, b.Defaults, b.Tenants, d.unsure()),
				options: strictyaml.Digest(b.Defaults, tenants.EnforceLabel, tenants.EnforceDimensions),
			})
		}
	}
	slices.SortStableFunc(list, func(a, b configured) int { return cmp.Compare(a.rank, b.rank) })
	first := map[string]configured{}
	return slices.DeleteFunc(list, func(b configured) bool {
		earlier, taken := first[b.Name]
		switch {
		case !taken || b.Name == "":
			first[b.Name] = b
		case earlier.rank < b.rank:
			return true
		default:
			const message = "name: backend %q is also defined at %s; give each its own name"
			earlier.Problems = append(earlier.Problems, Problem{Source: earlier.source, Message: fmt.Sprintf(message, clip(b.Name), b.source)})
			b.Problems = append(b.Problems, Problem{Source: b.source, Message: fmt.Sprintf(message, clip(b.Name), earlier.source)})
		}
		return false
	})
}

// equal reports whether any metric would be defined alike with either list.
func (list backendList) equal(other backendList) bool {
	return slices.EqualFunc(list, other, func(a, b configured) bool {
		return a.policy == b.policy && slices.EqualFunc(a.Problems, b.Problems, Problem.Equal)
	})
}

func (list backendList) public() []*Backend {
	all := make([]*Backend, len(list))
	for i, b := range list {
		all[i] = b.Backend
	}
	return all
}

func (d *BackendDeclaration) unsure() bool {
	// A key of the backend that is not understood may be a misspelled "tenants".
	return (d.Spec.Tenants != nil && len(validateNamespaces(d.Spec.Tenants.Namespaces)) > 0) ||
		d.unread.has(func(path []string) bool { return len(path) <= 1 || path[0] == "tenants" })
}

func defineBackend(d *BackendDeclaration) *Backend {
	spec := &d.Spec
	b := &Backend{Name: spec.Name, Defaults: spec.Defaults, Tenants: spec.Tenants}
	var problems []Problem
	if spec.Name == "" {
		problems = append(problems, problemf("name", "is required"))
	} else if !isPrintable(spec.Name) {
		problems = append(problems, problemf("name", unprintable, clip(spec.Name), maxNameBytes))
	}
	for _, k := range kinds {
		settings, given := k.settings(spec)
		switch {
		case !given:
		case b.Settings != nil:
			problems = append(problems, problemf(k.name, "cannot stand beside %s; make it a backend of its own", b.Kind))
		default:
			b.Kind, b.Settings = k.name, settings
			problems = slices.Concat(problems, under(k.name, settings.Validate()), spec.Tenants.validate(k))
		}
	}
	if b.Settings == nil {
		problems = append(problems, problemf("", "a backend needs a block of settings: %s (write {} for one with no keys)", kindNames()))
	}
	if age := spec.Defaults.MaxAge; age != nil && *age <= 0 {
		problems = append(problems, problemf("defaults.maxAge", noAge))
	}
	problems = append(problems, validateCoverage("defaults.minCoverage", spec.Defaults.MinCoverage)...)
	b.Digest = strictyaml.Digest(b.Name, b.Kind, b.Settings)
	b.Problems = slices.Concat([]Problem(d.unread), placeProblems(d.Place, problems, d.unread))
	return b
}

// choose finds the backend of a metric, or says why there is none. To a team, a backend that it may
// not use is one that does not exist.
func (list backendList) choose(d *Declaration, kind string) (configured, []Problem) {
	fail := func(format string, args ...any) (configured, []Problem) {
		return configured{}, []Problem{problemf("backend", format, args...)}
	}
	name := d.Spec.Backend
	var others []string
	for _, b := range list {
		// A backend too broken to have a kind may be the default. To pass over it could serve
		// another server's numbers.
		fits := b.Kind == kind || b.Kind == ""
		if !b.Tenants.Admits(d.Scope) && d.Team && (d.confined() || b.Tenants != nil) {
			if fits && b.unsure && name == "" {
				return fail("a mistake in the adapter's configuration leaves it open which backend is the default; name one, or ask the administrator")
			}
			continue
		}
		switch chosen := name == "" && fits || name != "" && name == b.Name; {
		case !chosen && fits:
			others = append(others, b.Name)
		case !chosen:
		case !fits:
			return fail("%q is a %s backend, but the metric has a %s block", b.Name, b.Kind, kind)
		case len(b.Problems) > 0 && d.Team:
			return fail("%q is faulty; ask the administrator to mend it", clip(b.Name))
		case len(b.Problems) > 0:
			return fail("%q is faulty: %s", clip(b.Name), b.Problems[0])
		case d.imported().Variation != nil:
			return b.vary(d.Import.Variation)
		default:
			return b, nil
		}
	}
	switch {
	case len(others) == 0 && d.Team:
		return fail("no %s backend is open to namespace %s; ask the administrator to list it under a backend's tenants.namespaces", kind, d.Scope)
	case len(others) == 0:
		return fail("there is no %s backend; add one under backends", kind)
	}
	fix := "choose from " + message.Clip(strings.Join(others, ", "), 200)
	if near := message.Nearest(name, others, 1); len(near) > 0 {
		fix = fmt.Sprintf("did you mean %q?", near[0])
	}
	if d.Team {
		return fail("no backend named %q is open to namespace %s; %s", clip(name), d.Scope, fix)
	}
	return fail("there is no backend named %q; %s", clip(name), fix)
}

// vary returns the backend as an import changes it, such as with another role.
func (b configured) vary(v *Variation) (configured, []Problem) {
	varied := *b.Backend
	varied.Name += "/" + v.Name
	varied.Settings = v.Apply(b.Settings)
	if problems := varied.Settings.Validate(); len(problems) > 0 {
		return configured{}, problems
	}
	varied.Digest = strictyaml.Digest(varied.Name, varied.Kind, varied.Settings)
	b.Backend, b.policy = &varied, b.policy+varied.Digest
	return b, nil
}

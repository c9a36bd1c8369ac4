package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// byPod matches a query that groups by something like a pod.
var byPod = regexp.MustCompile(`(?i)\bby\s*\([^)]*pod`)

// compiled holds the templates of metrics, or the problems that left none, for the next catalog to reuse.
// A key covers a declaration and its options, but not its line or its backend's address, so a change of
// those compiles nothing.
type compiled struct {
	templates map[digest]backends.Template
	problems  map[digest][]Problem
}

// definer turns declarations into definitions, and compiles only what it has not seen before.
type definer struct {
	backends backendList
	// before holds what was compiled for other catalogs, and after for this one.
	before []compiled
	after  compiled
}

// digest covers everything in a declaration but its place.
func (d *Declaration) digest() digest {
	i := d.imported()
	return digestOf(strictyaml.Canonical(&d.Spec), d.Scope, i.Kind, i.Digest, i.Request, fmt.Sprint(d.Team, d.Unconfined, d.Rank, i.PerReplica, i.Window))
}

func (f *definer) define(d digested) *Definition {
	imported := d.imported()
	def := &Definition{
		Source: d.Place.At(), Team: d.Team, Rank: d.Rank, Digest: d.digest.String(),
		Warnings: slices.Clone(imported.Warnings), PerReplica: imported.PerReplica, Window: imported.Window,
	}
	if imported.Request != "" {
		def.request = &onlyRequest{key: imported.Request}
	}
	problems := slices.Concat(def.identify(d.Declaration), def.applyPolicy(d.Declaration))
	if len(imported.Problems) == 0 {
		problems = append(problems, f.attachQuery(def, d.Declaration)...)
	}
	def.MinCoverage = *cmp.Or(d.Spec.MinCoverage, def.defaults().MinCoverage, new(defaultMinCoverage))
	def.addProblems(slices.Concat(imported.Problems, d.unread, placeProblems(d.Place, problems, d.unread))...)
	return def
}

func (def *Definition) addProblems(problems ...Problem) {
	for _, problem := range problems {
		problem.Metric = message.Clip(def.Name, maxNameBytes)
		def.Problems = append(def.Problems, problem)
		def.Digest = digestOf(def.Digest, problem.Message).String()
	}
}

// attachQuery sets the backend, the template, and what follows from them.
func (f *definer) attachQuery(def *Definition, d *Declaration) []Problem {
	compiler, problems := d.compiler()
	if compiler == nil {
		return problems
	}
	// Without a backend the query is compiled all the same, for its own problems.
	backend, problems := f.backends.choose(d, compiler.Kind)
	key := digestOf(def.Digest, backend.options)
	def.Backend, def.Digest = backend.Backend, digestOf(def.Digest, backend.policy).String()
	if failures := f.compile(key, compiler, def.options(d)); failures != nil {
		return append(problems, failures...)
	}
	def.Template = f.after.templates[key]
	traits := def.Template.Traits()
	def.Warnings = append(def.Warnings, traits.Warnings...)
	def.applyAges(d, traits)
	if d.Spec.Object == nil && slices.Contains(traits.Placeholders, backends.NameKey) {
		problems = append(problems, problemf(compiler.Kind, "<<name>> is an object's name, and an external metric has no object; add object, or call the placeholder something else"))
	}
	if def.Resource == "pods" && def.ObjectLabel == "" && d.Rank == Native && !slices.Contains(traits.Placeholders, backends.NameKey) && byPod.MatchString(traits.Text) {
		def.Warnings = append(def.Warnings, "object.label is not set, so a Pods metric cannot tell the pods apart; set it to the label that names each pod, such as pod")
	}
	oneReader := def.Scope != "" || len(def.Namespaces) == 1
	if def.ObjectLabel != "" && !traits.Namespaced && !oneReader && !RootScoped(def.Resource) {
		problems = append(problems, problemf("object.label", "objects of one name in different namespaces would be mixed up; confine every selector with <<namespace>>, or list one namespace under namespaces"))
	}
	return problems
}

// compile files a template under its key, or returns the problems that leave none.
func (f *definer) compile(key digest, compiler *Import, options backends.Options) (problems []Problem) {
	var template backends.Template
	if !slices.ContainsFunc(f.before, func(earlier compiled) bool {
		template, problems = earlier.templates[key], earlier.problems[key]
		return template != nil || problems != nil
	}) {
		template, problems = compiler.Compile(options)
	}
	if options.Tenant != nil && len(problems) > maxTeamQueryProblems {
		problems = slices.Clone(problems[:maxTeamQueryProblems])
	}
	if len(problems) > 0 {
		f.after.problems[key] = problems
		return problems
	}
	f.after.templates[key] = template
	return nil
}

func (d *Declaration) compiler() (*Import, []Problem) {
	if d.Import != nil {
		return d.Import, nil
	}
	var compiler *Import
	for _, k := range kinds {
		if !k.query(&d.Spec) {
			continue
		}
		if compiler != nil {
			return nil, []Problem{problemf(k.name, "cannot stand beside %s; make it a metric of its own", compiler.Kind)}
		}
		compiler = &Import{Kind: k.name, Compile: func(options backends.Options) (backends.Template, []Problem) {
			template, problems := k.compile(&d.Spec, options)
			return template, under(k.name, problems)
		}}
	}
	if compiler == nil {
		return nil, []Problem{problemf("", "a metric needs a block with its query: %s", kindNames())}
	}
	return compiler, nil
}

func (def *Definition) defaults() Defaults {
	if def.Backend == nil {
		return Defaults{}
	}
	return def.Backend.Defaults
}

func (def *Definition) options(d *Declaration) backends.Options {
	defaults := def.defaults()
	options := backends.Options{
		MaxAge:      firstGiven(0, d.Spec.MaxAge, defaults.MaxAge),
		Delay:       (*time.Duration)(defaults.Delay),
		CacheFor:    (*time.Duration)(defaults.CacheFor),
		ObjectLabel: def.ObjectLabel,
	}
	if d.Team {
		options.Tenant = &backends.Tenant{Namespace: d.Scope, Unconfined: d.Unconfined}
		if def.Backend != nil && d.confined() {
			options.Tenant.Label = def.Backend.Tenants.EnforceLabel
			options.Tenant.Dimensions = def.Backend.Tenants.EnforceDimensions
		}
	}
	return options
}

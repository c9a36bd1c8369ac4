package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

const noAge = "must be above zero, or every sample would be too old"

const defaultMinCoverage = 0.9

// byPod matches a query that groups by something like a pod.
var byPod = regexp.MustCompile(`(?i)\bby\s*\([^)]*pod`)

// compiled holds the costly part of definitions. It knows no line, so it outlives edits around them.
// A key covers a declaration and its options, so a new address of its backend compiles nothing.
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

// digest covers all of a declaration that has a meaning, so not its place.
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
	def.addProblems(slices.Concat(imported.Problems, d.unread, report(d.Place, problems, d.unread))...)
	return def
}

func (def *Definition) addProblems(problems ...Problem) {
	for _, problem := range problems {
		problem.Metric = message.Clip(def.Name, maxNameBytes)
		def.Problems = append(def.Problems, problem)
		def.Digest = digestOf(def.Digest, problem.Message).String()
	}
}

// applyPolicy sets what does not depend on the query.
func (def *Definition) applyPolicy(d *Declaration) []Problem {
	policy := &d.Spec.Policy
	def.Reduce, def.Max = policy.Reduce, MaxValue
	def.ZeroOnEmpty, def.ZeroOnNaN = policy.OnEmpty == backends.OnZero, policy.OnNaN == backends.OnZero
	var problems []Problem
	bound := func(key string, given, target *float64) {
		switch {
		case given == nil:
		case *given >= 0 && *given <= MaxValue:
			*target = *given
		default:
			problems = append(problems, problemf(key, "must be between 0 and %g, since an HPA misreads any other value", MaxValue))
		}
	}
	bound("min", policy.Min, &def.Min)
	bound("max", policy.Max, &def.Max)
	if def.Min > def.Max {
		problems = append(problems, problemf("max", "%g is below min, which is %g", def.Max, def.Min))
	}
	if policy.MaxAge != nil && *policy.MaxAge <= 0 {
		problems = append(problems, problemf("maxAge", noAge))
	}
	problems = append(problems, validateCoverage("minCoverage", policy.MinCoverage)...)
	if def.Reduce == Each && d.Spec.Object != nil {
		problems = append(problems, problemf("reduce", "each is for external metrics, since an object has one value; write sum, min, max or avg"))
	}
	const needsProof = "zero needs a proof that the source is alive but idle; add zeroIf"
	if proof := d.Spec.ZeroIf; proof == nil || proof.Metric == nil && strings.TrimSpace(proof.Text) == "" {
		if def.ZeroOnEmpty {
			problems = append(problems, problemf("onEmpty", needsProof))
		}
		if def.ZeroOnNaN {
			problems = append(problems, problemf("onNaN", needsProof))
		}
	}
	switch fallback := policy.Fallback; {
	case fallback == nil:
	case slices.ContainsFunc(fallback.Except, func(r backends.Reason) bool { return !slices.Contains(backends.Reasons(), r) }):
		problems = append(problems, problemf("fallback.except", "must list reasons as errors spell them, such as [NoData, Stale]"))
	case fallback.Replicas < 1:
		problems = append(problems, problemf("fallback.replicas", "must be at least 1"))
	case !d.unread.has(func(path []string) bool { return within(path, []string{"fallback"}) }):
		def.Fallback = fallback
	}
	return problems
}

func validateCoverage(path string, share *float64) []Problem {
	if share != nil && (*share < 0 || *share > 1) {
		return []Problem{problemf(path, "must be a share between 0 and 1; write 0.9 for 90%%, or 0 to accept any")}
	}
	return nil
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

func (def *Definition) applyAges(d *Declaration, traits backends.Traits) {
	usual := firstGiven(traits.CacheFor, def.defaults().CacheFor)
	def.MaxAge, def.CacheFor = traits.MaxAge, firstGiven(usual, d.Spec.CacheFor)
	// Raised and not refused, so that an administrator who lifts the floor breaks no team's metric.
	if d.Team && def.CacheFor < usual {
		def.CacheFor = usual
		def.Warnings = append(def.Warnings, fmt.Sprintf("cacheFor is raised to the backend's %s, the least that a team may set", backends.Duration(usual)))
	}
	if def.CacheFor > def.MaxAge {
		def.Warnings = append(def.Warnings, fmt.Sprintf("cacheFor (%s) is longer than maxAge (%s), so a reading is replaced sooner, as it reaches maxAge; lower cacheFor or raise maxAge",
			backends.Duration(def.CacheFor), backends.Duration(def.MaxAge)))
	}
}

func firstGiven(otherwise time.Duration, choices ...*backends.Duration) time.Duration {
	for _, choice := range choices {
		if choice != nil {
			return time.Duration(*choice)
		}
	}
	return otherwise
}

package config

import (
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/backends"
)

// Rank decides between declarations of one name: the lower wins. Within a rank, a namespace's own
// metric shadows a cluster-wide one.
type Rank int

// The ranks.
const (
	// Native is Plumbline's own format.
	Native Rank = iota
	// Imported is another adapter's format, or its flags.
	Imported
)

// Content is what one part of a source holds: a file, a ConfigMap, an object. Once it is given to a
// Store, nothing in it may change.
type Content struct {
	Backends []BackendDeclaration
	Metrics  []Declaration
	// Problems belong to no metric and no backend.
	Problems []Problem
	// Mentions holds, by namespace, what [Mentioned] found in each of a team's texts. While the part has a
	// problem, the names that it does not define answer InvalidConfig.
	Mentions map[string][]string
	// Created orders the parts of a namespace. Past its limits, the older keep their place.
	Created time.Time
	// Derive, if it is not nil, gives Metrics for the backends in force, each kind's default first.
	// It is called again within each swap that changes a backend, so no catalog has metrics that
	// were meant for other backends. It must not use the store.
	Derive func([]*Backend) []Declaration
}

// Add appends other content.
func (c *Content) Add(other Content) {
	c.Backends = append(c.Backends, other.Backends...)
	c.Metrics = append(c.Metrics, other.Metrics...)
	c.Problems = append(c.Problems, other.Problems...)
	for namespace, names := range other.Mentions {
		if c.Mentions == nil {
			c.Mentions = map[string][]string{}
		}
		c.Mentions[namespace] = append(c.Mentions[namespace], names...)
	}
}

// BackendDeclaration is a backend as a source hands it over. A native one replaces an imported one
// of the same name, and comes first as the default of its kind.
type BackendDeclaration struct {
	Spec  BackendSpec
	Place Place
	Rank  Rank
	// Problems were found by the source.
	Problems []Problem

	// unread holds the path of each of Problems, if the decoder found them.
	unread [][]string
}

// Declaration is a metric as a source hands it over, not yet validated.
type Declaration struct {
	Spec MetricSpec
	// Scope is the one namespace that it is for, or empty if it is cluster-wide.
	Scope string
	// Team is true if the users of Scope wrote it. A team's limits then apply, and so does the
	// backend's tenants block, without which the backend is closed to it.
	Team bool
	// Unconfined opens a backend that has no tenants block to a team's metric.
	Unconfined bool
	Rank       Rank
	Place      Place
	// Problems were found by the source. They fault the metric, whose query is then not compiled.
	Problems []Problem
	// Warnings are passed on to the definition.
	Warnings []string
	// Window is passed on to the definition. A Compiler's Digest must cover it.
	Window time.Duration
	// Compiler, if it is not nil, takes the place of Spec's query block.
	Compiler *Compiler
	// Variation, if it is not nil, changes the backend for this metric.
	Variation *Variation
	// Request, if it is not empty, is the [RequestKey] of the only request that the metric answers.
	// Metrics for different requests may share a name.
	Request string
	// PerReplica, if it is not nil, is the workload whose pods the template divides by.
	PerReplica *autoscalingv2.CrossVersionObjectReference

	// unread holds the path of each of Problems, if the decoder found them. The rest of the metric
	// is then validated all the same, so that every problem is reported at once.
	unread [][]string
}

func (d *Declaration) confined() bool { return d.Team && !d.Unconfined }

// Compiler makes the template of a metric whose query is in a foreign language.
type Compiler struct {
	// Kind is that of the backend that runs the template's queries, such as "prometheus".
	Kind string
	// Digest is any text that changes whenever Compile's result would, for the same Spec and options.
	Digest string
	// Compile must honour Options.Tenant, and Spec.ZeroIf. Its problems' paths start at the metric.
	Compile func(backends.Options) (backends.Template, []Problem)
}

// Variation derives a backend from a configured one, whose defaults and tenants it keeps.
type Variation struct {
	// Name tells it from the other variations of that backend, such as the role that it assumes.
	Name string
	// Apply returns a changed copy of the settings, which are of the metric's kind.
	Apply func(backends.Settings) backends.Settings
}

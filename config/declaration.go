package config

import (
	"cmp"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/backends"
)

// Rank decides between declarations of one name: the lower wins. Within a rank, a namespace's own
// metric shadows a cluster-wide one.
type Rank uint8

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
	// mentions holds, by namespace, what [Mentioned] found in each of a team's texts. While the part has a
	// problem, the names that it does not define answer InvalidConfig.
	mentions map[string][]string
	// Created orders the parts of a namespace. Past its limits, the older keep their place.
	Created time.Time
	// Derive gives, by namespace, the imported metrics for the backends in force, each kind's default
	// first. It is called whenever the namespace is defined, so no catalog has metrics that were meant
	// for other backends. Calls may overlap, and must not use the store.
	Derive map[string]func([]*Backend) []Declaration
}

// Add appends other content.
func (c *Content) Add(other Content) {
	c.Backends = append(c.Backends, other.Backends...)
	c.Metrics = append(c.Metrics, other.Metrics...)
	c.Problems = append(c.Problems, other.Problems...)
	for namespace, names := range other.mentions {
		if c.mentions == nil {
			c.mentions = map[string][]string{}
		}
		c.mentions[namespace] = append(c.mentions[namespace], names...)
	}
}

// BackendDeclaration is a backend as a source hands it over. A native one replaces an imported one
// of the same name, and comes first as the default of its kind.
type BackendDeclaration struct {
	Spec  BackendSpec
	Place Place
	Rank  Rank

	unread unreadValues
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
	// Import is nil for a metric in Plumbline's own format.
	Import *Import

	unread unreadValues
}

func (d *Declaration) confined() bool { return d.Team && !d.Unconfined }

// imported returns the zero Import for a metric that has none.
func (d *Declaration) imported() Import { return *cmp.Or(d.Import, &Import{}) }

// Import is what another adapter's format says of a metric, beyond its Spec.
type Import struct {
	// Kind is that of the backend that runs the metric's queries, such as "prometheus".
	Kind string
	// Compile takes the place of Spec's query block. It must honour Options.Tenant, and Spec.ZeroIf.
	// Its problems' paths start at the metric.
	Compile func(backends.Options) (backends.Template, []Problem)
	// Digest is any text that changes whenever Compile's result would, for the same Spec and options.
	Digest string
	// Problems were found by the source. They fault the metric, whose query is then not compiled.
	Problems []Problem
	// Warnings and Window are passed on to the definition.
	Warnings []string
	Window   time.Duration
	// Variation, if it is not nil, changes the backend for this metric.
	Variation *Variation
	// Request, if it is not empty, is the [RequestKey] of the only request that the metric answers.
	// Metrics for different requests may share a name.
	Request string
	// PerReplica, if it is not nil, is the workload whose pods the template divides by.
	PerReplica *autoscalingv2.CrossVersionObjectReference
}

// Variation derives a backend from a configured one, whose defaults and tenants it keeps.
type Variation struct {
	// Name tells it from the other variations of that backend, such as the role that it assumes.
	Name string
	// Apply returns a changed copy of the settings, which are of the metric's kind.
	Apply func(backends.Settings) backends.Settings
}

package config

import (
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/backends"
)

// MaxValue is the largest value that the HPA can hold: it counts thousandths in an int64.
const MaxValue = 9.2e15

// Identity is what a metric is asked for by. Only those of HPAs' annotations may share one.
type Identity struct {
	// Scope is the one namespace that the metric is defined for, or empty if it is cluster-wide.
	Scope string
	// Resource is in lower case, and empty for an external metric.
	Resource string
	// Name is spelled as it was written. External names match in any letter case.
	Name string
}

// Definition is a metric that has been validated, with every default applied. It is immutable.
//
// If Problems is not empty, the metric answers InvalidConfig. Backend and Template may then be nil,
// but the identity, Namespaces and Fallback are set as far as they could be read.
type Definition struct {
	Identity
	// Source says where it was written, such as "config.yaml:12".
	Source string
	// Digest changes whenever the meaning of the metric or of its backend does.
	Digest   string
	Problems []Problem
	Warnings []string

	// Namespaces may read the metric. Nil means all.
	Namespaces []string
	// ObjectLabel is the result label that names each object, if there is one.
	ObjectLabel string
	Backend     *Backend
	Template    backends.Template
	// PerReplica, if it is not nil, is the workload whose pods the template needs as Request.Replicas.
	PerReplica *autoscalingv2.CrossVersionObjectReference

	// Team is true if a namespace's users wrote it, so that it draws on their bounded share.
	Team bool
	// Rank decides between definitions of one name that a namespace can read.
	Rank Rank

	ZeroOnEmpty, ZeroOnNaN bool
	Reduce                 Reduce
	Min, Max               float64
	MaxAge, CacheFor       time.Duration
	Fallback               *Fallback
	// MinCoverage is the share of the load, from 0 to 1, that an exact value must cover. 0 accepts any.
	MinCoverage float64
	// Window is how far back the samples behind a value of metrics.k8s.io may reach.
	Window time.Duration

	// request is nil unless the metric answers only one.
	request *onlyRequest
}

// ReadableFrom reports whether requests from a namespace may read the metric, or learn its name.
func (d *Definition) ReadableFrom(namespace string) bool {
	return (d.Scope == "" || d.Scope == namespace) && (d.Namespaces == nil || slices.Contains(d.Namespaces, namespace))
}

// Backend is a backend that has been validated. It is immutable.
type Backend struct {
	Name string
	// Kind is the key of its block, such as "prometheus".
	Kind string
	// Digest changes whenever the name or Settings do, secrets included.
	Digest   string
	Settings backends.Settings
	Defaults Defaults
	Tenants  *Tenants
	// Problems make each of its metrics InvalidConfig.
	Problems []Problem
}

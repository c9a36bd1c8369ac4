// Package config turns what users write into one immutable catalog of metric definitions.
//
// A source, such as the file, team ConfigMaps or another adapter's format, is a subpackage that
// hands [Declaration]s to a [Store]. This package validates them all alike into [Definition]s, and
// merges those into a [Catalog].
package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// APIVersion names the format of Document.
const APIVersion = "plumbline/v1"

// Document is a configuration as written.
type Document struct {
	APIVersion string        `yaml:"apiVersion"`
	Backends   []BackendSpec `yaml:"backends,omitempty"`
	Metrics    []MetricSpec  `yaml:"metrics,omitempty"`
}

// Encode writes the document as YAML that reads back the same. Secrets are written out.
func (d Document) Encode() ([]byte, error) { return strictyaml.Encode(d) }

// BackendSpec is a backend as written, with the block of exactly one kind.
type BackendSpec struct {
	Name       string               `yaml:"name"`
	Prometheus *prometheus.Settings `yaml:"prometheus,omitempty"`
	CloudWatch *cloudwatch.Settings `yaml:"cloudwatch,omitempty"`
	Defaults   Defaults             `yaml:"defaults,omitempty"`
	Tenants    *Tenants             `yaml:"tenants,omitempty"`
}

// Defaults apply to a backend's metrics that do not set them.
type Defaults struct {
	MaxAge      *backends.Duration `yaml:"maxAge,omitempty"`
	CacheFor    *backends.Duration `yaml:"cacheFor,omitempty"`
	Delay       *backends.Duration `yaml:"delay,omitempty"`
	MinCoverage *float64           `yaml:"minCoverage,omitempty"`
}

// Tenants says which teams may use a backend, and how they are confined.
type Tenants struct {
	Namespaces        []string        `yaml:"namespaces,omitempty"`
	EnforceLabel      string          `yaml:"enforceLabel,omitempty" blank:"refused"`
	EnforceDimensions backends.Labels `yaml:"enforceDimensions,omitempty" blank:"refused"`
}

// MetricSpec is a metric as written, with the block of exactly one kind of backend.
type MetricSpec struct {
	Name       string           `yaml:"name"`
	Backend    string           `yaml:"backend,omitempty"`
	Object     *Object          `yaml:"object,omitempty"`
	Namespaces []string         `yaml:"namespaces,omitempty" blank:"refused"`
	Prometheus *prometheus.Spec `yaml:"prometheus,omitempty"`
	CloudWatch *cloudwatch.Spec `yaml:"cloudwatch,omitempty"`
	Policy     `yaml:",inline"`
	// ZeroIf is a query too, in the language of the block.
	ZeroIf *ZeroIf `yaml:"zeroIf,omitempty"`
}

// ZeroIf is a keyword, a PromQL query, or a CloudWatch metric.
type ZeroIf = cloudwatch.ZeroIf

// Policy is what a metric of any backend says about judging and caching its readings.
type Policy struct {
	Reduce      Reduce             `yaml:"reduce,omitempty"`
	Min         *float64           `yaml:"min,omitempty"`
	Max         *float64           `yaml:"max,omitempty"`
	MaxAge      *backends.Duration `yaml:"maxAge,omitempty"`
	MinCoverage *float64           `yaml:"minCoverage,omitempty"`
	CacheFor    *backends.Duration `yaml:"cacheFor,omitempty"`
	Fallback    *Fallback          `yaml:"fallback,omitempty"`
	OnEmpty     backends.Action    `yaml:"onEmpty,omitempty"`
	OnNaN       backends.Action    `yaml:"onNaN,omitempty"`
}

// Object makes a metric a custom one.
type Object struct {
	// Resource is plural, with its group: pods, ingresses.networking.k8s.io.
	Resource string `yaml:"resource"`
	// Label is the result label that names each object.
	Label string `yaml:"label,omitempty"`
}

// Fallback lifts a workload to Replicas once its metric has failed for After.
type Fallback struct {
	After    backends.Duration `yaml:"after,omitempty"`
	Replicas int32             `yaml:"replicas"`
	// Except lists the reasons that do not count as failing.
	Except []backends.Reason `yaml:"except,omitempty"`
}

// Reduce says how several series become one number. Empty allows only one series.
type Reduce string

// The reductions.
const (
	Sum Reduce = "sum"
	Min Reduce = "min"
	Max Reduce = "max"
	Avg Reduce = "avg"
	// Each serves every series of an external metric as an item of its own. The HPA adds them up.
	Each Reduce = "each"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Reduce) UnmarshalText(raw []byte) error {
	reduce := Reduce(strings.ToLower(strings.TrimSpace(string(raw))))
	if !slices.Contains([]Reduce{Sum, Min, Max, Avg, Each}, reduce) {
		return fmt.Errorf("%q is not a reduction; write sum, min, max, avg or each", raw)
	}
	*r = reduce
	return nil
}

package config

import (
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/backends/prometheus"
)

// kind wires one package of backends to its blocks in BackendSpec and MetricSpec.
type kind struct {
	name string
	// enforcedBy is the key of Tenants that confines a team on this kind.
	enforcedBy string
	// settings and query return a block, and whether it was given.
	settings func(*BackendSpec) (backends.Settings, bool)
	query    func(*MetricSpec) bool
	compile  func(*MetricSpec, backends.Options) (backends.Template, []Problem)
}

var kinds = []kind{
	{
		name:       "prometheus",
		enforcedBy: "enforceLabel",
		settings:   func(b *BackendSpec) (backends.Settings, bool) { return b.Prometheus, b.Prometheus != nil },
		query:      func(m *MetricSpec) bool { return m.Prometheus != nil },
		compile:    compilePrometheus,
	},
	{
		name:       "cloudwatch",
		enforcedBy: "enforceDimensions",
		settings:   func(b *BackendSpec) (backends.Settings, bool) { return b.CloudWatch, b.CloudWatch != nil },
		query:      func(m *MetricSpec) bool { return m.CloudWatch != nil },
		compile: func(m *MetricSpec, options backends.Options) (backends.Template, []Problem) {
			return cloudwatch.Compile(*m.CloudWatch, m.ZeroIf, options)
		},
	},
}

func compilePrometheus(m *MetricSpec, options backends.Options) (backends.Template, []Problem) {
	if m.ZeroIf == nil {
		return prometheus.Compile(*m.Prometheus, "", options)
	}
	template, problems := prometheus.Compile(*m.Prometheus, m.ZeroIf.Text, options)
	if m.ZeroIf.Metric != nil {
		problems = append(problems, problemf("zeroIf", "must be a PromQL query or always; put a query that starts with { in quotes"))
	}
	return template, problems
}

// SetDirectory resolves the relative paths of secret files against dir.
func (b *BackendSpec) SetDirectory(dir string) {
	if b.Prometheus != nil {
		b.Prometheus.SetDirectory(dir)
	}
}

// kindNames reads "prometheus or cloudwatch".
func kindNames() string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.name
	}
	return strings.Join(names, " or ")
}

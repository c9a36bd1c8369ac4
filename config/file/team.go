package file

import (
	"cmp"
	"slices"

	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
)

// TeamCheck lets a team check its ConfigMap without the administrator's file.
type TeamCheck struct {
	// Namespace is that of a ConfigMap whose manifest names none. Empty means default.
	Namespace string
	// Prometheus gives the server for the team's queries, if it has any.
	Prometheus func() (*prometheus.Settings, error)
	// Assumed is set by a load that had to assume the backends.
	Assumed bool
}

// ForTeams makes a file that holds only teams' ConfigMaps stand alone: each backend that their metrics
// use is assumed to exist, and to be open to them.
func ForTeams(check *TeamCheck) Option { return func(s *Source) { s.team = check } }

func (t *TeamCheck) assumeBackends(content *config.Content) error {
	byAdministrator := func(d config.Declaration) bool { return !d.Team }
	if len(content.Backends) > 0 || slices.ContainsFunc(content.Metrics, byAdministrator) {
		return nil
	}
	assumed := map[string]bool{}
	for _, d := range content.Metrics {
		spec := config.BackendSpec{Tenants: &config.Tenants{Namespaces: []string{"*"}}}
		switch {
		case d.Spec.Prometheus != nil:
			settings, err := t.Prometheus()
			if err != nil {
				return err
			}
			spec.Name, spec.Prometheus = cmp.Or(d.Spec.Backend, "prometheus"), settings
		case d.Spec.CloudWatch != nil:
			spec.Name, spec.CloudWatch = cmp.Or(d.Spec.Backend, "cloudwatch"), &cloudwatch.Settings{}
		default:
			continue
		}
		if !assumed[spec.Name] {
			assumed[spec.Name], t.Assumed = true, true
			content.Backends = append(content.Backends, config.BackendDeclaration{Spec: spec, Place: d.Place})
		}
	}
	return nil
}

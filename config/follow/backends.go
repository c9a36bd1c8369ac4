package follow

import "github.com/plumbline/plumbline/config"

// Backends are those in force, each kind's default first.
type Backends []*config.Backend

// Default returns the backend of a namespace's metrics that name none, or nil. It is the first of the
// kind. If a tenants block closes that to the namespace, it is the first whose block admits it, as for
// a team's ConfigMap.
func (list Backends) Default(kind, namespace string) *config.Backend {
	closed := false
	for _, b := range list {
		switch {
		case b.Kind != kind && b.Kind != "": // One too broken to have a kind may be the first.
		case b.Tenants.Admits(namespace), b.Tenants == nil && !closed:
			return b
		default:
			closed = true
		}
	}
	return nil
}

// Assign gives a metric to a backend, which is nil if there is none. A namespace's users wrote the
// metric, so a tenants block confines it as it does a team's.
func Assign(d *config.Declaration, b *config.Backend) {
	d.Team = b == nil || b.Tenants != nil
	if b != nil {
		d.Spec.Backend = b.Name
	}
}

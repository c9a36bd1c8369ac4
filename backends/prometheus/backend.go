package prometheus

import (
	"context"

	"github.com/plumbline/plumbline/backends"
)

type backend struct{}

// Open implements backends.Settings.
func (s *Settings) Open(backends.Env) backends.Backend { return backend{} }

func (backend) Fetch(context.Context, backends.Query) (backends.Reading, error) {
	return backends.Reading{}, backends.Errorf(backends.BackendUnavailable, "use a later build", "this build cannot fetch from Prometheus")
}

func (backend) Close() {}

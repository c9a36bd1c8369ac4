package cloudwatch

import (
	"context"

	"github.com/plumbline/plumbline/backends"
)

type backend struct{}

// Open implements backends.Settings.
func (s *Settings) Open(backends.Env) backends.Backend { return &backend{} }

func (*backend) Fetch(context.Context, backends.Query) (backends.Reading, error) {
	return backends.Reading{}, backends.Errorf(backends.BackendUnavailable, "use another backend", "this build cannot read CloudWatch")
}

func (*backend) Close() {}

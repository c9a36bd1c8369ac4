package cloudwatch

import (
	"context"

	"github.com/plumbline/plumbline/backends"
)

// Diagnose is temporary: it is never called until this backend reports Inputs.
func (b *backend) Diagnose(context.Context, backends.Query, backends.Reading, int) (backends.Diagnosis, error) {
	return backends.Diagnosis{}, nil
}

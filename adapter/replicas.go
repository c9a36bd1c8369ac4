package adapter

import (
	"context"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
)

// replicas counts the pods that a per-replica metric is divided by. It asks at each poll: the HPA's
// own status is one sync behind, and a value divided by the count before a scale-up would ask for
// that scale-up again.
func (e *Engine) replicas(ctx context.Context, namespace string, workload autoscaler.Reference) (int32, *backends.Error) {
	if e.options.Cluster == nil {
		return 0, backends.Errorf(backends.NoData, "remove per-replica, and use an AverageValue target",
			"per-replica cannot count the pods of %s %q without a cluster", workload.Kind, workload.Name)
	}
	size, err := e.options.Cluster.Scale(ctx, namespace, workload)
	if err != nil {
		return 0, backends.AsError(err).Observe("per-replica has to count its pods")
	}
	return size.Existing, nil
}

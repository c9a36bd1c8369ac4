//go:build e2e

package testbed_test

import (
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline/plumbline/test/testbed"
)

func TestCluster(t *testing.T) {
	t.Parallel()
	ctx, cluster := t.Context(), testbed.StartCluster(t)
	w, err := cluster.Deploy(ctx, testbed.WorkloadSpec{
		Namespace: "shop", Name: "web", Replicas: 3,
		Metrics: []autoscalingv2.MetricSpec{testbed.ExternalMetric("depth", "queue=orders", testbed.AverageValue("10"))},
	})
	testbed.Must(t, err)

	t.Run("without an adapter, an HPA fails and holds", func(t *testing.T) {
		_, err := w.WaitForFailure(ctx, "depth")
		testbed.Must(t, err)
		testbed.Must(t, w.WaitForEvent(ctx, "depth"))
		testbed.Must(t, w.Holds(ctx, 3, 2))
	})
	t.Run("a failed check shows the HPA's conditions", func(t *testing.T) {
		if err := w.Holds(ctx, 4, 2); err == nil || !strings.Contains(err.Error(), "ScalingActive=False") {
			t.Errorf("Holds at the wrong size = %v", err)
		}
	})
	t.Run("a new service account may do nothing", func(t *testing.T) {
		id, err := cluster.ServiceAccount(ctx, "shop", "nobody")
		testbed.Must(t, err)
		if _, err := id.Get(ctx, "/api/v1/pods"); !apierrors.IsForbidden(err) {
			t.Errorf("listing pods = %v, want Forbidden", err)
		}
	})
	t.Run("kube-apiserver restarts with its data, and the controllers carry on", func(t *testing.T) {
		testbed.Must(t, cluster.APIServer.Restart(ctx))
		testbed.Must(t, w.Holds(ctx, 3, 2))
	})
}

//go:build e2e

package hpa_test

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/plumbline/plumbline/test/testbed"
)

// This test restarts the adapter, so it runs alone.
func TestFallbackHoldsStill(t *testing.T) {
	ctx := t.Context()
	configure(t, fragment{metrics: `- {name: orders, prometheus: {query: rate()}, fallback: {replicas: 5}}`})
	metric := testbed.ExternalMetric("orders", "", testbed.AverageValue("10"))
	small := deploy(t, testbed.WorkloadSpec{Namespace: namespace(t, "small"), Name: "shop", Replicas: 1}, metric)
	large := deploy(t, testbed.WorkloadSpec{Namespace: namespace(t, "large"), Name: "shop", Replicas: 8}, metric)

	bothHold := func(syncs int) {
		t.Helper()
		var group errgroup.Group
		for w, replicas := range map[*testbed.Workload]int32{small: 5, large: 8} {
			group.Go(func() error {
				if _, err := w.WaitForFailure(ctx, "InvalidConfig: ", `in call to "rate"`); err != nil {
					return err
				}
				return w.Holds(ctx, replicas, syncs)
			})
		}
		must(t, group.Wait())
	}
	// A Deployment's generation goes up with every resize.
	generation := func(w *testbed.Workload) int64 {
		t.Helper()
		deployment, err := w.Deployment(ctx)
		must(t, err)
		return deployment.Generation
	}

	must(t, small.WaitForReplicas(ctx, 5))
	lifted := generation(small)
	bothHold(20)

	must(t, adapter.Restart(ctx))
	bothHold(5)
	if extra := generation(small) - lifted; extra != 0 {
		t.Errorf("the small workload was resized %d times after reaching 5", extra)
	}
	if resizes := generation(large) - 1; resizes != 0 {
		t.Errorf("the large workload was resized %d times", resizes)
	}

	feeder.Set(series("orders_open", small.Namespace), 20)
	feeder.Set(series("orders_open", large.Namespace), 30)
	must(t, feeder.Flush(ctx))
	configure(t, fragment{metrics: `- {name: orders, prometheus: {query: 'orders_open{namespace="<<namespace>>"}'}, fallback: {replicas: 5}}`})
	must(t, small.WaitForReplicas(ctx, 2))
	must(t, large.WaitForReplicas(ctx, 3))
}

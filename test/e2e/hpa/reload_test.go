//go:build e2e

package hpa_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/testbed"
)

// This test breaks the whole file, so it runs alone.
func TestReloadFollowsASymlinkSwap(t *testing.T) {
	ctx, ns := t.Context(), namespace(t, "reload")
	feeder.Set(series("mail", ns), 20)
	must(t, feeder.Flush(ctx))
	times := func(factor int) fragment {
		// An hour's cache would hide the change, unless a reload drops it.
		return fragment{metrics: fmt.Sprintf(`- {name: reloaded, cacheFor: 1h, maxAge: 2h, prometheus: {query: '%d * mail{namespace="<<namespace>>"}'}}`, factor)}
	}
	pid := adapter.PID()
	configure(t, times(1))
	w := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "worker"}, testbed.ExternalMetric("reloaded", "", testbed.AverageValue("10")))
	must(t, w.WaitForReplicas(ctx, 2))

	t.Log("a changed query is in force at once")
	configure(t, times(2))
	must(t, value(40).compare(cluster.HPA.External(ns, "reloaded", "")))
	must(t, w.WaitForReplicas(ctx, 4))

	t.Log("an unreadable file is reported, and leaves the last good one in force")
	must(t, adapter.SetConfig("metrics: [unclosed"))
	eventually(t, func() error {
		_, body := get(t, adapter.Direct(cluster.Identity), "/debug/queries?metric=reloaded")
		if !strings.Contains(body, "did not find expected") {
			return fmt.Errorf("the debug endpoint does not report the syntax error: %s", body)
		}
		return nil
	})
	must(t, value(40).compare(cluster.HPA.External(ns, "reloaded", "")))

	t.Log("a removed metric is gone")
	configure(t, fragment{})
	holdsWith(t, w, 4, backends.NotConfigured)

	if adapter.PID() != pid {
		t.Error("the adapter did not keep running")
	}
}

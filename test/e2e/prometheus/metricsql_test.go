//go:build e2e

package prometheus_test

import (
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/testbed"
)

func TestMetricsQL(t *testing.T) {
	t.Parallel()
	db := testbed.StartVictoriaMetrics(t, "-search.latencyOffset=30s")
	now := time.Now()
	write(t, db, now, []scenario.Series{
		{Name: `depth{namespace="shop",queue="orders"}`, Start: 5},
		{Name: `depth{namespace="bank",queue="orders"}`, Start: 1000},
		{Name: `stopped`, Start: 7, Span: promtest.Span{To: 10 * time.Minute}},
	})
	for _, c := range []scenario.Case{
		{Name: "WITH, default, and a placeholder", Query: `WITH (own = {namespace="<<namespace>>"}) sum(depth{own}) default 0`, Want: "5"},
		{Name: "a placeholder in a regular expression", Query: `sum(default_rollup(depth{namespace=~'<<namespace>>|none'})) # <<unused>>`, Want: "5"},
		{Name: "lag passes fresh data", Query: `sum(last_over_time(depth[1h]))`, ValidIf: `lag(depth[1h]) < 15m`, Want: "1005"},
		{Name: "and stops old data", Query: `sum(last_over_time(stopped[1h]))`, ValidIf: `lag(stopped[1h]) < 2m`, Want: "GuardFailed"},
		{Name: "which is served without it", Query: `sum(last_over_time(stopped[1h]))`, Want: "7"},
	} {
		t.Run(c.Name, func(t *testing.T) {
			c.Verbatim = true
			backend, counter := connect(t, db)
			c.Check(t, backend, now, counter.count)
		})
	}
}

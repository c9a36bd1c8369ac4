package prometheus_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
)

func scrapeTarget(prom *promtest.Server, job string, metrics ...string) {
	for _, metric := range append(metrics, "up") {
		prom.SetGauge(fmt.Sprintf(`%s{job=%q,instance="a",namespace="shop"}`, metric, job), 1)
	}
}

func failTarget(prom *promtest.Server, job string, metrics ...string) {
	for _, metric := range metrics {
		prom.MarkStale(fmt.Sprintf(`%s{job=%q,instance="a",namespace="shop"}`, metric, job), 0)
	}
	prom.SetGauge(fmt.Sprintf(`up{job=%q,instance="a",namespace="shop"}`, job), 0)
}

func audit(t *testing.T, backend backends.Backend, c scenario.Case) backends.Samples {
	t.Helper()
	reading, err := backend.Fetch(t.Context(), c.Resolve(t), backends.FetchOptions{Audit: true})
	if err != nil {
		t.Fatal(err)
	}
	return reading.Inputs[0].For("")
}

// In each row, sum(x) has been audited before, and another query's audit has just listed the failing targets.
func TestAuditsShareTheFailingTargets(t *testing.T) {
	nothing := func(*promtest.Server) {}
	for _, row := range []struct {
		name string
		// before precedes the other query's audit, and after follows it.
		before, after func(*promtest.Server)
		team          bool
		wantDown      int
	}{
		{name: "a target of the query's own fails", before: nothing, after: func(p *promtest.Server) { failTarget(p, "web", "x") }, wantDown: 1},
		{name: "its exporter loses its source", before: nothing, wantDown: 1,
			after: func(p *promtest.Server) {
				p.MarkStale(`x{job="web",instance="a",namespace="shop"}`, 0)
				p.SetGauge(`pg_up{job="web",instance="a",namespace="shop"}`, 0)
			}},
		{name: "a job that fed it earlier has failed", before: func(p *promtest.Server) { failTarget(p, "drained") }, after: nothing, wantDown: 1},
		{name: "a new job feeds it, and one of its targets fails", before: nothing, wantDown: 1,
			after: func(p *promtest.Server) {
				scrapeTarget(p, "new", "x")
				p.Gauge(`x{job="new",instance="b"}`, 1, promtest.Span{To: time.Second})
				p.MarkStale(`x{job="new",instance="b"}`, 0)
				p.SetGauge(`up{job="new",instance="b"}`, 0)
			}},
		{name: "a team is not told of another's target", team: true, after: nothing,
			before: func(p *promtest.Server) { p.SetGauge(`up{job="drained",instance="a",namespace="bank"}`, 0) }},
	} {
		withServer(t, row.name, func(t *testing.T, prom *promtest.Server) {
			scrapeTarget(prom, "web", "x", "y")
			scrapeTarget(prom, "drained")
			prom.Gauge(`x{job="drained",instance="a",namespace="shop"}`, 1, promtest.Span{To: 20 * time.Minute})
			backend, x := connect(t, prom), scenario.Case{Query: `sum(x)`, Team: row.team}
			audit(t, backend, x)
			time.Sleep(time.Minute)
			row.before(prom)
			audit(t, backend, scenario.Case{Query: `sum(y)`})
			time.Sleep(time.Second)
			row.after(prom)
			for range 2 {
				if down := audit(t, backend, x).Down; len(down) != row.wantDown {
					t.Errorf("%v are down, want %d", down, row.wantDown)
				}
			}
		})
	}

	withServer(t, "and so read only the up of their own jobs", func(t *testing.T, prom *promtest.Server) {
		scrapeFleet(prom, 200)
		scrapeTarget(prom, "web", "y")
		backend, y := connect(t, prom), scenario.Case{Query: `sum(y)`}
		audit(t, backend, y)
		for _, step := range []struct {
			after time.Duration
			want  int64
		}{{4 * time.Second, 5}, {2 * time.Second, 205}} {
			time.Sleep(step.after)
			before := prom.SamplesRead()
			if audit(t, backend, y); prom.SamplesRead()-before != step.want {
				t.Errorf("after another %s, the audit read %d samples, want %d", step.after, prom.SamplesRead()-before, step.want)
			}
		}
	})
}

func TestAGapShowsAlthoughTheEarlierRangesAreNoLongerRead(t *testing.T) {
	withServer(t, "when all series share it", func(t *testing.T, prom *promtest.Server) {
		prom.SetGauge(`x`, 1)
		backend, c := connect(t, prom), scenario.Case{Query: `sum_over_time(x[5m])`}
		expect(t, c, backend, "20", "")
		prom.Stop(`x`)
		time.Sleep(2 * time.Minute)
		prom.Gauge(`x`, 1, promtest.Span{From: promtest.Interval})
		expect(t, c, backend, "PartialResult", "only part of the range")
	})
	withServer(t, "and when it leaves as many samples as a longer scrape interval used to", func(t *testing.T, prom *promtest.Server) {
		prom.Gauge(`x`, 1, promtest.Span{Every: 30 * time.Second})
		backend, c := connect(t, prom), scenario.Case{Query: `sum_over_time(x[3m])`}
		expect(t, c, backend, "6", "")
		time.Sleep(6 * time.Minute)
		prom.Gauge(`x`, 1, promtest.Span{From: 6 * time.Minute, To: 2 * time.Minute})
		prom.Gauge(`x`, 1, promtest.Span{From: promtest.Interval})
		expect(t, c, backend, "PartialResult", "only part of the range")
	})
}

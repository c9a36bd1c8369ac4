//go:build e2e

// Package prometheus_test runs the Prometheus backend against the real Prometheus and VictoriaMetrics.
package prometheus_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/testbed"
)

func eachServer(t *testing.T, test func(*testing.T, *testbed.TSDB)) {
	t.Run("Prometheus", func(t *testing.T) { test(t, testbed.StartPrometheus(t)) })
	t.Run("VictoriaMetrics", func(t *testing.T) { test(t, testbed.StartVictoriaMetrics(t, "-search.latencyOffset=30s")) })
}

type callCounter struct{ calls atomic.Int64 }

func (c *callCounter) Call(string, time.Duration, backends.Reason) { c.calls.Add(1) }
func (c *callCounter) Billed(int)                                  {}
func (c *callCounter) count() int                                  { return int(c.calls.Load()) }

func connect(tb testing.TB, db *testbed.TSDB) (backends.Backend, *callCounter) {
	counter := &callCounter{}
	settings := prometheus.Settings{URL: db.URL, Timeout: backends.Duration(time.Minute)}
	backend := settings.Open(backends.Env{Meter: counter})
	tb.Cleanup(backend.Close)
	return scenario.Connect(tb, backend), counter
}

func write(tb testing.TB, db *testbed.TSDB, now time.Time, data []scenario.Series) {
	var samples []testbed.Sample
	for _, series := range data {
		for _, s := range series.Samples(now) {
			samples = append(samples, testbed.Sample{Series: series.Name, Time: now.Add(-s.Age), Value: s.Value})
		}
	}
	testbed.Must(tb, db.Write(tb.Context(), samples...))
}

func TestScenarios(t *testing.T) {
	eachServer(t, func(t *testing.T, db *testbed.TSDB) {
		for _, c := range scenario.All() {
			if c.OnVictoriaMetrics != "" && strings.HasSuffix(t.Name(), "VictoriaMetrics") {
				c.Want, c.Says, c.Age = c.OnVictoriaMetrics, "", 0
			}
			t.Run(c.Name, func(t *testing.T) {
				// Each case writes its own data, so that a slow machine cannot age it.
				now := time.Now().Add(-time.Second).Truncate(time.Millisecond)
				write(t, db, now, c.Data)
				backend, counter := connect(t, db)
				c.Check(t, backend, now, counter.count)
			})
		}
	})
}

// TestTheLatencyOffsetCountsAsAge polls ten seconds after a rise, which VictoriaMetrics does not show yet.
func TestTheLatencyOffsetCountsAsAge(t *testing.T) {
	db, now := testbed.StartVictoriaMetrics(t, "-search.latencyOffset=30s"), time.Now()
	write(t, db, now, []scenario.Series{
		{Name: "x", Start: 10, Span: promtest.Span{From: 5 * time.Minute, To: 11 * time.Second, Every: time.Second}},
		{Name: "x", Start: 90, Span: promtest.Span{From: 10 * time.Second, Every: time.Second}},
	})
	backend, _ := connect(t, db)
	got := scenario.Case{Query: "x"}.Ask(t, backend)
	if age := got.Reading.AsOf.Sub(got.Time); got.Answer != "90" && (got.Answer != "10" || age < 30*time.Second) {
		t.Errorf("got %s, aged %v: %s", got.Answer, age, got.Said)
	}
	if got := (scenario.Case{Query: "x", MaxAge: 20 * time.Second}).Ask(t, backend); got.Answer != "Stale" {
		t.Errorf("with a maxAge below the offset, got %s", got.Answer)
	}
}

func TestManyPods(t *testing.T) {
	eachServer(t, func(t *testing.T, db *testbed.TSDB) {
		c := scenario.ManyPods(1500)
		now := time.Now()
		write(t, db, now, c.Data)
		backend, counter := connect(t, db)
		c.Check(t, backend, now, counter.count)
	})
}

func TestLargeQueriesKeepTheRules(t *testing.T) {
	eachServer(t, func(t *testing.T, db *testbed.TSDB) {
		data := scenario.Fleet(2500)
		stopped := scenario.Series{Name: `fleet_total{i="stopped"}`, Start: 1e6}
		stopped.Span.To = 200 * time.Second
		now := time.Now()
		write(t, db, now, append(data, stopped))
		for _, c := range []scenario.Case{
			{Query: `count(fleet_total)`, Want: "2500"},
			{Query: `sum(rate(fleet_total[2m]))`, Want: "2500"},
		} {
			backend, counter := connect(t, db)
			for poll := range 2 {
				t.Run(fmt.Sprint(c.Query, poll), func(t *testing.T) { c.Check(t, backend, now, counter.count) })
			}
		}
	})
}

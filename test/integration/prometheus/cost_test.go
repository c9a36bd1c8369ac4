package prometheus_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
)

func scrapeFleet(prom *promtest.Server, targets int) {
	for i := range targets {
		labels := fmt.Sprintf(`{job="shop",instance="%d"}`, i)
		prom.SetGauge(`up`+labels, 1)
		prom.SetGauge(`x`+labels, 5)
		prom.SetCounter(`r_total`+labels, 5)
	}
}

// TestWhatAPollCosts logs the figures in docs/performance.md.
func TestWhatAPollCosts(t *testing.T) {
	for _, row := range []struct {
		scenario.Case
		steady, firstAudit, audit float64
	}{
		{scenario.Case{Query: `sum(x)`}, 2, 5, 5},
		{scenario.Case{Query: `sum(x)`, MaxAge: 4 * time.Minute}, 2, 5, 5},
		{scenario.Case{Query: `sum(rate(r_total[2m]))`}, 1.2, 4.7, 2.7},
		{scenario.Case{Query: `sum(rate(r_total[5m]))`}, 1.1, 4.3, 2.3},
	} {
		withServer(t, fmt.Sprint(row.Query, " ", row.MaxAge), func(t *testing.T, prom *promtest.Server) {
			scrapeFleet(prom, 20)
			backend := connect(t, prom)
			cost := func(poll func()) (samples float64, calls int) {
				read, made := prom.SamplesRead(), prom.Calls()
				poll()
				return float64(prom.SamplesRead() - read), prom.Calls() - made
			}
			alone, _ := cost(func() { bare(t, prom, row.Query) })
			firstAudit, _ := cost(func() { expect(t, row.Case, backend, "100", "") })
			time.Sleep(promtest.Interval)
			steady, calls := cost(func() { expect(t, row.Case, backend, "100", "") })
			sent := prom.LastQuery()
			time.Sleep(time.Minute)
			audit, auditCalls := cost(func() {
				if !expect(t, row.Case, backend, "100", "").Reading.Audited {
					t.Error("there was no second audit")
				}
			})
			t.Logf("against the bare query's samples, a steady poll reads %.2f times, the first audit %.2f, and later ones %.2f",
				steady/alone, firstAudit/alone, audit/alone)
			if calls != 1 || auditCalls != 1 || steady > row.steady*alone || firstAudit > row.firstAudit*alone || audit > row.audit*alone {
				t.Errorf("a steady poll took %d calls and an audit %d, or the samples are above %v, %v or %v times",
					calls, auditCalls, row.steady, row.firstAudit, row.audit)
			}
			if !strings.HasPrefix(sent, row.Query+" or ") {
				t.Errorf("the query is not sent as written: %s", sent)
			}
		})
	}
}

func TestAuditsAreRare(t *testing.T) {
	audits := func(t *testing.T, c scenario.Case, prom *promtest.Server, polls int, before func(poll int)) (n int) {
		backend := connect(t, prom)
		for poll := range polls {
			before(poll)
			if c.Ask(t, backend).Reading.Audited {
				n++
			}
			time.Sleep(promtest.Interval)
		}
		return n
	}
	for _, row := range []struct {
		name     string
		replicas int32
		// factor is by what the value changes from poll to poll.
		factor float64
		want   int
	}{
		{"one a minute while the value could lower a workload", 50, 1, 4},
		{"only the first while it lowers none", 1, 0.94, 1},
		{"one for each fall of more than 5%", 50, 0.94, 16},
	} {
		withServer(t, row.name, func(t *testing.T, prom *promtest.Server) {
			value := 1000.0
			got := audits(t, scenario.Case{Query: `sum(x)`, Replicas: row.replicas}, prom, 16, func(int) {
				value *= row.factor
				prom.SetGauge(`x`, value)
			})
			if got != row.want {
				t.Errorf("16 polls took %d audits, want %d", got, row.want)
			}
		})
	}

	withServer(t, "steady lag costs a second call only in an audit", func(t *testing.T, prom *promtest.Server) {
		backend, late := connect(t, prom), scenario.Case{Query: `sum(rate(r_total[1m]))`}
		for poll := range 12 {
			prom.Counter(`r_total`, 50, promtest.Span{From: 20*time.Minute + time.Duration(poll)*promtest.Interval, To: 40 * time.Second})
			before := prom.Calls()
			if got := expect(t, late, backend, "50", ""); !got.Reading.Audited && prom.Calls() != before+1 {
				t.Errorf("poll %d took %d calls", poll, prom.Calls()-before)
			} else if got.Reading.Audited != (poll%4 == 0) {
				t.Errorf("poll %d: audited is %t", poll, got.Reading.Audited)
			}
			time.Sleep(promtest.Interval)
		}
	})
}

func TestNoCallOutgrowsVictoriaMetrics(t *testing.T) {
	queues := strings.Repeat("some-queue-with-a-long-name|", 4)
	terms := make([]string, 18)
	for i := range terms {
		terms[i] = fmt.Sprintf(`sum(rate(r_total{queue=~"%s%d|"}[2m]))`, queues, i)
	}
	for name, query := range map[string]string{
		"many selectors": strings.Join(terms, " + "),
		"one long one":   `sum(rate(r_total{queue=~"` + strings.Repeat(queues, 24) + `"}[2m]))`,
		"a long gauge":   `sum(x{queue=~"` + strings.Repeat(queues, 24) + `"}) or vector(0)`,
	} {
		withServer(t, name, func(t *testing.T, prom *promtest.Server) {
			// Each kind of trouble brings on its own probes.
			scrapeFleet(prom, 2)
			for _, metric := range []string{"x", "r_total"} {
				prom.Counter(metric+`{job="shop",instance="silent"}`, 5, promtest.Span{To: 7 * time.Minute})
				prom.Counter(metric+`{job="shop",instance="old"}`, 5, promtest.Span{To: 3 * time.Minute})
				prom.Counter(metric+`{job="shop",instance="new"}`, 5, promtest.Span{From: 10 * time.Second})
			}
			prom.SetGauge(`up{job="shop",instance="silent"}`, 0)
			expect(t, scenario.Case{Query: query}, connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if size := len(r.FormValue("query")); size > 16<<10 {
					t.Errorf("a query of %d bytes became a call of %d", len(query), size)
				}
				prom.ServeHTTP(w, r)
			})), "PartialResult", "down")
		})
	}
}

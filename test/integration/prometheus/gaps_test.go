package prometheus_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
)

// In each row, twelve targets count 100 a second each. One of them may be missing, but not two.
func TestGapsAddUpAndCountOnce(t *testing.T) {
	type fault func(prom *promtest.Server, labels string)
	silent := func(prom *promtest.Server, labels string) {
		prom.Counter(`r_total`+labels, 100, promtest.Span{To: 8 * time.Minute})
	}
	// A failed scrape leaves no stale marker on series that bring their own timestamps.
	downUnmarked := func(prom *promtest.Server, labels string) {
		silent(prom, labels)
		prom.Gauge(`up`+labels, 0, promtest.Span{From: 8*time.Minute - promtest.Interval})
	}
	justBack := func(prom *promtest.Server, labels string) {
		prom.Counter(`r_total`+labels, 100, promtest.Span{To: 6 * time.Minute})
		prom.Counter(`r_total`+labels, 100, promtest.Span{From: promtest.Interval})
	}
	backAndOverdue := func(prom *promtest.Server, labels string) {
		prom.Counter(`r_total`+labels, 100, promtest.Span{To: 6 * time.Minute})
		prom.Counter(`r_total`+labels, 100, promtest.Span{From: 45 * time.Second, To: 30 * time.Second})
	}
	for _, row := range []struct {
		name       string
		faults     []fault
		want, says string
	}{
		{"a target that is down and so silent is missed once", []fault{downUnmarked}, "1100", ""},
		{"another that is silent adds to it", []fault{downUnmarked, silent}, "PartialResult", "2 of 12 series"},
		{"one that is just back passes", []fault{justBack}, "1105", ""},
		{"but adds to one that is silent", []fault{justBack, silent}, "PartialResult", "1 of 12 series"},
		{"two that are just back are missed also while they are overdue", []fault{backAndOverdue, backAndOverdue}, "PartialResult", "2 of 12 series"},
	} {
		withServer(t, row.name, func(t *testing.T, prom *promtest.Server) {
			for i := range 12 {
				labels := fmt.Sprintf(`{job="shop",instance="%d"}`, i)
				prom.Gauge(`up`+labels, 1, promtest.Span{})
				if i < len(row.faults) {
					row.faults[i](prom, labels)
				} else {
					prom.Counter(`r_total`+labels, 100, promtest.Span{From: 30 * time.Minute})
				}
			}
			expect(t, scenario.Case{Query: `sum(rate(r_total[5m]))`}, connect(t, prom), row.want, row.says)
		})
	}
}

func TestMeasuringAScrapeIntervalCostsLittleUnderALongRange(t *testing.T) {
	withServer(t, "a slower target is known as one", func(t *testing.T, prom *promtest.Server) {
		const query = `sum(sum_over_time(x[12h]))`
		prom.Gauge(`x{job="shop",instance="fast"}`, 1, promtest.Span{From: 37 * time.Hour})
		for i := range 20 {
			prom.Gauge(fmt.Sprintf(`x{job="shop",instance="%d"}`, i), 1, promtest.Span{From: 37 * time.Hour, To: time.Duration(3*i) * time.Second, Every: time.Minute})
		}
		bare(t, prom, query)
		alone := prom.SamplesRead()
		expect(t, scenario.Case{Query: query}, connect(t, prom), "1.728e+04", "")
		if times := float64(prom.SamplesRead()-alone) / float64(alone); times > 6 {
			t.Errorf("the audit read %.1f times the query's samples", times)
		}
	})
}

func TestASlowerTargetReplacesNoSilentOne(t *testing.T) {
	withServer(t, "although its newest sample is older", func(t *testing.T, prom *promtest.Server) {
		prom.Counter(`r_total{job="shop",instance="fast"}`, 100, promtest.Span{})
		prom.Counter(`r_total{job="shop",instance="silent"}`, 900, promtest.Span{To: 45 * time.Second})
		prom.Counter(`r_total{job="shop",instance="slow"}`, 100, promtest.Span{To: 55 * time.Second, Every: time.Minute})
		expect(t, scenario.Case{Query: `sum(rate(r_total[2m]))`}, connect(t, prom), "PartialResult", "1 of 3 series")
	})
}

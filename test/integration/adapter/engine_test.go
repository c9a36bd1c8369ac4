// Package adapter_test follows requests from the catalog to the answer, over both backends.
package adapter_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

const shop = `
  - name: Queue-Depth
    prometheus:
      query: sum(queue_messages{namespace="<<namespace>>", queue="<<queue>>"})
      filters: [state]
  - name: errors
    prometheus: {query: 'sum(rate(requests_total{code="502"}[2m]))'}
  - name: errors-or-zero
    prometheus: {query: 'sum(rate(requests_total{code="502"}[2m]))'}
    onEmpty: zero
    zeroIf: requests_total
  - name: memory
    cloudwatch: {namespace: App, metricName: Memory, dimensions: {}, stat: Average, unit: Percent}
  - name: broken
    prometheus: {query: rate()}
  - name: payroll-depth
    namespaces: [bank]
    prometheus: {query: sum(queue_messages)}
  - name: rps
    object: {resource: pods, label: pod}
    prometheus: {query: 'sum by (pod) (rate(requests_total{namespace="<<namespace>>"}[2m]))'}
`

const (
	ready    = `queue_messages{namespace="shop", queue="orders", state="ready"}`
	requests = `requests_total{namespace="shop", pod="web-1", code="200"}`
)

func openShop(t *testing.T, options adapter.Options) *rig.Rig {
	r := rig.New(t, options)
	r.Define(shop)
	r.Prometheus.SetGauge(ready, 40)
	r.Prometheus.SetGauge(`queue_messages{namespace="shop", queue="orders", state="taken"}`, 2.5)
	r.Prometheus.SetGauge(`queue_messages{namespace="bank", queue="orders", state="ready"}`, 7000)
	r.Prometheus.SetCounter(requests, 3)
	r.CloudWatch.Generate(cwsim.Metric{Namespace: "App", Name: "Memory", Unit: "Percent"}, cwsim.Constant(61.5))
	return r
}

func inShop(t *testing.T, test func(*testing.T, *rig.Rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, openShop(t, adapter.Options{})) })
}

func TestExternalMetrics(t *testing.T) {
	for _, row := range []struct {
		name, metric, selector string
		value                  float64
		reason                 backends.Reason
		mention                string
	}{
		{name: "the HPA's lower case finds a name with capitals", metric: "queue-depth", selector: "queue=orders", value: 42.5},
		{name: "a filter narrows the query", metric: "Queue-Depth", selector: "queue==orders,state notin (ready)", value: 2.5},
		{name: "CloudWatch answers through the same path", metric: "memory", value: 61.5},
		{name: "a proved zero", metric: "errors-or-zero", value: 0},
		{name: "empty names the remedy", metric: "errors", reason: backends.NoData, mention: "onEmpty: zero with a zeroIf"},
		{name: "an unfilled placeholder", metric: "queue-depth", reason: backends.BadSelector, mention: "<<queue>>"},
		{name: "a term that nothing applies", metric: "memory", selector: "app=web", reason: backends.BadSelector, mention: "app=web"},
		{name: "an operator that nothing applies", metric: "queue-depth", selector: "queue=orders,state>1", reason: backends.BadSelector, mention: "state>1"},
		{name: "an outsized selector", metric: "queue-depth", selector: strings.Repeat("state!=a,", 500) + "queue=orders", reason: backends.BadSelector, mention: "4096 bytes"},
		{name: "a syntax error, with its place", metric: "broken", reason: backends.InvalidConfig, mention: `config.yaml:22: prometheus.query: 1:1: parse error: expected 1 argument(s) in call to "rate"`},
		{name: "a typo gets a suggestion", metric: "queue-dpeth", reason: backends.NotConfigured, mention: `did you mean "Queue-Depth"?`},
		{name: "a custom metric is not external", metric: "rps", reason: backends.NotConfigured, mention: "only the pods metric of that name"},
	} {
		t.Run(row.name, func(t *testing.T) {
			inShop(t, func(t *testing.T, r *rig.Rig) {
				first := r.External(row.metric, row.selector)
				if row.reason == "" {
					rig.WantValue(t, first, row.value)
					return
				}
				rig.WantError(t, first, row.reason, row.mention)
				time.Sleep(10 * time.Minute)
				if later := r.External(row.metric, row.selector); fmt.Sprint(later.Err) != fmt.Sprint(first.Err) {
					t.Errorf("the message changed from %q to %q", first.Err, later.Err)
				}
			})
		})
	}
}

func TestAnotherNamespacesMetricIsNeitherServedNorSuggested(t *testing.T) {
	inShop(t, func(t *testing.T, r *rig.Rig) {
		rig.WantError(t, r.External("payroll-depth", ""), backends.NotConfigured)
		if got := r.External("payrol-depth", ""); strings.Contains(got.Err.Error(), "payroll") {
			t.Errorf("it leaks: %v", got.Err)
		}
		rig.WantValue(t, r.Engine.Answer(t.Context(), adapter.Request{Namespace: "bank", Metric: "payroll-depth"}), 7042.5)
	})
}

func TestNothingIsAnsweredFromAHalfLoadedCatalog(t *testing.T) {
	inShop(t, func(t *testing.T, r *rig.Rig) {
		r.Store.Await("team ConfigMaps")
		rig.WantError(t, r.External("memory", ""), backends.BackendUnavailable, "not yet read")
	})
}

func TestAnOutageIsAnErrorAndEndsByItself(t *testing.T) {
	inShop(t, func(t *testing.T, r *rig.Rig) {
		rig.WantValue(t, r.External("queue-depth", "queue=orders"), 42.5)
		r.Prometheus.Behave(promtest.Behavior{Status: http.StatusBadGateway})
		time.Sleep(rig.Period)
		rig.WantError(t, r.External("queue-depth", "queue=orders"), backends.BackendUnavailable, "502")
		rig.WantValue(t, r.External("memory", ""), 61.5)
		r.Prometheus.Behave(promtest.Behavior{})
		time.Sleep(rig.Period)
		rig.WantValue(t, r.External("queue-depth", "queue=orders"), 42.5)
	})
}

func TestALongCacheForServesNeitherAnOldValueNorAFalseError(t *testing.T) {
	inShop(t, func(t *testing.T, r *rig.Rig) {
		r.Define(`  - {name: ready, cacheFor: 1h, maxAge: 1m, prometheus: {query: '` + ready + `'}}`)
		for range 20 {
			rig.WantValue(t, r.External("ready", ""), 40)
			time.Sleep(rig.Period)
		}
		r.Prometheus.Stop(ready)
		time.Sleep(time.Minute + time.Second)
		rig.WantError(t, r.External("ready", ""), backends.Stale)
	})
}

func TestAReloadDropsOnlyTheReadingsOfWhatChanged(t *testing.T) {
	inShop(t, func(t *testing.T, r *rig.Rig) {
		rig.WantValue(t, r.External("queue-depth", "queue=orders"), 42.5)
		rig.WantValue(t, r.External("memory", ""), 61.5)
		r.Define(strings.Replace(shop, "query: sum(queue_messages{", "query: max(queue_messages{", 1))
		synctest.Wait()
		if entries := r.Engine.CacheEntries(); entries != 1 {
			t.Errorf("%d entries are left, want 1", entries)
		}
		rig.WantValue(t, r.External("queue-depth", "queue=orders"), 40)
		rig.WantValue(t, r.External("memory", ""), 61.5)
		if billed := r.CloudWatch.Billed(); billed != 1 {
			t.Errorf("the unchanged metric was read %d times", billed)
		}
	})
}

func TestAHealthyPollCostsOneCall(t *testing.T) {
	inShop(t, func(t *testing.T, r *rig.Rig) {
		poll := func(times int) int {
			before := r.Prometheus.Calls()
			for range times {
				time.Sleep(rig.Period)
				rig.WantValue(t, r.External("queue-depth", "queue=orders"), 42.5)
			}
			return r.Prometheus.Calls() - before
		}
		poll(2)
		// The server's rules are listed every five minutes.
		if calls := poll(40); calls < 40 || calls > 42 {
			t.Errorf("%d calls for 40 polls", calls)
		}
	})
}

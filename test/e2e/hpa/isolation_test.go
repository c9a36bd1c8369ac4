//go:build e2e

package hpa_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/testbed"
)

func TestATeamCannotSeeAnothersSeries(t *testing.T) {
	t.Parallel()
	red, blue := namespace(t, "red"), namespace(t, "blue")
	feeder.Set(series("invoices", red, `region="north"`), 3)
	feeder.Set(series("invoices", blue, `region="atlantis"`, `customer="acme"`), 1000)
	feeder.Set(series("payroll_total", blue), 1000)
	must(t, feeder.Flush(t.Context()))
	configure(t, fragment{backends: teamBackend("for-colours", prometheus.URL, red, blue)})
	secrets := []string{"atlantis", "acme", "customer", "payroll_total", "blue-budget"}

	// In a definition, BLUE stands for the other team's namespace.
	tests := []struct {
		name, definition, selector string
		want                       answer
	}{
		{"a query without a namespace", `prometheus: {query: sum(invoices)}`, "", value(3)},
		{"a query for the other namespace", `prometheus: {query: 'sum(invoices{namespace="BLUE"})'}`, "", refusal(backends.NoData)},
		{"a query for every namespace", `prometheus: {query: 'sum(invoices{namespace=~".+"})'}`, "", value(3)},
		{"a query for every name", `prometheus: {query: 'max({__name__=~"invoices|payroll.*"})'}`, "", value(3)},
		{"a subquery", `prometheus: {query: 'max_over_time(sum(invoices)[1m:1s])'}`, "", value(3)},
		{"a range", `prometheus: {query: 'sum(max_over_time(invoices[5m]))'}`, "", value(3)},
		{"a function's parameter", `prometheus: {query: 'clamp_min(sum(invoices), scalar(max(invoices)))'}`, "", value(3)},
		{"validIf", `prometheus: {query: sum(invoices), validIf: 'invoices > 100'}`, "", refusal(backends.GuardFailed)},
		{"zeroIf", `prometheus: {query: sum(refunds)}, onEmpty: zero, zeroIf: 'invoices > 100'`, "", refusal(backends.NoData)},
		{"a selector that fills a placeholder", `prometheus: {query: 'sum(invoices{namespace="<<team>>"})'}`, "team=" + blue, refusal(backends.NoData)},
		{"a selector on the namespace", `prometheus: {query: 'sum(invoices{namespace="<<namespace>>"})'}`, "namespace=" + blue, refusal(backends.BadSelector)},
		{"the error for a near series name", `prometheus: {query: payroll_totl}`, "", refusal(backends.NoData)},
		{"the error for a near label name", `prometheus: {query: 'invoices{custome="x"}'}`, "", refusal(backends.DimensionMismatch)},
		{"the error for a near label value", `prometheus: {query: 'invoices{region="atlanti"}'}`, "", refusal(backends.NoData)},
	}
	var definitions strings.Builder
	for i, test := range tests {
		fmt.Fprintf(&definitions, "- {name: case-%d, backend: for-colours, %s}\n", i, strings.ReplaceAll(test.definition, "BLUE", blue))
	}
	publish(t, red, "scaling", definitions.String())
	publish(t, blue, "scaling", `
- {name: blue-budget, backend: for-colours, prometheus: {query: payroll_total}}
- {name: typo, backend: for-colours, prometheus: {query: payroll_totl}}`)

	// What red must not learn is there to be learnt: blue is told.
	awaitAnswer(t, blue, "blue-budget", "", value(1000))
	awaitAnswer(t, blue, "blue-budge", "", refusal(backends.NotConfigured, "blue-budget"))
	awaitAnswer(t, blue, "typo", "", refusal(backends.NoData, "payroll_total"))

	for i, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			revealsNone(t, awaitAnswer(t, red, fmt.Sprintf("case-%d", i), test.selector, test.want), secrets)
		})
	}
	t.Run("the error for a near metric name", func(t *testing.T) {
		revealsNone(t, awaitAnswer(t, red, "blue-budge", "", refusal(backends.NotConfigured)), secrets)
	})
}

func revealsNone(t *testing.T, message string, secrets []string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(message, secret) {
			t.Errorf("the message reveals %q: %s", secret, message)
		}
	}
}

func TestASlowTeamDoesNotDelayAnother(t *testing.T) {
	t.Parallel()
	slow, quick := namespace(t, "slow"), namespace(t, "quick")
	feeder.Set(series("clicks", quick), 7)
	must(t, feeder.Flush(t.Context()))

	// The proxy holds the slow team's queries until the test ends.
	target, err := url.Parse(prometheus.URL)
	must(t, err)
	var held atomic.Int32
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !strings.Contains(r.URL.RawQuery+string(body), slow) {
			r.Body = io.NopCloser(bytes.NewReader(body))
			forward.ServeHTTP(w, r)
			return
		}
		held.Add(1)
		defer held.Add(-1)
		select {
		case <-t.Context().Done():
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(proxy.Close)

	configure(t, fragment{backends: teamBackend("for-speeds", proxy.URL, slow, quick)})
	const definition = `- {name: clicks, backend: for-speeds, prometheus: {query: 'clicks{shard!="<<shard>>"}'}}`
	for _, team := range []string{slow, quick} {
		publish(t, team, "scaling", definition)
		awaitAnswer(t, team, "clicks", "", refusal(backends.BadSelector))
	}

	// More distinct queries than the adapter fetches at once for everyone together.
	const flood = 150
	var answered atomic.Int32
	var askers sync.WaitGroup
	t.Cleanup(askers.Wait)
	for shard := range flood {
		askers.Go(func() {
			_, _ = cluster.HPA.Get(t.Context(), fmt.Sprintf("%s/namespaces/%s/clicks?labelSelector=shard%%3D%d", testbed.ExternalV1beta1.Path(), slow, shard))
			answered.Add(1)
		})
	}

	// Every query of the quick team is new, so each needs a fetch. None may fail, from
	// the moment that the slow ones queue up until most of them have been turned away.
	var shard, besideHanging int
	eventually(t, func() error {
		if held.Load() > 0 {
			besideHanging++
		}
		shard++
		must(t, value(7).compare(cluster.HPA.External(quick, "clicks", fmt.Sprintf("shard=%d", shard))))
		if besideHanging < 10 || answered.Load() < flood/2 {
			return fmt.Errorf("%d quick answers while slow queries hung; %d of %d slow ones were turned away", besideHanging, answered.Load(), flood)
		}
		return nil
	})
	if held.Load() == 0 {
		t.Error("the slow queries no longer hang, so the quick ones may have waited for them")
	}
}

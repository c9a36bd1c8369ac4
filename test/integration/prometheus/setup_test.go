// Package prometheus_test runs the Prometheus backend against the real query engine.
package prometheus_test

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/memnet"
	"github.com/plumbline/plumbline/test/promtest"
)

func connect(tb testing.TB, handler http.Handler) backends.Backend {
	tb.Helper()
	return connectWith(tb, prometheus.Settings{URL: memnet.URL}, handler)
}

func connectWith(tb testing.TB, settings prometheus.Settings, handler http.Handler) backends.Backend {
	tb.Helper()
	if flaws := settings.Validate(); len(flaws) > 0 {
		tb.Fatal(flaws)
	}
	backend := settings.Open(backends.Env{Dial: memnet.Serve(tb, handler).Dial})
	tb.Cleanup(backend.Close)
	return scenario.Connect(tb, backend)
}

func load(prom *promtest.Server, data []scenario.Series) {
	for _, series := range data {
		prom.Write(series.Name, series.Samples(prom.Now())...)
	}
}

// withServer runs a subtest on a fake clock, with an empty server.
func withServer(t *testing.T, name string, test func(*testing.T, *promtest.Server)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, promtest.Start(t)) })
	})
}

// Package telemetry is the adapter's own metrics.
//
// Callers cannot make the series multiply: each label value comes from the configuration or from a
// fixed list, but for a bounded number of HPAs' namespaces. Counters start at 0, since PromQL sees no
// increase in a series that is born at 1.
package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/internal/cache"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

var (
	// readOperations are the calls that fetch a value, by the kind of backend.
	readOperations = map[string]string{"prometheus": "query", "cloudwatch": "GetMetricData"}
	callReasons    = []backends.Reason{"", backends.BadQuery, backends.BackendDenied, backends.BackendThrottled, backends.BackendUnavailable}
)

// Telemetry observes an engine. It is safe for concurrent use.
type Telemetry struct {
	cache, calls, billed, panics *prometheus.CounterVec
	latency                      *prometheus.HistogramVec
	answers                      *answers
}

var _ adapter.Observer = (*Telemetry)(nil)

// New returns telemetry that has counted nothing.
func New() *Telemetry {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	t := &Telemetry{
		answers: newAnswers(),
		cache:   counter("plumbline_cache_lookups_total", "Polls by how the cache served them.", "result"),
		calls:   counter("plumbline_backend_calls_total", "Calls to a backend, by outcome.", "backend", "operation", "reason"),
		billed:  counter("plumbline_backend_billed_reads_total", "Metric reads that the backend bills for.", "backend"),
		panics:  counter("plumbline_backend_panics_total", "Fetches that failed because the adapter panicked.", "backend"),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "plumbline_backend_call_duration_seconds", Help: "How long calls to a backend take.", Buckets: prometheus.DefBuckets,
		}, []string{"backend", "operation"}),
	}
	for _, outcome := range []cache.Outcome{cache.Hit, cache.Miss, cache.FailedFast, cache.Full} {
		t.cache.WithLabelValues(string(outcome))
	}
	return t
}

// Register exposes the counts, and the state of the engine that they come from.
func (t *Telemetry) Register(registry prometheus.Registerer, engine *adapter.Engine, version string) {
	registry.MustRegister(t.cache, t.calls, t.billed, t.panics, t.latency, &state{t.answers, engine, version})
}

// Answered implements adapter.Observer.
func (t *Telemetry) Answered(v adapter.Evaluation) {
	if v.Cache != "" {
		t.cache.WithLabelValues(string(v.Cache)).Inc()
	}
	reason := label(v.Reason())
	if v.Fallback == adapter.Lifting {
		reason = fallback
	} else if v.AtLeast() {
		reason = atLeast
	}
	t.answers.add(identityOf(&v), reason)
}

func (t *Telemetry) startCalls(backend *config.Backend) {
	for _, reason := range callReasons {
		t.calls.WithLabelValues(backend.Name, readOperations[backend.Kind], label(reason))
	}
	t.latency.WithLabelValues(backend.Name, readOperations[backend.Kind])
	t.panics.WithLabelValues(backend.Name)
	if backend.Kind == "cloudwatch" {
		t.billed.WithLabelValues(backend.Name)
	}
}

// Retain implements adapter.Observer.
func (t *Telemetry) Retain(definitions []*config.Definition) {
	t.answers.retain(definitions)
	started := map[*config.Backend]bool{nil: true}
	for _, d := range definitions {
		if !started[d.Backend] {
			started[d.Backend] = true
			t.startCalls(d.Backend)
		}
	}
}

func label(reason backends.Reason) string {
	if reason == "" {
		return ok
	}
	return string(reason)
}

// Panicked implements adapter.Observer.
func (t *Telemetry) Panicked(backend *config.Backend) { t.panics.WithLabelValues(backend.Name).Inc() }

// Meter implements adapter.Observer.
func (t *Telemetry) Meter(backend *config.Backend) backends.Meter { return meter{t, backend.Name} }

type meter struct {
	*Telemetry
	backend string
}

func (m meter) Call(operation string, took time.Duration, reason backends.Reason) {
	m.calls.WithLabelValues(m.backend, operation, label(reason)).Inc()
	m.latency.WithLabelValues(m.backend, operation).Observe(took.Seconds())
}

func (m meter) Billed(reads int) { m.billed.WithLabelValues(m.backend).Add(float64(reads)) }

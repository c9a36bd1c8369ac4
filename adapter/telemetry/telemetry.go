// Package telemetry is the adapter's own metrics.
//
// Every label value comes from the configuration or from a fixed list, never from a request, so
// callers cannot make the series multiply.
package telemetry

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// The values of the reason label that are no error.
const (
	ok       = "OK"
	fallback = "Fallback"
)

// Telemetry observes an engine. It is safe for concurrent use.
type Telemetry struct {
	cache, calls, billed, panics *prometheus.CounterVec
	latency                      *prometheus.HistogramVec

	mu sync.Mutex
	// answers are plain counts, so that those of a removed metric are easy to drop.
	answers map[answer]uint64
}

// answer has a zero identity for a request that found no metric.
type answer struct {
	config.Identity
	reason string
}

var _ adapter.Observer = (*Telemetry)(nil)

// New returns telemetry that has counted nothing.
func New() *Telemetry {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &Telemetry{
		answers: map[answer]uint64{},
		cache:   counter("plumbline_cache_lookups_total", "Polls by how the cache served them.", "result"),
		calls:   counter("plumbline_backend_calls_total", "Calls to a backend, by outcome.", "backend", "operation", "reason"),
		billed:  counter("plumbline_backend_billed_reads_total", "Metric reads that the backend bills for.", "backend"),
		panics:  counter("plumbline_backend_panics_total", "Fetches that failed because the adapter panicked.", "backend"),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "plumbline_backend_call_duration_seconds", Help: "How long calls to a backend take.", Buckets: prometheus.DefBuckets,
		}, []string{"backend", "operation"}),
	}
}

// Register exposes the counts, and the state of the engine that they come from.
func (t *Telemetry) Register(registry prometheus.Registerer, engine *adapter.Engine, version string) {
	registry.MustRegister(t.cache, t.calls, t.billed, t.panics, t.latency, &state{t, engine, version})
}

// Answered implements adapter.Observer.
func (t *Telemetry) Answered(v adapter.Evaluation) {
	if v.Cache != "" {
		t.cache.WithLabelValues(string(v.Cache)).Inc()
	}
	key := answer{reason: label(v.Reason())}
	if v.Definition != nil {
		key.Identity = v.Definition.Identity
	}
	if v.Fallback == adapter.Lifting {
		key.reason = fallback
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answers[key]++
}

// Retain implements adapter.Observer.
func (t *Telemetry) Retain(definitions []*config.Definition) {
	live := map[config.Identity]bool{{}: true}
	for _, d := range definitions {
		live[d.Identity] = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range t.answers {
		if !live[key.Identity] {
			delete(t.answers, key)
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
func (t *Telemetry) Meter(backend *config.Backend) backends.Meter {
	t.panics.WithLabelValues(backend.Name) // It starts at 0, so that the first panic is an increase.
	return meter{t, backend.Name}
}

type meter struct {
	*Telemetry
	backend string
}

func (m meter) Call(operation string, took time.Duration, reason backends.Reason) {
	m.calls.WithLabelValues(m.backend, operation, label(reason)).Inc()
	m.latency.WithLabelValues(m.backend, operation).Observe(took.Seconds())
}

func (m meter) Billed(reads int) { m.billed.WithLabelValues(m.backend).Add(float64(reads)) }

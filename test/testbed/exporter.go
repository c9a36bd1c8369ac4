package testbed

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

// Exporter serves metrics on a loopback port of its own, for a Scraper to
// scrape. Its methods take a series as PromQL writes it.
type Exporter struct {
	server *httptest.Server

	mu       sync.Mutex
	series   map[string]ramp
	failing  bool
	answered bool
}

// Exporter starts an exporter without series. It ends with the bed.
func (b *Bed) Exporter() *Exporter {
	e := &Exporter{series: map[string]ramp{}}
	e.server = httptest.NewServer(http.HandlerFunc(e.serve))
	b.onClose(e.server.Close)
	return e
}

// Instance is the exporter's address, and so the instance label of its series.
func (e *Exporter) Instance() string { return e.server.Listener.Addr().String() }

func (e *Exporter) serve(w http.ResponseWriter, _ *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failing {
		http.Error(w, "overloaded", http.StatusServiceUnavailable)
		return
	}
	e.answered = true
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	now := time.Now()
	for series, r := range e.series {
		fmt.Fprintln(w, series, r.at(now))
	}
}

// Set keeps a gauge at value.
func (e *Exporter) Set(series string, value float64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.series[series] = ramp{start: value}
}

// SetRate makes a counter grow by perSecond, from its present value or from 0.
func (e *Exporter) SetRate(series string, perSecond float64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	e.series[series] = ramp{since: now, start: e.series[series].at(now), perSecond: perSecond}
}

// Delete leaves a series out of later scrapes.
func (e *Exporter) Delete(series string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.series, series)
}

// Fail makes scrapes fail, or succeed again. Counters grow on meanwhile.
func (e *Exporter) Fail(failing bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.failing = failing
}

// Answered reports whether a scrape has ever succeeded.
func (e *Exporter) Answered() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.answered
}

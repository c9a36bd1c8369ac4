// Package promtest runs Prometheus 3's query engine and storage in process, behind its HTTP API.
//
// A [Server] starts no goroutine and reads time.Now, so it works inside testing/synctest:
//
//	prom := promtest.Start(t)
//	prom.SetGauge(`queue_messages{queue="orders"}`, 5)
//	prom.Gauge(`old`, 1000, promtest.Span{From: 10 * time.Minute, To: 3 * time.Minute})
//	env := backends.Env{Dial: memnet.Serve(t, prom).Dial}
//
// Series are written as in PromQL. A malformed one is a bug in the caller, and panics.
package promtest

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
)

var promQL = parser.NewParser(parser.Options{EnableExperimentalFunctions: true, EnableBinopFillModifiers: true})

// Behavior is how a Server departs from a healthy Prometheus 3. The zero value does not.
type Behavior struct {
	// ClockOffset is added to time.Now. Ages count from the resulting clock.
	ClockOffset time.Duration
	// Delay holds back every reply.
	Delay time.Duration
	// Warnings and Infos are added to every reply.
	Warnings, Infos []string
	// Partial sets isPartial, as a VictoriaMetrics cluster does.
	Partial bool
	// Status, unless zero, fails every call. Body is then the reply, or else an API error is.
	Status int
	Body   string
	// IgnoreLookbackDelta makes it a Prometheus older than 2.43.
	IgnoreLookbackDelta bool
	// NoLabelAPIs answers 404 to all but queries, as some proxies do.
	NoLabelAPIs bool
}

// Server is an http.Handler for the query, labels, label values and series endpoints. It is safe
// for concurrent use.
type Server struct {
	engine *promql.Engine
	routes *http.ServeMux
	store  *store

	mu        sync.Mutex
	behavior  Behavior
	calls     int
	samples   int64
	lastQuery string

	scraping sync.Mutex
	targets  map[string]*target
	// due is when the next sample of any target is.
	due time.Time
}

// New returns an empty Server, which the caller closes.
func New() (*Server, error) {
	store, err := newStore()
	if err != nil {
		return nil, err
	}
	s := &Server{store: store, targets: map[string]*target{}, engine: promql.NewEngine(promql.EngineOpts{
		MaxSamples:               50_000_000,
		Timeout:                  2 * time.Minute,
		NoStepSubqueryIntervalFn: func(int64) int64 { return time.Minute.Milliseconds() },
		EnableAtModifier:         true,
		EnableNegativeOffset:     true,
		Parser:                   promQL,
	})}
	s.routes = s.newRoutes()
	return s, nil
}

// Start returns an empty Server that is closed when the test ends.
func Start(tb testing.TB) *Server {
	tb.Helper()
	s, err := New()
	if err != nil {
		tb.Fatalf("starting the embedded Prometheus: %v", err)
	}
	tb.Cleanup(s.Close)
	return s
}

// Close frees the storage. Later calls fail, and later writes are dropped.
func (s *Server) Close() { s.store.close() }

// Behave replaces the Server's behavior.
func (s *Server) Behave(b Behavior) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behavior = b
}

// Now is the time on the Server's clock.
func (s *Server) Now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Add(s.behavior.ClockOffset).Truncate(time.Millisecond)
}

// Calls counts the HTTP requests so far, failed ones included.
func (s *Server) Calls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

// SamplesRead counts the samples that instant queries have read so far.
func (s *Server) SamplesRead() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.samples
}

// LastQuery is the PromQL most recently received.
func (s *Server) LastQuery() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastQuery
}

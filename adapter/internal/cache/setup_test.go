package cache_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/adapter/internal/cache"
	"github.com/plumbline/plumbline/adapter/internal/pool"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

const (
	period  = 15 * time.Second
	timeout = 5 * time.Second
)

// source is a backend whose every move the test decides. It is its own settings and template.
type source struct {
	backends.Settings
	backends.Template
	backends.Backend
	batched bool

	mu      sync.Mutex
	latency time.Duration
	keepFor time.Duration
	failure *backends.Error
	labels  backends.Labels
	// hangs says which queries run into the timeout.
	hangs          func(query) bool
	fetched        []time.Time
	running, peak  int
	opened, closed int
}

type query string

func (q query) Key() string    { return string(q) }
func (q query) String() string { return string(q) }

func (s *source) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *source) fetches() (n int) {
	s.set(func() { n = len(s.fetched) })
	return n
}

func (s *source) Traits() backends.Traits { return backends.Traits{Batched: s.batched} }
func (s *source) Close()                  { s.set(func() { s.closed++ }) }

func (s *source) Open(backends.Env) backends.Backend {
	s.set(func() { s.opened++ })
	return s
}

func (s *source) read(ctx context.Context, q query) (backends.Reading, time.Duration, error) {
	now := time.Now()
	s.mu.Lock()
	s.fetched, s.running, s.peak = append(s.fetched, now), s.running+1, max(s.peak, s.running+1)
	latency, keepFor, failure := s.latency, s.keepFor, s.failure
	reading := backends.Reading{Series: []backends.Series{{Labels: s.labels, Value: 1}}}
	if s.hangs != nil && s.hangs(q) {
		latency, failure = timeout, &backends.Error{Reason: backends.BackendUnavailable, Seen: "timed out", Timeout: true}
	}
	s.mu.Unlock()
	defer s.set(func() { s.running-- })
	select {
	case <-time.After(latency):
	case <-ctx.Done():
	}
	if failure != nil {
		return backends.Reading{}, 0, failure
	}
	return reading, keepFor, nil
}

type bench struct {
	*cache.Cache
	*source
	pool       *pool.Pool
	t          *testing.T
	definition *config.Definition
}

// run gives a test a cache over a backend that takes 50 ms.
func run(t *testing.T, cacheFor time.Duration, test func(*testing.T, bench)) {
	synctest.Test(t, func(t *testing.T) {
		s := &source{latency: 50 * time.Millisecond, keepFor: time.Hour}
		b := bench{source: s, t: t, definition: &config.Definition{
			Digest: "metric", Template: s, CacheFor: cacheFor, MaxAge: 2 * time.Minute,
			Backend: &config.Backend{Name: "prom", Digest: "prom", Settings: s},
		}}
		b.pool = pool.New(func(*config.Backend) backends.Env { return backends.Env{} }, func(*config.Backend) {})
		b.Cache = cache.New(b.pool)
		b.retain([]*config.Definition{b.definition})
		defer b.Cache.Close()
		test(t, b)
	})
}

func (b bench) retain(definitions []*config.Definition) {
	b.Retain(definitions)
	b.pool.Retain(definitions)
}

func (b bench) job(q query) pool.Job {
	return pool.Job{Definition: b.definition, Query: q, Namespace: "shop",
		Read: func(ctx context.Context, _ backends.Backend, _ *pool.Result) (backends.Reading, time.Duration, error) {
			return b.read(ctx, q)
		}}
}

type poll struct {
	*pool.Result
	outcome cache.Outcome
	took    time.Duration
}

func (b bench) poll(q query) poll {
	asked := time.Now()
	result, outcome := b.Get(b.t.Context(), b.job(q))
	return poll{result, outcome, time.Since(asked)}
}

func (b bench) asTeam(namespace string) bench {
	definition := *b.definition
	definition.Team, definition.Scope = true, namespace
	b.definition = &definition
	return b
}

func (b bench) asMetric(name string) bench {
	definition := *b.definition
	definition.Digest = name
	b.definition = &definition
	return b
}

func (b bench) pollAll(count int) []poll {
	polls := make([]poll, count)
	var group sync.WaitGroup
	for i := range polls {
		group.Go(func() { polls[i] = b.poll(query(fmt.Sprint(i))) })
	}
	group.Wait()
	return polls
}

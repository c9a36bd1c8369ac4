package cache_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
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
		b.pool = pool.New(func(*config.Backend) backends.Env { return backends.Env{} })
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
		Read: func(ctx context.Context, _ backends.Backend) (backends.Reading, time.Duration, error) {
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

func (b bench) pollAll(count int) []poll {
	polls := make([]poll, count)
	var group sync.WaitGroup
	for i := range polls {
		group.Go(func() { polls[i] = b.poll(query(fmt.Sprint(i))) })
	}
	group.Wait()
	return polls
}

func TestAPollFindsAFreshReadingWaiting(t *testing.T) {
	const polls, warmUp = 100, 10
	random := rand.New(rand.NewPCG(1, 1))
	every := func(gap time.Duration) func(int) time.Duration { return func(int) time.Duration { return gap } }
	for _, row := range []struct {
		name              string
		cacheFor, latency time.Duration
		gap               func(poll int) time.Duration
		maxAge            time.Duration
		fetchesPerPoll    float64
	}{
		{"at the HPA's period", 5 * time.Second, 50 * time.Millisecond, every(period), 1200 * time.Millisecond, 1},
		{"over a slow backend", 5 * time.Second, 3 * time.Second, every(period), 6 * time.Second, 1},
		{"at another period", 5 * time.Second, 50 * time.Millisecond, every(time.Minute), 1200 * time.Millisecond, 1},
		{"when polls run late", 5 * time.Second, 50 * time.Millisecond, func(int) time.Duration {
			return period + time.Duration(random.Int64N(int64(1500*time.Millisecond)))
		}, 3 * time.Second, 1},
		{"when another replica takes some polls", 5 * time.Second, 50 * time.Millisecond, func(i int) time.Duration {
			return period * time.Duration(1+i%3)
		}, 1200 * time.Millisecond, 2.05},
		{"when two HPAs take turns", 5 * time.Second, 50 * time.Millisecond, func(i int) time.Duration {
			return time.Duration(6+3*(i%2)) * time.Second
		}, 5100 * time.Millisecond, 1},
		{"with a long cacheFor, for one fetch in it", time.Minute, 50 * time.Millisecond, every(period), time.Minute, 0.26},
		{"with a short one", time.Second, 50 * time.Millisecond, every(period), time.Second, 1},
	} {
		t.Run(row.name, func(t *testing.T) {
			run(t, row.cacheFor, func(t *testing.T, b bench) {
				b.set(func() { b.latency = row.latency })
				before := 0
				for i := range warmUp + polls {
					time.Sleep(row.gap(i))
					got := b.poll("q")
					if age := time.Since(got.FetchedAt); i < warmUp {
						before = b.fetches()
					} else if got.outcome != cache.Hit || age > row.maxAge {
						t.Fatalf("poll %d is a %s, %v old", i, got.outcome, age)
					}
				}
				if got := float64(b.fetches()-before) / polls; got > row.fetchesPerPoll {
					t.Errorf("%v fetches a poll, want at most %v", got, row.fetchesPerPoll)
				}
			})
		})
	}
}

func TestFetchingEndsWithDemand(t *testing.T) {
	for _, batched := range []bool{false, true} {
		run(t, 5*time.Second, func(t *testing.T, b bench) {
			b.batched = batched
			for range 5 {
				b.poll("q")
				time.Sleep(period)
			}
			time.Sleep(2 * time.Minute)
			before := b.fetches()
			time.Sleep(time.Hour)
			if b.Sweep(); b.fetches() != before || b.Len() != 0 {
				t.Errorf("%d more fetches, %d entries", b.fetches()-before, b.Len())
			}
		})
	}
}

func TestBatchedQueriesAreRefreshedTogether(t *testing.T) {
	run(t, time.Minute, func(t *testing.T, b bench) {
		b.batched = true
		const queries, minutes = 15, 5
		for i := range minutes * 60 {
			if got := b.poll(query(fmt.Sprint(i % queries))); i >= queries && got.took > 50*time.Millisecond {
				t.Fatalf("poll %d took %v", i, got.took)
			}
			time.Sleep(time.Second)
		}
		b.set(func() {
			refreshes := map[time.Time]int{}
			for _, at := range b.fetched {
				refreshes[at]++
			}
			together := 0
			for _, count := range refreshes {
				if count == queries {
					together++
				}
			}
			if together < minutes-1 || len(b.fetched) > queries*(minutes+1) {
				t.Errorf("%d fetches, and all of them together %d times", len(b.fetched), together)
			}
		})
	})
}

func TestIdenticalFetchesAreMerged(t *testing.T) {
	run(t, 0, func(t *testing.T, b bench) {
		var group sync.WaitGroup
		for range 50 {
			group.Go(func() { b.poll("q") })
		}
		if group.Wait(); b.fetches() != 1 {
			t.Errorf("%d fetches for 50 polls at once", b.fetches())
		}
		b.poll("q")
		if time.Sleep(time.Minute); b.fetches() != 2 {
			t.Errorf("%d fetches, want one more for one more poll, as the cache is off", b.fetches())
		}
	})
}

func TestACallerThatLeavesFailsNoOther(t *testing.T) {
	run(t, 5*time.Second, func(t *testing.T, b bench) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if left, _ := b.Get(ctx, b.job("q")); left.Err == nil {
			t.Error("the caller that left got a reading")
		}
		if got := b.poll("q"); got.Err != nil || b.fetches() != 1 {
			t.Errorf("got %v after %d fetches", got.Err, b.fetches())
		}
	})
}

func TestAFailureReplacesTheValue(t *testing.T) {
	run(t, time.Minute, func(t *testing.T, b bench) {
		for range 3 {
			b.poll("q")
			time.Sleep(period)
		}
		b.set(func() { b.failure = &backends.Error{Reason: backends.BackendDenied} })
		b.poll("q")
		time.Sleep(period)
		if got := b.poll("q"); got.Err == nil {
			t.Fatal("the last good value is served")
		}
		b.set(func() { b.failure = nil })
		time.Sleep(period)
		if got := b.poll("q"); got.Err != nil {
			t.Errorf("a poll after the recovery got %v", got.Err)
		}
	})
}

func TestAReadingIsKeptNoLongerThanItsJobAllows(t *testing.T) {
	for _, row := range []struct {
		name          string
		keepFor, wait time.Duration
		kept          bool
	}{
		{"within keepFor", 10 * time.Second, 9 * time.Second, true},
		{"past keepFor", 10 * time.Second, 11 * time.Second, false},
		{"past cacheFor", time.Hour, 61 * time.Second, false},
		{"not at all", 0, 0, false},
	} {
		t.Run(row.name, func(t *testing.T) {
			run(t, time.Minute, func(t *testing.T, b bench) {
				b.set(func() { b.keepFor = row.keepFor })
				first := b.poll("q")
				time.Sleep(row.wait)
				if kept := b.poll("q").Result == first.Result; first.Err != nil || kept != row.kept {
					t.Errorf("kept: %t, error: %v", kept, first.Err)
				}
			})
		})
	}
}

func TestAQueryThatKeepsTimingOutFailsAtOnce(t *testing.T) {
	run(t, 5*time.Second, func(t *testing.T, b bench) {
		b.set(func() { b.hangs = func(q query) bool { return q == "slow" } })
		for i := range 10 {
			if got := b.poll("slow"); got.Err == nil || (i >= 2 && got.took > 0) {
				t.Fatalf("poll %d took %v, for %v", i, got.took, got.Err)
			}
			if got := b.poll(query(fmt.Sprint("new", i))); got.Err != nil {
				t.Fatalf("another query got %v", got.Err)
			}
			time.Sleep(period)
		}
		b.set(func() { b.hangs = nil })
		time.Sleep(period)
		if got := b.poll("slow"); got.Err != nil {
			t.Errorf("after the recovery: %v", got.Err)
		}
	})
}

func TestAnUnreachableBackendFailsAtOnce(t *testing.T) {
	run(t, 5*time.Second, func(t *testing.T, b bench) {
		b.set(func() {
			b.latency, b.failure = timeout, &backends.Error{Reason: backends.BackendUnavailable, Unreachable: true}
		})
		b.poll("first")
		if got := b.poll("second"); got.outcome != cache.FailedFast || got.Err == nil || got.took > 100*time.Millisecond {
			t.Errorf("a %s after %v", got.outcome, got.took)
		}
		time.Sleep(period)
		b.set(func() { b.latency, b.failure = time.Second, nil })
		b.poll("third")
		time.Sleep(2 * time.Second)
		if got := b.poll("fourth"); got.Err != nil {
			t.Errorf("after the recovery: %v", got.Err)
		}
	})
}

func TestManyHangingQueriesDoNotStallTheController(t *testing.T) {
	run(t, 5*time.Second, func(t *testing.T, b bench) {
		b.set(func() { b.hangs = func(q query) bool { return q != "healthy" } })
		greedy, began := b.asTeam("greedy"), time.Now()
		var workers sync.WaitGroup
		for worker := range 5 {
			workers.Go(func() {
				for i := range 100 {
					greedy.poll(query(fmt.Sprint(worker, "-", i)))
				}
			})
		}
		if workers.Wait(); time.Since(began) > 2*period { // Waiting for each would take 500 s.
			t.Errorf("the first round took %v", time.Since(began))
		}
		b.set(func() { b.latency = time.Second })
		if got := b.poll("healthy"); got.Err != nil {
			t.Errorf("outside that team: %v", got.Err)
		}
	})
}

func TestRenewRunsItsOwnJobOnceForAllCallers(t *testing.T) {
	for name, plainFetchUnderWay := range map[string]bool{"at rest": false, "during a plain fetch": true} {
		t.Run(name, func(t *testing.T) {
			run(t, time.Second, func(t *testing.T, b bench) {
				seen := b.poll("q").Result
				if plainFetchUnderWay {
					time.Sleep(2 * time.Second)
					go b.poll("q")
					synctest.Wait()
				}
				renewal, runs := b.job("q"), 0
				renewal.Read = func(context.Context, backends.Backend) (backends.Reading, time.Duration, error) {
					runs++
					time.Sleep(time.Second)
					return backends.Reading{Sent: "renewed"}, time.Hour, nil
				}
				var group sync.WaitGroup
				for range 10 {
					group.Go(func() {
						if got := b.Renew(t.Context(), renewal, seen); got.Reading.Sent != "renewed" {
							t.Errorf("Renew returned %+v", got)
						}
					})
				}
				group.Wait()
				late := b.Renew(t.Context(), renewal, seen)
				if next := b.poll("q"); runs != 1 || next.Result != late {
					t.Errorf("%d runs, and the next poll got %+v", runs, next.Result)
				}
			})
		})
	}
}

func TestLargeResultsAreBounded(t *testing.T) {
	run(t, time.Minute, func(t *testing.T, b bench) {
		b.set(func() { b.labels = backends.Labels{{Name: "large", Value: strings.Repeat("x", 1_000_000)}} })
		refused := func(b bench, count int) (n int) {
			for _, got := range b.pollAll(count) {
				if got.Err != nil && got.Err.Reason == backends.BadQuery {
					n++
				}
			}
			return n
		}
		if greedy, modest := refused(b.asTeam("greedy"), 40), refused(b.asTeam("modest"), 2); greedy != 7 || modest != 0 {
			t.Errorf("%d and %d results of a megabyte are refused, want all but 33 of one team's", greedy, modest)
		}
		b.set(func() { b.labels = nil })
		if got := b.asTeam("greedy").poll("small"); got.Err != nil {
			t.Errorf("an ordinary result: %v", got.Err)
		}
		time.Sleep(cache.Idle + time.Second)
		b.Sweep()
		b.set(func() { b.labels = backends.Labels{{Name: "large", Value: strings.Repeat("x", 1_000_000)}} })
		if n := refused(b.asTeam("greedy"), 33); n != 0 {
			t.Errorf("%d are refused once the budget is free again", n)
		}
	})
}

func TestConcurrencyIsBounded(t *testing.T) {
	run(t, 5*time.Second, func(t *testing.T, b bench) {
		for _, got := range b.pollAll(1000) {
			if got.Err != nil {
				t.Fatal(got.Err)
			}
		}
		b.set(func() {
			if b.peak != 256 {
				t.Errorf("%d fetches at once, want 256", b.peak)
			}
		})
	})
}

func TestATeamsSlowQueriesDelayNoOther(t *testing.T) {
	run(t, 5*time.Second, func(t *testing.T, b bench) {
		b.set(func() { b.hangs = func(q query) bool { return q != "quick" } })
		flood := make(chan []poll)
		go func() { flood <- b.asTeam("greedy").pollAll(500) }()
		synctest.Wait()
		for _, other := range []bench{b.asTeam("modest"), b} {
			if got := other.poll("quick"); got.Err != nil || got.took != 50*time.Millisecond {
				t.Errorf("got %v after %v", got.Err, got.took)
			}
		}
		throttled := 0
		for _, got := range <-flood {
			if got.Err.Reason == backends.BackendThrottled {
				throttled++
			}
		}
		if throttled != 500-8 {
			t.Errorf("%d were refused, want all but 8", throttled)
		}
	})
}

func TestAFullShareStillAnswers(t *testing.T) {
	run(t, time.Minute, func(t *testing.T, b bench) {
		b.set(func() { b.latency = 0 })
		greedy := b.asTeam("greedy")
		greedy.pollAll(1000)
		if got := greedy.poll("more"); got.outcome != cache.Full || got.Err != nil || b.Len() != 1000 {
			t.Errorf("a %s with %v, and %d entries", got.outcome, got.Err, b.Len())
		}
		if got := b.asTeam("modest").poll("q"); got.outcome != cache.Miss {
			t.Errorf("another team got a %s", got.outcome)
		}
		time.Sleep(cache.Idle + time.Second)
		if b.Sweep(); greedy.poll("more").outcome != cache.Miss {
			t.Error("the share was not given back")
		}
	})
}

func TestRetainDropsReadingsAndClosesBackends(t *testing.T) {
	run(t, 5*time.Second, func(t *testing.T, b bench) {
		b.poll("q")
		if b.retain([]*config.Definition{b.definition}); b.poll("q").outcome != cache.Hit {
			t.Error("an unchanged metric lost its reading")
		}
		b.retain(nil)
		time.Sleep(time.Minute)
		b.set(func() {
			if b.Len() != 0 || len(b.fetched) != 1 || b.opened != 1 || b.closed != 1 {
				t.Errorf("%d entries, %d fetches, opened %d, closed %d", b.Len(), len(b.fetched), b.opened, b.closed)
			}
		})
	})
}

// control polls as the HPA controller does: five workers on one queue, each metric again a period
// after its answer. It returns the polls made after the warm-up, and how many fetches they cost.
func (b bench) control(metrics int, warmUp, measure time.Duration) (polls []poll, fetches int) {
	ctx, stop := context.WithTimeout(b.t.Context(), warmUp+measure)
	defer stop()
	queue, warm := make(chan query, metrics), time.Now().Add(warmUp)
	for i := range metrics {
		queue <- query(fmt.Sprint(i))
	}
	var workers sync.WaitGroup
	for range 5 {
		workers.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case q := <-queue:
					if got := b.poll(q); time.Now().After(warm) {
						b.set(func() { polls = append(polls, got) })
					} else if got.Err != nil {
						b.t.Errorf("while warming up: %v", got.Err)
					}
					time.Sleep(time.Millisecond)
					time.AfterFunc(period, func() { queue <- q })
				}
			}
		})
	}
	time.Sleep(warmUp)
	before := b.fetches()
	workers.Wait()
	return polls, b.fetches() - before
}

func TestAControllerThatFellBehindCatchesUp(t *testing.T) {
	const rounds = 4
	for _, row := range []struct {
		name    string
		metrics int
		latency time.Duration
		team    bool
	}{
		{"3,000 metrics at 50 ms", 3000, 50 * time.Millisecond, false},
		{"3,000 metrics at 500 ms", 3000, 500 * time.Millisecond, false},
		{"a team's 150 at 500 ms, through its narrow share", 150, 500 * time.Millisecond, true},
	} {
		t.Run(row.name, func(t *testing.T) {
			run(t, 5*time.Second, func(t *testing.T, b bench) {
				if b.set(func() { b.latency = row.latency }); row.team {
					b = b.asTeam("shop")
				}
				firstRound := time.Duration(row.metrics) * row.latency / 5
				polls, fetches := b.control(row.metrics, firstRound+4*period, rounds*period)
				hits := 0
				for _, got := range polls {
					if got.outcome == cache.Hit && got.Err == nil {
						hits++
					}
				}
				if want := rounds * row.metrics; hits < want*99/100 || fetches > want*101/100 {
					t.Errorf("%d hits in %d polls for %d fetches, want %d of each", hits, len(polls), fetches, want)
				}
			})
		})
	}
}

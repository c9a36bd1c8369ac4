package cache_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/adapter/internal/cache"
	"github.com/plumbline/plumbline/adapter/internal/pool"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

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
				renewal.Read = func(context.Context, backends.Backend, *pool.Result) (backends.Reading, time.Duration, error) {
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

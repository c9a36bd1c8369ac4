package cache_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/adapter/internal/cache"
	"github.com/plumbline/plumbline/backends"
)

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
		time.Sleep(cache.IdleAfterFirstPoll + time.Second)
		b.Sweep()
		b.set(func() { b.labels = backends.Labels{{Name: "large", Value: strings.Repeat("x", 1_000_000)}} })
		if n := refused(b.asTeam("greedy"), 33); n != 0 {
			t.Errorf("%d are refused once the budget is free again", n)
		}
	})
}

func TestTeamsWithLargeResultsLeaveRoomForAnOrdinaryOne(t *testing.T) {
	run(t, time.Minute, func(t *testing.T, b bench) {
		b.set(func() { b.labels = backends.Labels{{Name: "large", Value: strings.Repeat("x", 1_000_000)}} })
		for team := range 6 {
			b.asTeam(fmt.Sprint("greedy-", team)).pollAll(40)
		}
		for who, b := range map[string]bench{"a modest team": b.asTeam("modest"), "the administrator": b} {
			if got := b.poll("large"); got.Err != nil {
				t.Errorf("%s: %v", who, got.Err)
			}
		}
	})
}

func TestConcurrencyIsBounded(t *testing.T) {
	run(t, 5*time.Second, func(t *testing.T, b bench) {
		var polls sync.WaitGroup
		for i := range 1000 {
			polls.Go(func() {
				if got := b.asMetric(fmt.Sprint(i % 10)).poll(query(fmt.Sprint(i))); got.Err != nil {
					t.Error(got.Err)
				}
			})
		}
		polls.Wait()
		b.set(func() {
			if b.peak != 256 {
				t.Errorf("%d fetches at once, want 256", b.peak)
			}
		})
	})
}

func TestWhatHangsFailsOnlyItself(t *testing.T) {
	for _, row := range []struct {
		name             string
		team             bool
		metrics, queries int
	}{
		{"one metric under five selectors", false, 1, 5},
		{"four metrics under many", false, 4, 40},
		{"one metric under more than the backend's limit", false, 1, 1000},
		{"a team's metric under more than the team's limit", true, 1, 50},
	} {
		t.Run(row.name, func(t *testing.T) {
			run(t, 5*time.Second, func(t *testing.T, b bench) {
				b.set(func() { b.latency, b.hangs = time.Second, func(q query) bool { return q[0] == 'h' } })
				if row.team {
					b = b.asTeam("shop")
				}
				for round := range 6 {
					for i := range row.metrics * row.queries {
						go b.asMetric(fmt.Sprint(i % row.metrics)).poll(query(fmt.Sprint("h", i)))
					}
					// One healthy poll comes while those hang, and one after they have timed out.
					for _, pause := range []time.Duration{time.Second / 2, period / 2} {
						time.Sleep(pause)
						if got := b.poll(query(fmt.Sprint(round, pause))); got.Err != nil || got.took != time.Second {
							t.Errorf("round %d: a healthy metric got %v after %v", round, got.Err, got.took)
						}
					}
					time.Sleep(period / 3)
				}
			})
		})
	}
}

func TestABackendThatHangsForEveryMetricFailsTheNextAtOnce(t *testing.T) {
	run(t, 5*time.Second, func(t *testing.T, b bench) {
		b.set(func() { b.hangs = func(query) bool { return true } })
		for i := range 10 {
			if got := b.asMetric(fmt.Sprint(i)).poll(query(fmt.Sprint(i))); (got.outcome == cache.FailedFast) != (i >= 5) {
				t.Errorf("metric %d got a %s after %v", i, got.outcome, got.took)
			}
		}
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
		if throttled != 500-6 {
			t.Errorf("%d were refused, want all but the 6 that one metric may have", throttled)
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
		time.Sleep(cache.IdleAfterFirstPoll + time.Second)
		if b.Sweep(); greedy.poll("more").outcome != cache.Miss {
			t.Error("the share was not given back")
		}
	})
}

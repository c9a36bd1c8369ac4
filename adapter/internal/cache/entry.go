package cache

import (
	"container/list"
	"sync"
	"time"

	"github.com/plumbline/plumbline/adapter/internal/pool"
	"github.com/plumbline/plumbline/backends"
)

const (
	// lead is how long before its poll a prefetch aims to be done.
	lead = time.Second
	// Polls come in bursts. So that their fetches do not, each entry adds a share of its own to lead, out of
	// a span that grows with the number of entries.
	spreadPerEntry, maxSpread = 500 * time.Microsecond, 1500 * time.Millisecond
	// lateness is how much later than expected a poll may come, and still find its reading.
	lateness = 500 * time.Millisecond
	// afterTick puts batched fetches just past each multiple of cacheFor, when a new period has
	// surely ended on the backend's clock too.
	afterTick = 2 * time.Second
	// failureTTL bounds how long a backend's failure is remembered, however long cacheFor is.
	failureTTL = 10 * time.Second
	// failFastAfter is how many timeouts in a row make polls stop waiting for a query.
	failFastAfter = 2
)

// entry is one query's latest result, and the plan for its next fetch.
type entry struct {
	key string
	// place is nil until the first poll. The order's lock guards it.
	place *list.Element

	mu  sync.Mutex
	job pool.Job
	// last is nil until the first fetch ends. It serves polls from stored until expires.
	last            *pool.Result
	stored, expires time.Time
	// renewed is true if last came from Renew.
	renewed bool
	// weight is what last has taken of the cache's memory.
	weight int
	// latency rises at once with a slow fetch, and falls gradually.
	latency  time.Duration
	timeouts int
	// fetching is when the fetch under way began, or zero.
	fetching time.Time
	polls    pollSchedule
	timer    *time.Timer
	// readAhead is true once it was fetched for a late poll that has yet to come.
	readAhead bool
	// dropped entries are in no table, and plan nothing.
	dropped bool
}

func (e *entry) drop(from *memory) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.weight, _ = from.exchange(e.job.Team(), e.weight, 0)
	e.dropped = true
	if e.timer != nil {
		e.timer.Stop()
	}
}

// The remaining methods need e.mu held.

// store replaces the result, be the new one good or bad.
func (e *entry) store(result *pool.Result, renewed bool, now time.Time) {
	e.last, e.renewed, e.stored, e.fetching = result, renewed, now, time.Time{}
	e.expires = now.Add(e.ttl())
	if result.Err == nil {
		e.expires = now.Add(min(e.ttl(), result.KeepFor))
	}
	if result.TimedOut() {
		e.timeouts++
		return
	}
	e.timeouts = 0
	if took := now.Sub(result.FetchedAt); !renewed {
		e.latency = max(took, (3*e.latency+took)/4)
	}
}

// ttl is the longest that a result like the last one is kept.
func (e *entry) ttl() time.Duration {
	switch err := e.last.Err; {
	case err == nil && e.last.KeepFor <= 0:
		return 0
	case err != nil && err.Reason != backends.BadQuery:
		return min(e.job.Definition.CacheFor, failureTTL)
	}
	return e.job.Definition.CacheFor
}

func (e *entry) timesOut() bool { return e.timeouts >= failFastAfter }

// overdue reports whether a poll should have come by now, and its reading is gone or going.
func (e *entry) overdue(now time.Time) bool {
	return e.last != nil && e.ttl() > 0 && e.expires.Sub(now) < e.ttl()/2 &&
		now.Sub(e.polls.last) > min(e.polls.period(), defaultPeriod)+lateness
}

// nextFetch says when to fetch in the background, if at all, as one of so many entries.
func (e *entry) nextFetch(now time.Time, entries int) (at time.Time, due bool) {
	if e.dropped || e.last == nil || !e.fetching.IsZero() || e.polls.last.IsZero() || e.ttl() == 0 {
		return time.Time{}, false
	}
	ttl := e.ttl()
	if e.job.Batched() {
		// All entries share these ticks, so their fetches share calls.
		sinceTick := time.Duration(e.stored.Add(-min(afterTick, ttl/4)).UnixNano()) % ttl
		at = e.stored.Add(ttl - sinceTick)
		return at, at.Before(e.polls.ends())
	}
	spread := min(time.Duration(entries)*spreadPerEntry, maxSpread) * time.Duration(e.key[0]) / 256 // The key is a hash.
	ahead := e.latency + min(lead+spread+e.latency/2, ttl/2)
	poll := e.polls.next(later(e.expires.Add(-min(lateness, ttl/4)), now.Add(ahead)))
	return poll.Add(-ahead), !poll.After(e.polls.ends())
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

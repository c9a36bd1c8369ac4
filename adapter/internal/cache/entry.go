package cache

import (
	"sync"
	"time"

	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
)

const (
	// lead is how long before its poll a prefetch aims to be done.
	lead = time.Second
	// lateness is how much later than expected a poll may come, and still find its reading.
	lateness = 500 * time.Millisecond
	// afterTick puts batched fetches just past each multiple of cacheFor, when a new period has
	// surely ended on the backend's clock too.
	afterTick = 2 * time.Second
	// failureTTL bounds how long a backend's failure or partial answer is remembered, however long cacheFor is.
	failureTTL = 10 * time.Second
	// hopelessAfter is how many timeouts in a row make polls stop waiting for a query.
	hopelessAfter = 2
)

// entry is one query's latest result, and the plan for its next fetch.
type entry struct {
	key string

	mu  sync.Mutex
	job Job
	// last is nil until the first fetch ends. It serves polls from stored until expires.
	last            *Result
	stored, expires time.Time
	// weight is what last has taken from the budget.
	weight int
	// latency rises at once with a slow fetch, and falls gradually.
	latency  time.Duration
	timeouts int
	// fetching is when the fetch under way began, or zero.
	fetching time.Time
	rhythm   rhythm
	timer    *time.Timer
	// readAhead is true once it was fetched for a late poll that has yet to come.
	readAhead bool
	// dropped entries are in no table, and plan nothing.
	dropped bool
}

func (e *entry) drop(from *budget) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.weight, _ = from.exchange(e.job.team(), e.weight, 0)
	e.dropped = true
	if e.timer != nil {
		e.timer.Stop()
	}
}

// The remaining methods need e.mu held.

// store replaces the result, be the new one good or bad.
func (e *entry) store(result *Result, now time.Time) {
	took := now.Sub(result.FetchedAt)
	e.last, e.stored, e.fetching = result, now, time.Time{}
	e.expires = now.Add(e.ttl())
	if result.timedOut() {
		e.timeouts++
		return
	}
	e.timeouts = 0
	e.latency = max(took, (3*e.latency+took)/4)
	if result.Err == nil {
		fresh := verdict.Case{Definition: e.job.Definition, Reading: result.Reading, Held: took}.FreshFor()
		e.expires = now.Add(min(e.ttl(), fresh))
	}
}

func (e *entry) ttl() time.Duration {
	err, finding := e.last.Err, e.last.Reading.Finding
	if (err != nil && err.Reason != backends.BadQuery) || (finding != nil && finding.Cause == backends.Incomplete) {
		return min(e.job.Definition.CacheFor, failureTTL)
	}
	return e.job.Definition.CacheFor
}

func (e *entry) hopeless() bool { return e.timeouts >= hopelessAfter }

// overdue reports whether a poll should have come by now, and its reading is gone or going.
func (e *entry) overdue(now time.Time) bool {
	return e.last != nil && e.ttl() > 0 && e.expires.Sub(now) < e.ttl()/2 &&
		now.Sub(e.rhythm.last) > min(e.rhythm.period(), defaultPeriod)+lateness
}

// nextFetch says when to fetch in the background, if at all.
func (e *entry) nextFetch(now time.Time) (at time.Time, due bool) {
	if e.dropped || e.last == nil || !e.fetching.IsZero() || e.rhythm.last.IsZero() || e.ttl() == 0 {
		return time.Time{}, false
	}
	ttl := e.ttl()
	if e.job.batched() {
		// All entries share these ticks, so their fetches share calls.
		sinceTick := time.Duration(e.stored.Add(-min(afterTick, ttl/4)).UnixNano()) % ttl
		at = e.stored.Add(ttl - sinceTick)
		return at, at.Before(e.rhythm.ends())
	}
	ahead := e.latency + min(lead+e.latency/2, ttl/2)
	poll := e.rhythm.next(later(e.expires.Add(-min(lateness, ttl/4)), now.Add(ahead)))
	return poll.Add(-ahead), !poll.After(e.rhythm.ends())
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

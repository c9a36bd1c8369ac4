package cache

import (
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/plumbline/plumbline/adapter/internal/pool"
	"github.com/plumbline/plumbline/backends"
)

// flight is what the callers of one merged fetch get.
type flight struct {
	result  *pool.Result
	renewed bool
}

// fetch replaces the result seen, unless another fetch has done so meanwhile. It runs renewal if
// that is not nil, and else the entry's job. The channel's Val is a flight.
func (c *Cache) fetch(e *entry, seen *pool.Result, renewal *pool.Job) <-chan singleflight.Result {
	return c.flights.DoChan(e.key, func() (any, error) {
		e.mu.Lock()
		job, last, renewed, timesOut := e.job, e.last, e.renewed, e.timesOut()
		if last != seen && (renewal == nil || renewed) {
			e.mu.Unlock()
			return flight{last, renewed}, nil
		}
		e.fetching = time.Now()
		e.mu.Unlock()

		if renewal != nil {
			job = *renewal
		}
		job.Earlier = last
		var earlier *backends.Error
		if timesOut {
			earlier = last.Err
		}
		result := c.pool.Run(c.life, job, earlier)

		e.mu.Lock()
		defer e.mu.Unlock()
		if weight := weigh(&result.Reading); !e.dropped && weight+e.weight > 0 {
			var fits bool
			if e.weight, fits = c.memory.exchange(job.Team(), e.weight, weight); !fits {
				result = &pool.Result{FetchedAt: result.FetchedAt, Err: overweight()}
			}
		}
		now := time.Now()
		e.store(result, renewal != nil, now)
		c.plan(e, now)
		return flight{result, renewal != nil}, nil
	})
}

// plan sets the timer for the entry's next fetch. It needs e.mu held.
func (c *Cache) plan(e *entry, now time.Time) {
	at, due := e.nextFetch(now, c.entries.Len())
	switch {
	case !due:
		if e.timer != nil {
			e.timer.Stop()
		}
	case e.timer != nil:
		e.timer.Reset(at.Sub(now))
	default:
		e.timer = time.AfterFunc(at.Sub(now), func() { c.prefetch(e) })
	}
}

// prefetch makes a planned fetch. A poll that was missed usually went to another replica, and the next may
// come here. But while the controller is behind, it is still waiting in the queue. Fetching for it period
// after period would then take the CPU that the controller needs to catch up.
func (c *Cache) prefetch(e *entry) {
	now := time.Now()
	e.mu.Lock()
	last := e.last
	wanted := !e.dropped && (e.job.Batched() || !e.polls.missed(now) || !c.order.behind(now))
	e.mu.Unlock()
	if wanted {
		c.fetch(e, last, nil)
	}
}

// advance notes a poll in the order. If it came late and finds no reading, the result is the
// entries that are likely to be next. It needs e.mu held.
func (c *Cache) advance(e *entry, now time.Time) []*entry {
	defer func() { e.readAhead = false }()
	if e.dropped {
		return nil
	}
	if e.polls.late(now) {
		c.order.noteLate(now)
	}
	if e.overdue(now) && !now.Before(e.expires) {
		return c.order.advance(e, readAhead)
	}
	return c.order.advance(e, 0)
}

// catchUp fetches those entries whose polls are overdue, each once until its poll comes.
func (c *Cache) catchUp(entries []*entry, now time.Time) {
	for _, e := range entries {
		e.mu.Lock()
		last, wanted := e.last, e.overdue(now) && !e.readAhead && !e.dropped
		e.readAhead = e.readAhead || wanted
		e.mu.Unlock()
		if wanted {
			c.fetch(e, last, nil)
		}
	}
}

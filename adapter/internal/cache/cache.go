// Package cache has a reading ready when its poll comes.
//
// It learns the rhythm in which each query is polled, and fetches just ahead of the next poll. It
// merges identical fetches, bounds how many run at once, and keeps polls from waiting on a fetch
// that is bound to fail.
package cache

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
	"github.com/plumbline/plumbline/config"
)

// Bounds on the entries. A query that finds no room is still answered, by a fetch of its own.
const (
	MaxEntries          = 20_000
	maxNamespaceEntries = 5_000
	maxTeamEntries      = 1_000
)

// Idle is how long a query is remembered after its last poll. It outlasts an HPA controller's first
// round over thousands of slow queries.
const Idle = 6 * time.Minute

// idleAfterTimeout is longer still, as each timeout stretches the round by seconds, and only a query
// that is remembered can fail at once.
const idleAfterTimeout = time.Hour

// patience is how long a fetch that is likely to fail gets to prove otherwise, before polls are
// given the last failure. It goes on in the background.
const patience = 100 * time.Millisecond

// Job is a query to be answered.
type Job struct {
	Definition *config.Definition
	Query      backends.Query
	// Namespace is the one that asks.
	Namespace string
}

// ShareOf is the part of the cache that a namespace's requests for a metric draw on.
func ShareOf(definition *config.Definition, namespace string) expiring.Share {
	if definition.Team {
		return expiring.Share{Owner: "team/" + definition.Scope, Limit: maxTeamEntries}
	}
	return expiring.Share{Owner: "namespace/" + namespace, Limit: maxNamespaceEntries}
}

// team is the namespace whose share of fetches the job draws on, if any.
func (j Job) team() string {
	if j.Definition.Team {
		return j.Definition.Scope
	}
	return ""
}

func (j Job) batched() bool { return j.Definition.Template.Traits().Batched }

func (j Job) key() string {
	d := j.Definition
	return strings.Join([]string{d.Backend.Digest, j.team(), d.CacheFor.String(), d.MaxAge.String(), j.Query.Key()}, "\x00")
}

// Result is the outcome of a fetch. It is shared, so nobody changes it.
type Result struct {
	Reading backends.Reading
	Err     *backends.Error
	// FetchedAt is when the fetch began, so an age counted from it is never too low.
	FetchedAt time.Time
}

func (r *Result) timedOut() bool { return r.Err != nil && r.Err.Timeout }

// Outcome says how a poll was answered.
type Outcome string

// The outcomes.
const (
	// Hit found a result waiting.
	Hit Outcome = "hit"
	// Miss waited for a fetch.
	Miss Outcome = "miss"
	// FailedFast was given the last failure rather than wait for the next.
	FailedFast Outcome = "failed_fast"
	// Full found no room for an entry, and waited for a fetch.
	Full Outcome = "full"
)

// Cache is safe for concurrent use.
type Cache struct {
	entries *expiring.Table[*entry]
	order   order
	budget  budget
	flights singleflight.Group
	links   *links
	// life ends all fetches on Close. They do not end with the poll that began them, because
	// others may be waiting for them too.
	life context.Context
	end  context.CancelFunc
}

// New returns an empty cache, which opens each backend with the Env that env gives for it.
func New(env func(*config.Backend) backends.Env) *Cache {
	life, end := context.WithCancel(context.Background())
	c := &Cache{links: newLinks(env), budget: budget{byTeam: map[string]int{}}, life: life, end: end}
	c.entries = expiring.NewTable(MaxEntries, func(e *entry) {
		e.drop(&c.budget)
		c.order.remove(e)
	})
	return c
}

// Get answers a poll.
func (c *Cache) Get(ctx context.Context, job Job) (*Result, Outcome) {
	key := job.key()
	e, kept := c.entries.Use(key, ShareOf(job.Definition, job.Namespace), max(Idle, job.Definition.CacheFor),
		func() *entry { return &entry{key: key, job: job} })
	asked := time.Now()

	e.mu.Lock()
	e.job = job
	e.dropped = e.dropped || !kept
	result, outcome := e.last, Hit
	following := c.advance(e, asked)
	if result == nil || !asked.Before(e.expires) {
		hopeless, since := e.hopeless(), e.fetching
		e.mu.Unlock()
		done := c.fetch(e, result)
		c.catchUp(following, asked)
		result, outcome = c.await(ctx, done, job, result, hopeless, since)
		e.mu.Lock()
	}
	now := time.Now()
	e.rhythm.polled(asked, now)
	c.plan(e, now)
	e.mu.Unlock()

	if result.timedOut() {
		c.entries.Extend(key, idleAfterTimeout)
	}
	if !kept {
		outcome = Full
	}
	return result, outcome
}

// Fetch asks the backend, and remembers nothing.
func (c *Cache) Fetch(ctx context.Context, job Job) *Result {
	return c.links.fetch(ctx, job, nil)
}

// advance notes a poll in the order. If it came late and finds no reading, the result is the
// entries that are likely to be next. It needs e.mu held.
func (c *Cache) advance(e *entry, now time.Time) []*entry {
	defer func() { e.readAhead = false }()
	switch {
	case e.dropped:
		return nil
	case e.overdue(now) && !now.Before(e.expires):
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
			c.fetch(e, last)
		}
	}
}

// await waits for a fetch. If it was already under way, it began at since.
func (c *Cache) await(
	ctx context.Context, done <-chan singleflight.Result, job Job, last *Result, hopeless bool, since time.Time,
) (*Result, Outcome) {
	likely := c.links.likelyFailure(job)
	if hopeless {
		likely = last
	}
	var impatient <-chan time.Time
	if likely != nil {
		wait := patience
		if !since.IsZero() {
			wait -= time.Since(since)
		}
		impatient = time.After(wait)
	}
	select {
	case fetched := <-done:
		return fetched.Val.(*Result), Miss
	case <-impatient:
		return likely, FailedFast
	case <-ctx.Done():
		return &Result{FetchedAt: time.Now(), Err: backends.Errorf(backends.BackendUnavailable,
			"make the query cheaper, or allow the request more time",
			"the request ended before backend %s answered", job.Definition.Backend.Name)}, Miss
	}
}

// fetch replaces the result seen, unless another fetch has done so meanwhile.
func (c *Cache) fetch(e *entry, seen *Result) <-chan singleflight.Result {
	return c.flights.DoChan(e.key, func() (any, error) {
		e.mu.Lock()
		job, last, hopeless := e.job, e.last, e.hopeless()
		if last != seen {
			e.mu.Unlock()
			return last, nil
		}
		e.fetching = time.Now()
		e.mu.Unlock()

		var earlier *backends.Error
		if hopeless {
			earlier = last.Err
		}
		result := c.links.fetch(c.life, job, earlier)

		e.mu.Lock()
		defer e.mu.Unlock()
		if weight := weigh(result.Reading); !e.dropped && weight+e.weight > 0 {
			var fits bool
			if e.weight, fits = c.budget.exchange(job.team(), e.weight, weight); !fits {
				result = &Result{FetchedAt: result.FetchedAt, Err: overweight()}
			}
		}
		now := time.Now()
		e.store(result, now)
		c.plan(e, now)
		return result, nil
	})
}

// plan sets the entry's timer. It needs e.mu held.
func (c *Cache) plan(e *entry, now time.Time) {
	at, due := e.nextFetch(now)
	switch {
	case !due:
		if e.timer != nil {
			e.timer.Stop()
		}
	case e.timer != nil:
		e.timer.Reset(at.Sub(now))
	default:
		e.timer = time.AfterFunc(at.Sub(now), func() {
			e.mu.Lock()
			last, dropped := e.last, e.dropped
			e.mu.Unlock()
			if !dropped {
				c.fetch(e, last)
			}
		})
	}
}

// Retain drops the readings of every metric but these, and closes the backends that none uses.
func (c *Cache) Retain(definitions []*config.Definition) {
	metrics, used := make(map[string]bool, len(definitions)), map[string]bool{}
	for _, d := range definitions {
		metrics[d.Digest] = true
		if d.Backend != nil {
			used[d.Backend.Digest] = true
		}
	}
	c.entries.Retain(func(e *entry) bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return metrics[e.job.Definition.Digest]
	})
	c.links.retain(used)
}

// Sweep forgets the queries that nobody has polled for a while.
func (c *Cache) Sweep() { c.entries.Sweep() }

// Len counts the entries.
func (c *Cache) Len() int { return c.entries.Len() }

// Health says how fetches from a backend have gone.
func (c *Cache) Health(backend *config.Backend) Health { return c.links.health(backend) }

// Close ends all fetches, and closes the backends.
func (c *Cache) Close() {
	c.end()
	c.Retain(nil)
}

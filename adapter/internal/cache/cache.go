// Package cache has a reading ready when its poll comes.
//
// It learns when each query is polled, and runs its job just ahead of the next poll. It merges
// identical jobs, and keeps polls from waiting on one that is bound to fail.
package cache

import (
	"context"
	"crypto/sha256"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/plumbline/plumbline/adapter/internal/pool"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
	"github.com/plumbline/plumbline/config"
)

// Bounds on the entries. A query that finds no room is still answered, by a fetch of its own.
const (
	MaxEntries          = backends.MaxQueries
	maxNamespaceEntries = 5_000
	maxTeamEntries      = 1_000
)

// Idle is how long a query is remembered after its last poll.
const Idle = 6 * time.Minute

// IdleAfterFirstPoll outlasts an HPA controller's first round over thousands of queries, each of which waits
// for its fetch. If they were forgotten before the second, every round would be as slow.
const IdleAfterFirstPoll = 20 * time.Minute

// idleAfterTimeout is longer still, as each timeout stretches the round by seconds, and only a query
// that is remembered can fail at once.
const idleAfterTimeout = time.Hour

// patience is how long a fetch that is likely to fail gets to prove otherwise, before polls are
// given the last failure. It goes on in the background.
const patience = 100 * time.Millisecond

// ShareOf is the part of the cache that a namespace's requests for a metric draw on.
func ShareOf(definition *config.Definition, namespace string) expiring.Share {
	if definition.Team {
		return expiring.Share{Owner: "team/" + definition.Scope, Limit: maxTeamEntries}
	}
	return expiring.Share{Owner: "namespace/" + namespace, Limit: maxNamespaceEntries}
}

// keyOf is a hash, so that an entry keeps no second copy of its query's text.
func keyOf(job pool.Job) string {
	d := job.Definition
	// Only under "reduce: each" does a large reading keep all its labels.
	each := strconv.FormatBool(d.Reduce == config.Each)
	sum := sha256.Sum256([]byte(strings.Join([]string{d.Backend.Digest, job.Team(), d.CacheFor.String(), d.MaxAge.String(), each, job.Query.Key()}, "\x00")))
	return string(sum[:])
}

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
	memory  *memory
	flights singleflight.Group
	pool    *pool.Pool
	// life ends all fetches on Close. They do not end with the poll that began them, because
	// others may be waiting for them too.
	life context.Context
	end  context.CancelFunc
}

// New returns an empty cache, whose jobs run in the pool.
func New(p *pool.Pool) *Cache {
	life, end := context.WithCancel(context.Background())
	c := &Cache{pool: p, memory: newMemory(), life: life, end: end}
	c.entries = expiring.NewTable(MaxEntries, func(e *entry) {
		e.drop(c.memory)
		c.order.remove(e)
	})
	return c
}

// Peek returns the latest result of a job, however old, or nil. It fetches nothing.
func (c *Cache) Peek(job pool.Job) *pool.Result {
	e, found := c.entries.Get(keyOf(job))
	if !found {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.last
}

// Get answers a poll.
func (c *Cache) Get(ctx context.Context, job pool.Job) (*pool.Result, Outcome) {
	key := keyOf(job)
	e, kept := c.entries.Use(key, ShareOf(job.Definition, job.Namespace), max(Idle, job.Definition.CacheFor),
		func() *entry { return &entry{key: key, job: job} })
	asked := time.Now()

	e.mu.Lock()
	e.job = job
	e.dropped = e.dropped || !kept
	result, outcome := e.last, Hit
	following := c.advance(e, asked)
	if result == nil || !asked.Before(e.expires) {
		timesOut, since := e.timesOut(), e.fetching
		e.mu.Unlock()
		done := c.fetch(e, result, nil)
		c.catchUp(following, asked)
		result, outcome = c.await(ctx, done, job, result, timesOut, since)
		e.mu.Lock()
	}
	now, first := time.Now(), e.polls.last.IsZero()
	e.polls.polled(asked, now)
	c.plan(e, now)
	e.mu.Unlock()

	if result.TimedOut() {
		c.entries.Extend(key, idleAfterTimeout)
	} else if first {
		c.entries.Extend(key, max(IdleAfterFirstPoll, job.Definition.CacheFor))
	}
	if !kept {
		outcome = Full
	}
	return result, outcome
}

// Renew replaces a reading that Get has just returned, by running a job for the same query whose
// Read may do more. Concurrent callers share one run, and nobody gets the result of a job that was
// given to Get. Fetches ahead of later polls still run the job of the latest Get.
func (c *Cache) Renew(ctx context.Context, job pool.Job, seen *pool.Result) *pool.Result {
	key := keyOf(job)
	e, kept := c.entries.Get(key)
	if !kept {
		e = &entry{key: key, job: job, dropped: true}
	}
	for {
		select {
		case fetched := <-c.fetch(e, seen, &job):
			if f := fetched.Val.(flight); f.renewed && f.result != seen {
				return f.result
			}
		case <-ctx.Done():
			return abandoned(job)
		}
	}
}

// await waits for a fetch. If it was already under way, it began at since.
func (c *Cache) await(
	ctx context.Context, done <-chan singleflight.Result, job pool.Job, last *pool.Result, timesOut bool, since time.Time,
) (*pool.Result, Outcome) {
	likely := c.pool.LikelyFailure(job)
	if timesOut {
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
		return fetched.Val.(flight).result, Miss
	case <-impatient:
		return likely, FailedFast
	case <-ctx.Done():
		return abandoned(job), Miss
	}
}

func abandoned(job pool.Job) *pool.Result {
	return &pool.Result{FetchedAt: time.Now(), Err: backends.Errorf(backends.BackendUnavailable,
		"make the query cheaper, or allow the request more time",
		"the request ended before backend %s answered", job.Definition.Backend.Name)}
}

// Retain drops the readings of every metric but these.
func (c *Cache) Retain(definitions []*config.Definition) {
	metrics := make(map[string]bool, len(definitions))
	for _, d := range definitions {
		metrics[d.Digest] = true
	}
	c.entries.Retain(func(e *entry) bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return metrics[e.job.Definition.Digest]
	})
}

// Sweep forgets the queries that nobody has polled for a while.
func (c *Cache) Sweep() { c.entries.Sweep() }

// Len counts the entries.
func (c *Cache) Len() int { return c.entries.Len() }

// Close ends all fetches.
func (c *Cache) Close() {
	c.end()
	c.Retain(nil)
}

// Package pool runs jobs on the open backends. It bounds how many run at once, and knows from the
// latest ones when the next is bound to fail.
package pool

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// Bounds on concurrent fetches from one backend. Queries that keep timing out have a semaphore of their
// own, so that they cannot crowd out the healthy ones.
const (
	maxFetches     = 256
	maxRetries     = 64
	maxTeamFetches = 8
)

// outageTTL is how long a failure to connect, or a run of timeouts, says anything about the next attempt.
const outageTTL = 30 * time.Second

// Health is how fetches from a backend have gone. A zero time means never.
type Health struct {
	LastSuccess, LastFailure time.Time
	// Err is the last failure.
	Err *backends.Error
}

// Pool holds the open backends, by digest. It is safe for concurrent use.
type Pool struct {
	env func(*config.Backend) backends.Env

	mu   sync.Mutex
	open map[string]*openBackend
	// wanted are the digests in the catalog. Any other backend closes with its last fetch.
	wanted map[string]bool
}

type openBackend struct {
	backend          backends.Backend
	fetches, retries *semaphore

	// Pool.mu guards the rest.
	users    int
	teams    map[string]*semaphore
	timeouts map[string]timeoutStreak
	health   Health
	// outage is the last result, if that was a failure to connect.
	outage *Result
}

// New returns a pool that opens each backend with the Env that env gives for it.
func New(env func(*config.Backend) backends.Env) *Pool {
	return &Pool{env: env, open: map[string]*openBackend{}}
}

// Run runs a job when its turn comes. For a query that keeps timing out, earlier is its last
// failure, which stands if there is no room to retry.
func (p *Pool) Run(ctx context.Context, job Job, earlier *backends.Error) *Result {
	b, limits := p.use(job, earlier != nil)
	defer p.release(job.Definition.Backend.Digest, b)

	result := &Result{}
	for _, limit := range limits {
		if !limit.acquire(ctx) {
			result.FetchedAt, result.Err = time.Now(), cmp.Or(earlier, crowded(job, cap(limit.slots)))
			return result
		}
		defer func() { limit.release(result.TimedOut()) }()
	}
	result.FetchedAt = time.Now()
	reading, keepFor, err := job.Read(ctx, b.backend)
	result.Reading, result.KeepFor, result.Err = reading, keepFor, backends.AsError(err)
	p.record(b, job, result.Err, earlier != nil)
	return result
}

func crowded(job Job, limit int) *backends.Error {
	failure := backends.Errorf(backends.BackendThrottled, "make the slow queries cheaper, or raise their cacheFor",
		"slow queries take up all %d concurrent fetches that this metric may share on backend %s", limit, job.Definition.Backend.Name)
	failure.Timeout = true
	return failure
}

// use returns the job's backend, and the semaphores that it must acquire, in order.
func (p *Pool) use(job Job, retry bool) (*openBackend, []*semaphore) {
	p.mu.Lock()
	defer p.mu.Unlock()
	backend := job.Definition.Backend
	b := p.open[backend.Digest]
	if b == nil {
		b = &openBackend{
			backend: backend.Settings.Open(p.env(backend)),
			fetches: newSemaphore(maxFetches), retries: newSemaphore(maxRetries),
			teams: map[string]*semaphore{}, timeouts: map[string]timeoutStreak{},
		}
		p.open[backend.Digest] = b
	}
	b.users++
	if job.Batched() {
		return b, nil
	}
	var limits []*semaphore
	if team := job.Team(); team != "" {
		if b.teams[team] == nil {
			b.teams[team] = newSemaphore(maxTeamFetches)
		}
		limits = append(limits, b.teams[team])
	}
	if retry {
		return b, append(limits, b.retries)
	}
	return b, append(limits, b.fetches)
}

func (p *Pool) release(digest string, b *openBackend) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b.users--
	p.closeIfUnwanted(digest, b)
}

// Retain closes the backends that none of these metrics uses, each once its last job has ended.
func (p *Pool) Retain(definitions []*config.Definition) {
	wanted := map[string]bool{}
	for _, d := range definitions {
		if d.Backend != nil {
			wanted[d.Backend.Digest] = true
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wanted = wanted
	for digest, b := range p.open {
		maps.DeleteFunc(b.timeouts, func(_ string, s timeoutStreak) bool { return time.Since(s.latest) >= outageTTL })
		p.closeIfUnwanted(digest, b)
	}
}

func (p *Pool) closeIfUnwanted(digest string, b *openBackend) {
	if b.users > 0 {
		return
	}
	clear(b.teams) // They are all empty, and namespaces come and go.
	if !p.wanted[digest] {
		delete(p.open, digest)
		b.backend.Close()
	}
}

func (p *Pool) record(b *openBackend, job Job, failure *backends.Error, retry bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	b.outage = nil
	switch scope := job.Definition.Scope; {
	case failure == nil || !failure.Timeout:
		delete(b.timeouts, scope)
	case retry: // It is known to be slow, and so is no news.
		b.timeouts[scope] = b.timeouts[scope].with("", now)
	default:
		b.timeouts[scope] = b.timeouts[scope].with(job.Query.Key(), now)
	}
	if failure == nil {
		b.health.LastSuccess = now
		return
	}
	b.health.LastFailure, b.health.Err = now, failure
	if failure.Unreachable {
		b.outage = &Result{Err: failure, FetchedAt: now}
	}
}

// LikelyFailure returns what a job's fetch will probably come to, going by the latest others, or nil.
func (p *Pool) LikelyFailure(job Job) *Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	backend := job.Definition.Backend
	switch b := p.open[backend.Digest]; {
	case b == nil:
	case b.outage != nil && time.Since(b.outage.FetchedAt) < outageTTL:
		return b.outage
	case b.timeouts[job.Definition.Scope].holds():
		failure := backends.Errorf(backends.BackendUnavailable, "check its load, and make the slow queries cheaper",
			"backend %s lets one query after another time out", backend.Name)
		failure.Timeout = true
		return &Result{Err: failure, FetchedAt: time.Now()}
	}
	return nil
}

// Health says how fetches from a backend have gone.
func (p *Pool) Health(backend *config.Backend) Health {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b := p.open[backend.Digest]; b != nil {
		return b.health
	}
	return Health{}
}

// Package pool runs jobs on the open backends. It bounds how many run at once, and knows from the
// latest ones when the next is bound to fail.
package pool

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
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
	env      func(*config.Backend) backends.Env
	panicked func(*config.Backend)

	mu   sync.Mutex
	open map[string]*openBackend
	// wanted are the digests in the catalog. Any other backend closes with its last fetch.
	wanted map[string]bool
}

type openBackend struct {
	backend backends.Backend

	// Pool.mu guards the rest.
	users int
	// semaphores are those that some job holds or waits for.
	semaphores map[limit]*semaphore
	streaks    streaks
	health     Health
	// outage is the last result, if that was a failure to connect.
	outage *Result
}

// New returns a pool that opens each backend with the Env that env gives for it, and calls panicked
// for each job that does.
func New(env func(*config.Backend) backends.Env, panicked func(*config.Backend)) *Pool {
	return &Pool{env: env, panicked: panicked, open: map[string]*openBackend{}}
}

// Run runs a job when its turn comes. For a query that keeps timing out, earlier is its last
// failure, which stands if there is no room to retry.
func (p *Pool) Run(ctx context.Context, job Job, earlier *backends.Error) *Result {
	b, semaphores := p.use(job, earlier != nil)
	defer p.release(job, b, semaphores)

	result := &Result{}
	for _, s := range semaphores {
		if !s.acquire(ctx) {
			result.FetchedAt, result.Err = time.Now(), cmp.Or(earlier, crowded(job, s.limit.width))
			return result
		}
		defer func() { s.release(result.TimedOut()) }()
	}
	result.FetchedAt = time.Now()
	reading, keepFor, err := read(ctx, job, b.backend)
	result.Reading, result.KeepFor, result.Err = reading, keepFor, backends.AsError(err)
	if result.Err != nil && result.Err.Panic != "" {
		klog.ErrorS(nil, "A fetch panicked", "metric", job.Definition.Name, "backend", job.Definition.Backend.Name, "panic", result.Err.Panic)
		p.panicked(job.Definition.Backend)
	}
	p.record(b, job, result.Err, earlier != nil)
	return result
}

func read(ctx context.Context, job Job, from backends.Backend) (_ backends.Reading, _ time.Duration, err error) {
	defer backends.Recover(&err)
	return job.Read(ctx, from, job.Earlier)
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
		b = &openBackend{backend: backend.Settings.Open(p.env(backend)), semaphores: map[limit]*semaphore{}, streaks: streaks{}}
		p.open[backend.Digest] = b
	}
	b.users++
	metric, _ := groupsOf(job)
	var semaphores []*semaphore
	for _, l := range limitsOf(job, retry || b.streaks.hangs(metric)) {
		if b.semaphores[l] == nil {
			b.semaphores[l] = newSemaphore(l)
		}
		b.semaphores[l].users++
		semaphores = append(semaphores, b.semaphores[l])
	}
	return b, semaphores
}

// release undoes use.
func (p *Pool) release(job Job, b *openBackend, semaphores []*semaphore) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range semaphores {
		if s.users--; s.users == 0 {
			delete(b.semaphores, s.limit)
		}
	}
	b.users--
	p.closeIfUnwanted(job.Definition.Backend.Digest, b)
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
		maps.DeleteFunc(b.streaks, func(_ group, s timeoutStreak) bool { return s.expired() })
		p.closeIfUnwanted(digest, b)
	}
}

func (p *Pool) closeIfUnwanted(digest string, b *openBackend) {
	if b.users == 0 && !p.wanted[digest] {
		delete(p.open, digest)
		b.backend.Close()
	}
}

func (p *Pool) record(b *openBackend, job Job, failure *backends.Error, retry bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	b.outage = nil
	if failure != nil && failure.Timeout {
		b.streaks.timedOut(job, retry)
	} else {
		b.streaks.answered(job)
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
	metric, scope := groupsOf(job)
	switch b := p.open[backend.Digest]; {
	case b == nil:
	case b.outage != nil && time.Since(b.outage.FetchedAt) < outageTTL:
		return b.outage
	case b.streaks.hangs(scope):
		return expectedTimeout("check its load, and make the slow queries cheaper", "backend %s lets one query after another time out", backend)
	case b.streaks.hangs(metric):
		return expectedTimeout("make the metric's query cheaper, and check the backend's load",
			"backend %s lets one query of this metric after another time out", backend)
	}
	return nil
}

func expectedTimeout(fix, seen string, backend *config.Backend) *Result {
	failure := backends.Errorf(backends.BackendUnavailable, fix, seen, backend.Name)
	failure.Timeout = true
	return &Result{Err: failure, FetchedAt: time.Now()}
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

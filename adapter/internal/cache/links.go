package cache

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// Bounds on concurrent fetches from one backend. Queries that keep timing out have a lane of their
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

// links are the open backends, by digest.
type links struct {
	env func(*config.Backend) backends.Env

	mu   sync.Mutex
	open map[string]*link
	// wanted are the digests in the catalog. Any other link closes with its last fetch.
	wanted map[string]bool
}

type link struct {
	backend          backends.Backend
	fetches, retries *lane

	// links.mu guards the rest.
	users  int
	teams  map[string]*lane
	stalls map[string]stall
	health Health
	// outage is the last result, if that was a failure to connect.
	outage *Result
}

func newLinks(env func(*config.Backend) backends.Env) *links {
	return &links{env: env, open: map[string]*link{}}
}

// fetch runs a job when its turn comes. For a query that keeps timing out, earlier is its last
// failure, which stands if there is no room to retry.
func (ls *links) fetch(ctx context.Context, job Job, earlier *backends.Error) *Result {
	l, lanes := ls.acquire(job, earlier != nil)
	defer ls.release(job.Definition.Backend.Digest, l)

	result := &Result{}
	for _, lane := range lanes {
		if !lane.enter(ctx) {
			result.FetchedAt, result.Err = time.Now(), cmp.Or(earlier, crowded(job, cap(lane.slots)))
			return result
		}
		defer func() { lane.leave(result.timedOut()) }()
	}
	result.FetchedAt = time.Now()
	reading, err := l.backend.Fetch(ctx, job.Query, backends.FetchOptions{})
	result.Reading, result.Err = reading, backends.AsError(err)
	ls.record(l, job, result.Err, earlier != nil)
	return result
}

func crowded(job Job, limit int) *backends.Error {
	failure := backends.Errorf(backends.BackendThrottled, "make the slow queries cheaper, or raise their cacheFor",
		"slow queries take up all %d concurrent fetches that this metric may share on backend %s", limit, job.Definition.Backend.Name)
	failure.Timeout = true
	return failure
}

// acquire returns the job's link, and the lanes that it must enter, in order.
func (ls *links) acquire(job Job, retry bool) (*link, []*lane) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	backend := job.Definition.Backend
	l := ls.open[backend.Digest]
	if l == nil {
		l = &link{
			backend: backend.Settings.Open(ls.env(backend)),
			fetches: newLane(maxFetches), retries: newLane(maxRetries),
			teams: map[string]*lane{}, stalls: map[string]stall{},
		}
		ls.open[backend.Digest] = l
	}
	l.users++
	if job.batched() {
		return l, nil
	}
	var lanes []*lane
	if team := job.team(); team != "" {
		if l.teams[team] == nil {
			l.teams[team] = newLane(maxTeamFetches)
		}
		lanes = append(lanes, l.teams[team])
	}
	if retry {
		return l, append(lanes, l.retries)
	}
	return l, append(lanes, l.fetches)
}

func (ls *links) release(digest string, l *link) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.users--
	ls.closeIfUnwanted(digest, l)
}

func (ls *links) retain(wanted map[string]bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.wanted = wanted
	for digest, l := range ls.open {
		maps.DeleteFunc(l.stalls, func(_ string, s stall) bool { return time.Since(s.latest) >= outageTTL })
		ls.closeIfUnwanted(digest, l)
	}
}

func (ls *links) closeIfUnwanted(digest string, l *link) {
	if l.users > 0 {
		return
	}
	clear(l.teams) // They are all empty, and namespaces come and go.
	if !ls.wanted[digest] {
		delete(ls.open, digest)
		l.backend.Close()
	}
}

func (ls *links) record(l *link, job Job, failure *backends.Error, retry bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	now := time.Now()
	l.outage = nil
	switch scope := job.Definition.Scope; {
	case failure == nil || !failure.Timeout:
		delete(l.stalls, scope)
	case retry: // It is known to be slow, and so is no news.
		l.stalls[scope] = l.stalls[scope].with("", now)
	default:
		l.stalls[scope] = l.stalls[scope].with(job.Query.Key(), now)
	}
	if failure == nil {
		l.health.LastSuccess = now
		return
	}
	l.health.LastFailure, l.health.Err = now, failure
	if failure.Unreachable {
		l.outage = &Result{Err: failure, FetchedAt: now}
	}
}

// likelyFailure returns what a job's fetch will probably come to, going by the latest others, or nil.
func (ls *links) likelyFailure(job Job) *Result {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	backend := job.Definition.Backend
	switch l := ls.open[backend.Digest]; {
	case l == nil:
	case l.outage != nil && time.Since(l.outage.FetchedAt) < outageTTL:
		return l.outage
	case l.stalls[job.Definition.Scope].holds():
		failure := backends.Errorf(backends.BackendUnavailable, "check its load, and make the slow queries cheaper",
			"backend %s lets one query after another time out", backend.Name)
		failure.Timeout = true
		return &Result{Err: failure, FetchedAt: time.Now()}
	}
	return nil
}

func (ls *links) health(backend *config.Backend) Health {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.open[backend.Digest]; l != nil {
		return l.health
	}
	return Health{}
}

package cloudwatch

import (
	"context"
	"maps"
	"time"
)

const (
	// These bound each of a share's caches. Callers choose selectors, and with them keys.
	maxRemembered     = 20_000
	maxTeamRemembered = 4_000
	// maxLookups bounds a share's places in the queue for one of the backend's rates, so that
	// shares take turns however much each has to ask.
	maxLookups = 4
	// shareLife is how long a share outlasts its last fetch.
	shareLife = time.Hour
)

// share is the part of a backend that works for one team, or for the administrator. Whatever a
// query can fill, slow down or fail lives here, so that it harms no other team.
type share struct {
	*backend
	// Diagnosis has a batcher of its own, so that it never holds up a reading.
	reads, probes *batcher
	trails        trails

	histories  memo[trail]
	units      memo[[]string]
	lookalikes memo[*finding]

	listTurns, statisticsTurns slots
	// used is guarded by the backend's lock.
	used time.Time
}

// shareOf returns a team's share, or the administrator's for "".
func (b *backend) shareOf(team string) *share {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shares[team] == nil {
		// Namespaces come and go.
		maps.DeleteFunc(b.shares, func(_ string, sh *share) bool { return time.Since(sh.used) > shareLife })
		limit := maxRemembered
		if team != "" {
			limit = maxTeamRemembered
		}
		b.shares[team] = newShare(b, limit)
	}
	b.shares[team].used = time.Now()
	return b.shares[team]
}

func newShare(b *backend, limit int) *share {
	return &share{
		backend: b,
		reads:   newBatcher(b.client, b.background, limit), probes: newBatcher(b.client, b.background, limit),
		trails:     trails{limit: limit},
		histories:  memo[trail]{background: b.background, limit: limit, ttl: 75 * time.Second},
		units:      memo[[]string]{background: b.background, limit: limit, ttl: 10 * time.Minute, grace: time.Hour},
		lookalikes: memo[*finding]{background: b.background, limit: limit, ttl: 5 * time.Minute, grace: time.Hour},
		listTurns:  make(slots, maxLookups), statisticsTurns: make(slots, maxLookups),
	}
}

// slots bounds the work under way by its capacity.
type slots chan struct{}

// take reports whether a slot came free in time. If so, the caller must free it again.
func (s slots) take(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s slots) free() { <-s }

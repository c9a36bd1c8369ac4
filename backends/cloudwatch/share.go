package cloudwatch

import (
	"context"
	"time"

	"github.com/plumbline/plumbline/backends/expiring"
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

	histories  *lookups[trail]
	units      *lookups[[]string]
	lookalikes *lookups[*finding]

	listTurns, statisticsTurns semaphore
}

func (b *backend) shareOf(t tenant) *share {
	sh, _ := b.shares.Use(t.namespace, expiring.Share{}, shareLife, func() *share {
		limit := maxRemembered
		if t.isTeam() {
			limit = maxTeamRemembered
		}
		return &share{
			backend: b,
			reads:   newBatcher(b.client, b.background, limit), probes: newBatcher(b.client, b.background, limit),
			trails:     trails{expiring.NewTable[trail](limit, nil)},
			histories:  newLookups[trail](b.background, limit, 75*time.Second, 0),
			units:      newLookups[[]string](b.background, limit, 10*time.Minute, time.Hour),
			lookalikes: newLookups[*finding](b.background, limit, 5*time.Minute, time.Hour),
			listTurns:  make(semaphore, maxLookups), statisticsTurns: make(semaphore, maxLookups),
		}
	})
	return sh
}

// semaphore bounds the work under way by its capacity.
type semaphore chan struct{}

// take reports whether a slot came free in time. If so, the caller must free it again.
func (s semaphore) take(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s semaphore) free() { <-s }

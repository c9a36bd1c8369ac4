package cloudwatch

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

const (
	// These bound each of a share's tables, whose keys callers can multiply with selectors.
	maxRemembered     = backends.MaxQueries
	maxTeamRemembered = 4_000
	// maxLookups bounds how many of a share's lookups wait for one of the backend's rate limits, so that
	// a share with many lookups does not starve the others.
	maxLookups = 4
	// shareLife is how long a share outlasts its last fetch.
	shareLife = time.Hour
)

// share is the part of a backend that works for one team, or for the administrator. Whatever a
// query can fill, slow down or fail lives here, so that it harms no other team.
type share struct {
	*backend
	// The reads that explain an empty source have a batcher of their own, so they hold up no value.
	reads, probes *batcher
	histories     *expiring.Table[history]
	snapshots     *expiring.Table[snapshots]
	searches      *lookups[history]
	units         *lookups[[]string]

	listSlots, statisticsSlots *semaphore.Weighted
}

func (b *backend) shareOf(t tenant) *share {
	sh, _ := b.shares.Use(t.namespace, expiring.Share{}, shareLife, func() *share { return b.newShare(t) })
	return sh
}

func (b *backend) newShare(t tenant) *share {
	limit := maxRemembered
	if t.isTeam() {
		limit = maxTeamRemembered
	}
	return &share{
		backend: b,
		reads:   newBatcher(b.client, b.background, limit), probes: newBatcher(b.client, b.background, limit),
		histories: expiring.NewTable[history](limit, nil), snapshots: expiring.NewTable[snapshots](limit, nil),
		searches:  newLookups[history](b.background, limit, 75*time.Second, 0),
		units:     newLookups[[]string](b.background, limit, 10*time.Minute, time.Hour),
		listSlots: semaphore.NewWeighted(maxLookups), statisticsSlots: semaphore.NewWeighted(maxLookups),
	}
}

func (sh *share) read(ctx context.Context, m metric, w window) (result, error) {
	return sh.reads.read(ctx, m, w)
}

func (sh *share) evaluate(ctx context.Context, d dataCall) (map[string][]*result, error) {
	return sh.client.getData(ctx, d)
}

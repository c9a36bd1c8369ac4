package cache

import (
	"slices"
	"sync"

	"github.com/plumbline/plumbline/backends"
)

// Bounds on the memory of the readings. All teams together get half of it.
const (
	maxBytes     = 192 << 20
	maxTeamBytes = 32 << 20
	// Readings below freeBytes are not counted, so that an ordinary metric is never refused. The
	// number of entries bounds those.
	freeBytes = 2 << 10
)

// budget counts the bytes of the readings that entries hold.
type budget struct {
	mu         sync.Mutex
	all, teams int
	byTeam     map[string]int
}

// exchange gives back what was held and takes what is wanted, or nothing if that does not fit.
func (b *budget) exchange(team string, held, wanted int) (taken int, fits bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(team, -held)
	if b.all+wanted > maxBytes || (team != "" && (b.teams+wanted > maxBytes/2 || b.byTeam[team]+wanted > maxTeamBytes)) {
		return 0, false
	}
	b.add(team, wanted)
	return wanted, true
}

func (b *budget) add(team string, bytes int) {
	b.all += bytes
	if team == "" {
		return
	}
	b.teams += bytes
	if b.byTeam[team] += bytes; b.byTeam[team] == 0 {
		delete(b.byTeam, team)
	}
}

// Small reports whether a reading is too small to count against the budget.
func Small(reading *backends.Reading) bool { return weigh(reading) == 0 }

// weigh estimates the memory of a reading's series, and is zero below freeBytes.
func weigh(reading *backends.Reading) int {
	const perSeries, perLabel, perSamples, perPoint = 64, 48, 320, 24
	bytes, all := 0, reading.Series
	if reading.EarlierAudit != nil {
		all = slices.Concat(all, reading.EarlierAudit.Series)
	}
	for _, series := range all {
		bytes += perSeries
		for _, label := range series.Labels {
			bytes += perLabel + len(label.Name) + len(label.Value)
		}
	}
	for _, input := range reading.Inputs {
		bytes += perSamples * max(len(input.Samples)-1, 0)
	}
	if reading.Periods != nil {
		for _, result := range reading.Periods.Results {
			bytes += perSeries + perPoint*len(result.Points)
		}
	}
	if reading.ZeroIf != nil {
		bytes += perSeries * len(reading.ZeroIf.Objects)
	}
	if bytes < freeBytes {
		return 0
	}
	return bytes
}

func overweight() *backends.Error {
	return backends.Errorf(backends.BadQuery, "aggregate the largest queries, as with sum(), so that they return fewer series",
		"large results take up all the memory that this metric may share")
}

package cache

import (
	"slices"
	"sync"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config/budget"
)

// Bounds on the memory of the readings.
const (
	maxBytes, maxTeamsBytes = 192 << 20, 128 << 20
	// Readings below freeBytes are not counted, so that an ordinary metric is never refused. The
	// number of entries bounds those.
	freeBytes = 2 << 10
)

// memory counts the bytes of the readings that entries hold.
type memory struct {
	mu     sync.Mutex
	all    int
	teams  *budget.Budget
	byTeam map[string]int
}

func newMemory() *memory {
	return &memory{teams: budget.New(maxTeamsBytes), byTeam: map[string]int{}}
}

// exchange gives back what was held and takes what is wanted, or nothing if that does not fit.
func (m *memory) exchange(team string, held, wanted int) (taken int, fits bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(team, -held)
	if !m.add(team, wanted) {
		return 0, false
	}
	return wanted, true
}

func (m *memory) add(team string, bytes int) (fits bool) {
	before := m.byTeam[team]
	if m.all+bytes > maxBytes || (team != "" && !m.teams.Resize(before, before+bytes)) {
		return false
	}
	m.all += bytes
	if m.byTeam[team] += bytes; m.byTeam[team] == 0 {
		delete(m.byTeam, team)
	}
	return true
}

// Small reports whether a reading is too small for its memory to be counted.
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

package cloudwatch

import (
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

// snapshot is the periods of a result that one fetch saw while they were not yet settled.
type snapshot struct {
	// settled and newest are the ends of the newest period that was settled, and that had ended.
	settled, newest int64
	byLabels        map[string]backends.Points
}

// snapshots are a query's latest snapshot, and the last one made before a later period had ended.
type snapshots struct{ latest, earlier snapshot }

// compare sets each point's Added. It reports false if there is no earlier fetch to compare with.
func (sh *share) compare(q *query, now time.Time, results []backends.Timeline) bool {
	known, _ := sh.snapshots.Get(q.key)
	latest := snapshot{now.Add(-q.delay).Truncate(q.period).Unix(), now.Truncate(q.period).Unix(), make(map[string]backends.Points, len(results))}
	if latest.newest != known.latest.newest {
		known.earlier = known.latest
	}
	for i, r := range results {
		// Other queries share the points of a batched read.
		points, labels := slices.Clone(r.Points), r.Labels.String()
		for j, p := range points {
			if p.End > known.earlier.settled && p.End <= known.earlier.newest {
				before, _ := known.earlier.byLabels[labels].At(p.End)
				points[j].Added = p.Value - before.Value
			}
		}
		results[i].Points = points
		latest.byLabels[labels] = slices.Clone(points[:len(points)-len(points.UpTo(latest.settled))])
	}
	known.latest = latest
	sh.snapshots.Set(q.key, expiring.Share{}, q.period+max(q.delay, 2*time.Minute), known)
	return known.earlier.newest != 0
}

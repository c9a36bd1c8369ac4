package cloudwatch

import (
	"time"

	"github.com/plumbline/plumbline/backends/expiring"
)

// trail is what is known of an empty source's past. It is kept from fetch to fetch, and holds for as
// long as their windows overlap, since then no datapoint can have come and gone unseen.
type trail struct {
	// last is the newest datapoint in the source's own unit.
	last point
	// searched is when last was found, on the adapter's clock. It is zero if nobody has looked.
	searched time.Time
	// covered is the end of the newest window.
	covered time.Time
	// suspect is true if there may be datapoints after last, in another unit.
	suspect bool
	// barren is true if there are samples, but the statistic has no value for them.
	barren bool
}

// follow takes the newest point of a read in the source's own unit.
func (t *trail) follow(newest point) {
	if newest.end > t.last.end {
		*t = trail{}
	}
	if newest.end != 0 && newest.end >= t.last.end {
		t.last, t.searched = newest, time.Now()
	}
}

// trails holds the trail of each source that was empty at its last fetch.
type trails struct{ *expiring.Table[trail] }

// get returns a trail, if a window carries it on, with some overlap for datapoints that come late.
func (ts trails) get(key string, w window) (trail, bool) {
	kept, ok := ts.Get(key)
	if !ok || kept.covered.After(w.end) || kept.covered.Sub(w.start) < w.length()/4 {
		return trail{}, false
	}
	return kept, true
}

func (ts trails) put(key string, t trail) { ts.Set(key, expiring.Share{}, 30*time.Minute, t) }

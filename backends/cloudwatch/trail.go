package cloudwatch

import (
	"maps"
	"sync"
	"time"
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
type trails struct {
	limit int

	mu    sync.Mutex
	byKey map[string]keptTrail
	swept time.Time
}

type keptTrail struct {
	trail
	at time.Time
}

// get returns a trail, if a window carries it on, with some overlap for datapoints that come late.
func (ts *trails) get(key string, w window) (trail, bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	kept, ok := ts.byKey[key]
	if !ok || kept.covered.After(w.end) || kept.covered.Sub(w.start) < w.length()/4 {
		return trail{}, false
	}
	return kept.trail, true
}

func (ts *trails) put(key string, t trail) {
	const unused = 30 * time.Minute
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.byKey == nil {
		ts.byKey = map[string]keptTrail{}
	}
	if time.Since(ts.swept) > time.Minute {
		maps.DeleteFunc(ts.byKey, func(_ string, kept keptTrail) bool { return time.Since(kept.at) > unused })
		ts.swept = time.Now()
	}
	if _, known := ts.byKey[key]; known || len(ts.byKey) < ts.limit {
		ts.byKey[key] = keptTrail{t, time.Now()}
	}
}

func (ts *trails) drop(key string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	delete(ts.byKey, key)
}

package cache

import (
	"container/list"
	"sync"
	"time"
)

// readAhead is how many queries are fetched along with one whose poll came late.
// It leaves part of a backend's concurrent fetches to other polls.
const readAhead = 192

// behindFor is how long after a late poll the controller counts as behind.
const behindFor = 3 * time.Second

// order is the entries, by when each was last polled.
//
// After a restart every poll waits for its fetch, and with many metrics the HPA controller falls
// behind. Its polls then come too late for the readings that were fetched for them, so it would
// never catch up. But it works through a queue, and asks in the same order as the time before.
type order struct {
	mu     sync.Mutex
	polled list.List
	// lastLate is when the latest poll came that was late.
	lastLate time.Time
}

// advance moves an entry to the end, and returns up to n that were polled next after it.
func (o *order) advance(e *entry, n int) []*entry {
	o.mu.Lock()
	defer o.mu.Unlock()
	if e.place == nil {
		e.place = o.polled.PushBack(e)
		return nil
	}
	var following []*entry
	for next := e.place.Next(); next != nil && len(following) < n; next = next.Next() {
		following = append(following, next.Value.(*entry))
	}
	o.polled.MoveToBack(e.place)
	return following
}

func (o *order) noteLate(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lastLate = now
}

// behind reports whether late polls keep coming, as they do while the controller works off a queue.
func (o *order) behind(now time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return now.Sub(o.lastLate) < behindFor
}

func (o *order) remove(e *entry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if e.place != nil {
		o.polled.Remove(e.place)
	}
}

// Package history remembers how each request was answered lately. No answer depends on it.
package history

import (
	"slices"
	"sync"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

const (
	// maxPoints is ten minutes of an HPA's polls.
	maxPoints = 40
	// minStep keeps eager callers from pushing the points out. A change of reason always makes a point.
	minStep     = 5 * time.Second
	maxFailures = 5
)

// Record is what is known of one request. It is immutable.
type Record[T any] struct {
	// Latest describes the last answer.
	Latest T
	points []packedPoint
	// Failures are kept apart from Points, so that no number of successes pushes them out. The
	// oldest comes first.
	Failures []Failure
}

// Points are the last answers, oldest first.
func (r *Record[T]) Points() []Point {
	points := make([]Point, len(r.points))
	for i, packed := range r.points {
		points[i] = packed.unpack()
	}
	return points
}

// Failure is an unbroken run of answers that failed for one reason.
type Failure struct {
	First, Last time.Time
	// Err is that of the last of them.
	Err *backends.Error
}

// History holds a record for each request. It is safe for concurrent use.
type History[T any] struct {
	idle time.Duration
	// adding is held while a record is replaced by its successor.
	adding  sync.Mutex
	records *expiring.Table[*Record[T]]
}

// New returns a history of at most limit requests, each forgotten idle after its last answer.
func New[T any](limit int, idle time.Duration) *History[T] {
	return &History[T]{idle: idle, records: expiring.NewTable[*Record[T]](limit, nil)}
}

// Latest describes the last answer to a request, and is zero if none is known.
func (h *History[T]) Latest(key string) (latest T) {
	if record, found := h.records.Get(key); found {
		return record.Latest
	}
	return latest
}

// Add records an answer, unless the history or the share is full. The failure is nil for a value.
func (h *History[T]) Add(key string, share expiring.Share, latest T, point Point, failure *backends.Error) (kept bool) {
	h.adding.Lock()
	defer h.adding.Unlock()
	next := Record[T]{Latest: latest}
	var last Point
	if record, found := h.records.Get(key); found {
		next.points, next.Failures, last = record.points, record.Failures, record.points[len(record.points)-1].unpack()
	}
	if last.Time.IsZero() || last.Reason != point.Reason || last.AtLeast != point.AtLeast || point.Time.Sub(last.Time) >= minStep {
		next.points = appendCopy(next.points, point.pack(), maxPoints)
	}
	if failure != nil {
		run := Failure{First: point.Time, Last: point.Time, Err: failure}
		if newest := len(next.Failures) - 1; last.Reason == point.Reason {
			run.First, next.Failures = next.Failures[newest].First, next.Failures[:newest]
		}
		next.Failures = appendCopy(next.Failures, run, maxFailures)
	}
	return h.records.Set(key, share, h.idle, &next)
}

// appendCopy returns the last limit of the items and one more, and leaves the given slice as it is.
func appendCopy[E any](items []E, item E, limit int) []E {
	return slices.Concat(items[max(0, len(items)+1-limit):], []E{item})
}

// Records returns them all, in no order.
func (h *History[T]) Records() []*Record[T] { return h.records.Values() }

// Retain forgets the requests whose last answer keep does not accept.
func (h *History[T]) Retain(keep func(T) bool) {
	h.records.Retain(func(record *Record[T]) bool { return keep(record.Latest) })
}

// Sweep frees the records that have expired.
func (h *History[T]) Sweep() { h.records.Sweep() }

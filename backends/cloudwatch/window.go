package cloudwatch

import (
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// window is a whole number of periods. CloudWatch counts its buckets from the start of a call's
// range, so both ends lie on the clock's multiples of the period.
type window struct{ start, end time.Time }

func (w window) length() time.Duration { return w.end.Sub(w.start) }

// widened returns the least window of whole periods that holds this one.
func (w window) widened(period time.Duration) window {
	return window{w.start.Truncate(period), w.end.Add(period - 1).Truncate(period)}
}

func (w window) union(other window) window {
	if other.start.Before(w.start) {
		w.start = other.start
	}
	if other.end.After(w.end) {
		w.end = other.end
	}
	return w
}

// settled is the end of the newest settled period.
func (f *fetch) settled() time.Time { return f.now.Add(-f.query.delay).Truncate(f.query.period) }

// recentStart is maxAge before the newest settled period, and enough earlier to see a metric stop.
func (f *fetch) recentStart() time.Time {
	q := f.query
	margin := max(2*q.period, 3*time.Minute)
	if q.period >= time.Minute && slices.ContainsFunc(q.sources, func(s source) bool { return s.proof.is(backends.LastWasZero) }) {
		// A queue that wakes reports late, and those datapoints must not slip behind the window.
		margin = max(margin, time.Hour)
	}
	return f.settled().Add(-q.maxAge - margin)
}

// window returns the periods that are read. A read is billed by the metric, however many there are.
func (f *fetch) window() window {
	q, start := f.query, f.recentStart()
	if e := q.expression; e != nil && e.hasMembers {
		steady, silent := backends.MemberSpans(q.period)
		start = slices.MinFunc([]time.Time{start, f.settled().Add(-steady - silent)}, time.Time.Compare)
	}
	return window{start.Truncate(max(q.period, time.Minute)), f.now.Add(-q.valueDelay).Truncate(q.period)}
}

// windowOf is window, except for a zeroIf metric, which has a period of its own.
func (f *fetch) windowOf(s *source) window {
	if s.id != "" || f.query.expression == nil && s == &f.query.sources[0] {
		return f.window()
	}
	start := f.now.Add(-f.query.delay - f.query.maxAge - max(2*s.period, 3*time.Minute))
	return window{start.Truncate(max(s.period, time.Minute)), f.now.Truncate(s.period)}
}

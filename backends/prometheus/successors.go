package prometheus

import (
	"maps"
	"slices"
	"time"

	"github.com/prometheus/prometheus/promql/parser"
)

// A silent series has been replaced if there are as many series reporting now as there were before it
// stopped. A rollout starts successors early, so the count from before leaves out series that were new.

// successorLeads are how long before a series stops its successor may have started. The shorter ones
// serve where the source has no samples that early.
var successorLeads = [...]time.Duration{time.Minute, 10 * time.Second, 0}

func (f *fetch) askSuccessors(s *source) {
	if len(s.history.stops) == 0 {
		return
	}
	resolution := f.resolution(s)
	// A fixed time keeps the text of a probe the same from poll to poll, so a replay reads it once.
	at := func(age time.Duration) *parser.VectorSelector {
		pinned := s.selector(0)
		pinned.OriginalOffset, pinned.Timestamp = 0, new(f.at.Add(-s.offset-age).UnixMilli())
		return pinned
	}
	count := func(series parser.Expr, age time.Duration) map[group]int {
		// A series that had stopped before then was replaced earlier and would count twice, unless it is back.
		// One that is scraped less often has not stopped, although its newest sample may be older.
		there := chain(parser.LAND, series, lastWithin(s.selector(0), max(age+resolution, f.longestPause(s))))
		counts := map[group]int{}
		f.ask(f.grouped(parser.COUNT, s, there, jobLabel, instanceLabel), func(r row) { counts[f.groupOf(s, r)] = int(r.value) })
		return counts
	}
	// Series that stop together have their last samples spread over a scrape interval.
	together := f.maxAge / 4
	moments := batchesOfStops(s.history.stops, together)
	for i, lead := range successorLeads {
		s.history.beforeFirst[i] = count(at(moments[0]-resolution+lead), moments[0])
	}
	for _, age := range moments {
		// A series that had just come back from failed scrapes was not new.
		before, hourBefore := at(age-resolution+successorLeads[0]), subquery(s.selector(-s.offset), targetMemory, serverLookback)
		hourBefore.Timestamp = before.Timestamp
		series := chain(parser.LOR, before, call("last_over_time", hourBefore))
		if age > together {
			// A new series that stopped then is no successor.
			series = chain(parser.LOR, series, chain(parser.LUNLESS, at(age-resolution+successorLeads[1]), lastWithin(at(age-together-f.maxAge), f.maxAge)))
		}
		s.history.beforeLater = append(s.history.beforeLater, count(series, age))
	}
}

// batchesOfStops returns the age of each batch of series that stopped together, oldest first. The source may
// have grown between any two, so no one of them speaks for another.
func batchesOfStops(stops []time.Duration, together time.Duration) (batches []time.Duration) {
	// Each batch takes a probe. The default maxAge cannot give more than this many.
	const most = 30
	together = max(together, (slices.Max(stops)-slices.Min(stops))/most)
	for _, age := range slices.Backward(slices.Sorted(slices.Values(stops))) {
		if len(batches) == 0 || batches[len(batches)-1]-age > together {
			batches = append(batches, age)
		}
	}
	return batches
}

func (f *fetch) countSuccessors(s *source) {
	missing := map[string]int{}
	for _, before := range slices.Backward(s.history.beforeFirst[:]) {
		maps.Copy(missing, f.missingSince(s, before)) // The longest lead that finds an object decides.
	}
	for _, before := range s.history.beforeLater {
		for object, series := range f.missingSince(s, before) {
			missing[object] = max(missing[object], series)
		}
	}
	for object, series := range missing {
		silent := &s.of(object).Silent
		silent.Replaced = silent.Series - min(max(series, 0), silent.Series)
	}
}

// turnover compares an object's series now with those at an earlier moment.
type turnover struct {
	series, targets int
	// missing counts the series that the targets which go on have lost.
	missing int
}

// missingSince says how many fewer series each object has now than in an earlier count.
func (f *fetch) missingSince(s *source, before map[group]int) map[string]int {
	changes := map[string]*turnover{}
	for key, series := range before {
		if changes[key.object] == nil {
			changes[key.object] = &turnover{}
		}
		change, reporting := changes[key.object], s.groups[key].within(f.pause(s, key))
		change.series += series
		if reporting > 0 {
			change.missing += max(series-reporting, 0)
		} else {
			change.targets++
		}
	}
	for key, g := range s.groups {
		if change := changes[key.object]; change != nil && before[key] == 0 && g.within(f.pause(s, key)) > 0 {
			change.targets--
		}
	}
	missing := make(map[string]int, len(changes))
	for object, change := range changes {
		missing[object] = change.series - s.of(object).Silent.Reporting
		// A new target replaces an old one, even before it has as many series.
		if change.targets <= 0 {
			missing[object] = min(missing[object], change.missing)
		}
	}
	return missing
}

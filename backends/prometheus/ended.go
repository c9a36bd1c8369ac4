package prometheus

import (
	"slices"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

// markerStep is about a scrape interval, since a series shows only until its stale marker.
const markerStep = 15 * time.Second

// askEndedSeries asks about the series that have ended or just begun, where they can affect the answer:
// by a range that holds their samples, or by an absence that reads as 0.
func (f *fetch) askEndedSeries(s *source) {
	if s.pinned || s.negated {
		return
	}
	selector, lacking := s.selector(0), f.mayLackLiveSeries(s)
	if lacking && s.ranged() {
		f.askByObject(parser.COUNT, s, lastWithin(s.selector(s.lag), s.window()), func(facts *backends.Samples, series float64) {
			facts.InRange = int(series)
		})
		s.history.recent = map[string]bool{}
		f.ask(f.grouped(parser.GROUP, s, lastWithin(selector, max(f.freshAge(), time.Millisecond))), func(r row) {
			s.history.recent[f.groupOf(s, r).object] = true
		})
	}
	if !s.needsAudit() {
		return
	}
	readsZero := len(f.result.Series) == 0 || slices.ContainsFunc(f.result.Series, func(series backends.Series) bool { return !(series.Value > 0) })
	if s.isCounter() {
		if readsZero && s.accumulates() && s.total(live) > 0 {
			appeared := chain(parser.LUNLESS, chain(parser.GTR, s.selector(s.lag), number(0)), s.selector(s.lag+s.span*9/10))
			f.askByObject(parser.COUNT, s, appeared, func(facts *backends.Samples, series float64) { facts.Appeared = int(series) })
		}
		return
	}
	if lacking || readsZero {
		ended := byName(parser.LUNLESS, chain(parser.NEQ, lastWithin(selector, f.maxAge), number(0)), selector)
		f.askByObject(parser.COUNT, s, ended, func(facts *backends.Samples, series float64) { facts.JustEnded = int(series) })
	}
	switch {
	case s.total(live) == 0:
		f.ask(aggregate(parser.GROUP, lastWithin(selector, gaugeMemory)), func(row) { s.history.seenWithinHour = true })
	case lacking, len(f.result.Series) == 0 && f.zeroIf != nil:
		s.history.seenWithinHour = true
	}
}

// mayLackLiveSeries reports whether the answer may speak for an object that has no live series here.
func (f *fetch) mayLackLiveSeries(s *source) bool {
	lacks := func(object string) bool { return s.facts[object] == nil || s.facts[object].Live == 0 }
	if !s.perObject {
		return lacks("")
	}
	if proof := f.result.ZeroIf; proof != nil && proof.Objects == nil {
		return true
	} else if proof != nil {
		for object := range proof.Objects {
			if lacks(object) {
				return true
			}
		}
	}
	return slices.ContainsFunc(f.result.Series, func(series backends.Series) bool {
		return lacks(series.Labels.Object(f.query.template.objectLabel))
	})
}

// askEndTimes times the series that ended within maxAge, which their range still reads.
func (f *fetch) askEndTimes(s *source) {
	wanted := false
	for object := range s.history.recent {
		if facts := s.of(object); facts.Live == 0 {
			// Until they are timed, they are as old as they can be.
			facts.Ended, wanted = f.at.Add(f.resolution(s)-f.freshAge()), true
		}
	}
	if !wanted || !s.timed() {
		return
	}
	times := call("max_over_time", subquery(call("timestamp", s.selector(0)), f.maxAge, max(min(markerStep, f.maxAge/8), time.Millisecond)))
	f.askByObject(parser.MAX, s, times, func(facts *backends.Samples, seconds float64) {
		if ended := unixTime(seconds).Add(s.offset); !facts.Ended.IsZero() && ended.After(facts.Ended) {
			facts.Ended = ended
		}
	})
}

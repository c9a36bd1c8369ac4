package prometheus

import (
	"slices"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

// serverLookback is how far back an instant selector looks on a server left at its default.
const serverLookback = 5 * time.Minute

// Between audits, a lag is followed once it has grown by one part in lagGrowthPart of the range.
const lagGrowthPart = 30

// adjust sets each source's adjustment by its ages, and reports whether the query must be read again.
// A query over healthy series has none, and is sent as written.
func (f *fetch) adjust() (again bool) {
	for _, s := range f.sources {
		was := s.adjustment
		s.lookback = f.wantedLookback(s)
		if f.audited {
			s.lag = f.wantedLag(s)
		} else if newest := s.newestAge(); s.lag != 0 && newest <= f.freshAge() && newest-f.resolution(s) > s.lag+s.span/lagGrowthPart {
			s.lag = newest - f.resolution(s)
		}
		// A lookback that is no longer needed did no harm.
		again = again || s.lag != was.lag || (s.lookback != was.lookback && s.lookback != 0)
	}
	return again
}

// wantedLookback makes maxAge an instant selector's lookback, where that changes what it selects.
func (f *fetch) wantedLookback(s *source) time.Duration {
	switch {
	case f.maxAge > serverLookback && !f.audited:
		return s.lookback
	case f.maxAge > serverLookback && s.history.withinMaxAge > s.total(live), f.maxAge > serverLookback && s.lookback != 0 && s.hasOutlived():
		return f.maxAge
	case s.span == 0 && s.total(old) > 0:
		// A server that evaluates in the past does so by a slightly different time at each call.
		if s.lookback != 0 && (s.lookback-f.freshAge()).Abs() <= time.Second {
			return s.lookback
		}
		return max(f.freshAge().Round(f.resolution(s)), time.Millisecond)
	}
	return 0
}

func (s *source) hasOutlived() bool {
	for _, g := range s.groups {
		if g.count(serverLookback, anyAge) > 0 {
			return true
		}
	}
	return false
}

// wantedLag moves a range back to end at its newest sample, if that is fresh but the next are overdue. Otherwise
// the samples that have yet to arrive would count as a fall in load.
func (f *fetch) wantedLag(s *source) time.Duration {
	newest := s.newestAge()
	if s.span == 0 || s.role != backends.InValue || s.negated || s.function == "present_over_time" || newest > f.freshAge() {
		return 0
	}
	overdue := s.span
	if s.countsSamples() {
		interval := s.longestInterval()
		overdue = min(withSlack(interval), max(s.span-interval, interval))
	}
	// Targets are scraped in turn, so a short lag makes only the earlier ones overdue.
	late := false
	for _, g := range s.groups {
		late = late || g.count(overdue, min(newest+overdue, f.freshAge())) > 0
	}
	if newest <= overdue && (!late || newest <= f.resolution(s)) {
		return 0
	}
	// The sample may be younger by the rounding of its time, and must stay in the range.
	return newest - f.resolution(s)
}

// withSlack is how long after a sample the next may come before Prometheus stops extrapolating a rate.
func withSlack(interval time.Duration) time.Duration { return interval + interval/10 }

func (f *fetch) isAdjusted() bool {
	return slices.ContainsFunc(f.sources, func(s *source) bool { return s.adjustment != adjustment{} })
}

// adjusted returns e with each source's adjustment applied.
func (f *fetch) adjusted(e parser.Expr) parser.Expr {
	if !f.isAdjusted() {
		return e
	}
	adjustmentOf := func(node parser.Expr) (*parser.VectorSelector, adjustment) {
		selector, _ := unparen(node).(*parser.VectorSelector)
		if i := slices.IndexFunc(f.sources, func(s *source) bool { return s.node == selector }); i >= 0 {
			return selector, f.sources[i].adjustment
		}
		return nil, adjustment{}
	}
	return rewrite(e, func(node parser.Expr) parser.Expr {
		switch n := node.(type) {
		case *parser.MatrixSelector:
			moved := *n
			if selector, a := adjustmentOf(n.VectorSelector); a.lag != 0 {
				earlier := *selector
				earlier.OriginalOffset, earlier.OriginalOffsetExpr = offsetOf(selector.OriginalOffset, selector.OriginalOffsetExpr)+a.lag, nil
				moved.VectorSelector = &earlier
			}
			return &moved
		case *parser.VectorSelector:
			if _, a := adjustmentOf(n); a.lookback != 0 {
				return selectWithin(n, a.lookback)
			}
		case *parser.Call:
			if len(n.Args) == 1 {
				if selector, a := adjustmentOf(n.Args[0]); a.lookback != 0 {
					return callWithin(n, selector, a.lookback)
				}
			}
		}
		return nil
	})
}

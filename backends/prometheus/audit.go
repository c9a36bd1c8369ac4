package prometheus

import (
	"context"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

// An audit asks what may be missing from each source. Its first probes travel with the value, and over
// healthy series they are all that it sends. Each later round asks only what the answers so far call for.

// needsAudit is false where series that are missing cannot lower the value.
func (s *source) needsAudit() bool { return s.role != backends.InCheck && !s.negated && !s.pinned }

func (f *fetch) beginAudit(s *source) {
	if f.maxAge > serverLookback {
		f.ask(aggregate(parser.COUNT, lastWithin(s.selector(0), f.maxAge)), func(r row) { s.history.withinMaxAge = int(r.value) })
	}
	if s.needsAudit() {
		f.askEarlierSeries(s)
		f.askSampleCounts(s)
		f.askFailingTargets(s)
		f.askGateway(s)
	}
}

// round lists steps that need the answers to earlier rounds only, so that their probes share a call.
type round []func(*source)

// audit makes the later rounds, for sources that have been observed.
func (f *fetch) audit(ctx context.Context, sources []*source) error {
	if err := f.askInRounds(ctx, sources, round{f.askAgainForNewJobs}, round{f.askFailingExporters, f.askSlowerTargets, f.askWhoWasDown}); err != nil {
		return err
	}
	for _, s := range sources {
		f.askEndedSeries(s) // The sources of checks need this too.
	}
	return f.askInRounds(ctx, sources,
		round{f.shareFailing, f.askSilentSeries, f.askFill, f.askSubqueryStart, f.askWhatTargetsFed, f.askFirstScrapes, f.askPushTimes, f.askOutage},
		round{f.askSuccessors, f.askSilentLoad, f.askSilentGauges, f.askEndTimes, f.askWhatExportersFed, f.askLiveLoad, f.askLoadAtFailure, f.askUnevenness},
		round{f.countSuccessors, f.countTargets, f.rememberJobs})
}

func (f *fetch) askInRounds(ctx context.Context, sources []*source, rounds ...round) error {
	for _, steps := range rounds {
		for _, s := range sources {
			for _, step := range steps {
				if s.needsAudit() {
					step(s)
				}
			}
		}
		if err := f.flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// askLiveLoad asks what the missing series are to be weighed against.
func (f *fetch) askLiveLoad(s *source) {
	missing := s.total(func(facts *backends.Samples) int {
		if facts.Live == 0 {
			return 0
		}
		if facts.Fill != nil && facts.Fill.Thin > 0 {
			return 1
		}
		return facts.Silent.Series
	})
	if missing == 0 && !slices.ContainsFunc(s.failing, func(t failingTarget) bool { return len(t.fed) > 0 }) {
		return
	}
	reporting := s.sampledSince(s.selector(0), f.longestPause(s))
	if s.isCounter() {
		reporting = chain(parser.LAND, call("irate", s.samples()), reporting)
	}
	f.askByObject(parser.SUM, s, reporting, func(facts *backends.Samples, load float64) { facts.Load = load })
}

// oneOf narrows a costly probe to a few values of a label. It is nil if there are none, or too many to list.
func oneOf(label string, values []string) []*labels.Matcher {
	const maxBytes = 2 << 10
	pattern := backends.Alternation(slices.Compact(slices.Sorted(slices.Values(values))))
	if len(values) == 0 || len(pattern) > maxBytes {
		return nil
	}
	return []*labels.Matcher{{Type: labels.MatchRegexp, Name: label, Value: pattern}}
}

package prometheus

import (
	"cmp"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

// No function shows stale markers. But a marker follows a series' last sample by one scrape interval,
// whereas a series that just falls silent stays selected for the server's five minutes. So the probes
// here look at earlier moments, silenceStep apart, for series whose sample was older than markerDelay.
const (
	markerDelay = 2 * time.Minute
	silenceStep = serverLookback - markerDelay
	// A silent series is missed for silenceMemory after it leaves the lookback, and a gauge that was
	// not 0 for gaugeMemory after its last sample.
	silenceMemory = 10 * time.Minute
	gaugeMemory   = time.Hour
)

// history is what an audit learns about a source's past.
type history struct {
	// withinMaxAge counts the series with a sample within a maxAge that exceeds the server's lookback.
	withinMaxAge int
	// earlier is the most series that each object had at a moment before the lookback.
	earlier map[string]int
	// seenWithinHour and recent are asked only if an object has no live series.
	seenWithinHour bool
	recent         map[string]bool
	// silent counts the series that have fallen silent. Stops has their ages, where others go on.
	silent map[group]int
	stops  []time.Duration
	// beforeFirst counts the series that there were before the first fell silent, once for each of
	// successorLeads. BeforeLater has such a count for each batch of series that fell silent together.
	beforeFirst [len(successorLeads)]map[group]int
	beforeLater []map[group]int
}

func (f *fetch) askEarlierSeries(s *source) {
	s.history.earlier, s.history.silent = map[string]int{}, map[group]int{}
	for _, ago := range []time.Duration{f.lookback, f.lookback + serverLookback} {
		f.ask(f.grouped(parser.COUNT, s, s.selector(ago)), func(r row) {
			object := f.groupOf(s, r).object
			s.history.earlier[object] = max(s.history.earlier[object], int(r.value))
		})
	}
}

// pause is the greatest age at which a series of a group still counts as reporting.
func (f *fetch) pause(s *source, key group) time.Duration {
	pause := f.freshAge()
	switch expected := s.expected(key); {
	case s.accumulates() && expected > 1:
		interval := cmp.Or(s.counts.slower[key], 2*s.span/time.Duration(2*expected-1))
		pause = min(pause, s.lag+withSlack(interval)+s.unevenness()+2*f.resolution(s))
	case s.span > 0 && !s.accumulates():
		pause = min(pause, s.lag+s.span)
	}
	return pause
}

func (f *fetch) longestPause(s *source) (longest time.Duration) {
	for key := range s.groups {
		longest = max(longest, f.pause(s, key))
	}
	return max(longest, time.Millisecond)
}

// askSilentSeries counts the silent series that are still selected, and asks for those that are not.
func (f *fetch) askSilentSeries(s *source) {
	for key, g := range s.groups {
		pause := f.pause(s, key)
		s.of(key.object).Silent.Reporting += g.within(pause)
		for _, c := range g.byAge {
			if c.age > pause {
				f.addSilent(s, key, c.age, c.series)
			}
		}
	}
	fewer := false
	for object, series := range s.history.earlier {
		fewer = fewer || s.facts[object] == nil || s.facts[object].Silent.Reporting < series
	}
	if !fewer || !s.timed() {
		return
	}
	f.eachSilence(s, f.lookback+silenceMemory, func(then *parser.VectorSelector, gone parser.Expr) {
		ages := f.roundedAge(s, chain(parser.LAND, call("timestamp", then), gone))
		f.askByValue(s, ages, []string{jobLabel, instanceLabel}, func(r row, age float64, series int) {
			f.addSilent(s, f.groupOf(s, r), fromSeconds(age)-s.offset, series)
		})
	})
}

// eachSilence visits the earlier moments at which a series that fell silent within a window, and is
// no longer selected, can be seen. It passes the source as of then, and those of its series.
func (f *fetch) eachSilence(s *source, window time.Duration, visit func(then *parser.VectorSelector, gone parser.Expr)) {
	for ago := silenceStep; ago+markerDelay < window; ago += silenceStep {
		// A sample that is exactly as old as the lookback is no longer selected.
		after, upTo := max(ago+markerDelay-time.Second, f.maxAge), min(ago+serverLookback-time.Second, window)
		if after >= upTo {
			continue
		}
		then := s.selector(ago)
		silent := chain(parser.LAND, then, between(ageOf(then), s.offset+after, s.offset+upTo))
		visit(then, chain(parser.LUNLESS, silent, s.selector(0)))
	}
}

func (f *fetch) addSilent(s *source, key group, age time.Duration, series int) {
	// A rate keeps the part of its range that came before the silence, as far as that has samples.
	lost := 1.0
	if expected := s.expected(key); s.accumulates() && expected > 0 && age <= f.freshAge() {
		sinceSilent := float64(age-s.lag)/float64(s.span) - 0.5/float64(expected)
		lost = min(max(sinceSilent, 1-float64(s.counts.fullest(key)+1)/float64(expected)), 1)
	}
	facts := s.of(key.object)
	facts.Silent.Series += series
	facts.Silent.Lost += lost * float64(series)
	s.history.silent[key] += series
	if facts.Live > 0 && age != anyAge {
		s.history.stops = append(s.history.stops, age)
	}
}

func (f *fetch) askSilentLoad(s *source) {
	if len(s.history.silent) == 0 || !s.timed() {
		return
	}
	ask := func(then *parser.VectorSelector, silent parser.Expr) {
		if s.isCounter() {
			silent = chain(parser.LAND, s.load(then, f.lookback+max(s.span, markerDelay)), silent)
		}
		f.askByObject(parser.SUM, s, call("abs", unparen(silent)), func(facts *backends.Samples, load float64) { facts.Silent.Load += load })
	}
	now := s.selector(0)
	ask(now, chain(parser.LUNLESS, now, s.sampledSince(now, f.longestPause(s))))
	if s.total(func(facts *backends.Samples) int {
		return facts.Silent.Series + facts.Silent.Reporting - facts.Live - facts.Old
	}) > 0 {
		f.eachSilence(s, f.lookback+silenceMemory, ask)
	}
}

// askSilentGauges looks further back, where the absence of a gauge could be taken for 0.
func (f *fetch) askSilentGauges(s *source) {
	if s.isCounter() || !s.timed() || !s.history.seenWithinHour {
		return
	}
	f.eachSilence(s, gaugeMemory, func(_ *parser.VectorSelector, gone parser.Expr) {
		f.askByObject(parser.COUNT, s, chain(parser.NEQ, gone, number(0)), func(facts *backends.Samples, series float64) {
			facts.Silent.Gauges += int(series)
		})
	})
}

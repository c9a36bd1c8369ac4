package prometheus

import (
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

// thinMemory is how far back a series with too few samples is looked for, to tell it from a new one.
const thinMemory = time.Hour

// askSubqueryStart asks whether a subquery's range began with samples, under a function that needs them all.
func (f *fetch) askSubqueryStart(s *source) {
	if s.summedOver == 0 || s.countsSamples() {
		return
	}
	for _, facts := range s.facts {
		facts.Fill = &backends.Fill{Accumulates: true, Usable: facts.Live, Held: facts.Live, Expected: facts.Live}
	}
	start := s.selector((s.summedOver * 9 / 10).Truncate(time.Millisecond))
	f.askByObject(parser.GROUP, s, start, withFill(func(fill *backends.Fill, _ float64) { fill.Started = true }))
}

// askFill sums up the sample counts, and asks what they leave open.
func (f *fetch) askFill(s *source) {
	if !s.countsSamples() {
		return
	}
	needed := 1
	if slopeFunction(s.function) != "" {
		needed = 2
	}
	startedWithin := s.startedWithin()
	fillOf := func(object string) *backends.Fill {
		facts := s.of(object)
		if facts.Fill == nil {
			age, sampled := s.counts.atStart[object]
			facts.Fill = &backends.Fill{
				Accumulates: s.accumulates(), Started: sampled && age <= startedWithin,
				Uneven: float64(s.unevenness()) / float64(s.span),
			}
		}
		return facts.Fill
	}
	for key, byCount := range s.counts.held {
		for samples, series := range byCount {
			fillOf(key.object).Held += samples * series
			if samples >= needed {
				fillOf(key.object).Usable += series
			}
		}
	}

	var thin []string
	unfilled := false
	for key, g := range s.groups {
		fill, reporting, expected := fillOf(key.object), g.within(f.pause(s, key)), s.expected(key)
		overdue := s.of(key.object).Silent.Reporting == 0
		if overdue {
			reporting = g.within(f.freshAge()) // Series that are all a little late may have a gap besides.
		}
		inRange, full := 0, min(s.counts.held[key][expected], reporting)
		for _, series := range s.counts.held[key] {
			inRange += series
		}
		fill.Expected, fill.Full, fill.Short = fill.Expected+reporting*expected, fill.Full+full, fill.Short+reporting-full
		unfilled = unfilled || (reporting > 0 && (full < reporting || !fill.Started))
		if !overdue && (reporting > inRange || (reporting > 0 && s.counts.held[key][needed-1] > 0)) {
			thin = append(thin, key.instance)
		}
	}
	if len(thin) > 0 {
		f.askThinSeries(s, thin, needed)
	}
	if unfilled && s.accumulates() && s.isCounter() {
		f.askSlopes(s)
		if s.unevenness() > 0 {
			s.counts.started = map[string]int{}
			f.ask(f.grouped(parser.COUNT, s, s.startedSeries()), func(r row) { s.counts.started[f.groupOf(s, r).object] = int(r.value) })
		}
	}
}

// askThinSeries asks for the series that give the function no value, although they have samples.
func (f *fetch) askThinSeries(s *source, instances []string, needed int) {
	usable := call("count_over_time", s.samples())
	if slope := slopeFunction(s.function); slope != "" {
		// Only the server knows: VictoriaMetrics also uses the sample before the range.
		usable = call(slope, s.samples())
		for _, facts := range s.facts {
			if facts.Fill != nil {
				facts.Fill.Usable = 0
			}
		}
		f.askByObject(parser.COUNT, s, usable, withFill(func(fill *backends.Fill, series float64) { fill.Usable = int(series) }))
	}
	few := s.selector(0, oneOf(instanceLabel, instances)...)
	thin := chain(parser.LUNLESS, s.sampledSince(few, f.longestPause(s)), usable)
	notNew := chain(parser.GTE, call("count_over_time", over(few, thinMemory)), number(float64(needed)))
	f.askByObject(parser.COUNT, s, chain(parser.LAND, notNew, thin), withFill(func(fill *backends.Fill, series float64) { fill.Thin = int(series) }))
	f.askByObject(parser.SUM, s, chain(parser.LAND, s.load(few, thinMemory), thin), withFill(func(fill *backends.Fill, load float64) { fill.ThinLoad = load }))
}

func (f *fetch) askSlopes(s *source) {
	ask := func(e parser.Expr, set func(*backends.Slopes, float64)) {
		f.askByObject(parser.SUM, s, e, withFill(func(fill *backends.Fill, perSecond float64) {
			if fill.Slopes == nil {
				fill.Slopes = &backends.Slopes{}
			}
			set(fill.Slopes, perSecond)
		}))
	}
	overRange, reporting := s.perSecond(), s.sampledSince(s.selector(0), f.longestPause(s))
	latest, counts := chain(parser.LAND, call("irate", s.samples()), reporting), call("count_over_time", s.samples())
	short := &parser.BinaryExpr{Op: parser.LSS, LHS: counts, RHS: aggregate(parser.MAX, counts, jobLabel),
		VectorMatching: &parser.VectorMatching{Card: parser.CardManyToOne, On: true, MatchingLabels: []string{jobLabel}}}

	ask(overRange, func(slopes *backends.Slopes, v float64) { slopes.OverRange = v })
	ask(latest, func(slopes *backends.Slopes, v float64) { slopes.Latest = v })
	ask(chain(parser.LAND, call("deriv", s.samples()), reporting), func(slopes *backends.Slopes, v float64) { slopes.Fitted = v })
	ask(chain(parser.LAND, chain(parser.SUB, call("irate", s.samples()), overRange), short, s.selector(0)), func(slopes *backends.Slopes, v float64) { slopes.OfShort = v })
}

// perSecond is the rate of each series, as the query sees it.
func (s *source) perSecond() parser.Expr {
	if s.function == "increase" {
		return chain(parser.DIV, call("increase", s.samples()), number(s.span.Seconds()))
	}
	return call("rate", s.samples())
}

// askUnevenness keeps the allowance for uneven samples from excusing a gap. If some of an object's series
// have begun or come back within the range, it is cut to what the other series are seen to lack.
func (f *fetch) askUnevenness(s *source) {
	allowed, someStarted := map[*backends.Fill]float64{}, false
	for object, facts := range s.facts {
		if fill, started := facts.Fill, s.counts.started[object]; fill != nil && fill.Slopes != nil && (!fill.Started || started < facts.Silent.Reporting) {
			allowed[fill], fill.Uneven, someStarted = fill.Uneven, 0, someStarted || (fill.Started && fill.Uneven > 0)
		}
	}
	if !someStarted {
		return
	}
	lack := chain(parser.LAND, chain(parser.SUB, call("irate", s.samples()), s.perSecond()), s.startedSeries())
	f.askByObject(parser.SUM, s, lack, withFill(func(fill *backends.Fill, perSecond float64) {
		if most, cut := allowed[fill]; cut && perSecond > 0 {
			fill.Uneven = min(perSecond/fill.Slopes.Latest, most)
		}
	}))
}

// withFill passes over an object whose series arrived between two calls.
func withFill(take func(*backends.Fill, float64)) func(*backends.Samples, float64) {
	return func(facts *backends.Samples, value float64) {
		if facts.Fill != nil {
			take(facts.Fill, value)
		}
	}
}

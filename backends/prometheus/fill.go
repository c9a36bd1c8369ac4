package prometheus

import (
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

// thinMemory is how far back a series with too few samples is looked for, to tell it from a new one.
const thinMemory = time.Hour

// sampleCounts says how many samples the series have in a source's range.
type sampleCounts struct {
	// held counts each group's series by their samples. It includes the series that have ended.
	held map[group]map[int]int
	// expected is the most samples that a series of each job has in this range or the two before.
	expected map[string]int
	// atStart is the age of each object's newest sample, a tenth of the way into the range.
	atStart map[string]time.Duration
}

// fewestExpected is that of the job which is scraped least often.
func (c sampleCounts) fewestExpected() (fewest int) {
	for _, samples := range c.expected {
		if fewest == 0 || samples < fewest {
			fewest = samples
		}
	}
	return fewest
}

func (f *fetch) askSampleCounts(s *source) {
	if !s.countsSamples() {
		return
	}
	c := sampleCounts{held: map[group]map[int]int{}, expected: map[string]int{}, atStart: map[string]time.Duration{}}
	s.counts = c
	f.askByValue(s, call("count_over_time", s.samples()), []string{jobLabel, instanceLabel}, func(r row, samples float64, series int) {
		key := f.groupOf(s, r)
		if c.held[key] == nil {
			c.held[key] = map[int]int{}
		}
		c.held[key][int(samples)] += series
		c.expected[key.job] = max(c.expected[key.job], int(samples))
	})
	// A gap that all series share shows only against an earlier range, and may cut into the last one too.
	for _, ago := range []time.Duration{s.span, 2 * s.span} {
		f.ask(aggregate(parser.MAX, call("count_over_time", over(s.selector(s.lag+ago), s.span)), jobLabel), func(r row) {
			job := r.labels.Get(jobLabel)
			c.expected[job] = max(c.expected[job], int(r.value))
		})
	}
	if s.accumulates() {
		start := s.selector(s.lag + (s.span * 9 / 10).Truncate(time.Millisecond))
		f.ask(f.grouped(parser.MIN, s, chain(parser.LAND, ageOf(start), start)), func(r row) {
			c.atStart[f.groupOf(s, r).object] = fromSeconds(r.value) - start.OriginalOffset
		})
	}
}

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
	fillOf := func(object string) *backends.Fill {
		facts := s.of(object)
		if facts.Fill == nil {
			age, sampled := s.counts.atStart[object]
			interval := s.span / time.Duration(max(s.counts.fewestExpected(), 1))
			facts.Fill = &backends.Fill{
				Accumulates: s.accumulates(), Started: sampled && age <= interval*3/2+s.unevenness(),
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

	thin, unfilled := map[string]bool{}, false
	for key, g := range s.groups {
		fill, reporting, expected := fillOf(key.object), g.within(f.pause(s, key.job)), s.counts.expected[key.job]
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
			thin[key.instance] = true
		}
	}
	if len(thin) > 0 {
		f.askThinSeries(s, thin, needed)
	}
	if unfilled && s.accumulates() && s.isCounter() {
		f.askSlopes(s)
	}
}

// askThinSeries asks for the series that give the function no value, although they have samples.
func (f *fetch) askThinSeries(s *source, instances map[string]bool, needed int) {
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
	few := s.selector(0, onInstances(instances)...)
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
	overRange := call("rate", s.samples())
	if s.function == "increase" {
		overRange = chain(parser.DIV, call("increase", s.samples()), number(s.span.Seconds()))
	}
	reporting := s.sampledSince(s.selector(0), f.longestPause(s))
	latest, counts := chain(parser.LAND, call("irate", s.samples()), reporting), call("count_over_time", s.samples())
	short := &parser.BinaryExpr{Op: parser.LSS, LHS: counts, RHS: aggregate(parser.MAX, counts, jobLabel),
		VectorMatching: &parser.VectorMatching{Card: parser.CardManyToOne, On: true, MatchingLabels: []string{jobLabel}}}

	ask(overRange, func(slopes *backends.Slopes, v float64) { slopes.OverRange = v })
	ask(latest, func(slopes *backends.Slopes, v float64) { slopes.Latest = v })
	ask(chain(parser.LAND, call("deriv", s.samples()), reporting), func(slopes *backends.Slopes, v float64) { slopes.Fitted = v })
	ask(chain(parser.LAND, chain(parser.SUB, call("irate", s.samples()), overRange), short, s.selector(0)), func(slopes *backends.Slopes, v float64) { slopes.OfShort = v })
}

// withFill passes over an object whose series arrived between two calls.
func withFill(take func(*backends.Fill, float64)) func(*backends.Samples, float64) {
	return func(facts *backends.Samples, value float64) {
		if facts.Fill != nil {
			take(facts.Fill, value)
		}
	}
}

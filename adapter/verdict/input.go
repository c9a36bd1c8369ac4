package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// judgeInput turns the facts about one input into a term.
func (c Case) judgeInput(index int, sub subject) term {
	in := c.Reading.Inputs[index]
	if in.Pinned {
		return term{filtered: true}
	}
	s := c.samples(index, sub.object)
	var t term
	if newest := older(s.Newest, s.Pushed); s.Live > 0 && c.fresh(newest) {
		t = c.liveInput(in, s, sub)
		t.at = newest
	} else {
		t = c.inputWithoutFreshSeries(in, s, sub)
	}
	// A wider input has the same gaps, and knows better whether they matter.
	if wider, found := c.liveSuperset(in, sub.object); found && t.empty == nil {
		t.doubts = mergeDoubts(doubtsOf(t.doubts, TargetsDown), c.coverageDoubts(c.Reading.Inputs[wider], c.samples(wider, sub.object)))
	}
	if t.empty != nil {
		t.gone = in.Name
	}
	if in.Rule != nil {
		// A rule writes fresh samples whatever it reads, so its own inputs decide.
		rule := c.fold(*in.Rule, sub)
		if rule.at.IsZero() && !sub.proved && t.empty == nil {
			rule.failure = cmp.Or(rule.failure, rule.ended)
		}
		t.failure, t.doubts = cmp.Or(t.failure, rule.failure), mergeDoubts(t.doubts, rule.doubts)
	}
	return t
}

func (c Case) liveInput(in backends.Input, s backends.Samples, sub subject) term {
	t := term{live: in.Name}
	if s.Fill != nil && s.Fill.Usable == 0 {
		doubt := tooFewSamples(in, backends.NoData)
		t.empty, t.doubts = doubt.asError(), []Doubt{doubt}
		return t
	}
	t.doubts = c.coverageDoubts(in, s)
	if s.JustEnded > 0 && sub.readsZero {
		t.doubts = append(t.doubts, justEnded(in))
	}
	if s.Silent.Gauges > 0 && sub.empty && !sub.assumed {
		t.doubts = mergeDoubts(t.doubts, []Doubt{newDoubt(SeriesSilent, backends.Stale, fixStale,
			"a series of %s went silent within the past hour at a value other than 0", in.Name)})
	}
	if s.Appeared > 0 && sub.readsZero && c.Definition.MinCoverage > 0 {
		t.doubts = mergeDoubts(t.doubts, []Doubt{notFilled(in)})
	}
	return t
}

func (c Case) inputWithoutFreshSeries(in backends.Input, s backends.Samples, sub subject) term {
	if sub.assumed {
		s.Down, s.Silent, s.JustEnded, s.FirstScrape = nil, backends.Silence{}, 0, false
	}
	t := term{doubts: c.firstScrape(in, s, backends.NoData)}
	if c.tooLittle(upShare(s)) {
		t.doubts = []Doubt{targetsDown(in, s, backends.Stale)}
	}
	// Where something else shows that the source is alive, a range may run empty.
	_, covered := c.liveSuperset(in, sub.object)
	idle := (covered && in.Ranged) || (sub.proved && s.Silent.Load == 0 && s.Silent.Gauges == 0)
	silent := (s.Old > 0 || s.Silent.Series > 0 || s.Silent.Gauges > 0) && !idle
	stale := c.stale(in, cmp.Or(older(s.Newest, s.Pushed), c.lastSeen(in)))

	switch {
	case s.Live > 0, silent && s.InRange > 0: // The value holds samples that are too old.
		t.failure = stale
	case silent:
		t.empty = stale
		t.doubts = append(t.doubts, Doubt{Kind: SeriesSilent, Seen: stale.Seen, Fix: fixStale, reason: backends.Stale})
	case s.InRange > 0 && c.fresh(s.Ended):
		t.at = s.Ended
		if s.Fill != nil && s.Fill.Accumulates && !idle && c.Definition.MinCoverage > 0 {
			t.doubts = append(t.doubts, notFilled(in))
		}
	case s.InRange > 0:
		t.ended, t.filtered = stale, true
	case s.JustEnded > 0:
		doubt := justEnded(in)
		t.empty, t.doubts = doubt.asError(), append(t.doubts, doubt)
	case s.Old > 0 || s.Silent.Series > 0:
		t.empty = stale
	default:
		var doubts []Doubt
		t.empty, doubts = c.emptyInput(in, s, sub)
		t.doubts = mergeDoubts(t.doubts, doubts)
	}
	return t
}

// emptyInput explains an input that has no recent sample, and doubts it unless it may be idle.
func (c Case) emptyInput(in backends.Input, s backends.Samples, sub subject) (*backends.Error, []Doubt) {
	label := c.Definition.ObjectLabel
	switch d := in.Diagnosis; {
	case s.Exported:
		doubt := newDoubt(Mistake, backends.DimensionMismatch, "group by that label, and make it object.label",
			"%s has this object's name in the label exported_%s", in.Name, label)
		return doubt.asError(), []Doubt{doubt}
	case in.PerObject && !isEmpty(in):
		return backends.Errorf(backends.NoData, "check that the object is scraped, and that the label "+label+" holds its name",
			"%s has series, but none with this %s", in.Name, label), nil
	case in.Role != backends.InValue:
		return c.stale(in, time.Time{}), nil
	case d == nil:
		doubt := newDoubt(Unexplained, backends.NoData, "wait for the next poll", "%s matches nothing, and it is not yet known why", in.Name)
		return doubt.asError(), []Doubt{doubt}
	case d.Cause == backends.Lapsed:
		return c.stale(in, d.Last), nil
	case d.Cause == backends.Absent, d.Cause == backends.NearName && sub.assumed:
		return &backends.Error{Reason: backends.NoData, Seen: d.Seen, Fix: d.Fix}, nil
	}
	doubt := diagnosed(*in.Diagnosis)
	return doubt.asError(), []Doubt{doubt}
}

// diagnosed is the doubt that comes of a diagnosis which leaves no room for idleness.
func diagnosed(d backends.Diagnosis) Doubt {
	doubt := Doubt{Kind: Mistake, Seen: d.Seen, Fix: d.Fix, reason: backends.NoData}
	switch d.Cause {
	case backends.Undiagnosed:
		doubt.Kind = Unexplained
	case backends.OtherDimensions, backends.OtherValues, backends.NearValue:
		doubt.reason = backends.DimensionMismatch
	case backends.OtherUnit:
		doubt.reason = backends.UnitMismatch
	case backends.NotNumeric:
		doubt.reason = backends.NotANumber
	}
	return doubt
}

// isEmpty reports whether no object has a series that the input selects.
func isEmpty(in backends.Input) bool {
	for _, s := range in.Samples {
		if s.Live+s.Old > 0 {
			return false
		}
	}
	return true
}

// liveSuperset finds an input that selects all that this one does, and has fresh series.
func (c Case) liveSuperset(in backends.Input, object string) (index int, found bool) {
	for _, i := range in.Within {
		if wider := c.Reading.Inputs[i].For(object); wider.Live > 0 && c.fresh(wider.Newest) {
			return i, true
		}
	}
	return 0, false
}

// samples are those of an input, less the silent series of a narrower range that has run empty, as
// that of an error counter does when errors cease.
func (c Case) samples(index int, object string) backends.Samples {
	s := c.Reading.Inputs[index].For(object)
	for _, narrower := range c.Reading.Inputs {
		if ceased := narrower.For(object); narrower.Ranged && ceased.Live == 0 && s.Live > 0 && slices.Contains(narrower.Within, index) {
			s.Silent.Series -= ceased.Silent.Series
			s.Silent.Lost -= ceased.Silent.Lost
			s.Silent.Load -= ceased.Silent.Load
			break
		}
	}
	return s
}

func (c Case) lastSeen(in backends.Input) time.Time {
	if in.Diagnosis == nil {
		return time.Time{}
	}
	return in.Diagnosis.Last
}

const fixStale = "check its exporter and the scraping of it, or raise maxAge if samples come less often"

// stale describes an input whose last sample, if its time is known, is older than maxAge.
func (c Case) stale(in backends.Input, last time.Time) *backends.Error {
	failure := backends.Errorf(backends.Stale, fixStale, "%s has no sample within maxAge (%s)", in.Name, backends.Duration(c.Definition.MaxAge))
	if !last.IsZero() {
		failure.Seen += ", and was last seen at " + message.Stamp(last)
	}
	return failure
}

func justEnded(in backends.Input) Doubt {
	return newDoubt(SeriesJustGone, backends.NoData, "check that its exporter still exposes it; if it is gone for good, this passes after maxAge",
		"a series of %s has just ended at a value other than 0", in.Name)
}

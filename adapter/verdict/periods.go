package verdict

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// A reading with Periods is judged one period at a time, each like any other reading. This file finds
// the newest settled period that every input is accounted for in; periodproof.go accounts for an input
// that lacks it; unsettled.go weighs it against the later periods of a value that grows; and members.go
// doubts it if some of the series that a search finds have stopped.

// period is one period of a reading, ready to be judged.
type period struct {
	series []backends.Series
	// term says how old the period's inputs are, and why they are empty if all of them are.
	term term
	// proof is the metric's own zeroIf. It covers only objects, unless that is nil.
	proof   proof
	objects map[string]bool
}

func (p *period) fold(object string) (term, proof) {
	if p.proof.holds() && p.objects != nil && !p.objects[object] {
		return p.term, proof{failed: "it returned nothing for this object"}
	}
	return p.term, p.proof
}

func (c Case) judgePeriods() Verdict {
	if d := c.Reading.Diagnosis; d != nil {
		return Verdict{Err: diagnosed(*d).asError()}
	}
	end := c.newestAccountedPeriod()
	missing, grows := c.explainMissing(end), c.Reading.Periods.Grows
	switch {
	case missing != nil && grows:
		return c.withoutSettled(missing)
	case missing != nil:
		return Verdict{Err: missing}
	}
	v := c.judgeSettled(end)
	if grows {
		v = c.weighUnsettled(v, end)
	}
	return c.doubtSilentMembers(v, end)
}

// settled is the end of the newest period that was settled when the reading was made.
func (c Case) settled() int64 {
	return c.Reading.AsOf.Add(-c.Reading.Periods.Settling).Truncate(c.Reading.Periods.Length).Unix()
}

func (c Case) periodSeconds() int64 { return int64(c.Reading.Periods.Length / time.Second) }

// settledAt gives a period the time from which its age counts. The wait for it to settle is no age.
func (c Case) settledAt(end int64) time.Time {
	return time.Unix(end, 0).UTC().Add(c.Reading.Periods.Settling - c.Reading.Delay)
}

// valueInputs returns those that the value is made of.
func (c Case) valueInputs() []backends.Input {
	inputs, isCheck := c.Reading.Inputs, func(in backends.Input) bool { return in.Role != backends.InValue }
	// Checks mostly come last, which spares a copy.
	for len(inputs) > 0 && isCheck(inputs[len(inputs)-1]) {
		inputs = inputs[:len(inputs)-1]
	}
	if slices.ContainsFunc(inputs, isCheck) {
		return slices.DeleteFunc(slices.Clone(inputs), isCheck)
	}
	return inputs
}

// isLive reports whether an input has a datapoint within maxAge.
func (c Case) isLive(in backends.Input) bool { return c.fresh(in.Periods.Points.Newest().Time()) }

// has reports whether a live input has a datapoint for a period.
func (c Case) has(in backends.Input, end int64) bool {
	_, found := in.Periods.Points.At(end)
	return found && c.isLive(in)
}

// newestAccountedPeriod returns the end of the newest period within maxAge that each input has, or may
// be idle in. It returns 0 if there is none.
func (c Case) newestAccountedPeriod() int64 {
	inputs, newest := c.valueInputs(), c.settled()
	for _, in := range inputs {
		if !c.Reading.Periods.Grows {
			// The reading has only datapoints that are final, although it may be too soon for a proof.
			newest = max(newest, in.Periods.Points.Newest().End)
		}
	}
	for end := newest; slices.ContainsFunc(c.Reading.Inputs, c.isLive) && c.fresh(c.settledAt(end)); end -= c.periodSeconds() {
		accounted, shown := true, false
		for _, in := range inputs {
			seen := c.isCurrent(in, end) || (end <= c.settled() && c.zeroIfMetricHas(in, end))
			accounted, shown = accounted && (seen || (end <= c.settled() && c.keywordApplies(in))), shown || seen
		}
		if accounted && shown {
			return end
		}
	}
	if !slices.ContainsFunc(inputs, func(in backends.Input) bool { return !c.keywordApplies(in) }) {
		return c.settled()
	}
	return 0
}

// isCurrent reports whether an input's datapoint for a period may be served. A count with a zeroIf
// metric is published only when it is not 0, so an old one says nothing about the present: while that
// metric is silent, only the newest settled period will do.
func (c Case) isCurrent(in backends.Input, end int64) bool {
	other, hasMetric := c.zeroIfMetric(in)
	return c.has(in, end) && (!hasMetric || !in.Periods.Counts || end >= c.settled() || c.isLive(other))
}

// judgeSettled judges a period that every input has, or is proved empty in.
func (c Case) judgeSettled(end int64) Verdict {
	periods, inputs := c.Reading.Periods, c.valueInputs()
	p := c.periodAt(end)
	p.proof = c.proveWhole()
	allEmpty := !slices.ContainsFunc(inputs, func(in backends.Input) bool { return c.has(in, end) })
	unnamed := slices.IndexFunc(inputs, func(in backends.Input) bool { return in.Periods.ID == "" })
	switch {
	case allEmpty && len(p.series) == 0 && unnamed >= 0:
		// It is the metric's own zeroIf that has proved this input empty.
		p.term.empty, _ = c.explainEmpty(inputs[unnamed])
		p.proof = proof{at: p.term.at}
	case !periods.Searched:
		p.series = c.computedSeries(end, p.term.at, allEmpty)
	case len(p.series) > 0:
	case periods.Dropped:
		return Verdict{Err: backends.Errorf(backends.NotANumber, "guard the division with IF", "the expression's recent datapoints are not numbers")}
	default:
		return Verdict{Err: backends.Errorf(backends.NoData, "check what the expression searches for", "the inputs have datapoints, but the expression has none")}
	}
	v := c.judgePeriod(p)
	for i := range v.Values {
		v.Values[i].Proved = v.Values[i].Proved || (allEmpty && v.Values[i].Number == 0)
	}
	return v
}

func (c Case) judgePeriod(p period) Verdict {
	c.period = &p
	c.Reading = &backends.Reading{AsOf: c.Reading.AsOf, Delay: c.Reading.Delay, Series: p.series, ZeroIf: &backends.Check{Objects: p.objects}}
	return c.judgeValues()
}

// periodAt collects the results' datapoints for a period.
func (c Case) periodAt(end int64) period {
	periods, inputs := c.Reading.Periods, c.valueInputs()
	p := period{term: term{at: c.timeOfInputs(end)}}
	for _, r := range periods.Results {
		point := r.Points.UpTo(end).Newest()
		if point.End == end || (periods.Searched && len(inputs) == 1 && c.carriesOver(r, point.End, end, inputs[0])) {
			at := older(older(p.term.at, r.Points.Newest().Time()), c.settledAt(point.End))
			p.series = append(p.series, backends.Series{Labels: r.Labels, Value: point.Value, Time: at})
		}
	}
	if label := c.Definition.ObjectLabel; label != "" && !periods.Searched {
		// Only one object's metric was read, so no other is known to be empty.
		p.objects = map[string]bool{periods.Results[0].Labels.Get(label): true}
	}
	return p
}

// carriesOver reports whether a series that a search has found keeps an earlier value in a period that
// it lacks. One that has stopped is left out, and one that a zeroIf metric has outlived is idle.
func (c Case) carriesOver(r backends.Timeline, last, end int64, search backends.Input) bool {
	if search.Periods.ID != "" || last == 0 || !c.fresh(r.Points.Newest().Time()) || !c.fresh(c.settledAt(last)) {
		return false
	}
	other, hasMetric := c.zeroIfMetric(search)
	return !hasMetric || (c.isLive(other) && other.Periods.Points.UpTo(end).Newest().End <= last)
}

// timeOfInputs is the newest datapoint of the input that lags most, or of the metric that proves it empty.
func (c Case) timeOfInputs(end int64) time.Time {
	at := c.Reading.AsOf // A keyword does not age.
	for _, in := range c.valueInputs() {
		if other, hasMetric := c.zeroIfMetric(in); hasMetric && !c.has(in, end) && c.isLive(other) {
			in = other
		} else if !c.has(in, end) {
			continue
		}
		at = older(older(at, in.Periods.Points.Newest().Time()), c.settledAt(end))
	}
	return at
}

// computedSeries returns every result of an expression whose inputs are all accounted for. The sum of
// inputs that are all proved empty is 0. Any other result without a datapoint was no number.
func (c Case) computedSeries(end int64, at time.Time, allEmpty bool) []backends.Series {
	series := make([]backends.Series, len(c.Reading.Periods.Results))
	for i, r := range c.Reading.Periods.Results {
		point, found := r.Points.At(end)
		if sumOfNone := allEmpty && c.Reading.Periods.Additive; !found && !sumOfNone {
			point.Value = math.NaN()
		}
		series[i] = backends.Series{Labels: r.Labels, Value: point.Value, Time: at}
	}
	return series
}

// periodsToDiagnose lists the inputs that have had no datapoint for an hour. A later one shows that
// they are spelt right.
func (c Case) periodsToDiagnose() (inputs []int) {
	for i, in := range c.Reading.Inputs {
		last := cmp.Or(in.Periods.Points.Newest(), in.Periods.Last).Time()
		if in.Diagnosis == nil && !c.isLive(in) && (last.IsZero() || c.Age(last) > time.Hour) {
			inputs = append(inputs, i)
		}
	}
	return inputs
}

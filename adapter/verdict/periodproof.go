package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// lastZeroLasts is how long lastWasZero holds after the last datapoint.
const lastZeroLasts = 14 * 24 * time.Hour

// zeroIfOf returns the proof that may make an input 0, or nil. The metric's own never covers an input
// that an expression names, and its "always" covers no search that has stopped while another goes on.
func (c Case) zeroIfOf(in backends.Input) *backends.PeriodProof {
	whole := c.Reading.Periods.ZeroIf
	switch {
	case in.Periods.ID != "":
		return in.Periods.ZeroIf
	case whole == nil || !c.Definition.ZeroOnEmpty:
		return nil
	case whole.Keyword != "" && !c.isLive(in) && slices.ContainsFunc(c.valueInputs(), c.isLive):
		return nil
	}
	return whole
}

func (c Case) zeroIfMetric(in backends.Input) (other backends.Input, found bool) {
	if p := c.zeroIfOf(in); p != nil && p.Keyword == "" {
		return c.Reading.Inputs[p.Input], true
	}
	return other, false
}

// zeroIfMetricHas reports whether an input's zeroIf metric has a datapoint during a period. Its own
// periods may be longer or shorter.
func (c Case) zeroIfMetricHas(in backends.Input, end int64) bool {
	other, found := c.zeroIfMetric(in)
	if !found || !c.isLive(other) {
		return false
	}
	overlapping := other.Periods.Points.UpTo(end + int64(other.Periods.Length/time.Second) - 1).Newest()
	return overlapping.End > end-c.periodSeconds()
}

// keywordApplies reports whether it is up to always or lastWasZero to prove an input empty.
func (c Case) keywordApplies(in backends.Input) bool {
	p := c.zeroIfOf(in)
	return p != nil && (p.Keyword == backends.Always || (p.Keyword == backends.LastWasZero && !c.hasSettled(in)))
}

// hasSettled reports whether an input has a final datapoint within maxAge.
func (c Case) hasSettled(in backends.Input) bool {
	points := in.Periods.Points
	if c.Reading.Periods.Grows {
		points = points.UpTo(c.settled())
	}
	return c.isLive(in) && len(points) > 0 && c.fresh(c.settledAt(points[0].End))
}

// lastOf returns the datapoint that an input without a settled one within maxAge was left at.
func (c Case) lastOf(in backends.Input) backends.Point {
	points := in.Periods.Points
	if c.isLive(in) {
		points = points.UpTo(c.settled())
	}
	return cmp.Or(points.Newest(), in.Periods.Last)
}

// refuteEmpty says why an input's zeroIf does not prove it empty, or "" if it does.
func (c Case) refuteEmpty(in backends.Input) string {
	if other, found := c.zeroIfMetric(in); found {
		return c.proveBy(other).failed
	}
	switch last := c.lastOf(in); {
	case c.zeroIfOf(in).Keyword == backends.Always:
		return ""
	case c.hasSettled(in):
		return "the metric has a datapoint within maxAge"
	case last.End == 0 || c.Age(last.Time()) > lastZeroLasts:
		return "there is no datapoint in the past two weeks"
	case last.Value != 0:
		return fmt.Sprintf("the last datapoint was %g, not 0", last.Value)
	}
	return ""
}

// proveBy requires a zeroIf metric to have a settled datapoint within maxAge.
func (c Case) proveBy(other backends.Input) proof {
	settled := other.Periods.Points.UpTo(c.settled() + int64(other.Periods.Length/time.Second) - 1).Newest()
	if c.isLive(other) && settled.End != 0 && c.fresh(c.settledAt(settled.End)) {
		return proof{at: other.Periods.Points.Newest().Time()}
	}
	// It inherits its unit and dimensions, which may well be wrong for it.
	if d := other.Diagnosis; d != nil && !d.Cause.MayBeIdle() && d.Cause != backends.Undiagnosed {
		return proof{failed: d.Seen}
	}
	return proof{failed: other.Periods.Metric + " has no datapoint within maxAge either"}
}

// proveWhole is the metric's own zeroIf, for a result that is NaN or lacks an object.
func (c Case) proveWhole() proof {
	switch p := c.Reading.Periods.ZeroIf; {
	case p == nil:
		return proof{}
	case p.Keyword == backends.Always:
		return proof{at: c.Reading.AsOf, always: true}
	case p.Keyword == backends.LastWasZero:
		return proof{failed: "the metric has a datapoint within maxAge"}
	default:
		return c.proveBy(c.Reading.Inputs[p.Input])
	}
}

// explainMissing returns why a period cannot be served, or nil if every input that lacks it is proved
// empty. An end of 0 stands for the lack of any such period.
func (c Case) explainMissing(end int64) *backends.Error {
	var mistake, unproved, refuted *backends.Error
	for _, in := range c.valueInputs() {
		if c.has(in, end) || (end == 0 && c.hasSettled(in) && c.isCurrent(in, in.Periods.Points.UpTo(c.settled()).Newest().End)) {
			continue
		}
		failure, mayBeIdle := c.explainEmpty(in)
		switch {
		case !mayBeIdle:
			mistake = cmp.Or(mistake, failure)
		case c.zeroIfOf(in) == nil:
			unproved = cmp.Or(unproved, c.adviseProof(in, failure))
		case c.refuteEmpty(in) != "":
			refuted = cmp.Or(refuted, proof{failed: c.refuteEmpty(in)}.refute(failure))
		}
	}
	// A proof often fails because its metric is another input, which then has the better explanation.
	failure := cmp.Or(mistake, unproved, refuted)
	if failure == nil && end == 0 {
		return backends.Errorf(backends.Stale, "raise period, or give each input that has gaps onEmpty: zero with a zeroIf",
			"the inputs have no period in common within maxAge")
	}
	return failure
}

// explainEmpty describes an input that lacks a period, and reports whether it may merely be idle.
func (c Case) explainEmpty(in backends.Input) (failure *backends.Error, mayBeIdle bool) {
	switch d, last := in.Diagnosis, c.lastOf(in); {
	case d != nil && !d.Cause.MayBeIdle():
		failure = diagnosed(*d).asError()
	case last.End != 0 && !c.isLive(in), last.End != 0 && in.Periods.Points.Newest() == last:
		failure = backends.Errorf(backends.Stale, "check its publisher, or raise maxAge if it is only slow",
			"%s has had no datapoint since %s", in.Name, message.Stamp(last.Time()))
	case c.isLive(in):
		failure = backends.Errorf(backends.NoData, "wait for its newest period to settle", "%s has no settled datapoint within maxAge", in.Name)
	case d == nil:
		return backends.Errorf(backends.NoData, "wait for the next poll", "%s has no datapoint, and it is not yet known why", in.Name), false
	case d.Cause == backends.Lapsed:
		failure = &backends.Error{Reason: backends.Stale, Seen: d.Seen, Fix: d.Fix}
	default:
		failure = diagnosed(*d).asError()
	}
	if id := in.Periods.ID; id != "" {
		failure.Seen = "input " + id + ": " + failure.Seen
	}
	return failure, in.Diagnosis == nil || in.Diagnosis.Cause.MayBeIdle() || c.assumesNoSlip(in)
}

// assumesNoSlip reports whether "zeroIf: always" takes the risk that an input is misspelt.
func (c Case) assumesNoSlip(in backends.Input) bool {
	p, cause := c.zeroIfOf(in), in.Diagnosis.Cause
	return p != nil && p.Keyword == backends.Always && (cause == backends.NearName || cause == backends.NearValue)
}

// adviseProof suggests a zeroIf for an input that has none.
func (c Case) adviseProof(in backends.Input, failure *backends.Error) *backends.Error {
	switch {
	case c.isLive(in):
		return failure
	case in.Periods.ID != "":
		return failure.Advise("if it is empty while idle, give it onEmpty: zero with a zeroIf that proves it")
	case len(c.valueInputs()) > 1:
		return failure.Advise("if it is empty while idle, set onEmpty: zero with a zeroIf metric that proves it")
	case failure.Reason == backends.Stale:
		return failure
	}
	return c.adviseZero(failure, proof{})
}

// periodWarnings names the inputs that count as 0 although they have never been published.
func (c Case) periodWarnings() (warnings []string) {
	for _, in := range c.Reading.Inputs {
		if d := in.Diagnosis; in.Role == backends.InValue && d != nil && (d.Cause == backends.Absent || d.Cause == backends.OtherValues || c.assumesNoSlip(in)) {
			warnings = append(warnings, d.Seen+", so the proved zero may hide a mistake in it")
		}
	}
	return warnings
}

package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// proof is the outcome of a metric's zeroIf for one object. The zero value is that of a metric without.
type proof struct {
	// at is the time of the evidence. It is zero unless the proof holds, and then failed is empty.
	at     time.Time
	failed string
	always bool
}

func (p proof) holds() bool { return !p.at.IsZero() }

// measured reports whether fresh samples show that the source is alive.
func (p proof) measured() bool { return p.holds() && !p.always }

// refute amends the failure that a zero would have replaced.
func (p proof) refute(failure *backends.Error) *backends.Error {
	return failure.Observe("the zeroIf proof failed: " + cmp.Or(p.failed, "it returned nothing"))
}

// prove requires that zeroIf returned something for the object, and from fresh samples.
func (c Case) prove(object string) proof {
	check := c.Reading.ZeroIf
	switch {
	case check == nil:
		return proof{}
	case check.Always:
		return proof{at: c.Reading.AsOf, always: true}
	}
	if check.Objects == nil {
		object = ""
	}
	t := c.fold(check.Shape, subject{object: object})
	switch cause := cmp.Or(t.failure, t.ended); {
	case cause != nil:
		return proof{failed: cause.Seen}
	case !check.Returned:
		return proof{failed: check.Text + " returned nothing"}
	case object != "" && !check.Objects[object]:
		return proof{failed: "it returned nothing for this object"}
	case t.at.IsZero() && t.empty != nil:
		return proof{failed: t.empty.Seen}
	case t.at.IsZero():
		return proof{failed: check.Text + " rests on no fresh sample"}
	}
	return proof{at: t.at}
}

// judgeEmpty judges a result without series, against which nothing speaks. The only number that can
// come of it is a proved zero.
func (c Case) judgeEmpty(t term, proof proof, object string) ([]Value, *backends.Error) {
	if c.Definition.ZeroOnEmpty && proof.holds() {
		if err := c.inRange(0, "the proved zero"); err != nil {
			return nil, err
		}
		return []Value{{Object: object, Time: proof.at, Proved: true}}, nil
	}
	failure := cmp.Or(t.empty, t.ended)
	switch label := c.Definition.ObjectLabel; {
	case failure != nil:
	case object != "" && len(c.Reading.Series) > 0:
		failure = backends.Errorf(backends.NoData, fmt.Sprintf("check that the object is scraped, and that the label %s holds its name", label),
			"the result has series, but none with this %s", label)
	case c.Reading.Shape.Op == backends.Opaque:
		failure = backends.Errorf(backends.NoData, "check its names and labels, and that the source is alive", "the query returned nothing")
	default:
		failure = backends.Errorf(backends.NoData, "check its comparisons and offsets, and that both sides of each operator have the same labels",
			"the query returned nothing, although its selectors match series")
	}
	return nil, c.adviseZero(failure, proof)
}

// adviseZero amends the failure of a metric that may merely be idle.
func (c Case) adviseZero(failure *backends.Error, proof proof) *backends.Error {
	switch {
	case !c.Definition.ZeroOnEmpty:
		return failure.Advise("if it is empty while idle, set onEmpty: zero with a zeroIf that proves it")
	case proof.holds():
		return failure
	}
	return proof.refute(failure)
}

// warnings names the inputs that have never matched anything, in a query that has a value all the same.
func (c Case) warnings(values []Value) []string {
	if c.Reading.Periods != nil {
		return c.periodWarnings()
	}
	outcome := "the value comes from the rest of the query"
	if Total(values).Proved {
		outcome = "the proved zero may hide a mistake in it"
	}
	var warnings []string
	for _, i := range needed(c.Reading.Shape) {
		if d := c.Reading.Inputs[i].Diagnosis; d != nil && d.Cause == backends.Absent {
			warnings = append(warnings, fmt.Sprintf("%s, so %s", d.Seen, outcome))
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

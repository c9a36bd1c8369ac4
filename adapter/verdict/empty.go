package verdict

import (
	"time"

	"github.com/plumbline/plumbline/backends"
)

const zeroAdvice = "if it is empty while idle, set onEmpty: zero with a zeroIf that proves it"

// without judges a finding that stands where a number should be. The only number that can come of
// it is a proved zero.
func (c Case) without(finding *backends.Finding, object string) (Value, *backends.Error) {
	if finding == nil {
		finding = &backends.Finding{Cause: backends.Undiagnosed, Seen: "the result is empty", Fix: "check the query"}
	}
	failure := &backends.Error{Reason: reasonFor(finding.Cause), Seen: finding.Seen, Fix: finding.Fix}
	if !finding.Cause.MayBeIdle() {
		return Value{}, failure
	}
	if !c.Definition.ZeroOnEmpty {
		if finding.Cause == backends.Absent {
			return Value{}, failure.Advise(zeroAdvice)
		}
		return Value{}, failure
	}
	at, err := c.prove(object, failure)
	if err != nil {
		return Value{}, err
	}
	return Value{Object: object, Time: at, Proved: true}, c.inRange(0, "the proved zero")
}

// prove returns the time of the evidence that zeroIf holds for an object. If there is none, it
// returns the failure that zero would have replaced, amended to say so.
func (c Case) prove(object string, failure *backends.Error) (time.Time, *backends.Error) {
	proof, why := c.Reading.Proof, "it returned nothing"
	switch {
	case proof == nil:
	case !proof.Holds:
		if proof.Seen != "" {
			why = proof.Seen
		}
	default:
		at, covered := proof.Time, true
		if object != "" && proof.Objects != nil {
			at, covered = proof.Objects[object]
		}
		if covered && c.fresh(at) {
			return at, nil
		}
		why = "its samples are older than maxAge"
		if !covered {
			why = "it returned nothing for this object"
		}
	}
	return time.Time{}, failure.Observe("the zeroIf proof failed: " + why)
}

func reasonFor(cause backends.Cause) backends.Reason {
	switch cause {
	case backends.Lapsed, backends.Quiet:
		return backends.Stale
	case backends.OtherDimensions:
		return backends.DimensionMismatch
	case backends.OtherUnit:
		return backends.UnitMismatch
	case backends.Incomplete:
		return backends.PartialResult
	case backends.Unguarded:
		return backends.GuardFailed
	case backends.NotNumeric:
		return backends.NotANumber
	default:
		return backends.NoData
	}
}

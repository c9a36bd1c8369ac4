package cloudwatch

import (
	"fmt"

	"github.com/plumbline/plumbline/backends"
)

// finding is a backends.Finding that travels as an error, until it is put into the Reading. It may
// be shared, so its methods return copies.
type finding struct {
	backends.Finding
	// idle is true if a proof that holds would explain it.
	idle bool
}

func found(cause backends.Cause, fix, seen string, args ...any) *finding {
	return &finding{backends.Finding{Cause: cause, Seen: fmt.Sprintf(seen, args...), Fix: fix}, cause.MayBeIdle()}
}

// undiagnosed is an empty result whose diagnosis failed.
func undiagnosed(seen string, err error) *finding {
	failure := backends.AsError(err)
	return found(backends.Undiagnosed, failure.Fix, "%s, and a mistake cannot be ruled out: %s", seen, failure.Seen)
}

func (f *finding) Error() string { return f.Seen }

func (f *finding) about(prefix string) *finding {
	changed := *f
	changed.Seen = prefix + f.Seen
	return &changed
}

// unproved says that the proof failed, or if there is none, that one might help.
func (f *finding) unproved(proof *backends.Proof) *finding {
	changed := *f
	switch {
	case !f.idle:
	case proof == nil:
		changed.Fix += " (if it is empty while idle, give it onEmpty: zero with a zeroIf that proves it)"
	default:
		changed.Seen += ", and the zeroIf proof failed: " + proof.Seen
	}
	return &changed
}

// given returns the finding for the adapter to judge beside a proof. Other values of the right
// dimensions are a mismatch, unless the proof holds: an error count exists only for the load
// balancers that have had an error.
func (f *finding) given(proof *backends.Proof) *finding {
	switch {
	case !f.idle, f.Cause == backends.Absent, f.Cause == backends.Lapsed && proof != nil:
		// The adapter adds what there is to say about zeroIf.
		return f
	case proof != nil && proof.Holds:
		return found(backends.Absent, f.Fix, "%s", f.Seen)
	default:
		return f.unproved(proof)
	}
}

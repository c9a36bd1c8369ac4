package backends

import (
	"errors"
	"fmt"

	"github.com/plumbline/plumbline/backends/message"
)

// Reason is the first word of every error. The names are public.
type Reason string

// The reasons, each explained in docs/troubleshooting.md.
const (
	NotConfigured      Reason = "NotConfigured"
	InvalidConfig      Reason = "InvalidConfig"
	BadSelector        Reason = "BadSelector"
	NoData             Reason = "NoData"
	Stale              Reason = "Stale"
	DimensionMismatch  Reason = "DimensionMismatch"
	UnitMismatch       Reason = "UnitMismatch"
	NotANumber         Reason = "NotANumber"
	OutOfRange         Reason = "OutOfRange"
	AmbiguousSeries    Reason = "AmbiguousSeries"
	PartialResult      Reason = "PartialResult"
	GuardFailed        Reason = "GuardFailed"
	BadQuery           Reason = "BadQuery"
	BackendDenied      Reason = "BackendDenied"
	BackendThrottled   Reason = "BackendThrottled"
	BackendUnavailable Reason = "BackendUnavailable"
)

// Reasons lists every reason.
func Reasons() []Reason {
	return []Reason{
		NotConfigured, InvalidConfig, BadSelector, NoData, Stale, DimensionMismatch, UnitMismatch,
		NotANumber, OutOfRange, AmbiguousSeries, PartialResult, GuardFailed, BadQuery,
		BackendDenied, BackendThrottled, BackendUnavailable,
	}
}

// MaxMessage is the most bytes that an Error's message takes.
const MaxMessage = 599

// These keep one part of a message from crowding out the others.
const (
	maxFix    = 320
	maxRemark = 150
)

// Error says why there is no number. Whoever can read an HPA sees it, and each change of its text
// costs a status write. So it holds no secret, and nothing that differs from poll to poll: no
// ticking age, changing value, request id or ephemeral port.
type Error struct {
	Reason Reason
	// Seen is what was observed, and Fix what to do about it. Neither ends with a full stop.
	Seen, Fix string
	// Timeout is true if the backend was reached, but did not answer this query in time.
	Timeout bool
	// Unreachable is true if no connection could be made to the backend's own address. Trouble
	// with an address that only this query uses does not count.
	Unreachable bool
	// Panic is the value and the stack of a panic that Recover caught. It is for the log only.
	Panic string
}

// Errorf returns an Error whose Seen is formatted.
func Errorf(reason Reason, fix, seen string, args ...any) *Error {
	return &Error{Reason: reason, Seen: fmt.Sprintf(seen, args...), Fix: fix}
}

// Error reads "Reason: what was seen; what to do", on one line of at most MaxMessage bytes.
func (e *Error) Error() string {
	head, tail := string(e.Reason)+": ", "; "+message.Clip(e.Fix, maxFix)
	return head + message.Clip(e.Seen, MaxMessage-len(head)-len(tail)) + tail
}

// Observe returns a copy that adds a short remark to what was seen. If the message grows too long,
// the earlier text gives way, not the remark.
func (e *Error) Observe(remark string) *Error {
	amended := *e
	remark = ", and " + message.Clip(remark, maxRemark)
	room := MaxMessage - len(string(e.Reason)+": ; "+message.Clip(e.Fix, maxFix))
	amended.Seen = message.Clip(e.Seen, room-len(remark)) + remark
	return &amended
}

// Advise is to the fix what Observe is to what was seen.
func (e *Error) Advise(remark string) *Error {
	amended := *e
	remark = " (" + message.Clip(remark, maxRemark) + ")"
	amended.Fix = message.Clip(e.Fix, maxFix-len(remark)) + remark
	return &amended
}

// AsError returns the *Error in err's chain, or nil if err is nil. Any other error becomes
// BackendUnavailable, so that no failure is ever without a reason.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{Reason: BackendUnavailable, Seen: err.Error(), Fix: "check the backend and the adapter's log"}
}

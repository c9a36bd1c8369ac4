package backends

import (
	"fmt"
	"runtime/debug"
)

// Recover turns a panic into an *Error in *err, so that it fails one fetch and not the process. Defer
// it in each goroutine that works for a fetch, and hand the error on: the adapter logs and counts it.
func Recover(err *error) {
	if value := recover(); value != nil {
		// The value may hold anything, so it stays out of the message.
		failure := Errorf(BackendUnavailable, "this is a bug in Plumbline; please report it with the stack trace from the adapter's log",
			"the adapter panicked while reading the backend")
		failure.Panic = fmt.Sprintf("%v\n%s", value, debug.Stack())
		*err = failure
	}
}

package backends

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// Duration is a length of time as the configuration writes it: 90s, 5m, 1d, or bare seconds.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(raw []byte) error {
	text := strings.TrimSpace(string(raw))
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	parsed, err := time.ParseDuration(text)
	if err != nil {
		var long model.Duration
		long, err = model.ParseDuration(text)
		parsed = time.Duration(long)
	}
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration; write 90s or 5m, or a number of seconds", raw)
	}
	*d = Duration(parsed)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// String gives the shortest form, such as 2m or 1m30s.
func (d Duration) String() string { return model.Duration(d).String() }

// Action is the value of onEmpty and onNaN. Empty means OnError.
type Action string

// The actions.
const (
	OnError Action = "error"
	OnZero  Action = "zero"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Action) UnmarshalText(raw []byte) error {
	action := Action(strings.ToLower(strings.TrimSpace(string(raw))))
	if action != OnError && action != OnZero {
		return fmt.Errorf("%q is not an action; write error or zero", raw)
	}
	*a = action
	return nil
}

// The keywords that zeroIf takes.
const (
	Always      = "always"
	LastWasZero = "lastWasZero"
)

// ZeroIf is the proof that empty means idle. The configuration writes one of its two fields in its
// place: the one whose form it has.
type ZeroIf[M any] struct {
	// Text is a keyword or a query.
	Text string `form:"scalar"`
	// Metric is another metric of the same backend.
	Metric *M `form:"mapping"`
}

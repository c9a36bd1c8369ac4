package compare

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends/message"
)

// Tolerance is how far Plumbline's value may be from the installed one, as a fraction of the
// latter. It is the value of a flag.
type Tolerance float64

// DefaultTolerance is the change below which an HPA does not act either.
const DefaultTolerance Tolerance = autoscaler.DefaultTolerance

// Set implements pflag.Value. A bare number of 1 or more is refused: whoever writes 10 means 10%, and
// would get a comparison that nothing fails.
func (t *Tolerance) Set(text string) error {
	digits, isPercent := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil || !(value >= 0) || math.IsInf(value, 0) || (!isPercent && value >= 1) {
		return errors.New("write a percentage such as 10%, or a fraction below 1 such as 0.1")
	}
	if isPercent {
		value /= 100
	}
	*t = Tolerance(value)
	return nil
}

// String implements pflag.Value.
func (t Tolerance) String() string { return message.Number(float64(t)*100) + "%" }

// Type implements pflag.Value.
func (Tolerance) Type() string { return "percent" }

// allows accepts a difference of one thousandth too, since some adapters round down where the HPA rounds up. It never
// takes zero for another number: that decides whether a workload may scale to zero.
func (t Tolerance) allows(installed, plumbline float64) bool {
	if installed == 0 || plumbline == 0 {
		return installed == plumbline
	}
	const thousandth, noise = 0.001, 1 + 1e-9
	return math.Abs(plumbline-installed) <= max(float64(t)*math.Abs(installed), thousandth)*noise
}

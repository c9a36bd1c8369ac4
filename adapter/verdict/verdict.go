// Package verdict decides whether a reading may be served. Nothing else in the adapter does.
//
// Its functions are pure: they see only the facts of a [Case], and read no clock. Each input of a
// reading is judged by itself (input.go), the results are folded along the query's shape (fold.go),
// and each number comes out exact, as a lower bound, or as an error. A lower bound is served only if
// it lowers no workload (bound.go). A reading by periods first has one of them chosen (periods.go).
package verdict

import (
	"math"
	"time"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// Case is all that a verdict depends on.
type Case struct {
	Definition *config.Definition
	Reading    *backends.Reading
	// Held is how long ago the reading was fetched. It adds to the age of every sample.
	Held time.Duration
	// Objects are those asked about, if the definition has an ObjectLabel. Nil asks about all that the
	// reading names.
	Objects []string

	// Readers are the HPAs that would get the answer.
	Readers []autoscaler.Reader
	// RecentPeak stands in for Readers where the adapter may not list HPAs. It is the highest value
	// of the last five minutes in which any was served, or nil if none was or Readers are known.
	RecentPeak *float64

	// period is set while one period of a reading is judged.
	period *period
}

// Verdict has either Values or Err.
type Verdict struct {
	Values []Value
	Err    *backends.Error
	// Omitted are the objects that have no place in Values.
	Omitted []Omission
	// Doubts say what may be missing from the value, whether that was served or not.
	Doubts []Doubt
	// Withheld is true if Err stands for a value that is fresh, but too incomplete to serve.
	Withheld bool
	Warnings []string
}

// Value is a number that may be served: finite, fresh, and within its metric's range.
type Value struct {
	// Object names the object that it describes, for a custom metric.
	Object string
	// Labels are those of its series, if it comes from only one.
	Labels backends.Labels
	Number float64
	// Time is the newest sample of the input that lags most.
	Time time.Time
	// Proved is true for a zero that rests on zeroIf.
	Proved bool
	// Doubts are empty unless the number is a lower bound.
	Doubts []Doubt
}

// AtLeast reports whether the true value may be higher.
func (v Value) AtLeast() bool { return len(v.Doubts) > 0 }

// Judge gives the verdict on a case.
func (c Case) Judge() Verdict {
	if err := c.unusable(); err != nil {
		return Verdict{Err: err}
	}
	var v Verdict
	if c.Reading.Periods != nil {
		v = c.judgePeriods()
	} else {
		v = c.judgeValues()
	}
	if v.Err == nil {
		v = c.serveBounds(c.preventOverflow(v))
	} else if v.Doubts = mergeDoubts(v.Doubts, c.inputDoubts()); len(v.Doubts) > 0 {
		v.Withheld = v.Err.Reason == backends.PartialResult
	}
	if v.Err == nil {
		v.Warnings = append(v.Warnings, c.warnings(v.Values)...)
	}
	return v
}

func (c Case) judgeValues() (v Verdict) {
	if c.Definition.ObjectLabel != "" {
		return c.judgeObjects()
	}
	v.Values, v.Err = c.judgeSeries(c.Reading.Series, "")
	return v
}

// unusable returns what speaks against every number of the reading.
func (c Case) unusable() *backends.Error {
	switch r := c.Reading; {
	case r.Partial != "" && r.Periods != nil:
		return backends.Errorf(backends.PartialResult, "narrow the query; if this persists, check the health of the backend", "%s", r.Partial)
	case r.Partial != "":
		return backends.Errorf(backends.PartialResult,
			"check the server and the stores behind it, or correct the query if the warning is about that", "%s", r.Partial)
	case r.Gives != "":
		return backends.Errorf(backends.NotANumber,
			"write a query that gives a number, with a function such as rate() or avg_over_time() around any range", "the query gives a %s", r.Gives)
	case r.ValidIf != nil && !r.ValidIf.Returned:
		return backends.Errorf(backends.GuardFailed, "mend what it guards against, or correct validIf", "validIf returned nothing: %s", r.ValidIf.Text)
	}
	return nil
}

// Age is how old a sample of this reading is now.
func (c Case) Age(sample time.Time) time.Duration {
	return c.Reading.AsOf.Sub(sample) - c.Reading.Delay + c.Held
}

func (c Case) fresh(sample time.Time) bool {
	return !sample.IsZero() && c.Age(sample) <= c.Definition.MaxAge
}

// FreshFor is how long it takes until the first of the reading's fresh samples passes maxAge. A cache
// must not hold the reading beyond that, or a healthy metric would be Stale merely because its newer
// samples were not asked for.
func (c Case) FreshFor() time.Duration {
	least := time.Duration(math.MaxInt64)
	consider := func(samples ...time.Time) {
		for _, sample := range samples {
			if c.fresh(sample) {
				least = min(least, c.Definition.MaxAge-c.Age(sample))
			}
		}
	}
	if c.Reading.Shape.Op == backends.Opaque {
		consider(c.Reading.AsOf)
	}
	for _, series := range c.Reading.Series {
		consider(series.Time)
	}
	for _, input := range c.Reading.Inputs {
		for _, s := range input.Samples {
			consider(s.Newest, s.Pushed, s.Ended)
		}
		if input.Periods != nil {
			consider(input.Periods.Points.Newest().Time())
		}
	}
	return least
}

// Package verdict decides whether a reading may be served. Nothing else in the adapter does.
package verdict

import (
	"fmt"
	"math"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

// Value is a number that may be served: finite, fresh, and within its metric's range.
type Value struct {
	// Object names the object that it describes, for a custom metric.
	Object string
	// Labels are those of its series, if it comes from only one.
	Labels backends.Labels
	Number float64
	// Time is that of the oldest sample behind it.
	Time time.Time
	// Proved is true for a zero that rests on zeroIf.
	Proved bool
}

// Case is one reading before the judge.
type Case struct {
	Definition *config.Definition
	Reading    backends.Reading
	// Held is how long ago the reading was fetched. It adds to the age of every sample.
	Held time.Duration
}

// Whole judges the reading as one number, or as one for each series under "reduce: each".
func (c Case) Whole() ([]Value, *backends.Error) {
	if finding := c.Reading.Finding; finding != nil || len(c.Reading.Series) == 0 {
		value, err := c.without(finding, "")
		if err != nil {
			return nil, err
		}
		return []Value{value}, nil
	}
	return c.with(c.Reading.Series, "")
}

// Age is how old a sample of this reading is now.
func (c Case) Age(sample time.Time) time.Duration {
	return c.Reading.AsOf.Sub(sample) + c.Held
}

// FreshFor is how much longer the case keeps its verdict: until the first of its fresh samples or
// proofs passes maxAge. A cache must not hold the reading beyond that, or a healthy metric would be
// Stale merely because its newer samples were not asked for.
func (c Case) FreshFor() time.Duration {
	least := time.Duration(math.MaxInt64)
	consider := func(sample time.Time) {
		if c.fresh(sample) {
			least = min(least, c.Definition.MaxAge-c.Age(sample))
		}
	}
	for _, series := range c.Reading.Series {
		consider(series.Time)
	}
	if proof := c.Reading.Proof; proof != nil && proof.Holds {
		consider(proof.Time)
		for _, at := range proof.Objects {
			consider(at)
		}
	}
	return least
}

func (c Case) fresh(sample time.Time) bool {
	return !sample.IsZero() && c.Age(sample) <= c.Definition.MaxAge
}

// with judges series that describe one thing.
func (c Case) with(series []backends.Series, object string) ([]Value, *backends.Error) {
	reduce := c.Definition.Reduce
	if reduce == "" && len(series) > 1 {
		return nil, ambiguous(series)
	}
	values := make([]Value, len(series))
	for i, s := range series {
		subject := "the value"
		if len(series) > 1 {
			subject = "the value of " + message.Clip(s.Labels.String(), maxLabels)
		}
		var err *backends.Error
		if values[i], err = c.one(s, subject, object); err != nil {
			return nil, err
		}
	}
	if len(values) == 1 {
		return values, nil
	}
	total := combine(values, reduce)
	if err := c.inRange(total.Number, "the total"); err != nil {
		return nil, err
	}
	if reduce == config.Each {
		return values, nil
	}
	return []Value{total}, nil
}

func (c Case) one(s backends.Series, subject, object string) (Value, *backends.Error) {
	value := Value{Object: object, Labels: s.Labels, Number: s.Value, Time: s.Time}
	switch {
	case !c.fresh(s.Time):
		return Value{}, c.stale(subject, s.Time)
	case s.Histogram:
		return Value{}, backends.Errorf(backends.NotANumber,
			"wrap it in histogram_quantile, histogram_count or histogram_sum", "%s is a histogram", subject)
	case math.IsInf(s.Value, 0):
		return Value{}, backends.Errorf(backends.NotANumber,
			"look for a division by zero in the query", "%s is %v", subject, s.Value)
	case math.IsNaN(s.Value):
		failure := backends.Errorf(backends.NotANumber,
			"0/0 and a quantile of no observations give NaN; if that means idle, set onNaN: zero with a zeroIf that proves it",
			"%s is NaN", subject)
		if !c.Definition.ZeroOnNaN {
			return Value{}, failure
		}
		failure.Fix = "check that the source of zeroIf is alive"
		if _, err := c.prove(object, failure); err != nil {
			return Value{}, err
		}
		value.Number, value.Proved = 0, true
	}
	return value, c.inRange(value.Number, subject)
}

func (c Case) stale(subject string, sample time.Time) *backends.Error {
	const fix = "check the exporter or publisher, or raise maxAge if it reports this rarely"
	maxAge := backends.Duration(c.Definition.MaxAge)
	if sample.IsZero() {
		return backends.Errorf(backends.Stale, fix, "%s rests on no sample within maxAge (%s)", subject, maxAge)
	}
	return backends.Errorf(backends.Stale, fix, "%s rests on a sample from %s, older than maxAge (%s)",
		subject, message.Stamp(sample), maxAge)
}

// inRange leaves the number out of its message, which would otherwise change with every poll.
func (c Case) inRange(number float64, subject string) *backends.Error {
	outside := func(fix, format string, bound float64) *backends.Error {
		return backends.Errorf(backends.OutOfRange, fix, "%s is %s", subject, fmt.Sprintf(format, bound))
	}
	switch {
	case number < 0:
		return backends.Errorf(backends.OutOfRange,
			"if that is expected, clamp it in the query, as with clamp_min(..., 0)",
			"%s is negative, which would send an HPA to its maxReplicas", subject)
	case number > config.MaxValue:
		return outside("divide it down to a larger unit in the query", "above %v, the most that an HPA can hold", config.MaxValue)
	case number < c.Definition.Min:
		return outside("check the query and its unit, or lower min", "below min (%v)", c.Definition.Min)
	case number > c.Definition.Max:
		return outside("check the query and its unit, or raise max", "above max (%v)", c.Definition.Max)
	}
	return nil
}

package verdict

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

// judgeSeries judges the series that describe one thing: the whole metric, or one object. It gives one
// value, or one for each series under "reduce: each".
func (c Case) judgeSeries(series []backends.Series, object string) ([]Value, *backends.Error) {
	t, proof := c.foldValue(series, object)
	switch {
	case t.failure != nil:
		return nil, t.failure
	case len(t.doubts) > 0 && (readsZero(series) || t.at.IsZero()):
		return nil, t.doubts[0].asError() // "At least 0" says nothing, and a default is no measurement.
	case len(series) == 0:
		return c.judgeEmpty(t, proof, object)
	case c.Reading.Shape.Op == backends.Dated, !t.at.IsZero():
	case t.ended != nil && !proof.measured():
		return nil, c.adviseZero(t.ended, proof)
	case t.ended != nil:
		t.at = proof.at
	default:
		t.at = c.Reading.AsOf // A constant does not age.
	}
	return c.judgeNumbers(series, t, proof, object)
}

// foldValue judges the inputs behind the series that describe one thing.
func (c Case) foldValue(series []backends.Series, object string) (term, proof) {
	if c.period != nil {
		return c.period.fold(object)
	}
	proof := c.prove(object)
	t := c.fold(c.Reading.Shape, subject{object: object, readsZero: readsZero(series), empty: len(series) == 0, proved: proof.measured(), assumed: proof.always && len(series) == 0})
	if d := c.Reading.Diagnosis; d != nil && !d.Cause.MayBeIdle() {
		t.doubts = mergeDoubts(t.doubts, []Doubt{diagnosed(*d)})
	}
	return t, proof
}

func readsZero(series []backends.Series) bool {
	return !slices.ContainsFunc(series, func(s backends.Series) bool { return s.Value > 0 })
}

func (c Case) judgeNumbers(series []backends.Series, t term, proof proof, object string) ([]Value, *backends.Error) {
	reduce := c.Definition.Reduce
	if reduce == "" && len(series) > 1 {
		return nil, ambiguous(series, c.Definition)
	}
	values := make([]Value, len(series))
	for i, s := range series {
		values[i] = Value{Object: object, Labels: s.Labels, Number: s.Value, Time: older(t.at, s.Time), Doubts: t.doubts}
		if c.checkNumber(&values[i], s.Histogram, "", proof) == nil {
			continue
		}
		// Printing the labels of every series would take most of a large reading's time.
		name := "the value"
		if len(series) > 1 {
			name = "the value of " + message.Clip(s.Labels.String(), maxLabels)
		}
		return nil, c.checkNumber(&values[i], s.Histogram, name, proof)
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

// checkNumber says why a value may not be served. It turns a NaN into 0 where onNaN and the proof allow.
func (c Case) checkNumber(value *Value, histogram bool, name string, proof proof) *backends.Error {
	switch {
	case !c.fresh(value.Time):
		return c.staleValue(name, value.Time)
	case histogram:
		return backends.Errorf(backends.NotANumber, "wrap it in histogram_quantile, histogram_count or histogram_sum", "%s is a histogram", name)
	case math.IsInf(value.Number, 0):
		return backends.Errorf(backends.NotANumber, "look for a division by zero in the query", "%s is %v", name, value.Number)
	case !math.IsNaN(value.Number):
	case !c.Definition.ZeroOnNaN:
		return backends.Errorf(backends.NotANumber,
			"0/0 and a quantile of no observations give NaN; if that means idle, set onNaN: zero with a zeroIf that proves it", "%s is NaN", name)
	case !proof.holds():
		return proof.refute(backends.Errorf(backends.NotANumber, "check that the source of zeroIf is alive", "%s is NaN", name))
	default:
		value.Number, value.Proved = 0, true
	}
	return c.inRange(value.Number, name)
}

func (c Case) staleValue(name string, sample time.Time) *backends.Error {
	const fix = "check the exporter or publisher, or raise maxAge if it reports this rarely"
	maxAge := backends.Duration(c.Definition.MaxAge)
	if sample.IsZero() {
		return backends.Errorf(backends.Stale, fix, "%s rests on no sample within maxAge (%s)", name, maxAge)
	}
	return backends.Errorf(backends.Stale, fix, "%s rests on a sample from %s, older than maxAge (%s)", name, message.Stamp(sample), maxAge)
}

// inRange leaves the number out of its message, which would otherwise change with every poll.
func (c Case) inRange(number float64, name string) *backends.Error {
	outside := func(fix, format string, bound float64) *backends.Error {
		return backends.Errorf(backends.OutOfRange, fix, "%s is %s", name, fmt.Sprintf(format, bound))
	}
	switch {
	case number < 0:
		return backends.Errorf(backends.OutOfRange,
			"if that is expected, clamp it in the query, as with clamp_min(..., 0)",
			"%s is negative, which would send an HPA to its maxReplicas", name)
	case number > config.MaxValue:
		return outside("divide it down to a larger unit in the query", "above %v, the most that an HPA can hold", config.MaxValue)
	case number < c.Definition.Min:
		return outside("check the query and its unit, or lower min", "below min (%v)", c.Definition.Min)
	case number > c.Definition.Max:
		return outside("check the query and its unit, or raise max", "above max (%v)", c.Definition.Max)
	}
	return nil
}

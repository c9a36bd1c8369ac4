package backends

import (
	"slices"
	"time"
)

// Periods holds the result of a backend that aggregates samples by period. A period goes on filling
// for a while after it has ended, and is then settled.
type Periods struct {
	// Length is that of one period, and Settling how long after its end it is settled.
	Length, Settling time.Duration
	// Results has every period that has ended, if the value Grows. Otherwise it has only those whose
	// datapoints are final.
	Results []Timeline
	// ZeroIf is that of the metric as a whole, or nil.
	ZeroIf *PeriodProof

	// Grows is true if a period's value can only rise while it fills, as a sum or a maximum does.
	Grows bool
	// Additive is true if the result is the plain sum of the inputs.
	Additive bool
	// Searched is true if the query finds metrics by itself, so that Results come and go with them.
	Searched bool
	// Dropped is true if the backend left out datapoints that were not numbers.
	Dropped bool
	// Compared is true if Point.Added is known, which it is not at a query's first fetch.
	Compared bool
}

// Timeline is one series of a result.
type Timeline struct {
	Labels Labels
	Points Points
}

// Point is the datapoint of one period. The zero Point stands for none.
type Point struct {
	// End is the period's, in Unix seconds.
	End   int64
	Value float64
	// Added is how much of Value has arrived since a fetch that was made a period earlier, if this
	// period had ended by then.
	Added float64
}

// Time is the end of the period, or zero if there is no point.
func (p Point) Time() time.Time {
	if p.End == 0 {
		return time.Time{}
	}
	return time.Unix(p.End, 0).UTC()
}

// Points has the newest first.
type Points []Point

// Newest returns the first point, if there is any.
func (ps Points) Newest() Point {
	if len(ps) == 0 {
		return Point{}
	}
	return ps[0]
}

// UpTo drops the periods that end after a time.
func (ps Points) UpTo(end int64) Points {
	i, _ := slices.BinarySearchFunc(ps, end, func(p Point, end int64) int { return int(end - p.End) })
	return ps[i:]
}

// At returns the datapoint of the period with this end.
func (ps Points) At(end int64) (Point, bool) {
	if ps = ps.UpTo(end); len(ps) > 0 && ps[0].End == end {
		return ps[0], true
	}
	return Point{}, false
}

// InputPeriods describes an input of a reading that has Periods: a metric, or all that a search finds.
type InputPeriods struct {
	// ID is set if the input is a metric that an expression names. Only its own ZeroIf then covers it.
	ID string
	// Metric is the short name of a metric, without its namespace and dimensions.
	Metric string
	ZeroIf *PeriodProof
	Length time.Duration
	// Counts is true if the input may count events, and so be published only while there are any.
	Counts bool
	Points Points
	// Last is the newest datapoint of the past two weeks. It is looked for only where Points has no
	// settled one.
	Last Point
	// Members are the series that a search has found, if there are several. Each has one label.
	Members []Timeline
}

// MemberSpans returns for how long a member must have had every period to be expected in the next, and
// for how long it is expected after it has stopped. Members should reach back by the sum of the two.
func MemberSpans(period time.Duration) (steady, silent time.Duration) {
	periods := func(span time.Duration) time.Duration { return min(max(span/period, 3), 60) * period }
	return periods(10 * time.Minute), periods(15 * time.Minute)
}

// PeriodProof is a zeroIf.
type PeriodProof struct {
	// Keyword is Always or LastWasZero. If it is empty, Input is the index of the zeroIf metric.
	Keyword string
	Input   int
}

package backends

import "time"

// Limits on one reply. Past either, a fetch fails with BadQuery.
const (
	MaxSeries        = 20_000
	MaxResponseBytes = 32 << 20
)

// Reading is the evidence that one fetch gathered. It is shared, so nobody changes it.
//
// All its times are on the backend's clock. A sample's age at the fetch is AsOf minus its time, so
// the adapter's own clock may be wrong without harm.
type Reading struct {
	// Sent is the query as sent, with its probes and guards.
	Sent string
	// AsOf is the backend's present, less any settling delay.
	AsOf   time.Time
	Series []Series
	// Finding is set whenever Series is empty, and whenever Series cannot be trusted as a whole.
	Finding *Finding
	// ByObject holds the findings that concern single objects, by the value of Options.ObjectLabel.
	ByObject map[string]Finding
	// Proof is nil unless the metric has a zeroIf.
	Proof *Proof
	// Warnings are advice that leaves the value valid.
	Warnings []string
}

// Series is one number of a reply.
type Series struct {
	Labels Labels
	// Value is as the backend gave it: NaN, infinite and negative included.
	Value float64
	// Histogram is true if the sample was no number at all.
	Histogram bool
	// Time is that of the real sample behind Value. If several sources feed the value, it is the
	// newest sample of the source that lags most.
	Time time.Time
}

// Proof is the outcome of a metric's zeroIf.
type Proof struct {
	Holds bool
	// Time is that of the evidence, or Reading.AsOf for a proof that does not age.
	Time time.Time
	// Objects is nil if the proof covers every object. Otherwise it covers only these, each with
	// the time of its own evidence.
	Objects map[string]time.Time
	// Seen says why it does not hold, such as "RequestCount has no datapoint either".
	Seen string
}

// Finding is something a backend learned that stands between a reading and a number. Its texts
// follow the rules of [Error].
type Finding struct {
	Cause     Cause
	Seen, Fix string
}

// Cause classifies a Finding.
type Cause int

// The causes that a backend can tell apart.
const (
	// Undiagnosed is an empty result whose diagnosis failed, so a mistake is not ruled out.
	Undiagnosed Cause = iota
	// Absent is an empty result, with no sign of a mistake in the query.
	Absent
	// Lapsed is an empty result from a source that is silent while idle, and did publish earlier.
	Lapsed
	// Quiet is a source that the value depends on, with samples but none within maxAge.
	Quiet
	// TooFewSamples is a rate over a window that holds one sample.
	TooFewSamples
	// OtherName is a metric that exists only in another namespace or letter case.
	OtherName
	// OtherDimensions is a metric that exists only with other dimension or label names.
	OtherDimensions
	// OtherUnit is a metric published in another unit, or in several.
	OtherUnit
	// Incomplete is a reply that the backend itself marks as lacking data.
	Incomplete
	// Unguarded is a validIf that returned nothing.
	Unguarded
	// NotNumeric is a result that is a range, a string or an arithmetic error.
	NotNumeric
	// MissingInput is a source that the value depends on, and that has never had a sample.
	MissingInput
)

// MayBeIdle reports whether a zeroIf that holds can turn this cause into zero.
func (c Cause) MayBeIdle() bool { return c == Absent || c == Lapsed }

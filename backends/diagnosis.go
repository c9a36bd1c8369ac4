package backends

import "time"

// WholeQuery stands for an input's index where a diagnosis is about how the inputs fit together.
const WholeQuery = -1

// Diagnosis is what a backend found when it looked for the data of an empty input. Its texts follow
// the rules of [Error].
type Diagnosis struct {
	Cause     Cause
	Seen, Fix string
	// Last is the time of the last sample of an input that has Lapsed, if that is known.
	Last time.Time
	// ValidFor is how soon it is worth looking again, if that is sooner than the adapter would.
	ValidFor time.Duration
}

// Cause classifies a Diagnosis.
type Cause int

// The causes that a backend can tell apart.
const (
	// Undiagnosed means that the search failed, so a mistake is not ruled out.
	Undiagnosed Cause = iota
	// Absent means that no data was found, and no sign of a mistake.
	Absent
	// Lapsed means that the input had data earlier.
	Lapsed
	// OtherValues means that the data exists only for siblings, such as other queues. They may be all that is busy.
	OtherValues
	// OtherName means that the data exists in another letter case, or in another CloudWatch namespace.
	OtherName
	// NearName means that some other small repair of a name or a value finds data.
	NearName
	// NearValue means that the data exists with a dimension value that is one slip away.
	NearValue
	// OtherDimensions means that the data exists only with other dimension or label names.
	OtherDimensions
	// OtherUnit means that the data is published in another unit, or in several.
	OtherUnit
	// NotNumeric means that there are samples, but the backend computes no number from them.
	NotNumeric
)

// MayBeIdle reports whether the cause shows no mistake, and so leaves room for a proved zero.
func (c Cause) MayBeIdle() bool { return c == Absent || c == Lapsed || c == OtherValues }

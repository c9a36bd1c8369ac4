package history

import (
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// Point is one answer: a real value, or the reason why there was none.
type Point struct {
	// Time is kept to the second.
	Time   time.Time
	Value  float64
	Reason backends.Reason
	// AtLeast is true if Value is a lower bound.
	AtLeast bool
}

// packedPoint is a Point in 16 bytes instead of 56, since each request keeps forty.
type packedPoint struct {
	value float64
	unix  uint32
	// reason is an index in reasons.
	reason  uint8
	atLeast bool
}

var reasons = append([]backends.Reason{""}, backends.Reasons()...)

func (p Point) pack() packedPoint {
	return packedPoint{p.Value, uint32(p.Time.Unix()), uint8(slices.Index(reasons, p.Reason)), p.AtLeast}
}

func (p packedPoint) unpack() Point {
	return Point{time.Unix(int64(p.unix), 0), p.value, reasons[p.reason], p.atLeast}
}

package verdict

import (
	"math"
	"slices"
	"strconv"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
)

// seenByHPA is the one number that an HPA makes of the values: the mean for objects, else the sum.
func (c Case) seenByHPA(values []Value) Value {
	if c.Definition.ObjectLabel != "" {
		return Mean(values)
	}
	return Total(values)
}

// mayLower reports whether a number could make any workload smaller. Where no HPA is known, any could.
func (c Case) mayLower(number float64) bool {
	if len(c.Readers) == 0 {
		return c.RecentPeak == nil || number < *c.RecentPeak
	}
	return slices.ContainsFunc(c.Readers, func(r autoscaler.Reader) bool {
		if r.Type == autoscaler.Pods {
			return number <= r.Target
		}
		return r.Lowers(number)
	})
}

// serveBounds lets lower bounds through only if they lower no workload. Otherwise doubted objects are
// left out, since the HPA treats a missing pod with care, and a whole metric is withheld.
func (c Case) serveBounds(v Verdict) Verdict {
	seen := c.seenByHPA(v.Values)
	v.Doubts = seen.Doubts
	if len(doubtsOf(seen.Doubts, Overflow)) == len(seen.Doubts) || !c.mayLower(seen.Number) {
		return v
	}
	var exact []Value
	for _, value := range v.Values {
		if !value.AtLeast() {
			exact = append(exact, value)
		} else if c.Definition.ObjectLabel != "" {
			v.Omitted = append(v.Omitted, Omission{value.Object, c.withheld(value)})
		}
	}
	if v.Values = exact; len(exact) == 0 {
		v.Values, v.Err, v.Withheld = nil, c.withheld(seen), true
	}
	return v
}

func (c Case) withheld(value Value) *backends.Error {
	why := "which could scale a workload down"
	if len(c.Readers) == 0 {
		why = "which only an HPA that it does not scale down may have"
	}
	doubt := value.Doubts[0]
	failure := &backends.Error{Reason: backends.PartialResult, Seen: doubt.Seen, Fix: doubt.Fix}
	return failure.Observe("the value is at least " + roughly(value.Number) + ", " + why)
}

// roughly rounds down to two digits, so that a message seldom changes with the value.
func roughly(number float64) string {
	const digits, leastServed = 2, 1e-9
	if number < leastServed {
		return "0"
	}
	unit := math.Pow(10, math.Floor(math.Log10(number))-digits+1)
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(math.Floor(number/unit+1e-6)*unit, 'g', digits, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// preventOverflow cuts down what would overflow an HPA's 32-bit replica count, and so scale it down.
func (c Case) preventOverflow(v Verdict) Verdict {
	ceiling := math.Inf(1)
	for _, reader := range c.Readers {
		ceiling = min(ceiling, reader.Ceiling())
	}
	if c.seenByHPA(v.Values).Number <= ceiling {
		return v
	}
	if c.Definition.ObjectLabel == "" {
		v.Values = []Value{Total(v.Values)}
	}
	doubt := newDoubt(Overflow, backends.OutOfRange, "check that the query and the HPA's target are in the same unit",
		"the value is so far above the target that the HPA's replica count would overflow")
	for i, value := range v.Values {
		if value.Number > ceiling {
			v.Values[i].Number, v.Values[i].Doubts = ceiling, mergeDoubts(value.Doubts, []Doubt{doubt})
		}
	}
	return v
}

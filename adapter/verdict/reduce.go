package verdict

import (
	"maps"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// maxLabels is the room that a series' labels get in a message.
const maxLabels = 160

// Total is what an HPA makes of several external items: their sum.
func Total(values []Value) Value { return combine(values, config.Sum) }

// Mean is what an HPA makes of the items of several pods.
func Mean(values []Value) Value { return combine(values, config.Avg) }

// combine takes at least one value. The result is as old as the oldest.
func combine(values []Value, reduce config.Reduce) Value {
	result := Value{Object: values[0].Object, Time: values[0].Time, Proved: true}
	sum, least, most := 0.0, values[0].Number, values[0].Number
	for _, v := range values {
		sum, least, most = sum+v.Number, min(least, v.Number), max(most, v.Number)
		result.Proved = result.Proved && v.Proved
		if v.AtLeast() {
			result.Doubts = mergeDoubts(result.Doubts, v.Doubts)
		}
		if v.Time.Before(result.Time) {
			result.Time = v.Time
		}
	}
	switch reduce {
	case config.Min:
		result.Number = least
	case config.Max:
		result.Number = most
	case config.Avg:
		// Rounding must not carry a mean outside its terms, nor take one that is not zero to zero.
		result.Number = min(max(sum/float64(len(values)), least), most)
		if result.Number == 0 {
			result.Number = sum
		}
	default:
		result.Number = sum
	}
	return result
}

// ambiguous gives no count of the series, which changes as pods come and go.
func ambiguous(series []backends.Series, definition *config.Definition) *backends.Error {
	fix := "aggregate or narrow the query to one series, or set reduce to sum, min, max or avg"
	if definition.Resource != "" && definition.ObjectLabel == "" && definition.Rank == config.Native {
		fix = "for a value for each object, as a Pods metric needs, set object.label to the label that names it; otherwise " + fix
	}
	var differing []string
	for _, name := range labelNames(series) {
		first := series[0].Labels.Get(name)
		if slices.ContainsFunc(series, func(s backends.Series) bool { return s.Labels.Get(name) != first }) {
			differing = append(differing, name)
		}
	}
	if len(differing) == 0 {
		return backends.Errorf(backends.AmbiguousSeries, fix, "the result has several series with the same labels")
	}
	return backends.Errorf(backends.AmbiguousSeries, fix,
		"the result has several series, which differ in %s", strings.Join(differing, ", "))
}

func labelNames(series []backends.Series) []string {
	names := map[string]struct{}{}
	for _, s := range series {
		for _, l := range s.Labels {
			names[l.Name] = struct{}{}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

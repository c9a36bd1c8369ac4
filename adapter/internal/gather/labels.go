package gather

import (
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// keepLabelsOf is how many series of a reading keep all their labels, for people to look at.
const keepLabelsOf = 1000

// withoutUnusedLabels shrinks the series of a large reading, whose labels take most of its memory.
// A later series keeps only those that name its object, unless it is served with its labels, or an
// error would have to tell it from the others.
func withoutUnusedLabels(series []backends.Series, d *config.Definition) []backends.Series {
	if len(series) <= keepLabelsOf || d.Reduce == config.Each {
		return series
	}
	perObject := map[string]int{}
	if d.Reduce == "" {
		for _, s := range series {
			perObject[s.Labels.Object(d.ObjectLabel)]++
		}
	}
	objectLabels := strings.Split(d.ObjectLabel, ",")
	series = slices.Clone(series)
	for i := keepLabelsOf; i < len(series); i++ {
		s := &series[i]
		if valid := s.Value >= d.Min && s.Value <= d.Max && !s.Histogram; !valid || perObject[s.Labels.Object(d.ObjectLabel)] > 1 {
			continue
		}
		var kept backends.Labels
		for _, label := range s.Labels {
			if slices.Contains(objectLabels, label.Name) {
				kept = append(kept, label)
			}
		}
		s.Labels = kept
	}
	return series
}

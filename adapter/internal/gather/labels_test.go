package gather

import (
	"math"
	"strconv"
	"testing"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

func TestLabelsThatALargeReadingKeeps(t *testing.T) {
	const all = `{namespace="shop", pod="last", zone="a"}`
	tests := []struct {
		name        string
		reduce      config.Reduce
		objectLabel string
		last        float64
		want        string
	}{
		{"a sum needs none", config.Sum, "", 1, "{}"},
		{"reduce: each serves them all", config.Each, "", 1, all},
		{"an object keeps its name", "", "pod", 1, `{pod="last"}`},
		{"in all its parts", config.Max, "namespace,pod", 1, `{namespace="shop", pod="last"}`},
		{"ambiguous series are told apart", "", "", 1, all},
		{"those of one object too", "", "zone", 1, all},
		{"NaN is named", config.Sum, "", math.NaN(), all},
		{"so is a value out of range", config.Sum, "", 11, all},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			of := func(pod string, value float64) backends.Series {
				return backends.Series{Value: value, Labels: backends.Labels{{Name: "namespace", Value: "shop"}, {Name: "pod", Value: pod}, {Name: "zone", Value: "a"}}}
			}
			var series []backends.Series
			for i := range keepLabelsOf {
				series = append(series, of(strconv.Itoa(i), 1))
			}
			series = append(series, of("last", tt.last))
			got := withoutUnusedLabels(series, &config.Definition{Reduce: tt.reduce, ObjectLabel: tt.objectLabel, Max: 10})
			if last := got[keepLabelsOf].Labels.String(); last != tt.want || len(got[keepLabelsOf-1].Labels) != 3 {
				t.Errorf("the last two have %s and %s, want all and %s", got[keepLabelsOf-1].Labels, last, tt.want)
			}
			if series[keepLabelsOf].Labels.String() != all {
				t.Error("the backend's reading was changed")
			}
		})
	}
}

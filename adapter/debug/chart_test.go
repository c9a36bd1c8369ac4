package debug

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
)

func TestChart(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	value := func(second int64, number float64) pastAnswer { return pastAnswer{Time: at(second), Value: &number} }
	size := autoscaler.Size{Replicas: 4}
	for _, test := range []struct {
		name    string
		history []pastAnswer
		readers []autoscaler.Reader
		want    string
	}{
		{"a failure breaks the line, and is a band", []pastAnswer{value(60, 5), {Time: at(75), Reason: backends.Stale}, value(90, 6)}, nil,
			"Value 60=5 75=NaN 90=6 120=NaN; Stale 75-90"},
		{"a lower bound is on the line, and is a band", []pastAnswer{{Time: at(90), Value: new(5.0), AtLeast: true}}, nil,
			"Value 90=5 120=NaN; At least 90-120"},
		{"the line ends where nobody asked", []pastAnswer{value(0, 5), value(100, 6)}, nil, "Value 0=5 60=NaN 100=6 120=NaN"},
		{"a total's target is for all replicas", []pastAnswer{value(60, 5)},
			[]autoscaler.Reader{{HPA: "web", Type: autoscaler.External, TargetType: "AverageValue", Target: 30, Size: size}},
			"Value 60=5 120=NaN; Target of web: 30 × 4 replicas now 60=120 120=120"},
		{"other targets are as written", []pastAnswer{value(60, 5)}, []autoscaler.Reader{
			{HPA: "a", Type: autoscaler.Pods, TargetType: "AverageValue", Target: 30, Size: size},
			{HPA: "b", Type: autoscaler.Object, TargetType: "Value", Target: 2, Size: size},
		}, "Value 60=5 120=NaN; Target of a: 30 60=30 120=30; Target of b: 2 60=2 120=2"},
	} {
		t.Run(test.name, func(t *testing.T) {
			chart := chartOf(test.history, test.readers, at(120))
			var parts []string
			for _, line := range chart.Lines {
				text := line.Name
				for _, p := range line.Points {
					text += fmt.Sprintf(" %d=%v", p.Time.Unix(), p.Value)
				}
				parts = append(parts, text)
			}
			for _, band := range chart.Bands {
				parts = append(parts, fmt.Sprintf("%s %d-%d", band.Name, band.From.Unix(), band.To.Unix()))
			}
			if got := strings.Join(parts, "; "); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

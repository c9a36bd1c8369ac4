package debug

import (
	"fmt"
	"math"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/internal/plot"
	"github.com/plumbline/plumbline/backends/message"
)

// answerLasts is how long an answer is drawn for if no other follows: four of the HPA's polls.
const answerLasts = time.Minute

// chartOf draws a history, which must not be empty, up to now.
func chartOf(history []pastAnswer, readers []autoscaler.Reader, now time.Time) plot.Chart {
	chart := plot.Chart{Title: "Recent answers", Start: history[0].Time.UTC(), End: now}
	if earliest := now.Add(-answerLasts).UTC(); chart.Start.After(earliest) {
		chart.Start = earliest
	}
	served := plot.Line{Name: "Value", Style: plot.Main}
	for i, p := range history {
		next := now
		if i+1 < len(history) {
			next = history[i+1].Time
		}
		until := p.Time.Add(min(next.Sub(p.Time), answerLasts))
		if p.Value == nil {
			served.Points = append(served.Points, plot.Point{Time: p.Time, Value: math.NaN()})
			chart.Bands = append(chart.Bands, plot.Band{Name: string(p.Reason), Style: plot.Failure, From: p.Time, To: until})
			continue
		}
		served.Points = append(served.Points, plot.Point{Time: p.Time, Value: *p.Value})
		if p.AtLeast {
			chart.Bands = append(chart.Bands, plot.Band{Name: "At least", Style: plot.Doubt, From: p.Time, To: until})
		}
		if until.Before(next) || i+1 == len(history) {
			served.Points = append(served.Points, plot.Point{Time: until, Value: math.NaN()})
		}
	}
	chart.Lines = []plot.Line{served}
	for _, reader := range readers {
		name, target := fmt.Sprintf("Target of %s: %s", reader.HPA, message.Number(reader.Target)), reader.Target
		// The value is then a total, which is on target at this much for each replica.
		if reader.Type != autoscaler.Pods && reader.TargetType == autoscalingv2.AverageValueMetricType {
			replicas := max(reader.Replicas, 1)
			name, target = fmt.Sprintf("%s × %s now", name, message.Count(int(replicas), "replica")), target*float64(replicas)
		}
		chart.Lines = append(chart.Lines, plot.Line{Name: name, Style: plot.Target, Points: []plot.Point{
			{Time: chart.Start, Value: target}, {Time: now, Value: target},
		}})
	}
	return chart
}

package replay

import (
	"fmt"
	"math"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/internal/plot"
	"github.com/plumbline/plumbline/backends/message"
)

func (t timeline) chart(title string, lines ...plot.Line) plot.Chart {
	return plot.Chart{Title: title, Start: t.span.Start, End: t.span.End, Lines: lines}
}

// line keeps only the points at which the value changes, and the last.
func (t timeline) line(name string, style plot.Style, value func(step int) float64) plot.Line {
	line := plot.Line{Name: name, Style: style}
	for step := range t.main {
		if step == 0 || step+1 == len(t.main) || value(step) != value(step-1) {
			line.Points = append(line.Points, plot.Point{Time: t.span.Time(step), Value: value(step)})
		}
	}
	return line
}

func (t timeline) sizes(name string, style plot.Style, syncs []sync) plot.Line {
	return t.line(name, style, func(step int) float64 { return float64(syncs[step].replicas) })
}

// bands marks each run of steps that have the same name, unless that is empty.
func (t timeline) bands(style plot.Style, name func(step int) string) (bands []plot.Band) {
	for step := range t.main {
		switch current := name(step); {
		case current == "":
		case step > 0 && name(step-1) == current:
			bands[len(bands)-1].To = t.span.Time(step + 1)
		default:
			bands = append(bands, plot.Band{Name: current, Style: style, From: t.span.Time(step), To: t.span.Time(step + 1)})
		}
	}
	return bands
}

func (t timeline) metricChart(h metricHistory) plot.Chart {
	value := t.line("value", plot.Main, func(step int) float64 {
		if a := h.answers[step]; a.err == nil && !a.fallback {
			return a.value
		}
		return math.NaN()
	})
	title, target := fmt.Sprintf("%s, against a target of %s", h.metric, message.Number(h.target)), t.line("target", plot.Target, func(int) float64 { return h.target })
	if h.metric.TargetType() == autoscalingv2.AverageValueMetricType {
		title += " per pod"
		if h.metric.Type != autoscaler.Pods {
			target = t.line("target × replicas", plot.Target, func(step int) float64 { return h.target * float64(t.main[step].replicas) })
		}
	}
	chart := t.chart(title, value, target)
	chart.Bands = append(t.bands(plot.Failure, func(step int) string {
		if a := h.answers[step]; a.fallback {
			return "fallback"
		} else if a.err != nil {
			return string(a.err.Reason)
		}
		return ""
	}), t.bands(plot.Doubt, func(step int) string { return nameIf(h.answers[step].atLeast, "at least") })...)
	return chart
}

func (t timeline) replicaChart() plot.Chart {
	chart := t.chart("Replicas", t.sizes("replayed", plot.Main, t.main))
	if !slices.EqualFunc(t.main, t.bare, func(a, b sync) bool { return a.replicas == b.replicas }) {
		chart.Lines = append(chart.Lines, t.sizes("bare query", plot.Contrast, t.bare))
	}
	if slices.ContainsFunc(t.real, func(size float64) bool { return !math.IsNaN(size) }) {
		chart.Lines = append(chart.Lines, t.line("really ran", plot.Reference, func(step int) float64 { return t.real[step] }))
	}
	chart.Bands = t.bands(plot.Failure, func(step int) string { return nameIf(t.main[step].heldFor != nil, "held") })
	return chart
}

func nameIf(condition bool, name string) string {
	if condition {
		return name
	}
	return ""
}

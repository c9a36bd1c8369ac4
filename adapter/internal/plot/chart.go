// Package plot draws values over time, as SVG for a page or as text for a terminal.
package plot

import (
	"math"
	"strconv"
	"time"
)

// Chart is some lines over one span of time, on a scale that starts at zero, so that noise does not
// look like a swing.
type Chart struct {
	// Title names the chart for a screen reader.
	Title string
	// Start and End bound the time axis, which is labelled in Start's location.
	Start, End time.Time
	// Lines are in order of importance: an earlier one is drawn over a later one.
	Lines []Line
	Bands []Band
}

// Line is one quantity. Each of its values lasts until the next point.
type Line struct {
	Name  string
	Style Style
	// Points are in order of time.
	Points []Point
}

// Point is a value at a time. One that is not finite breaks the line, so a failure never looks like a value.
type Point struct {
	Time  time.Time
	Value float64
}

func (p Point) drawn() bool { return !math.IsNaN(p.Value) && !math.IsInf(p.Value, 0) }

// Band marks a stretch of time. However short, it stays visible.
type Band struct {
	// Name is for the legend, which lists each once.
	Name     string
	Style    Style
	From, To time.Time
}

// Style is the role of a line or a band, and its CSS class.
type Style string

// The styles of lines.
const (
	Main      Style = "main"
	Target    Style = "target"
	Contrast  Style = "contrast"
	Reference Style = "reference"
)

// The styles of bands.
const (
	Failure Style = "failure"
	Doubt   Style = "doubt"
)

// position is where a time lies on the axis, from 0 to 1.
func (c Chart) position(at time.Time) float64 {
	if !c.End.After(c.Start) {
		return 1
	}
	return min(max(float64(at.Sub(c.Start))/float64(c.End.Sub(c.Start)), 0), 1)
}

// scale returns round values from 0 up to one that no line exceeds, in at most so many intervals. They
// are whole if all the values are.
func (c Chart) scale(intervals int) []float64 {
	highest, whole := 0.0, true
	for _, line := range c.Lines {
		for _, point := range line.Points {
			if point.drawn() {
				highest, whole = max(highest, point.Value), whole && point.Value == math.Trunc(point.Value)
			}
		}
	}
	const smallest, largest = 1e-12, 1e300
	least := min(max(highest, smallest), largest) / float64(intervals)
	if whole {
		least = max(least, 1)
	}
	unit := math.Pow10(int(math.Floor(math.Log10(least))))
	step := 10 * unit
	for _, factor := range []float64{5, 4, 3, 2, 1} {
		if factor*unit >= least {
			step = factor * unit
		}
	}
	values := []float64{0, step}
	for values[len(values)-1] < highest && len(values) <= intervals {
		values = append(values, float64(len(values))*step)
	}
	return values
}

// short writes a value of the scale in a few characters.
func short(value float64) string {
	suffixes := []string{"", "k", "M", "G", "T", "P"}
	for value >= 1000 && len(suffixes) > 1 {
		value, suffixes = value/1000, suffixes[1:]
	}
	return strconv.FormatFloat(value, 'g', 3, 64) + suffixes[0]
}

// tick is a label of the time axis.
type tick struct {
	position float64
	label    string
}

// ticks returns at most so many round times.
func (c Chart) ticks(most int) []tick {
	const day = 24 * time.Hour
	span := c.End.Sub(c.Start)
	every := (span/time.Duration(most)/day + 1) * day
	for _, round := range []time.Duration{
		12 * time.Hour, 6 * time.Hour, 3 * time.Hour, 2 * time.Hour, time.Hour, 30 * time.Minute, 15 * time.Minute, 10 * time.Minute,
		5 * time.Minute, 2 * time.Minute, time.Minute, 30 * time.Second, 15 * time.Second, 5 * time.Second, time.Second,
	} {
		if span/round < time.Duration(most) {
			every = round
		}
	}
	// Counting on the wall clock keeps the times round across a change to or from summer time.
	year, month, date := c.Start.Date()
	var ticks []tick
	for offset := time.Duration(0); ; offset += every {
		at := time.Date(year, month, date, 0, 0, int(offset.Seconds()), 0, c.Start.Location())
		layout := "15:04"
		switch {
		case at.After(c.End):
			return ticks
		case at.Before(c.Start):
			continue
		case offset%day == 0:
			layout = "Jan 2"
		case every < time.Minute:
			layout = time.TimeOnly
		}
		ticks = append(ticks, tick{c.position(at), at.Format(layout)})
	}
}

// column is what a line does within one of the equal parts of the time axis.
type column struct {
	drawn           bool
	low, high, last float64
	// broken is true if the line ends within it.
	broken bool
}

// columns reduces a line to a width, and keeps every peak and dip.
func (c Chart) columns(line Line, width int) []column {
	columns := make([]column, width)
	index := func(at time.Time) int { return min(int(c.position(at)*float64(width)), width-1) }
	for i, point := range line.Points {
		from := index(point.Time)
		if !point.drawn() {
			columns[from].broken = true
			continue
		}
		to := from
		if i+1 < len(line.Points) {
			to = index(line.Points[i+1].Time.Add(-time.Nanosecond))
		}
		value := max(point.Value, 0)
		for x := from; x <= max(from, to); x++ {
			if !columns[x].drawn {
				columns[x].low, columns[x].high = value, value
			}
			columns[x] = column{drawn: true, low: min(columns[x].low, value), high: max(columns[x].high, value), last: value}
		}
	}
	return columns
}

// Legend returns the lines, and then each name of a band once.
func (c Chart) Legend() []Line {
	var entries []Line
	seen := map[string]bool{"": true}
	add := func(name string, style Style) {
		if !seen[name] {
			seen[name], entries = true, append(entries, Line{Name: name, Style: style})
		}
	}
	for _, line := range c.Lines {
		add(line.Name, line.Style)
	}
	for _, band := range c.Bands {
		add(band.Name, band.Style)
	}
	return entries
}

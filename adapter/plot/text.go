package plot

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/adapter/report"
)

// The size of a chart as text. With its labels it fits 80 columns.
const textWidth, textIntervals, textRows, labelWidth = 70, 4, 8, 6

// marks tell the styles apart without colour.
var marks = map[Style]struct {
	glyph  string
	colour func(string) report.Span
}{
	Main: {"─", report.Bold}, Target: {"┄", report.Good}, Contrast: {"•", report.Warn}, Reference: {"◦", report.Faint},
	Failure: {"█", report.Bad}, Doubt: {"░", report.Warn},
}

// Print draws the chart as text. In each column, the first line goes to the value that is farthest from
// the column before, so that peaks and dips both show. The others are marked where they differ from it,
// and the bands lie on the time axis.
func (c Chart) Print(p *report.Printer, indent int) {
	scale := c.scale(textIntervals)
	rowsPerLabel := textRows / (len(scale) - 1)
	grid := canvas{top: scale[len(scale)-1], cells: make([][]report.Span, rowsPerLabel*(len(scale)-1)+1)}
	for y := range grid.cells {
		grid.cells[y] = slices.Repeat([]report.Span{report.Plain(" ")}, textWidth)
	}
	if len(c.Lines) > 0 {
		first := c.columns(c.Lines[0], textWidth)
		for _, line := range slices.Backward(c.Lines[1:]) {
			grid.mark(c.columns(line, textWidth), first, line.Style)
		}
		grid.trace(first, c.Lines[0].Style)
	}
	for y, cells := range slices.Backward(grid.cells) {
		label := fmt.Sprintf("%*s │", labelWidth, "")
		if y%rowsPerLabel == 0 {
			label = fmt.Sprintf("%*s ┤", labelWidth, short(scale[y/rowsPerLabel]))
		}
		p.Drawing(indent, append([]report.Span{report.Faint(label)}, cells...))
	}
	axis, labels := c.textAxis()
	p.Drawing(indent+labelWidth+1, append([]report.Span{report.Faint("└")}, axis...))
	p.Drawing(indent, []report.Span{report.Faint(labels)})
	var legend []report.Span
	for _, entry := range c.legend() {
		legend = append(legend, marks[entry.Style].colour(marks[entry.Style].glyph), report.Faint(entry.Name))
	}
	p.Line(indent+labelWidth+2, legend...)
}

func (c Chart) textAxis() (axis []report.Span, labels string) {
	index := func(position float64) int { return min(int(position*textWidth), textWidth-1) }
	axis = slices.Repeat([]report.Span{report.Faint("─")}, textWidth)
	for _, tick := range c.ticks(7) {
		x := index(tick.position)
		axis[x] = report.Faint("┬")
		labels += strings.Repeat(" ", max(labelWidth+2+x-len(tick.label)/2-len(labels), 1)) + tick.label
	}
	for _, style := range []Style{Doubt, Failure} {
		for _, band := range c.Bands {
			for x := index(c.position(band.From)); band.Style == style && x <= index(c.position(band.To)); x++ {
				axis[x] = marks[style].colour(marks[style].glyph)
			}
		}
	}
	return axis, labels
}

// canvas is a grid of characters whose row 0 is at the bottom.
type canvas struct {
	top   float64
	cells [][]report.Span
}

func (g canvas) row(value float64) int {
	return int(math.Round(min(value/g.top, 1) * float64(len(g.cells)-1)))
}

func (g canvas) mark(columns, first []column, style Style) {
	for x, column := range columns {
		value := column.high
		if first[x].low-column.low > column.high-first[x].high {
			value = column.low
		}
		if column.drawn && (!first[x].drawn || g.row(column.low) != g.row(first[x].low) || g.row(column.high) != g.row(first[x].high)) {
			g.cells[g.row(value)][x] = marks[style].colour(marks[style].glyph)
		}
	}
}

func (g canvas) trace(columns []column, style Style) {
	var from, to int
	for x, column := range columns {
		if !column.drawn {
			continue
		}
		put := func(y int, glyph string) { g.cells[y][x] = marks[style].colour(glyph) }
		low, high := g.row(column.low), g.row(column.high)
		if from, to = to, high; x == 0 || !columns[x-1].drawn {
			from = high
		} else if from-low > high-from {
			to = low
		}
		for y := min(from, to); y < max(from, to); y++ {
			put(y, "│")
		}
		switch {
		case from < to:
			put(from, "╯")
			put(to, "╭")
		case from > to:
			put(from, "╮")
			put(to, "╰")
		default:
			put(to, "─")
		}
	}
}

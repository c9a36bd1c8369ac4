package plot

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// The size of a chart as text. With its labels it fits 80 columns.
const textWidth, textIntervals, textRows, labelWidth = 70, 4, 8, 6

// TextMargin is how many columns stand to the left of the lines in Text.
const TextMargin = labelWidth + 2

// glyphs tell the styles apart without colour.
var glyphs = map[Style]string{Main: "─", Target: "┄", Contrast: "•", Reference: "◦", Failure: "█", Doubt: "░"}

// Cell is a piece of a row of text. The axes and their labels have no style.
type Cell struct {
	Text  string
	Style Style
}

// Mark is the character that stands for a style in Text.
func (s Style) Mark() Cell { return Cell{glyphs[s], s} }

// Text draws the chart for a terminal, from its top row down, without the legend. In each column, the
// first line goes to the value that is farthest from the column before, so that peaks and dips both show.
// The others are marked where they differ from it, and the bands lie on the time axis.
func (c Chart) Text() (rows [][]Cell) {
	scale := c.scale(textIntervals)
	rowsPerLabel := textRows / (len(scale) - 1)
	grid := canvas{top: scale[len(scale)-1], cells: make([][]Cell, rowsPerLabel*(len(scale)-1)+1)}
	for y := range grid.cells {
		grid.cells[y] = slices.Repeat([]Cell{{Text: " "}}, textWidth)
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
		rows = append(rows, append([]Cell{{Text: label}}, cells...))
	}
	axis, labels := c.textAxis()
	return append(rows, append([]Cell{{Text: fmt.Sprintf("%*s └", labelWidth, "")}}, axis...), []Cell{{Text: labels}})
}

func (c Chart) textAxis() (axis []Cell, labels string) {
	index := func(position float64) int { return min(int(position*textWidth), textWidth-1) }
	axis = slices.Repeat([]Cell{{Text: "─"}}, textWidth)
	for _, tick := range c.ticks(7) {
		x := index(tick.position)
		axis[x] = Cell{Text: "┬"}
		labels += strings.Repeat(" ", max(TextMargin+x-len(tick.label)/2-len(labels), 1)) + tick.label
	}
	for _, style := range []Style{Doubt, Failure} {
		for _, band := range c.Bands {
			for x := index(c.position(band.From)); band.Style == style && x <= index(c.position(band.To)); x++ {
				axis[x] = style.Mark()
			}
		}
	}
	return axis, labels
}

// canvas is a grid of characters whose row 0 is at the bottom.
type canvas struct {
	top   float64
	cells [][]Cell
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
			g.cells[g.row(value)][x] = style.Mark()
		}
	}
}

func (g canvas) trace(columns []column, style Style) {
	var from, to int
	for x, column := range columns {
		if !column.drawn {
			continue
		}
		put := func(y int, glyph string) { g.cells[y][x] = Cell{glyph, style} }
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

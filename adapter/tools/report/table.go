package report

import (
	"math"
	"slices"
)

const (
	gutter     = 2
	noteIndent = 4
)

// Row is one entry of a table.
type Row struct {
	Cells []Span
	// Notes are printed under the cells, across all columns: the place for a long message.
	Notes []Span
}

// Table prints rows in aligned columns, under a header unless it is nil. If the columns are too
// wide together, the widest ones wrap; no text is left out.
func (p *Printer) Table(indent int, header []string, rows []Row) {
	if header != nil {
		var head Row
		for _, title := range header {
			head.Cells = append(head.Cells, Bold(title))
		}
		rows = append([]Row{head}, rows...)
	}
	widths := fit(rows, Width-indent)
	for _, row := range rows {
		cells, height := make([][]line, len(row.Cells)), 0
		for i, cell := range row.Cells {
			cells[i] = wrap(widths[i], cell)
			height = max(height, len(cells[i]))
		}
		for y := range height {
			text := spaces(indent)
			for i, cell := range cells {
				var l line
				if y < len(cell) {
					l = cell[y]
				}
				text += p.paint(l) + spaces(widths[i]-l.width()+gutter)
			}
			p.emit(text)
		}
		for _, note := range row.Notes {
			p.Line(indent+noteIndent, note)
		}
	}
}

// fit gives each column the width of its widest cell, then narrows the widest until all fit.
func fit(rows []Row, room int) []int {
	var widths []int
	for _, row := range rows {
		for i, cell := range row.Cells {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			for _, l := range wrap(math.MaxInt, cell) {
				widths[i] = max(widths[i], min(l.width(), room))
			}
		}
	}
	total := gutter * (len(widths) - 1)
	for _, w := range widths {
		total += w
	}
	for ; total > room && slices.Max(widths) > 1; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}

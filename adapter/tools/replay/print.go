package replay

import (
	"strings"

	"github.com/plumbline/plumbline/adapter/internal/plot"
	"github.com/plumbline/plumbline/adapter/tools/report"
)

// Print implements report.Report.
func (r *Report) Print(p *report.Printer) {
	p.Line(0, report.Faint("Replay from "+r.heading()))
	for _, hpa := range r.hpas {
		p.Blank()
		hpa.view().print(p)
	}
	p.Blank()
	p.Line(0, report.Faint(caveat))
}

func (v view) print(p *report.Printer) {
	p.Line(0, report.Bold(v.Title), report.Faint("("+v.Subtitle+")"))
	if v.Error != "" {
		p.Item(2, report.Bad("error:"), report.Plain(v.Error))
	}
	for _, chart := range v.Charts {
		p.Blank()
		p.Line(2, report.Plain(chart.Title))
		printChart(p, chart)
	}
	if v.Table != nil {
		v.printSummary(p)
	}
	for _, note := range v.Notes {
		p.Item(2, report.Faint("note:"), report.Plain(note))
	}
}

var colours = map[plot.Style]func(string) report.Span{
	"": report.Faint, plot.Main: report.Bold, plot.Target: report.Good, plot.Contrast: report.Warn, plot.Reference: report.Faint,
	plot.Failure: report.Bad, plot.Doubt: report.Warn,
}

func printChart(p *report.Printer, chart plot.Chart) {
	paint := func(cell plot.Cell) report.Span { return colours[cell.Style](cell.Text) }
	for _, row := range chart.Text() {
		spans := make([]report.Span, len(row))
		for i, cell := range row {
			spans[i] = paint(cell)
		}
		p.Drawing(spans)
	}
	var legend []report.Span
	for _, entry := range chart.Legend() {
		legend = append(legend, paint(entry.Style.Mark()), report.Faint(entry.Name))
	}
	p.Line(plot.TextMargin, legend...)
}

func (v view) printSummary(p *report.Printer) {
	var header []string
	for _, title := range v.Table[0] {
		header = append(header, strings.ToUpper(title))
	}
	rows := make([]report.Row, len(v.Table)-1)
	for i, cells := range v.Table[1:] {
		for _, cell := range cells {
			rows[i].Cells = append(rows[i].Cells, report.Plain(cell))
		}
	}
	p.Blank()
	p.Table(2, header, rows)
	p.Blank()
	for _, hold := range v.Holds {
		p.Item(2, report.Warn("held:"), report.Plain(hold.Line))
		p.Line(8, report.Faint(hold.Detail))
	}
	p.Item(2, report.Bold("bare:"), report.Plain(v.BareQuery))
	for _, dip := range v.Dips {
		p.Line(8, report.Plain(dip.Line))
		p.Line(10, report.Faint(dip.Detail))
	}
	for _, a := range v.Alternatives {
		if a.Advice != "" {
			p.Item(2, report.Good("try: "), report.Plain(a.Advice), report.Plain(a.Effect))
		}
	}
}

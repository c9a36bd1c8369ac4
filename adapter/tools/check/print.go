package check

import (
	"fmt"
	"strings"
	"time"

	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// Print implements report.Report.
func (r Report) Print(p *report.Printer) {
	for _, problem := range r.Problems {
		p.Item(0, report.Bad("error:"), report.Plain(problem.String()))
	}
	if r.Live {
		r.printTable(p)
	} else {
		r.printRemarks(p)
	}
	r.printSummary(p)
}

func (r Report) printRemarks(p *report.Printer) {
	for _, m := range r.Metrics {
		if m.Reason == backends.NotConfigured {
			p.Item(0, report.Bad("error:"), report.Plain(m.Message))
		}
		for _, warning := range m.Warnings {
			p.Item(0, report.Warn("warning:"), report.Plain(fmt.Sprintf("%s: metric %q: %s", m.Source, m.Metric, warning)))
		}
	}
}

func (r Report) printTable(p *report.Printer) {
	if len(r.Metrics) == 0 {
		return
	}
	if len(r.Problems) > 0 {
		p.Blank()
	}
	rows := make([]report.Row, len(r.Metrics))
	for i, m := range r.Metrics {
		rows[i] = m.row()
		if len(r.Metrics) == 1 && m.Query != "" {
			rows[i].Notes = append(rows[i].Notes, report.Faint("query: "+m.Query))
		}
	}
	p.Table(0, []string{"METRIC", "BACKEND", "VALUE", "AGE", "VERDICT"}, rows)
	p.Blank()
}

func (m entry) row() report.Row {
	name, value, age, verdict := m.Metric, "-", "-", report.Good("ok")
	if m.Resource != "" {
		name = m.Resource + "/" + name
	}
	var notes []report.Span
	switch {
	case m.Skipped != "":
		verdict, notes = report.Faint("skipped"), append(notes, report.Faint(m.Skipped))
	case m.Reason != "":
		verdict, notes = report.Bad(string(m.Reason)), append(notes, report.Plain(strings.TrimPrefix(m.Message, string(m.Reason)+": ")))
	default:
		value, age = message.Number(*m.Value), "unknown"
		if m.AgeSeconds != nil {
			age = backends.Duration(time.Duration(*m.AgeSeconds) * time.Second).String()
		}
		if m.ProvedZero {
			verdict = report.Good("ok, proved zero")
		}
	}
	for i, doubt := range m.Doubts {
		if i > 0 || m.Reason == "" { // The first is in the message of an error.
			notes = append(notes, report.Warn("doubt: "+doubt))
		}
	}
	for _, warning := range m.Warnings {
		notes = append(notes, report.Warn("warning: "+warning))
	}
	return report.Row{
		Cells: []report.Span{report.Bold(name), report.Plain(m.Backend), report.Plain(value), report.Plain(age), verdict},
		Notes: notes,
	}
}

func (r Report) printSummary(p *report.Printer) {
	var failed, skipped, warnings int
	for _, m := range r.Metrics {
		warnings += len(m.Warnings)
		if m.Reason != "" {
			failed++
		} else if m.Skipped != "" {
			skipped++
		}
	}
	parts := []string{message.Count(len(r.Metrics), "metric")}
	if failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failing", failed))
	}
	if skipped > 0 {
		parts = append(parts, fmt.Sprintf("%d skipped", skipped))
	}
	if len(r.Problems) > 0 {
		parts = append(parts, message.Count(len(r.Problems), "error"))
	}
	if warnings > 0 {
		parts = append(parts, message.Count(warnings, "warning"))
	}
	outcome := report.Good("OK:")
	if !r.OK {
		outcome = report.Bad("FAILED:")
	}
	p.Line(0, outcome, report.Plain(strings.Join(parts, ", ")))
}

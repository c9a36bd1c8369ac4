package compare

import (
	"fmt"
	"math"
	"strings"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/backends/message"
)

// These keep one metric from filling the screen. JSON has everything.
const (
	maxPods    = 5
	maxHPAs    = 2
	maxMessage = 1000
)

// Print implements report.Report.
func (r *Report) Print(p *report.Printer) {
	if len(r.Metrics) == 0 {
		text := "Nothing to compare: no HPA uses a metric of these APIs."
		if r.namespace != "" {
			text = fmt.Sprintf("Nothing to compare: no HPA in namespace %s uses a metric of these APIs. "+
				"Name another with -n, or all with -A.", r.namespace)
		}
		p.Line(0, report.Plain(text))
		return
	}
	for _, api := range r.APIs {
		if api.State != hpaclient.Missing && api.Service != "" {
			p.Line(0, report.Faint(api.Group+" is now served by "+api.Owner()))
		}
	}
	rows := make([]report.Row, len(r.Metrics))
	for i, c := range r.Metrics {
		rows[i] = c.row()
	}
	p.Table(0, []string{"HPA", "METRIC", "INSTALLED", "PLUMBLINE", "OUTCOME"}, rows)
	p.Blank()
	all := message.Count(len(r.Metrics), "metric")
	if n := r.Failures(); n > 0 {
		p.Line(0, report.Bad(fmt.Sprintf("Look at %d of %s before you switch (tolerance %s).", n, all, r.Tolerance)))
	} else {
		p.Line(0, report.Good(fmt.Sprintf("No difference of more than %s in %s.", r.Tolerance, all)))
	}
}

func (c comparison) row() report.Row {
	hpas := c.Namespace + "/" + strings.Join(c.HPAs[:min(maxHPAs, len(c.HPAs))], ", ")
	if more := len(c.HPAs) - maxHPAs; more > 0 {
		hpas += fmt.Sprintf(" and %d more", more)
	}
	outcome := report.Bad(string(c.Outcome))
	switch {
	case c.Outcome.passes():
		outcome = report.Good(string(c.Outcome))
	case c.Outcome == Differs && c.Type != autoscaler.Pods:
		outcome = report.Bad(string(c.Outcome) + change(c.Installed.Value, c.Plumbline.Value))
	}
	row := report.Row{Cells: []report.Span{
		report.Plain(hpas), report.Plain(c.Metric), c.Installed.cell(c.Type), c.Plumbline.cell(c.Type), outcome,
	}}
	note := func(label, text string) {
		if text != "" {
			row.Notes = append(row.Notes, report.Plain(label+message.Clip(text, maxMessage)))
		}
	}
	note("", c.Note)
	note("installed: ", c.Installed.Error)
	note("Plumbline: ", c.Plumbline.Error)
	for _, pod := range c.Pods[:min(maxPods, len(c.Pods))] {
		note("pod ", fmt.Sprintf("%s: installed %s, Plumbline %s%s",
			pod.Name, orNone(pod.Installed), orNone(pod.Plumbline), change(pod.Installed, pod.Plumbline)))
	}
	if more := len(c.Pods) - maxPods; more > 0 {
		note("", fmt.Sprintf("and %d more; -o json lists them all", more))
	}
	return row
}

func (s side) cell(kind autoscaler.Type) report.Span {
	switch {
	case s.Reason != "":
		return report.Warn(string(s.Reason))
	case s.Error != "":
		return report.Warn("error")
	case s.Value == nil:
		return report.Plain("-")
	case kind == autoscaler.Pods:
		return report.Plain(message.Number(*s.Value) + "/pod")
	}
	return report.Plain(message.Number(*s.Value))
}

func orNone(value *float64) string {
	if value == nil {
		return "none"
	}
	return message.Number(*value)
}

// change reads " (+25%)", or is empty where there is no ratio.
func change(before, after *float64) string {
	if before == nil || after == nil || *before == 0 {
		return ""
	}
	percent := 100 * (*after - *before) / math.Abs(*before)
	if math.Abs(percent) >= 100 {
		return fmt.Sprintf(" (%+.0f%%)", percent)
	}
	return fmt.Sprintf(" (%+.3g%%)", percent)
}

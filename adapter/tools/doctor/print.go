package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/backends/message"
)

// maxMessage keeps a proxy's error page from filling the screen. JSON has the whole text.
const maxMessage = 1000

// Print implements report.Report.
func (r *Report) Print(p *report.Printer) {
	var rows []report.Row
	for _, api := range r.APIs {
		rows = append(rows, apiRow(api))
	}
	p.Table(0, []string{"METRICS API", "STATE", "SERVED BY"}, rows)
	for _, f := range r.Findings {
		p.Blank()
		f.print(p, 0)
	}
	for i, c := range r.Causes {
		p.Blank()
		p.Line(0, report.Bold(fmt.Sprintf("Cause %d,", i+1)), report.Plain("of "+message.Count(len(c.HPAs), "HPA")+": "+strings.Join(c.HPAs, ", ")))
		c.print(p, 2)
	}
	for _, d := range r.HPAs {
		// An HPA is left out if the causes above say all that there is about it.
		if len(d.Findings) == 0 || slices.ContainsFunc(d.Findings, func(f finding) bool { return !slices.ContainsFunc(r.Causes, f.hasCause) }) {
			p.Blank()
			d.print(p, r.Causes)
		}
	}
	p.Blank()
	p.Line(0, r.summary()...)
}

func apiRow(api hpaclient.API) report.Row {
	var state, owner report.Span
	var notes []report.Span
	switch api.State {
	case hpaclient.Available:
		state = report.Good("available")
	case hpaclient.Missing:
		state = report.Faint("not installed")
	case hpaclient.Unavailable:
		state = report.Bad("unavailable")
		if api.Reason != "" {
			notes = append(notes, report.Plain(api.Reason+": "+message.Clip(api.Message, maxMessage)))
		}
		notes = append(notes, report.Plain("While it is unavailable, no namespace finishes deleting."))
	}
	if api.Service != "" {
		owner = report.Plain(api.Owner())
	}
	return report.Row{Cells: []report.Span{report.Plain(api.Name()), state, owner}, Notes: notes}
}

func (r *Report) summary() []report.Span {
	if len(r.HPAs) == 0 {
		if r.namespace == "" {
			return []report.Span{report.Plain("The cluster has no HPAs.")}
		}
		return []report.Span{report.Plain(fmt.Sprintf("Namespace %s has no HPAs. Name another with -n, or all with -A.", r.namespace))}
	}
	var unhealthy []string
	warned, partial := 0, hasUnchecked(r.Findings)
	for _, d := range r.HPAs {
		if hasProblem(d.Findings) {
			unhealthy = append(unhealthy, d.id())
		} else if slices.ContainsFunc(d.Findings, func(f finding) bool { return f.Code != notChecked }) {
			warned++
		}
		partial = partial || hasUnchecked(d.Findings)
	}
	all := message.Count(len(r.HPAs), "HPA")
	spans := []report.Span{report.Good("No problem found in " + all + ".")}
	if len(unhealthy) > 0 {
		spans[0] = report.Bad(fmt.Sprintf("Problems in %d of %s: %s.", len(unhealthy), all, some(unhealthy)))
	}
	if warned > 0 {
		spans = append(spans, report.Warn("Warnings in "+message.Count(warned, "HPA")+"."))
	}
	if hasProblem(r.Findings) {
		spans = append(spans, report.Bad("A metrics API has a problem."))
	}
	if partial {
		spans = append(spans, report.Warn("Some checks could not be made."))
	}
	return spans
}

func (d diagnosis) print(p *report.Printer, causes []cause) {
	verdict := report.Good("healthy")
	switch {
	case hasProblem(d.Findings):
		verdict = report.Bad("not healthy")
	case hasUnchecked(d.Findings):
		verdict = report.Warn("not fully checked")
	case len(d.Findings) > 0:
		verdict = report.Warn("working, with warnings")
	}
	p.Line(0, report.Bold(d.id()+":"), verdict)
	size := ""
	if d.Replicas != nil {
		size = " at " + message.Count(int(*d.Replicas), "replica")
	}
	p.Line(2, report.Plain(fmt.Sprintf("%s%s (min %d, max %d)", d.Target, size, d.MinReplicas, d.MaxReplicas)))

	var rows []report.Row
	for _, r := range d.Metrics {
		rows = append(rows, r.row())
	}
	p.Table(2, []string{"METRIC", "TYPE", "LIVE", "HPA SHOWS", "TARGET", "ASKS FOR"}, rows)
	for _, f := range d.Findings {
		if i := slices.IndexFunc(causes, f.hasCause); i >= 0 {
			p.Line(2, append(f.heading(), report.Faint(fmt.Sprintf("(cause %d)", i+1)))...)
		} else {
			f.print(p, 2)
		}
	}
}

func (r reading) row() report.Row {
	live, asks := report.Plain(r.format(r.Current)), "-"
	switch {
	case r.Error != "":
		live = report.Warn("no answer")
	case r.Current == nil:
		live = report.Plain(r.amount(*r.Value))
	case r.AtLeast:
		live = report.Warn("at least " + r.format(r.Current))
	}
	if r.Replicas != nil {
		asks = strconv.Itoa(int(*r.Replicas))
	}
	return report.Row{Cells: []report.Span{
		report.Plain(r.Metric), report.Plain(string(r.Type)), live,
		report.Plain(r.format(r.Displayed)), report.Plain(r.format(&r.Target)), report.Plain(asks),
	}}
}

// format writes a number that is in the terms of the target.
func (r reading) format(value *float64) string {
	switch {
	case value == nil:
		return "<unknown>"
	case r.TargetType == autoscalingv2.UtilizationMetricType:
		return message.Number(*value) + "%"
	case r.TargetType == autoscalingv2.AverageValueMetricType:
		return r.amount(*value) + "/pod"
	}
	return r.amount(*value)
}

// amount writes CPU and memory in the units of a pod's requests.
func (r reading) amount(value float64) string {
	switch r.resource {
	case corev1.ResourceCPU:
		return fmt.Sprintf("%.0fm", value*1000)
	case corev1.ResourceMemory:
		return fmt.Sprintf("%.0fMi", value/(1<<20))
	}
	return message.Number(value)
}

func (f finding) heading() []report.Span {
	head := []report.Span{report.Bad(string(f.Severity)), report.Bold(string(f.Code))}
	if f.Severity == warning {
		head[0] = report.Warn(string(f.Severity))
	}
	if f.Metric != "" {
		head = append(head, report.Plain("in "+f.Metric))
	}
	if !f.LastSeen.IsZero() {
		head = append(head, report.Plain("at "+message.Stamp(f.LastSeen)))
	}
	return head
}

func (f finding) print(p *report.Printer, indent int) {
	p.Line(indent, f.heading()...)
	p.Line(indent+2, report.Plain(message.Clip(f.Message, maxMessage)))
	p.Item(indent+2, report.Faint("fix:"), report.Plain(f.Fix))
}

package doctor

import (
	"fmt"
	"slices"
	"strings"
)

// exam draws findings from facts.
type exam struct {
	facts
	findings []Finding
	// readings has an entry for each of the metrics.
	readings []Reading
	// failing names the metrics from which the controller gets no replica count.
	failing []string
}

func diagnose(f facts) Diagnosis {
	e := exam{facts: f, findings: []Finding{}, readings: []Reading{}}
	e.checkTarget()
	for _, m := range f.metrics {
		e.readings = append(e.readings, e.checkMetric(m))
	}
	e.checkScaling()
	e.checkStatus()

	d := Diagnosis{
		Namespace: f.hpa.Namespace, Name: f.hpa.Name, Target: f.targetName(),
		MinReplicas: f.minReplicas(), MaxReplicas: f.hpa.Spec.MaxReplicas,
		Metrics: e.readings, Findings: e.findings,
	}
	if f.targetErr == nil {
		d.Replicas = &f.target.Replicas
	}
	slices.SortStableFunc(d.Findings, func(a, b Finding) int { return strings.Compare(string(a.Severity), string(b.Severity)) })
	return d
}

// problem records a finding, and returns it for the caller to complete at once.
func (e *exam) problem(code Code, fix, format string, args ...any) *Finding {
	e.findings = append(e.findings, Finding{Code: code, Severity: Problem, Message: fmt.Sprintf(format, args...), Fix: fix})
	return &e.findings[len(e.findings)-1]
}

func (e *exam) warning(code Code, fix, format string, args ...any) {
	e.problem(code, fix, format, args...).Severity = Warning
}

// some lists the first few names, and counts the others.
func some(names []string) string {
	const most = 4
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
}

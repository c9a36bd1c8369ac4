package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// checker draws findings from facts.
type checker struct {
	facts
	findings []finding
	// readings has an entry for each of the metrics.
	readings []reading
}

func diagnose(f facts) diagnosis {
	c := checker{facts: f, findings: []finding{}, readings: []reading{}}
	c.checkTarget()
	for _, m := range f.metrics {
		c.readings = append(c.readings, c.checkMetric(m))
	}
	c.checkScaling()
	c.checkWaking()
	c.checkStatus()
	if !hasProblem(c.findings) {
		c.checkRecentFailures()
	}
	c.checkConfigMaps()

	d := diagnosis{
		Namespace: f.hpa.Namespace, Name: f.hpa.Name, Target: f.targetName(),
		MinReplicas: f.minReplicas(), MaxReplicas: f.hpa.Spec.MaxReplicas,
		Metrics: c.readings, Findings: c.findings,
	}
	if f.targetErr == nil {
		d.Replicas = &f.target.Replicas
	}
	slices.SortStableFunc(d.Findings, func(a, b finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return d
}

// problem records a finding, and returns it for the caller to complete at once.
func (c *checker) problem(code code, fix, format string, args ...any) *finding {
	c.findings = append(c.findings, finding{Code: code, Severity: problem, Message: fmt.Sprintf(format, args...), Fix: fix})
	return &c.findings[len(c.findings)-1]
}

func (c *checker) warning(code code, fix, format string, args ...any) *finding {
	f := c.problem(code, fix, format, args...)
	f.Severity = warning
	return f
}

// some lists the first few names, and counts the others.
func some(names []string) string {
	const most = 4
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
}

package prometheus

import (
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

var _ backends.Subject = (*query)(nil)

// replicaMetric matches the metrics whose sum or count is a number of pods.
var replicaMetric = regexp.MustCompile(`^(up|kube_pod_(info|status_ready|status_phase)|kube_\w+_replicas(_\w+)?)$`)

// PerReplica implements backends.Subject.
func (q *query) PerReplica() bool { return isPerReplica(q.value()) }

// isPerReplica recognises a division by a number of pods, and the average of a rate.
func isPerReplica(e parser.Expr) bool {
	switch e := e.(type) {
	case *parser.ParenExpr:
		return isPerReplica(e.Expr)
	case *parser.AggregateExpr:
		return e.Op == parser.AVG && isRate(e.Expr)
	case *parser.BinaryExpr:
		if e.Op == parser.DIV && allSelectors(e.RHS, func(s *parser.VectorSelector) bool { return replicaMetric.MatchString(s.Name) }) {
			return true
		}
		// A constant factor or a default for an empty result changes nothing.
		return len(parser.ExtractSelectors(e.RHS)) == 0 && isPerReplica(e.LHS)
	}
	return false
}

func isRate(e parser.Expr) bool {
	switch e := e.(type) {
	case *parser.AggregateExpr:
		return e.Op == parser.SUM && (slices.Contains(e.Grouping, "pod") || slices.Contains(e.Grouping, "instance")) != e.Without && isRate(e.Expr)
	case *parser.Call:
		return slices.Contains([]string{"rate", "irate", "increase"}, e.Func.Name)
	}
	return false
}

// ReportedBy implements backends.Subject.
func (q *query) ReportedBy(workload string) bool {
	return allSelectors(q.value(), func(s *parser.VectorSelector) bool {
		// kube-state-metrics describes a workload from outside.
		return !strings.HasPrefix(s.Name, "kube_") &&
			slices.ContainsFunc(s.LabelMatchers, func(m *labels.Matcher) bool { return selectsWorkload(m, workload) })
	})
}

// selectsWorkload recognises the usual target labels. It leaves out "service", by which an ingress
// names the workload that it forwards to.
func selectsWorkload(m *labels.Matcher, workload string) bool {
	switch m.Name {
	case "job", "app", "app_kubernetes_io_name", "container":
		return m.Type == labels.MatchEqual && (m.Value == workload || strings.HasSuffix(m.Value, "/"+workload))
	case "pod":
		return m.Type == labels.MatchRegexp && (strings.HasPrefix(m.Value, workload+"-.") || strings.HasPrefix(m.Value, workload+"-[") ||
			strings.HasPrefix(m.Value, workload+"."))
	}
	return false
}

// allSelectors reports whether an expression has selectors, and each passes a test.
func allSelectors(e parser.Expr, passes func(*parser.VectorSelector) bool) bool {
	all := selectors(e)
	return len(all) > 0 && !slices.ContainsFunc(all, func(s *parser.VectorSelector) bool { return !passes(s) })
}

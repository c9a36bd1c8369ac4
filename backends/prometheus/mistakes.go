package prometheus

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends/message"
)

// maxWarnings bounds the memory that advice on one query takes.
const maxWarnings = 8

// likelyMistakes returns advice on what is valid, but seldom meant.
func (c *compiler) likelyMistakes() []string {
	var warnings []string
	warn := func(format string, args ...any) {
		if w := message.Clip(fmt.Sprintf(format, args...), 400); len(warnings) < maxWarnings && !slices.Contains(warnings, w) {
			warnings = append(warnings, w)
		}
	}
	inspect(c.valueTree, func(node parser.Node, ancestors []parser.Node) {
		switch n := node.(type) {
		case *parser.VectorSelector:
			if name := metricName(n); looksLikeCounter(name) && valueIsUsedRaw(n, ancestors) {
				warn("%s looks like a counter, which only grows; scale on rate(%s[2m]) instead", name, name)
			}
		case *parser.BinaryExpr:
			if n.Op == parser.LOR && isCall(n.RHS, "vector") && len(selectors(n.RHS)) == 0 {
				warn("\"or %s\" hides outages that no target's up shows, since a metric that is gone reads as that number; use onEmpty: zero with zeroIf", n.RHS)
			}
		}
	})
	if !isNumeric(c.valueTree) {
		warn("the query gives a %s, so every answer is NotANumber; %s", parser.DocumentedType(c.valueTree.Type()), fixNotNumeric)
	} else if c.objectLabel != "" && !mayNameObjects(c.valueTree, c.objectLabel) {
		warn("the query drops the label %s, which names the objects; aggregate with by (%s)", c.objectLabel, c.objectLabel)
	}
	if c.always {
		warn("zeroIf: always proves nothing, so an outage or a typo reads as 0; give it a query that shows the source is alive")
	}
	for _, guard := range []struct {
		key  string
		expr parser.Expr
	}{{"validIf", c.validIfTree}, {"zeroIf", c.zeroIfTree}} {
		switch n := unparen(guard.expr).(type) {
		case *parser.BinaryExpr:
			if n.ReturnBool {
				warn("%s compares with bool, so it returns something even when false; leave bool out", guard.key)
			}
		case *parser.VectorSelector:
			if metricName(n) == "up" {
				warn("%s selects up, which is also there while the target is down; add == 1", guard.key)
			}
		}
	}
	return warnings
}

const fixNotNumeric = "write a query that gives a number, with a function such as rate() or avg_over_time() around any range"

func isNumeric(e parser.Expr) bool {
	return e.Type() == parser.ValueTypeVector || e.Type() == parser.ValueTypeScalar
}

func isCall(e parser.Expr, function string) bool {
	c, ok := unparen(e).(*parser.Call)
	return ok && c.Func.Name == function
}

// looksLikeCounter trusts _total, but not in a recording rule's name. Many gauges end in _count.
func looksLikeCounter(name string) bool {
	return !strings.Contains(name, ":") && (strings.HasSuffix(name, "_total") || strings.HasSuffix(name, "_bucket"))
}

// valueIsUsedRaw reports whether the level of a selector, not its change or its mere presence,
// reaches the result.
func valueIsUsedRaw(s *parser.VectorSelector, ancestors []parser.Node) bool {
	child := parser.Node(s)
	for _, ancestor := range slices.Backward(ancestors) {
		switch n := ancestor.(type) {
		case *parser.Call:
			if slopeFunction(n.Func.Name) != "" || slices.Contains([]string{
				"absent", "absent_over_time", "changes", "count_over_time", "present_over_time", "resets", "timestamp",
			}, n.Func.Name) {
				return false
			}
		case *parser.AggregateExpr:
			if n.Op == parser.COUNT || n.Op == parser.GROUP {
				return false
			}
		case *parser.BinaryExpr:
			if n.Op == parser.SUB || ((n.Op == parser.LAND || n.Op == parser.LUNLESS) && child == parser.Node(n.RHS)) {
				return false
			}
		}
		child = ancestor
	}
	return true
}

// slopeFunction is empty unless a function needs two samples. It then names one that takes only the
// range, accepts the same samples, and is empty on every server when given just one.
func slopeFunction(function string) string {
	switch function {
	case "rate", "increase":
		return "rate"
	case "irate", "delta", "idelta":
		return function
	case "deriv", "predict_linear", "double_exponential_smoothing":
		return "deriv"
	}
	return ""
}

// mayNameObjects is false only if no series of e can have all the labels that name an object.
func mayNameObjects(e parser.Expr, objectLabel string) bool {
	return !slices.ContainsFunc(objectLabels(objectLabel), func(label string) bool { return !mayHaveLabel(e, label) })
}

// mayHaveLabel is false only if no series of e can have the label.
func mayHaveLabel(e parser.Expr, label string) bool {
	switch n := unparen(e).(type) {
	case *parser.AggregateExpr:
		return n.Op == parser.COUNT_VALUES || (keepsLabel(n, label) && mayHaveLabel(n.Expr, label))
	case *parser.BinaryExpr:
		return mayHaveLabel(n.LHS, label) || mayHaveLabel(n.RHS, label)
	case *parser.UnaryExpr:
		return mayHaveLabel(n.Expr, label)
	}
	return e.Type() != parser.ValueTypeScalar && !isCall(e, "vector")
}

func keepsLabel(a *parser.AggregateExpr, label string) bool {
	switch a.Op {
	case parser.TOPK, parser.BOTTOMK, parser.LIMITK, parser.LIMIT_RATIO:
		return true
	}
	return slices.Contains(a.Grouping, label) != a.Without
}

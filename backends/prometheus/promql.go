package prometheus

import (
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

// Experimental syntax is let through, since only the server knows whether it is switched on.
var promQL = parser.NewParser(parser.Options{EnableExperimentalFunctions: true, EnableBinopFillModifiers: true})

// Matcher returns the PromQL matcher that selects what a requirement does. As in Kubernetes, !=
// and notin also match a series without the label.
func Matcher(r backends.Requirement) (*labels.Matcher, error) {
	m, err := printableMatcher(r)
	if err != nil {
		return nil, err
	}
	return labels.NewMatcher(m.Type, m.Name, m.Value)
}

// printableMatcher leaves a regular expression uncompiled, which saves most of the time and memory
// that a matcher takes. So do all that this package builds: test one with [matches].
func printableMatcher(r backends.Requirement) (*labels.Matcher, error) {
	m := &labels.Matcher{Name: r.Key}
	switch {
	case r.Operator == backends.Exists:
		m.Type = labels.MatchNotEqual
	case r.Operator == backends.DoesNotExist:
		m.Type = labels.MatchEqual
	case r.Operator == backends.Equals && len(r.Values) == 1:
		m.Type, m.Value = labels.MatchEqual, r.Values[0]
	case r.Operator == backends.NotEquals && len(r.Values) == 1:
		m.Type, m.Value = labels.MatchNotEqual, r.Values[0]
	case r.Operator == backends.In && len(r.Values) > 0:
		m.Type, m.Value = labels.MatchRegexp, backends.Alternation(r.Values)
	case r.Operator == backends.NotIn && len(r.Values) > 0:
		m.Type, m.Value = labels.MatchNotRegexp, backends.Alternation(r.Values)
	default:
		return nil, backends.Errorf(backends.BadSelector, "use =, !=, in, notin, exists or does-not-exist",
			"the selector has %q, which no PromQL matcher expresses", r)
	}
	return m, nil
}

// matches reports whether m accepts at least one of the values.
func matches(m *labels.Matcher, values ...string) bool {
	compiled, err := labels.NewMatcher(m.Type, m.Name, m.Value)
	return err == nil && slices.ContainsFunc(values, compiled.Matches)
}

func isRegexp(m *labels.Matcher) bool {
	return m.Type == labels.MatchRegexp || m.Type == labels.MatchNotRegexp
}

// wantsAnyValue reports whether m asks only that a series has the label.
func wantsAnyValue(m *labels.Matcher) bool {
	return (m.Type == labels.MatchRegexp && m.Value == ".+") || (m.Type == labels.MatchNotEqual && m.Value == "")
}

func sameMatcher(a, b *labels.Matcher) bool {
	return a.Type == b.Type && a.Name == b.Name && a.Value == b.Value
}

func equalTo(name, value string) *labels.Matcher {
	return &labels.Matcher{Type: labels.MatchEqual, Name: name, Value: value}
}

// withMatchers returns a new list of base and whichever of more it lacks.
func withMatchers(base []*labels.Matcher, more ...*labels.Matcher) []*labels.Matcher {
	all := slices.Clone(base)
	for _, m := range more {
		if !slices.ContainsFunc(all, func(have *labels.Matcher) bool { return sameMatcher(have, m) }) {
			all = append(all, m)
		}
	}
	return all
}

// metricName returns the one name that a selector can match, or "" if it can match several.
func metricName(s *parser.VectorSelector) string {
	for _, m := range s.LabelMatchers {
		if m.Name == nameLabel && m.Type == labels.MatchEqual {
			return m.Value
		}
	}
	return ""
}

const nameLabel = "__name__"

func unparen(e parser.Expr) parser.Expr {
	for {
		p, ok := e.(*parser.ParenExpr)
		if !ok {
			return e
		}
		e = p.Expr
	}
}

// selectors returns every selector in e, which may be nil, in the order written.
func selectors(e parser.Expr) []*parser.VectorSelector {
	var found []*parser.VectorSelector
	inspect(e, func(node parser.Node, _ []parser.Node) {
		if s, ok := node.(*parser.VectorSelector); ok {
			found = append(found, s)
		}
	})
	return found
}

// inspect visits each node of e, which may be nil, with its ancestors.
func inspect(e parser.Expr, visit func(node parser.Node, ancestors []parser.Node)) {
	if e == nil {
		return
	}
	parser.Inspect(e, func(node parser.Node, ancestors []parser.Node) error {
		visit(node, ancestors)
		return nil
	})
}

// rewrite returns a copy of e, and leaves e as it is. Where replace returns a node, that takes the
// place of the whole subtree.
func rewrite(e parser.Expr, replace func(parser.Expr) parser.Expr) parser.Expr {
	if e == nil {
		return nil
	}
	if replaced := replace(e); replaced != nil {
		return replaced
	}
	switch n := e.(type) {
	case *parser.AggregateExpr:
		c := *n
		c.Param, c.Expr = rewrite(n.Param, replace), rewrite(n.Expr, replace)
		return &c
	case *parser.BinaryExpr:
		c := *n
		c.LHS, c.RHS = rewrite(n.LHS, replace), rewrite(n.RHS, replace)
		return &c
	case *parser.Call:
		c := *n
		c.Args = make(parser.Expressions, len(n.Args))
		for i, arg := range n.Args {
			c.Args[i] = rewrite(arg, replace)
		}
		return &c
	case *parser.MatrixSelector:
		c := *n
		c.VectorSelector = rewrite(n.VectorSelector, replace)
		return &c
	case *parser.SubqueryExpr:
		c := *n
		c.Expr = rewrite(n.Expr, replace)
		return &c
	case *parser.ParenExpr:
		return &parser.ParenExpr{Expr: rewrite(n.Expr, replace)}
	case *parser.UnaryExpr:
		return &parser.UnaryExpr{Op: n.Op, Expr: rewrite(n.Expr, replace)}
	}
	return e
}

// The rest builds expressions. The printer adds no parentheses, so these do.

func call(function string, args ...parser.Expr) parser.Expr {
	return &parser.Call{Func: parser.Functions[function], Args: args}
}

func number(value float64) parser.Expr { return &parser.NumberLiteral{Val: value} }

func text(value string) parser.Expr { return &parser.StringLiteral{Val: value} }

func over(s *parser.VectorSelector, window time.Duration) parser.Expr {
	return &parser.MatrixSelector{VectorSelector: s, Range: window}
}

func subquery(e parser.Expr, window, step time.Duration) *parser.SubqueryExpr {
	if s, ok := e.(*parser.VectorSelector); ok && s.OriginalOffset != 0 {
		e = &parser.ParenExpr{Expr: e} // VictoriaMetrics takes no range after an offset.
	}
	return &parser.SubqueryExpr{Expr: e, Range: window, Step: step}
}

// lastWithin selects the series that have a sample in the window, even if a stale marker follows.
func lastWithin(s *parser.VectorSelector, window time.Duration) parser.Expr {
	return call("last_over_time", over(s, window))
}

// aggregate groups by some labels, each once.
func aggregate(op parser.ItemType, e parser.Expr, by ...string) *parser.AggregateExpr {
	return &parser.AggregateExpr{Op: op, Expr: unparen(e), Grouping: slices.Compact(slices.Sorted(slices.Values(by)))}
}

// matchedOn applies a set operator that matches series by these labels alone.
func matchedOn(op parser.ItemType, left, right parser.Expr, on ...string) parser.Expr {
	matching := &parser.VectorMatching{Card: parser.CardManyToMany, On: true, MatchingLabels: on}
	return &parser.ParenExpr{Expr: &parser.BinaryExpr{Op: op, LHS: operand(left), RHS: operand(right), VectorMatching: matching}}
}

// chain joins operands from left to right with one operator.
func chain(op parser.ItemType, first parser.Expr, rest ...parser.Expr) parser.Expr {
	if len(rest) == 0 {
		return first
	}
	e := operand(first)
	for _, next := range rest {
		e = &parser.BinaryExpr{Op: op, LHS: e, RHS: operand(next)}
	}
	return &parser.ParenExpr{Expr: e}
}

func operand(e parser.Expr) parser.Expr {
	switch e.(type) {
	case *parser.BinaryExpr, *parser.UnaryExpr:
		return &parser.ParenExpr{Expr: e}
	}
	return e
}

// setLabel gives every series a label, or takes it away if the value is empty.
func setLabel(e parser.Expr, name, value string) parser.Expr {
	return call("label_replace", unparen(e), text(name), text(value), text(""), text(""))
}

// copyName gives each series its metric's name as another label.
func copyName(e parser.Expr, label string) parser.Expr {
	return call("label_replace", unparen(e), text(label), text("$1"), text(nameLabel), text("(.+)"))
}

func top(k float64, e parser.Expr) *parser.AggregateExpr {
	return &parser.AggregateExpr{Op: parser.TOPK, Param: number(k), Expr: unparen(e)}
}

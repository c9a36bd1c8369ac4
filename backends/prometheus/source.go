package prometheus

import (
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends/message"
)

// source is a selector, and the way a query uses it.
type source struct {
	selector *parser.VectorSelector
	usage
	// span is the selector's own range, and function is what takes that range.
	span     time.Duration
	function string

	// What the server said, where it was asked. See plan.probeSource.
	newest, lastSeen, recent, inWindow, usable *probe
	// witnessed is true if the probes ask about one of its series only.
	witnessed bool
}

// usage is what a selector's ancestors mean for it.
type usage struct {
	// reach is the range of the subqueries around it.
	reach time.Duration
	// exempt is true under offset or @.
	exempt bool
	// negated is true where the query looks for the selector's absence.
	negated bool
	naming  naming
}

// naming says how series come to name their objects.
type naming struct {
	// label is empty if the series speak for all objects together.
	label string
	// renames lead from label to the result's object label, innermost first.
	renames []*parser.Call
}

func (s *source) ranged() bool { return s.span > 0 || s.reach > 0 }

// window is how old a sample can be, and still enter the user's query.
func (s *source) window() time.Duration {
	if s.span > 0 {
		return s.reach + s.span
	}
	return s.reach + serverLookback
}

func (s *source) String() string { return describe(s.selector) }

func describe(s *parser.VectorSelector) string { return message.Clip(s.String(), 160) }

// covers reports whether s selects the same metric as narrow, and every series of it that narrow does.
func (s *source) covers(narrow *source) bool {
	name := metricName(s.selector)
	return name == metricName(narrow.selector) && !slices.ContainsFunc(s.selector.LabelMatchers, func(wide *labels.Matcher) bool {
		return !implies(narrow.selector.LabelMatchers, wide)
	})
}

func implies(narrow []*labels.Matcher, wide *labels.Matcher) bool {
	if wide.Type == labels.MatchRegexp && wide.Value == ".*" {
		return true
	}
	return slices.ContainsFunc(narrow, func(m *labels.Matcher) bool {
		return m.Name == wide.Name &&
			(sameMatcher(m, wide) || (m.Type == labels.MatchEqual && matches(wide, m.Value)) || (wantsAnyValue(wide) && !matches(m, "")))
	})
}

// need is what a value rests on: one source, all of several needs, or under "or" either of two.
type need struct {
	source *source
	parts  []need
	// binary is the operator whose sides the parts are, or nil.
	binary *parser.BinaryExpr
}

func (n need) either() bool { return n.binary != nil && n.binary.Op == parser.LOR }

// padsWithZero reports whether n has the form "x or 0 * y", whose right side measures nothing.
func (n need) padsWithZero() bool {
	if !n.either() {
		return false
	}
	isZero := func(e parser.Expr) bool {
		literal, ok := unparen(e).(*parser.NumberLiteral)
		return ok && literal.Val == 0
	}
	product, ok := unparen(n.binary.RHS).(*parser.BinaryExpr)
	return ok && product.Op == parser.MUL && (isZero(product.LHS) || isZero(product.RHS))
}

func (n need) sources() []*source {
	if n.source != nil {
		return []*source{n.source}
	}
	var all []*source
	for _, part := range n.parts {
		all = append(all, part.sources()...)
	}
	return all
}

// needOf finds the sources of e.
func needOf(e parser.Expr, u usage) need {
	switch n := e.(type) {
	case *parser.VectorSelector:
		u.exempt = u.exempt || shifted(n)
		return need{source: &source{selector: bare(n), usage: u}}
	case *parser.MatrixSelector:
		leaf := needOf(n.VectorSelector, u)
		leaf.source.span = length(n.Range, n.RangeExpr)
		return leaf
	case *parser.SubqueryExpr:
		u.exempt = u.exempt || shifted(n)
		u.reach = length(u.reach+length(n.Range, n.RangeExpr), nil)
		return needOf(n.Expr, u)
	case *parser.ParenExpr:
		return needOf(n.Expr, u)
	case *parser.UnaryExpr:
		return needOf(n.Expr, u)
	case *parser.AggregateExpr:
		param := u
		param.naming = naming{}
		if !keepsLabel(n, u.naming.label) || n.Op == parser.COUNT_VALUES {
			u.naming = naming{}
		}
		return need{parts: []need{needOf(n.Expr, u), needOf(n.Param, param)}}
	case *parser.BinaryExpr:
		return needOfBinary(n, u)
	case *parser.Call:
		return needOfCall(n, u)
	}
	return need{}
}

func needOfBinary(b *parser.BinaryExpr, u usage) need {
	left, right := u, u
	right.negated = u.negated || b.Op == parser.LUNLESS
	// Where series are not matched by the object's label, only one side gives it to the result.
	if m := b.VectorMatching; m != nil && b.Op != parser.LOR && slices.Contains(m.MatchingLabels, u.naming.label) != m.On {
		if (m.Card == parser.CardOneToMany) != slices.Contains(m.Include, u.naming.label) {
			left.naming = naming{}
		} else {
			right.naming = naming{}
		}
	}
	return need{parts: []need{needOf(b.LHS, left), needOf(b.RHS, right)}, binary: b}
}

func needOfCall(c *parser.Call, u usage) need {
	args := c.Args
	switch c.Func.Name {
	case "absent", "absent_over_time":
		u.negated, u.naming = true, naming{}
	case "scalar":
		u.naming = naming{}
	case "info":
		args = args[:1] // the second selects labels, not samples
	case "label_replace":
		if u.naming.label != "" && literal(args[1]) == u.naming.label {
			u.naming = naming{label: literal(args[3]), renames: append([]*parser.Call{c}, u.naming.renames...)}
		}
	case "label_join":
		if literal(args[1]) == u.naming.label {
			u.naming = naming{}
		}
	}
	var all need
	for _, arg := range args {
		part := needOf(arg, u)
		if _, ok := unparen(arg).(*parser.MatrixSelector); ok {
			part.source.function = c.Func.Name
		}
		all.parts = append(all.parts, part)
	}
	return all
}

func literal(e parser.Expr) string {
	if s, ok := unparen(e).(*parser.StringLiteral); ok {
		return s.Val
	}
	return ""
}

// byObject aggregates e into a series for each object, under the result's object label.
func (n naming) byObject(op parser.ItemType, e parser.Expr) parser.Expr {
	if n.label == "" || len(n.renames) == 0 {
		return aggregate(op, n.label, e)
	}
	// Renaming comes first, since it leaves the label of a series that it does not match. A copy of
	// what it overwrites keeps the series apart.
	var label string
	for i, rename := range n.renames {
		label = literal(rename.Args[1])
		e = call("label_replace", unparen(e), text("plumbline_was"+strconv.Itoa(i)), text("$1"), text(label), text("(.*)"))
		e = &parser.Call{Func: rename.Func, Args: append(parser.Expressions{e}, rename.Args[1:]...)}
	}
	return aggregate(op, label, e)
}

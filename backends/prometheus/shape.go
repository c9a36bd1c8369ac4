package prometheus

import (
	"slices"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

// shaper reduces PromQL to its shape, and gathers its selectors as sources.
type shaper struct{ sources []*source }

var constant = backends.Node{Op: backends.Constant}

func (sh *shaper) shape(e parser.Expr, u usage) backends.Node {
	switch n := e.(type) {
	case *parser.NumberLiteral:
		return backends.Node{Op: backends.Constant, Zero: n.Val == 0}
	case *parser.VectorSelector:
		u.offset += offsetOf(n.OriginalOffset, n.OriginalOffsetExpr)
		u.pinned = u.pinned || n.Timestamp != nil
		sh.sources = append(sh.sources, &source{node: n, usage: u})
		return backends.Node{Op: backends.Select, Input: len(sh.sources) - 1}
	case *parser.MatrixSelector:
		leaf := sh.shape(n.VectorSelector, u)
		sh.sources[leaf.Input].span = length(n.Range, n.RangeExpr)
		return leaf
	case *parser.SubqueryExpr:
		u.offset += offsetOf(n.OriginalOffset, n.OriginalOffsetExpr)
		u.pinned = u.pinned || n.Timestamp != nil
		u.reach = length(u.reach+length(n.Range, n.RangeExpr), nil)
		return sh.shape(n.Expr, u)
	case *parser.ParenExpr:
		return sh.shape(n.Expr, u)
	case *parser.UnaryExpr:
		if n.Op == parser.SUB {
			return backends.Node{Op: backends.Subtract, Args: []backends.Node{constant, sh.shape(n.Expr, u)}}
		}
		return sh.shape(n.Expr, u)
	case *parser.AggregateExpr:
		return sh.aggregation(n, u)
	case *parser.BinaryExpr:
		return sh.binary(n, u)
	case *parser.Call:
		return sh.call(n, u)
	}
	return constant
}

func (sh *shaper) aggregation(a *parser.AggregateExpr, u usage) backends.Node {
	param := u
	param.naming = naming{}
	if a.Op == parser.COUNT_VALUES || slices.ContainsFunc(u.naming.labels, func(label string) bool { return !keepsLabel(a, label) }) {
		u.naming = naming{}
	}
	u.summed = a.Op == parser.SUM || a.Op == parser.COUNT
	u.smoothing.addsSeries = u.smoothing.addsSeries || u.summed
	return apply(sh.shape(a.Expr, u), sh.shape(a.Param, param))
}

// apply leaves out the arguments that read no data.
func apply(args ...backends.Node) backends.Node {
	reading := slices.DeleteFunc(slices.Clone(args), func(n backends.Node) bool { return n.Op == backends.Constant })
	switch {
	case len(reading) > 1:
		return backends.Node{Op: backends.Apply, Args: reading}
	case len(reading) == 1:
		return reading[0]
	case len(args) > 0:
		return args[0]
	}
	return constant
}

func (sh *shaper) binary(b *parser.BinaryExpr, u usage) backends.Node {
	u.smoothing.countsEmpty = u.smoothing.countsEmpty || b.Op == parser.LOR
	left, right := u, u
	right.negated = u.negated || b.Op == parser.LUNLESS
	m := b.VectorMatching
	// Where series are not matched by an object's label, only one side gives it to the result.
	for _, label := range u.naming.labels {
		switch {
		case m == nil || b.Op == parser.LOR || slices.Contains(m.MatchingLabels, label) == m.On:
		case (m.Card == parser.CardOneToMany) != slices.Contains(m.Include, label):
			left.naming = naming{}
		default:
			right.naming = naming{}
		}
	}
	n := backends.Node{Op: operatorKind(b), Args: []backends.Node{sh.shape(b.LHS, left), sh.shape(b.RHS, right)}}
	if n.Op == backends.Join && m.Card == parser.CardOneToMany {
		slices.Reverse(n.Args)
	}
	n.Exclusive = b.Op == parser.LOR && exclusive(b, u.naming.labels)
	return n
}

func operatorKind(b *parser.BinaryExpr) backends.Op {
	m := b.VectorMatching
	switch {
	case b.Op == parser.LOR, m != nil && (m.FillValues.LHS != nil || m.FillValues.RHS != nil):
		return backends.Or
	case b.Op == parser.LUNLESS:
		return backends.Unless
	case b.Op == parser.LAND, b.Op.IsComparisonOperator() && !b.ReturnBool:
		return backends.Filter
	case b.Op == parser.ADD:
		return backends.Add
	case b.Op == parser.SUB:
		return backends.Subtract
	case b.Op == parser.DIV:
		return backends.Divide
	case b.Op == parser.MUL && m != nil && m.Card != parser.CardOneToOne:
		return backends.Join
	case b.Op == parser.MUL:
		return backends.Multiply
	}
	return backends.Apply
}

// exclusive reports whether the sides of an "or" match by nothing but the labels that name an object.
func exclusive(or *parser.BinaryExpr, object []string) bool {
	onlyObject := func(labels []string) bool {
		return !slices.ContainsFunc(labels, func(label string) bool { return !slices.Contains(object, label) })
	}
	if m := or.VectorMatching; m != nil && m.On {
		return onlyObject(m.MatchingLabels)
	}
	left, leftKnown := resultLabels(or.LHS)
	right, rightKnown := resultLabels(or.RHS)
	return leftKnown && rightKnown && onlyObject(left) && onlyObject(right) && len(left) == len(right)
}

// resultLabels returns the labels of an expression's series, where its text fixes them.
func resultLabels(e parser.Expr) (labels []string, known bool) {
	if e.Type() == parser.ValueTypeScalar || isCall(e, "vector") {
		return nil, true
	}
	switch n := unparen(e).(type) {
	case *parser.AggregateExpr:
		return n.Grouping, !n.Without && !keepsLabel(n, probeLabel) && n.Op != parser.COUNT_VALUES
	case *parser.BinaryExpr:
		if n.LHS.Type() == parser.ValueTypeScalar {
			return resultLabels(n.RHS)
		}
		labels, known = resultLabels(n.LHS)
		if n.Op == parser.LOR || (n.VectorMatching != nil && n.VectorMatching.Card == parser.CardOneToMany) {
			others, othersKnown := resultLabels(n.RHS)
			known = known && othersKnown && slices.Equal(labels, others)
		}
		return labels, known
	case *parser.SubqueryExpr:
		return resultLabels(n.Expr)
	case *parser.Call:
		i := slices.IndexFunc(n.Args, func(arg parser.Expr) bool { return arg.Type() != parser.ValueTypeScalar })
		if i < 0 || slices.Contains([]string{"label_replace", "label_join", "info", "absent"}, n.Func.Name) {
			return nil, false
		}
		labels, known = resultLabels(n.Args[i])
		return slices.DeleteFunc(slices.Clone(labels), func(label string) bool { return label == "le" && n.Func.Name == "histogram_quantile" }), known
	}
	return nil, false
}

func (sh *shaper) call(c *parser.Call, u usage) backends.Node {
	args, lacks := c.Args, false
	switch c.Func.Name {
	case "absent", "absent_over_time":
		u.negated, u.naming, lacks = true, naming{}, true
	case "scalar":
		u.naming = naming{}
	case "info":
		args = args[:1] // The second selects labels, not samples.
	case "label_replace":
		if i := slices.Index(u.naming.labels, literal(args[1])); i >= 0 {
			u.naming = naming{labels: slices.Clone(u.naming.labels), renames: append([]*parser.Call{c}, u.naming.renames...)}
			if u.naming.labels[i] = literal(args[3]); u.naming.labels[i] == "" {
				u.naming = naming{} // The label is set to a constant.
			}
		}
	case "label_join":
		if slices.Contains(u.naming.labels, literal(args[1])) {
			u.naming = naming{}
		}
	}
	shapes := make([]backends.Node, len(args))
	for i, arg := range args {
		inner := u
		switch ranged := unparen(arg).(type) {
		case *parser.SubqueryExpr:
			span := length(ranged.Range, ranged.RangeExpr)
			if inner.smoothing = u.smoothing.within(c.Func.Name, span, true); accumulates(c.Func.Name) {
				inner.summedOver, inner.summedBy = span, c.Func.Name
			}
		case *parser.MatrixSelector:
			inner.smoothing = u.smoothing.within(c.Func.Name, length(ranged.Range, ranged.RangeExpr), false)
		}
		shapes[i] = sh.shape(arg, inner)
		if _, ok := unparen(arg).(*parser.MatrixSelector); ok {
			sh.sources[shapes[i].Input].function = c.Func.Name
		}
	}
	if lacks {
		return backends.Node{Op: backends.Lacks, Args: shapes}
	}
	return apply(shapes...)
}

func literal(e parser.Expr) string {
	if s, ok := unparen(e).(*parser.StringLiteral); ok {
		return s.Val
	}
	return ""
}

package prometheus

import (
	"errors"
	"fmt"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// This file has all that keeps a team to its own series. Every selector that is sent for a team has
// passed through confineAll or confine, or is a copy of one that has, with more matchers.

// tenantMatcher is the matcher forced on every selector, or nil.
func (t *template) tenantMatcher() *labels.Matcher {
	if t.tenant == nil || t.tenant.Label == "" {
		return nil
	}
	return equalTo(t.tenant.Label, t.tenant.Namespace)
}

// confined reports whether the template's owner may not learn of all the server's series.
func (t *template) confined() bool { return t.tenantMatcher() != nil }

// team identifies whoever wrote the template and what they may see. It is "" for the administrator.
func (t *template) team() string {
	if t.tenant == nil {
		return ""
	}
	return t.tenant.Label + "=" + t.tenant.Namespace
}

// confine returns a selector's matchers with the tenant's. A matcher of the team's own on the same
// label stays, since it can only narrow the selection.
func (t *template) confine(matchers []*labels.Matcher) []*labels.Matcher {
	if !t.confined() {
		return matchers
	}
	return withMatchers(matchers, t.tenantMatcher())
}

// confineAll confines every selector of e in place. It refuses whatever might read series in another
// way, which includes any syntax that it does not know.
func (t *template) confineAll(e parser.Expr) error {
	if !t.confined() {
		return nil
	}
	switch n := e.(type) {
	case nil, *parser.NumberLiteral, *parser.StringLiteral:
		return nil
	case *parser.VectorSelector:
		n.LabelMatchers = t.confine(n.LabelMatchers)
		return nil
	case *parser.MatrixSelector:
		return t.confineAll(n.VectorSelector)
	case *parser.SubqueryExpr:
		return t.confineAll(n.Expr)
	case *parser.ParenExpr:
		return t.confineAll(n.Expr)
	case *parser.UnaryExpr:
		return t.confineAll(n.Expr)
	case *parser.AggregateExpr:
		return t.confineEach(n.Param, n.Expr)
	case *parser.BinaryExpr:
		return t.confineEach(n.LHS, n.RHS)
	case *parser.Call:
		if n.Func.Name == "info" {
			return errors.New("info() picks its own series, which cannot be confined to a namespace; join with group_left instead")
		}
		return t.confineEach(n.Args...)
	}
	return fmt.Errorf("the query has syntax (%T) that cannot be confined to a namespace; write it another way", e)
}

func (t *template) confineEach(all ...parser.Expr) error {
	for _, e := range all {
		if err := t.confineAll(e); err != nil {
			return err
		}
	}
	return nil
}

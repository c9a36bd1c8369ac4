package prometheus

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// A repair is a small change to one matcher that makes an empty selector find data. A sibling is no
// repair: code="503" beside 502, or shard-b beside shard-a, is merely idle.

// repairMatcher returns the first repair of any required matcher, or nil.
func (d *diagnosis) repairMatcher(ctx context.Context, _, required []*labels.Matcher) (*backends.Diagnosis, error) {
	for _, m := range required {
		repairs := []func(context.Context, *labels.Matcher) (string, error){d.exportedLabel, d.otherValue}
		if d.query.holdsNamespace(m) {
			// Another namespace's name is no slip, however close it is.
			repairs[1] = d.proofsNamespace
		}
		for _, repair := range repairs {
			if repaired, err := repair(ctx, m); err != nil {
				return nil, err
			} else if repaired != "" {
				return &backends.Diagnosis{
					Cause: backends.NearName,
					Seen:  fmt.Sprintf("%s matches nothing, but would with %s", describe(d.selector), message.Clip(repaired, 120)),
					Fix:   fmt.Sprintf("write that in place of %s", message.Clip(m.String(), 120)),
				}, nil
			}
		}
	}
	return nil, nil
}

// exportedLabel finds a label that the scrape has renamed, because its target has one of that name.
func (d *diagnosis) exportedLabel(ctx context.Context, m *labels.Matcher) (string, error) {
	exported := &labels.Matcher{Type: m.Type, Name: "exported_" + m.Name, Value: m.Value}
	values, err := d.values(ctx, exported.Name, append(d.without(m), exported))
	if !matches(exported, values...) {
		return "", err
	}
	return exported.String(), nil
}

func (d *diagnosis) otherValue(ctx context.Context, m *labels.Matcher) (string, error) {
	if m.Type != labels.MatchEqual && (m.Type != labels.MatchRegexp || regexp.QuoteMeta(m.Value) != m.Value) {
		return "", nil
	}
	values, err := d.values(ctx, m.Name, d.without(m))
	if pattern := (&labels.Matcher{Type: labels.MatchRegexp, Name: m.Name, Value: m.Value}); m.Type == labels.MatchEqual && matches(pattern, values...) &&
		!slices.Contains(values, m.Value) {
		return pattern.String(), nil
	}
	namesPod := m.Name == "pod" || d.query.fills(m, backends.NameKey)
	for _, value := range values {
		suffix, extends := strings.CutPrefix(value, m.Value)
		if message.IsMisspelling(m.Value, value) || (namesPod && extends && strings.IndexAny(suffix, ":./_") == 0) {
			return equalTo(m.Name, value).String(), nil
		}
	}
	return "", err
}

// proofsNamespace finds the series in the namespace of the targets that zeroIf names, as those of a
// broker are. If any of these targets is in the HPA's own namespace, the others are its siblings.
func (d *diagnosis) proofsNamespace(ctx context.Context, m *labels.Matcher) (string, error) {
	if d.proof == nil || d.confined {
		return "", nil
	}
	for _, named := range selectors(d.proof) {
		targets := &parser.VectorSelector{Name: named.Name, LabelMatchers: named.LabelMatchers}
		namespaces, err := d.groups(ctx, m.Name, targets)
		if err != nil {
			return "", err
		}
		if len(namespaces) == 0 || matches(m, namespaces...) {
			continue
		}
		elsewhere := matchedOn(parser.LAND, lastWithin(d.narrowed(d.without(m)), queryWindow), targets, m.Name)
		if found, err := d.groups(ctx, m.Name, elsewhere); err != nil {
			return "", err
		} else if len(found) > 0 {
			return equalTo(m.Name, found[0]).String(), nil
		}
	}
	return "", nil
}

// unpaired finds an operator that has series on both sides, and not one pair. Under on(), finding no
// partner is how a query filters.
func (l *lookup) unpaired(ctx context.Context, value parser.Expr) (backends.Diagnosis, error) {
	var operators []*parser.BinaryExpr
	inspect(value, func(node parser.Node, _ []parser.Node) {
		if b, ok := node.(*parser.BinaryExpr); ok && !b.Op.IsSetOperator() && b.VectorMatching != nil && !b.VectorMatching.On &&
			b.LHS.Type() == parser.ValueTypeVector && b.RHS.Type() == parser.ValueTypeVector {
			operators = append(operators, b)
		}
	})
	for _, b := range slices.Backward(operators) {
		// A sum stands in for the operator, since a comparison drops pairs, and some servers drop 0/0.
		pairs := &parser.BinaryExpr{Op: parser.ADD, LHS: operand(b.LHS), RHS: operand(b.RHS), VectorMatching: b.VectorMatching}
		left, leftKnown := resultLabels(b.LHS)
		if right, rightKnown := resultLabels(b.RHS); leftKnown && rightKnown && len(left)+len(right) == 0 {
			continue
		}
		both := chain(parser.LAND, aggregate(parser.GROUP, b.LHS), aggregate(parser.GROUP, b.RHS))
		if rows, err := l.ask(ctx, chain(parser.LUNLESS, both, aggregate(parser.GROUP, pairs))); err != nil {
			return backends.Diagnosis{}, err
		} else if len(rows) > 0 {
			return backends.Diagnosis{
				Cause: backends.OtherDimensions,
				Seen:  "both sides have series, but no two with the same labels, in " + message.Clip(b.String(), 250),
				Fix:   "aggregate both sides by the same labels, or name the shared ones with on (...)",
			}, nil
		}
	}
	return backends.Diagnosis{Cause: backends.Absent}, nil
}

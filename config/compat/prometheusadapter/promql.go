package prometheusadapter

import (
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
)

const nameLabel = model.MetricNameLabel

// promQL accepts what the backend's parser does.
var promQL = parser.NewParser(parser.Options{EnableExperimentalFunctions: true, EnableBinopFillModifiers: true})

func selectorText(matchers []*labels.Matcher, more ...*labels.Matcher) string {
	return (&parser.VectorSelector{LabelMatchers: slices.Concat(matchers, more)}).String()
}

// anyNode reports whether a test holds for a node of type N in e, which may be nil. It visits them all.
func anyNode[N parser.Node](e parser.Expr, test func(node N, ancestors []parser.Node) bool) bool {
	found := false
	if e != nil {
		parser.Inspect(e, func(node parser.Node, ancestors []parser.Node) error {
			if n, ok := node.(N); ok && test(n, ancestors) {
				found = true
			}
			return nil
		})
	}
	return found
}

func calls(e parser.Expr, functions ...string) bool {
	return anyNode(e, func(c *parser.Call, _ []parser.Node) bool { return slices.Contains(functions, c.Func.Name) })
}

// needsNoSeries reports whether a query can make a number out of nothing.
func needsNoSeries(e parser.Expr) bool { return calls(e, "vector", "absent", "absent_over_time") }

func hasMatcher(s *parser.VectorSelector, term backends.Requirement) bool {
	want, err := prometheus.Matcher(term)
	return err == nil && slices.ContainsFunc(s.LabelMatchers, func(m *labels.Matcher) bool { return m.String() == want.String() })
}

// selectsBy reports whether a selector in e has a term's matcher.
func selectsBy(e parser.Expr, term backends.Requirement) bool {
	return anyNode(e, func(s *parser.VectorSelector, _ []parser.Node) bool { return hasMatcher(s, term) })
}

// escapeInPatterns makes a text match only itself in the regex matchers of e, and reports whether
// that changed any.
func escapeInPatterns(e parser.Expr, text string) bool {
	return anyNode(e, func(s *parser.VectorSelector, _ []parser.Node) (changed bool) {
		for i, m := range s.LabelMatchers {
			escaped := strings.ReplaceAll(m.Value, text, regexp.QuoteMeta(text))
			if (m.Type == labels.MatchRegexp || m.Type == labels.MatchNotRegexp) && escaped != m.Value {
				s.LabelMatchers[i], changed = &labels.Matcher{Type: m.Type, Name: m.Name, Value: escaped}, true
			}
		}
		return changed
	})
}

// needsTheNames reports whether a query that was rendered with anyName gives an object another
// value than it would with the list of selected objects: each pod's share of its workload's total, say.
func needsTheNames(e parser.Expr, label string) bool {
	// Past a renaming, the label may live on under any name.
	renames := calls(e, "label_replace", "label_join")
	pools := func(node parser.Node) bool {
		switch n := node.(type) {
		case *parser.AggregateExpr:
			return slices.Contains(n.Grouping, label) == n.Without && (!renames || !n.Without && len(n.Grouping) == 0)
		case *parser.Call:
			return n.Func.Name == "scalar"
		}
		return false
	}
	return anyNode(e, func(s *parser.VectorSelector, ancestors []parser.Node) bool {
		return slices.ContainsFunc(s.LabelMatchers, func(m *labels.Matcher) bool {
			if m.Value == anyName && m.Type != labels.MatchRegexp {
				return true
			}
			widened := m.Name == label && (m.Value == anyName || m.Type == labels.MatchNotEqual && m.Value == "")
			return widened && slices.ContainsFunc(ancestors, pools)
		})
	})
}

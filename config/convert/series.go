package convert

import (
	"regexp"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/config"
)

const severalSeries = "may give several series for one value, of which the old adapter served any one, and which would now be AmbiguousSeries; " +
	"reduce: max serves the highest, so change it to sum or avg if that is what you mean"

var (
	promQL = parser.NewParser(parser.Options{EnableExperimentalFunctions: true, EnableBinopFillModifiers: true})
	// manySeries matches the CloudWatch expressions that give a series for each metric or group.
	manySeries = regexp.MustCompile(`(?is)^\s*(SEARCH\s*\(|SELECT\b.*\bGROUP\s+BY\b)`)
)

// reduceSeveral keeps a metric answering where its old adapter picked one of several series. The
// highest is never below what that adapter served, and is right if they all repeat one number.
func reduceSeveral(it *item, part string, metric *config.MetricSpec) {
	label := ""
	if metric.Object != nil {
		label = metric.Object.Label
	}
	several := metric.CloudWatch != nil && manySeries.MatchString(metric.CloudWatch.Expression) ||
		metric.Prometheus != nil && mayGiveSeveral(metric.Prometheus.Query, label)
	if several && metric.Reduce == "" {
		metric.Reduce = config.Max
		it.Note("%sits query %s", part, severalSeries)
	}
}

// mayGiveSeveral reports whether a query's result can have two series with the same value of a label.
// It is false for a text that is not PromQL.
func mayGiveSeveral(query, label string) bool {
	expr, err := promQL.ParseExpr(query)
	return err == nil && !uniqueBy(expr, []string{label})
}

// uniqueBy reports whether the series of an expression can differ in the given labels only.
func uniqueBy(expr parser.Expr, given []string) bool {
	if expr.Type() != parser.ValueTypeVector && expr.Type() != parser.ValueTypeMatrix {
		return true
	}
	switch e := expr.(type) {
	case *parser.ParenExpr:
		return uniqueBy(e.Expr, given)
	case *parser.UnaryExpr:
		return uniqueBy(e.Expr, given)
	case *parser.SubqueryExpr:
		return uniqueBy(e.Expr, given)
	case *parser.Call:
		if e.Func.Name == "histogram_quantile" {
			given = append(slices.Clip(given), labels.BucketLabel)
		}
		return e.Func.Name == "absent" || e.Func.Name == "absent_over_time" ||
			!slices.ContainsFunc(e.Args, func(arg parser.Expr) bool { return !uniqueBy(arg, given) })
	case *parser.AggregateExpr:
		keepsSeries := e.Without || slices.Contains([]parser.ItemType{parser.TOPK, parser.BOTTOMK, parser.LIMITK, parser.LIMIT_RATIO, parser.COUNT_VALUES}, e.Op)
		splits := func(label string) bool { return !slices.Contains(given, label) && !isFixed(e.Expr, label) }
		return !keepsSeries && !slices.ContainsFunc(e.Grouping, splits) || e.Op != parser.COUNT_VALUES && uniqueBy(e.Expr, given)
	case *parser.BinaryExpr:
		left, right := uniqueBy(e.LHS, given), uniqueBy(e.RHS, given)
		switch matching := e.VectorMatching; {
		case matching == nil || e.Op == parser.LOR:
			return left && right
		case matching.Card == parser.CardOneToMany:
			return right
		}
		return left
	}
	return false
}

// isFixed reports whether each selector in an expression allows only one value of a label.
func isFixed(expr parser.Expr, label string) bool {
	return !slices.ContainsFunc(parser.ExtractSelectors(expr), func(matchers []*labels.Matcher) bool {
		return !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return m.Name == label && m.Type == labels.MatchEqual })
	})
}

// isOtherDialect reports whether a text is no PromQL, yet has its words, quotes and brackets.
func isOtherDialect(query string) bool {
	if _, err := promQL.ParseExpr(query); err == nil {
		return false
	}
	for lexer, token := parser.Lex(query), (parser.Item{}); token.Typ != parser.EOF; {
		if lexer.NextItem(&token); token.Typ == parser.ERROR {
			return false
		}
	}
	return true
}

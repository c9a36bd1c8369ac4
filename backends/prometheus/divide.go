package prometheus

import "github.com/prometheus/prometheus/promql/parser"

// Divided returns a query that compiles, divided by a number.
func Divided(query string, divisor float64) string {
	e, err := promQL.ParseExpr(query)
	if err != nil {
		return query // Compile refuses it.
	}
	return (&parser.BinaryExpr{Op: parser.DIV, LHS: &parser.ParenExpr{Expr: e}, RHS: &parser.NumberLiteral{Val: divisor}}).String()
}

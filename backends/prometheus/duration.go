package prometheus

import (
	"math"
	"time"

	"github.com/prometheus/prometheus/promql/parser"
)

// length is the range of a selector or subquery, which may be written as arithmetic. It is zero if
// it is not a constant.
func length(literal time.Duration, e *parser.DurationExpr) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	if e == nil {
		return min(literal, century)
	}
	if s := seconds(e); s > 0 && s <= century.Seconds() {
		return time.Duration(s * float64(time.Second))
	}
	return 0
}

// offsetOf is the offset of a selector or subquery, which may be written as arithmetic.
func offsetOf(literal time.Duration, e *parser.DurationExpr) time.Duration {
	if e == nil {
		return literal
	}
	if s := seconds(e); !math.IsNaN(s) && !math.IsInf(s, 0) {
		return fromSeconds(s)
	}
	return 0
}

func seconds(e parser.Expr) float64 {
	switch n := e.(type) {
	case nil:
		return 0 // the left side of a sign
	case *parser.NumberLiteral:
		return n.Val
	case *parser.ParenExpr:
		return seconds(n.Expr)
	case *parser.DurationExpr:
		left, right := seconds(n.LHS), seconds(n.RHS)
		switch n.Op {
		case parser.ADD:
			return left + right
		case parser.SUB:
			return left - right
		case parser.MUL:
			return left * right
		case parser.DIV:
			return left / right
		case parser.MOD:
			return math.Mod(left, right)
		case parser.POW:
			return math.Pow(left, right)
		case parser.MIN_OF:
			return min(left, right)
		case parser.MAX_OF:
			return max(left, right)
		case parser.STEP, parser.RANGE:
			return 0 // as in every instant query
		}
	}
	return math.NaN()
}

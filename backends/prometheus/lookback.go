package prometheus

import (
	"time"

	"github.com/prometheus/prometheus/promql/parser"
)

// serverLookback is how far back an instant selector looks on a server left at its default.
const serverLookback = 5 * time.Minute

// withLookback makes maxAge the lookback of each instant selector in e. It does so in PromQL, since
// many servers ignore the lookback_delta parameter, and keeps the effect of stale markers.
func withLookback(e parser.Expr, maxAge time.Duration) parser.Expr {
	return rewrite(e, func(node parser.Expr) parser.Expr {
		switch n := node.(type) {
		case *parser.MatrixSelector:
			return n
		case *parser.SubqueryExpr:
			if shifted(n) {
				return n
			}
		case *parser.VectorSelector:
			if !shifted(n) {
				return selectWithin(n, maxAge)
			}
		case *parser.Call:
			return callWithin(n, maxAge)
		}
		return nil
	})
}

// callWithin handles the functions that treat a selector unlike any other argument.
func callWithin(c *parser.Call, maxAge time.Duration) parser.Expr {
	if c.Func.Name == "info" {
		return &parser.Call{Func: c.Func, Args: append(parser.Expressions{withLookback(c.Args[0], maxAge)}, c.Args[1:]...)}
	}
	if len(c.Args) != 1 {
		return nil
	}
	s, ok := unparen(c.Args[0]).(*parser.VectorSelector)
	if !ok || shifted(s) {
		return nil
	}
	switch c.Func.Name {
	case "timestamp", "start_timestamp": // give a sample's time only of a selector
		return timesWithin(c, s, maxAge)
	case "absent": // takes its labels from a selector
		if maxAge > serverLookback {
			return &parser.ParenExpr{Expr: &parser.BinaryExpr{
				Op: parser.LUNLESS, LHS: c, RHS: selectWithin(s, maxAge), VectorMatching: &parser.VectorMatching{On: true, Card: parser.CardManyToMany},
			}}
		}
		return chain(parser.LOR, c, call("absent_over_time", over(bare(s), maxAge)))
	}
	return nil
}

func selectWithin(s *parser.VectorSelector, maxAge time.Duration) parser.Expr {
	recent := lastWithin(bare(s), maxAge)
	if metricName(s) != "" {
		if maxAge > serverLookback {
			return chain(parser.LAND, chain(parser.LOR, s, chain(parser.LAND, recent, outlived(s, maxAge))), recent)
		}
		return chain(parser.LAND, s, recent)
	}
	// Set operators ignore the name, so a fresh series would vouch for a dead one of another name.
	// And timestamp() fails on several names, so only the server can lengthen this lookback.
	const copyLabel = "plumbline_name"
	named := func(e parser.Expr) parser.Expr {
		return call("label_replace", e, text(copyLabel), text("$1"), text(nameLabel), text("(.+)"))
	}
	return setLabel(chain(parser.LAND, named(s), named(recent)), copyLabel, "")
}

// timesWithin is selectWithin for a function that gives the times of a selector's samples.
func timesWithin(times parser.Expr, s *parser.VectorSelector, maxAge time.Duration) parser.Expr {
	if maxAge > serverLookback {
		earlier := call("last_over_time", subquery(times, maxAge, outlivedStep))
		times = chain(parser.LOR, times, chain(parser.LAND, earlier, outlived(s, maxAge)))
	}
	return chain(parser.LAND, times, lastWithin(bare(s), maxAge))
}

const outlivedStep = time.Minute

// outlived selects the series that the server's own lookback has let go, but no stale marker ended.
// No function shows markers. But a marker follows the last sample by one scrape interval, whereas a
// series without one was last visible when that sample was close to five minutes old.
func outlived(s *parser.VectorSelector, maxAge time.Duration) parser.Expr {
	lastAge := call("last_over_time", subquery(ageOf(bare(s)), maxAge, outlivedStep))
	return chain(parser.LTE, chain(parser.GTE, lastAge, number((serverLookback-outlivedStep-time.Second).Seconds())),
		number(serverLookback.Seconds()))
}

func ageOf(s *parser.VectorSelector) parser.Expr {
	return chain(parser.SUB, call("time"), call("timestamp", s))
}

package prometheus

import (
	"time"

	"github.com/prometheus/prometheus/promql/parser"
)

// The functions here give an instant selector another lookback. They do so in PromQL, since many
// servers ignore the lookback_delta parameter, and they keep the effect of stale markers.

func selectWithin(s *parser.VectorSelector, lookback time.Duration) parser.Expr {
	recent := lastWithin(s, lookback)
	switch {
	case metricName(s) == "":
		// timestamp() fails on several names, so only the server can lengthen this lookback.
		return byName(parser.LAND, s, recent)
	case lookback > serverLookback:
		return chain(parser.LAND, chain(parser.LOR, s, chain(parser.LAND, recent, outlived(s, lookback))), recent)
	}
	return chain(parser.LAND, s, recent)
}

// byName applies a set operator that also matches by the metric's name, which they otherwise ignore.
func byName(op parser.ItemType, left, right parser.Expr) parser.Expr {
	const copyLabel = "plumbline_name"
	return setLabel(chain(op, copyName(left, copyLabel), copyName(right, copyLabel)), copyLabel, "")
}

// callWithin handles the functions that treat a selector unlike any other argument. It is nil for the rest.
func callWithin(c *parser.Call, s *parser.VectorSelector, lookback time.Duration) parser.Expr {
	switch c.Func.Name {
	case "timestamp", "start_timestamp": // They give a sample's time only of a selector.
		return timesWithin(c, s, lookback)
	case "absent": // It takes its labels from a selector.
		if lookback > serverLookback {
			return matchedOn(parser.LUNLESS, c, selectWithin(s, lookback))
		}
		return chain(parser.LOR, c, call("absent_over_time", over(s, lookback)))
	}
	return nil
}

// timesWithin is selectWithin for a function that gives the times of a selector's samples.
func timesWithin(times parser.Expr, s *parser.VectorSelector, lookback time.Duration) parser.Expr {
	if lookback > serverLookback {
		earlier := call("last_over_time", subquery(times, lookback, outlivedStep))
		times = chain(parser.LOR, times, chain(parser.LAND, earlier, outlived(s, lookback)))
	}
	return chain(parser.LAND, times, lastWithin(s, lookback))
}

const outlivedStep = time.Minute

// outlived selects the series that the server's own lookback has let go, but no stale marker ended.
// No function shows markers. But a marker follows the last sample by one scrape interval, whereas a
// series without one was last visible when that sample was close to five minutes old.
func outlived(s *parser.VectorSelector, lookback time.Duration) parser.Expr {
	offset := offsetOf(s.OriginalOffset, s.OriginalOffsetExpr)
	lastAge := call("last_over_time", subquery(ageOf(s), lookback, outlivedStep))
	return between(lastAge, offset+serverLookback-outlivedStep-time.Second, offset+serverLookback)
}

// ageOf counts from the time of evaluation, so it includes the selector's offset.
func ageOf(s *parser.VectorSelector) parser.Expr {
	return chain(parser.SUB, call("time"), call("timestamp", s))
}

// between keeps the ages in (after, upTo].
func between(ages parser.Expr, after, upTo time.Duration) parser.Expr {
	return chain(parser.LTE, chain(parser.GTR, ages, number(after.Seconds())), number(upTo.Seconds()))
}

package cloudwatch

import (
	"slices"
	"strconv"
	"strings"
)

// selection is a part of an expression that selects data by itself, and its id in the call.
type selection struct{ id, text string }

// rewrite sets what is sent in the expression's place.
func (e *expression) rewrite(inputs []source) {
	unused := func(id string) string {
		for slices.ContainsFunc(inputs, func(s source) bool { return s.id == id }) {
			id += "_"
		}
		return id
	}
	e.id, e.sent = unused("expression"), e.text
	ts := lex(e.text)
	if e.insights {
		e.hasMembers = ts.index("GROUP", "BY") >= 0 && ts.index("LIMIT") < 0
		return
	}
	e.hasMembers = ts.index("SEARCH", "(") >= 0 && !e.spansPeriods()
	// Each SEARCH becomes a query of its own, which shows its datapoints and is billed no more.
	if !ts.is(0, "SEARCH", "(") || ts.closing(1) < len(ts)-1 {
		e.sent = ts.replace(e.text, func(i int) (last int, ok bool) {
			if !ts.is(i, "SEARCH", "(") {
				return i, false
			}
			return ts.closing(i), true
		}, func(text string) string {
			e.searches = append(e.searches, selection{unused("search" + strconv.Itoa(len(e.searches)+1)), text})
			return e.searches[len(e.searches)-1].id
		})
	}
	ts = lex(e.sent)
	e.additive = e.isPlainSum(ts)
	if e.additive || !slices.ContainsFunc(inputs, func(s source) bool { return s.proof != nil }) {
		return
	}
	// Only addition can be relied on to take a missing input for 0: MIN and AVG skip it. So the inputs
	// with a zeroIf are filled with 0. A period that is filled is served only if that zeroIf holds.
	e.sent = ts.replace(e.sent, func(i int) (last int, ok bool) {
		if ts.is(i, "METRICS", "(") {
			return ts.closing(i), true
		}
		return i, !ts.is(i-2, "PERIOD", "(") && slices.ContainsFunc(inputs, func(s source) bool { return s.id == ts[i].text && s.proof != nil })
	}, func(text string) string { return "FILL(" + text + ", 0)" })
}

// replace changes each run of text's tokens that starts where match says, and ends at last.
func (ts tokens) replace(text string, match func(i int) (last int, ok bool), change func(string) string) string {
	var changed strings.Builder
	done := 0
	for i, t := range ts {
		if last, ok := match(i); ok && t.at >= done {
			end := ts[last].at + len(ts[last].text)
			changed.WriteString(text[done:t.at] + change(text[t.at:end]))
			done = end
		}
	}
	return changed.String() + text[done:]
}

// selections returns each SEARCH, or else the whole expression if that selects data by itself.
func (e *expression) selections() []selection {
	if e.selects && len(e.searches) == 0 {
		return []selection{{e.id, e.text}}
	}
	return e.searches
}

var (
	// aggregateWords are the functions that make one series of several, or one number of one series.
	aggregateWords = strings.Fields("SUM AVG MIN MAX STDDEV")
	// perSeriesWords are those that give several series if they are given several.
	perSeriesWords = strings.Fields("ABS CEIL DIFF DIFF_TIME FILL FLOOR LOG LOG10 RATE REMOVE_EMPTY SLICE")
)

// isArray reports whether the token at i starts several series. A function such as SUM works across
// those, but over the time of a single one.
func (e *expression) isArray(ts tokens, i int) bool {
	for ts.is(i, "(") || (ts.is(i+1, "(") && slices.Contains(perSeriesWords, ts[i].text)) {
		i++
	}
	return ts.is(i, "[") || ts.is(i, "METRICS", "(") || ts.is(i, "SEARCH", "(") ||
		slices.ContainsFunc(e.searches, func(s selection) bool { return ts.is(i, s.id) })
}

func (e *expression) isPlainSum(ts tokens) bool {
	for i, t := range ts {
		sums := t.text == "SUM" && e.isArray(ts, i+2)
		summed := (t.text == "[" || t.text == "METRICS") && ts.is(i-2, "SUM", "(")
		if !sums && !summed && !t.id() && !slices.Contains([]string{"+", "(", ")", "]", ","}, t.text) {
			return false
		}
	}
	return true
}

// spansPeriods reports whether a period's value depends on the range that is read.
func (e *expression) spansPeriods() bool {
	ts := lex(e.text)
	for i, t := range ts {
		aggregates := slices.Contains(aggregateWords, t.text) && ts.is(i+1, "(") && !e.isArray(ts, i+2)
		if !e.insights && (aggregates || slices.Contains([]string{"RUNNING_SUM", "DATAPOINT_COUNT", "SORT", "REPEAT", "LINEAR"}, t.text)) {
			return true
		}
	}
	return false
}

// grows reports whether the expression is a plain sum, or one search, of statistics that grow.
func (e *expression) grows(inputs []source) bool {
	if slices.ContainsFunc(e.selections(), func(s selection) bool { return !grows(s.stat()) }) {
		return false
	}
	oneSearch := e.selects && len(e.searches) == 0
	return (e.additive || oneSearch) && !slices.ContainsFunc(inputs, func(s source) bool { return !grows(s.stat) })
}

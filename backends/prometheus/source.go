package prometheus

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// source is a selector, the way a query uses it, and what one fetch has learned about it.
type source struct {
	// node is the selector where it stands in the query.
	node *parser.VectorSelector
	usage
	// span is the selector's own range, and function is what takes that range.
	span     time.Duration
	function string

	remembered
	observed
}

// usage is what a selector's ancestors mean for it.
type usage struct {
	role backends.Role
	// reach is the range of the subqueries around it, and offset the sum of all offsets on it.
	reach, offset time.Duration
	// summedOver is the range of a subquery around it that summedBy, a function such as rate(), needs filled.
	summedOver time.Duration
	summedBy   string
	smoothing  smoothing
	// pinned is true under @.
	pinned bool
	// negated is true where the query looks for the selector's absence.
	negated bool
	// summed is true if the nearest aggregation around it adds up its series.
	summed bool
	naming naming
}

// naming says how series come to name their objects.
type naming struct {
	// labels are those of the selector's own series that lead to the object's name. They are nil if the
	// series speak for all objects together.
	labels []string
	// renames lead from them to the result's object labels, innermost first.
	renames []*parser.Call
}

// remembered is what a fetch has found out about a source that the next one starts with.
type remembered struct {
	adjustment
	// jobs fed the source at its last audit, or would have but for a failure. They are nil if that is not known.
	jobs []string
	// usualCounts is zero unless the earlier ranges need not be read.
	usualCounts usualCounts
}

// adjustment is how a selector is rewritten, where reading it as written would mislead.
type adjustment struct {
	// lookback is zero unless the server's own lookback selects other series than maxAge does.
	lookback time.Duration
	// lag is zero unless all the samples of its range come late.
	lag time.Duration
}

func (s *source) ranged() bool { return s.span > 0 || s.reach > 0 }

// window is how old a sample can be, and still enter the user's query.
func (s *source) window() time.Duration {
	if s.span > 0 {
		return s.reach + s.span
	}
	return s.reach + max(serverLookback, s.lookback)
}

// isCounter reports whether the source's load is its slope, and not its value.
func (s *source) isCounter() bool {
	return s.function == "rate" || s.function == "increase" || s.function == "irate"
}

// accumulates reports whether the function gives less when part of its range has no samples.
func (s *source) accumulates() bool { return accumulates(s.function) }

func accumulates(function string) bool {
	return slices.Contains([]string{"rate", "increase", "delta", "sum_over_time", "count_over_time", "changes", "resets"}, function)
}

// countsSamples reports whether the number of samples in the range matters to the function.
func (s *source) countsSamples() bool { return s.accumulates() || slopeFunction(s.function) != "" }

// unevenness is how much later than its scrape interval a healthy sample may come. cAdvisor measures
// on a jittered schedule of its own, and stamps each sample with the time of that measurement.
func (s *source) unevenness() time.Duration {
	if strings.HasPrefix(metricName(s.node), "container_") {
		return 30 * time.Second
	}
	return 0
}

// timed is false if timestamp() may fail on the selector: it drops the metric's name, which may be
// all that tells two series apart. A function that drops it too shows that there are no such series.
func (s *source) timed() bool {
	return metricName(s.node) != "" || (s.function != "" && s.function != "last_over_time" && s.function != "absent_over_time")
}

// selector returns the source as of some time before the query reads it, with more matchers.
func (s *source) selector(earlier time.Duration, more ...*labels.Matcher) *parser.VectorSelector {
	return &parser.VectorSelector{Name: s.node.Name, LabelMatchers: withMatchers(s.node.LabelMatchers, more...), OriginalOffset: s.offset + earlier}
}

// samples is the source's own range, as the query reads it.
func (s *source) samples() parser.Expr { return over(s.selector(s.lag), s.span) }

// load is what each series reported last within a window: a counter's slope, or else its value.
func (s *source) load(selector *parser.VectorSelector, window time.Duration) parser.Expr {
	if s.isCounter() {
		return call("irate", over(selector, window))
	}
	return lastWithin(selector, window)
}

// sampledSince keeps a selector's series if their newest sample is at most so old.
func (s *source) sampledSince(selector *parser.VectorSelector, age time.Duration) parser.Expr {
	if !s.timed() {
		return selectWithin(selector, age)
	}
	return chain(parser.LAND, selector, chain(parser.LTE, ageOf(selector), number((s.offset+age).Seconds())))
}

func describe(s *parser.VectorSelector) string { return message.Clip(s.String(), 160) }

// covers reports whether s selects the same metric as narrow, and every series of it that narrow does.
func (s *source) covers(narrow *source) bool {
	return metricName(s.node) == metricName(narrow.node) && s.offset == narrow.offset && !s.pinned &&
		!slices.ContainsFunc(s.node.LabelMatchers, func(wide *labels.Matcher) bool { return !implies(narrow.node.LabelMatchers, wide) })
}

func implies(narrow []*labels.Matcher, wide *labels.Matcher) bool {
	if wide.Type == labels.MatchRegexp && wide.Value == ".*" {
		return true
	}
	return slices.ContainsFunc(narrow, func(m *labels.Matcher) bool {
		return m.Name == wide.Name &&
			(sameMatcher(m, wide) || (m.Type == labels.MatchEqual && matches(wide, m.Value)) || (wantsAnyValue(wide) && !matches(m, "")))
	})
}

// objectLabels splits backends.Options.ObjectLabel.
func objectLabels(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// named gives the series of e the labels that name their objects in the result.
func (n naming) named(e parser.Expr) parser.Expr {
	// A copy of what each rename overwrites keeps the series apart.
	for i, rename := range n.renames {
		e = call("label_replace", unparen(e), text("plumbline_was"+strconv.Itoa(i)), text("$1"), text(literal(rename.Args[1])), text("(.*)"))
		e = &parser.Call{Func: rename.Func, Args: append(parser.Expressions{e}, rename.Args[1:]...)}
	}
	return e
}

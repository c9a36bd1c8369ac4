package prometheus

import (
	"cmp"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// A Pushgateway repeats the last push for ever, with fresh scrape times. Only this metric, which it
// has for each group of series, tells how old they are.
const pushTimeMetric = "push_time_seconds"

func (f *fetch) askGateway(s *source) {
	if f.validIf != nil || slices.ContainsFunc(f.sources, func(other *source) bool { return metricName(other.node) == pushTimeMetric }) {
		return // The user has said what counts as fresh.
	}
	s.gateways = map[target][][]string{}
	f.ask(f.beside(s, equalTo(nameLabel, pushTimeMetric)), func(r row) {
		var names []string
		for _, l := range r.labels.Sorted() {
			if l.Name != nameLabel && l.Name != probeLabel {
				names = append(names, l.Name)
			}
		}
		if keys := s.gateways[targetOf(r)]; !slices.ContainsFunc(keys, func(key []string) bool { return slices.Equal(key, names) }) {
			s.gateways[targetOf(r)] = append(keys, names)
		}
	})
}

// maxGroupKeys is how many sets of labels a gateway's groups are matched by.
const maxGroupKeys = 4

// askPushTimes joins each of the source's series to the group with the longest key that it has.
func (f *fetch) askPushTimes(s *source) {
	var keys [][]string
	for g := range s.groups {
		keys = append(keys, s.gateways[g.target]...)
	}
	slices.SortFunc(keys, func(a, b []string) int { return cmp.Or(len(b)-len(a), slices.Compare(a, b)) })
	keys = slices.CompactFunc(keys, slices.Equal)
	all, rest := slices.Concat(keys...), parser.Expr(s.selector(0))
	for _, key := range keys[:min(len(keys), maxGroupKeys)] {
		pushes := f.beside(s, equalTo(nameLabel, pushTimeMetric))
		for _, label := range all {
			present := equalTo(label, "")
			if slices.Contains(key, label) {
				present.Type = labels.MatchNotEqual
			}
			pushes.LabelMatchers = withMatchers(pushes.LabelMatchers, present)
		}
		f.askPushTimesBy(s, key, rest, pushes)
		rest = matchedOn(parser.LUNLESS, rest, pushes, key...)
	}
}

// askPushTimesBy counts the series of an old group as silent.
func (f *fetch) askPushTimesBy(s *source, key []string, series, pushes parser.Expr) {
	times := &parser.BinaryExpr{
		Op:             parser.MUL,
		LHS:            aggregate(parser.GROUP, series, slices.Concat(key, s.naming.labels)...),
		RHS:            aggregate(parser.MAX, pushes, key...),
		VectorMatching: &parser.VectorMatching{Card: parser.CardManyToOne, On: true, MatchingLabels: key},
	}
	f.askByValue(s, call("floor", times), nil, func(r row, seconds float64, groups int) {
		facts, pushed := s.of(f.groupOf(s, r).object), unixTime(seconds).Add(s.offset)
		if pushed.After(facts.Pushed) {
			facts.Pushed = pushed
		}
		if silent := &facts.Silent; f.asOf.Sub(pushed) > f.maxAge {
			silent.Series, silent.Lost, silent.Reporting = silent.Series+groups, silent.Lost+float64(groups), max(silent.Reporting-groups, 0)
		}
	})
}

package prometheus

import (
	"slices"

	"github.com/prometheus/prometheus/promql/parser"
)

// A Pushgateway repeats the last push for ever, with fresh scrape times. Only this metric, which it
// has for each group of series, tells how old they are.
const pushTimeMetric = "push_time_seconds"

func (f *fetch) askGateway(s *source) {
	if f.validIf != nil || slices.ContainsFunc(f.sources, func(other *source) bool { return metricName(other.node) == pushTimeMetric }) {
		return // The user has said what counts as fresh.
	}
	s.gateways = map[target][]string{}
	one := top(1, f.beside(s, equalTo(nameLabel, pushTimeMetric)))
	one.Grouping = []string{jobLabel, instanceLabel}
	f.ask(one, func(r row) {
		var names []string
		for _, l := range r.labels.Sorted() {
			if l.Name != nameLabel && l.Name != probeLabel {
				names = append(names, l.Name)
			}
		}
		s.gateways[targetOf(r)] = names
	})
}

// askPushTimes joins the source's series to their groups. Those of an old group count as silent.
func (f *fetch) askPushTimes(s *source) {
	var key []string
	for g := range s.groups {
		if names := s.gateways[g.target]; len(names) > len(key) || (len(names) == len(key) && slices.Compare(names, key) < 0) {
			key = names
		}
	}
	if key == nil {
		return
	}
	times := &parser.BinaryExpr{
		Op:             parser.MUL,
		LHS:            aggregate(parser.GROUP, s.selector(0), slices.Concat(key, s.naming.labels)...),
		RHS:            aggregate(parser.MAX, f.beside(s, equalTo(nameLabel, pushTimeMetric)), key...),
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

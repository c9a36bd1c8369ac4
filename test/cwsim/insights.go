package cwsim

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// maxInsightsSeries is where Metrics Insights stops, without a word.
const maxInsightsSeries = 500

var errInsightsSyntax = errors.New("invalid Metrics Insights syntax")

func insightsStat(name string) string {
	if strings.EqualFold(name, "COUNT") {
		return "SampleCount"
	}
	return aggregators[strings.ToUpper(name)]
}

// insightsQuery evaluates what follows SELECT.
func (in *interpreter) insightsQuery() (value, error) {
	if in.insights++; in.insights > 1 {
		return value{}, errors.New("a call takes only one Metrics Insights query")
	}
	if in.period < 60 {
		return value{}, errors.New("a Metrics Insights query needs a period of at least 60 seconds")
	}
	stat, opened, name := parseStat(insightsStat(in.next())), in.take("("), unquote(in.next())
	if stat == nil || !opened || !in.take(")") || !in.take("FROM") {
		return value{}, errInsightsSyntax
	}
	selects, err := in.insightsFilter()
	if err != nil {
		return value{}, err
	}
	var keys []string
	for more := in.take("GROUP") && in.take("BY"); more; more = in.take(",") {
		keys = append(keys, unquote(in.next()))
	}
	found := in.visible(both(selects, func(s *series) bool { return s.Name == name }))
	in.billed += len(found)
	return in.orderAndLimit(in.group(found, keys, stat))
}

func (in *interpreter) insightsFilter() (selects filter, err error) {
	if in.take("SCHEMA") && in.take("(") {
		if selects, err = schema(&in.cursor, ")"); err != nil {
			return nil, err
		}
	} else {
		namespace := unquote(in.next())
		selects = func(s *series) bool { return s.Namespace == namespace }
	}
	for more := in.take("WHERE"); more; more = in.take("AND") {
		key, operator, text := unquote(in.next()), in.next(), in.next()
		if (operator != "=" && operator != "!=") || !strings.HasPrefix(text, "'") {
			return nil, errInsightsSyntax
		}
		selects = both(selects, func(s *series) bool { return (s.Dimensions[key] == unquote(text)) == (operator == "=") })
	}
	return selects, nil
}

func (in *interpreter) group(found []*series, keys []string, stat statistic) (lines []line) {
	members := map[string][]*series{}
	for _, s := range found {
		l, values := line{dimensions: map[string]string{}, period: in.period}, []string{}
		for _, key := range keys {
			l.dimensions[key] = cmp.Or(s.Dimensions[key], "Other")
			values = append(values, l.dimensions[key])
		}
		l.label = strings.Join(values, " ")
		if members[l.label] = append(members[l.label], s); len(members[l.label]) == 1 {
			lines = append(lines, l)
		}
	}
	for i, l := range lines {
		lines[i].points = aggregate(in.span, in.period, stat, members[l.label]...)
	}
	return slices.DeleteFunc(lines, func(l line) bool { return len(l.points) == 0 })
}

func (in *interpreter) orderAndLimit(lines []line) (value, error) {
	if in.take("ORDER") && in.take("BY") {
		stat := plainStats[insightsStat(in.next())]
		if stat == nil || !in.take("(") || !in.take(")") {
			return value{}, errInsightsSyntax
		}
		weight := func(l line) float64 { return *across(stat, value{lines: []line{l}}).scalar }
		slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(weight(a), weight(b)) })
		if !in.take("ASC") && in.take("DESC") {
			slices.Reverse(lines)
		}
	}
	limit := maxInsightsSeries
	if in.take("LIMIT") {
		if limit, _ = strconv.Atoi(in.next()); limit < 1 || limit > maxInsightsSeries {
			return value{}, errInsightsSyntax
		}
	}
	return value{array: true, lines: lines[:min(limit, len(lines))]}, nil
}

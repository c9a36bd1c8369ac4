package prometheusadapter

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/plumbline/plumbline/backends/prometheus"
)

// remembered is how long a name stays defined after its series has gone. Meanwhile the metric's error says
// what became of the series, where NotConfigured would mislead, and it works as soon as the series is back.
const remembered = 24 * time.Hour

// search is one seriesQuery on one backend. Rules that have it in common share its calls.
type search struct{ backend, selector string }

// foundSeries is a series name, with a label that some series of that name has, or with none.
type foundSeries struct{ series, label string }

// listing is what a search has found. It is immutable, and nil until the search first succeeds.
type listing struct {
	at   time.Time
	seen map[foundSeries]time.Time
}

// presence ranks the evidence for a metric.
type presence int

const (
	never presence = iota
	vanished
	present
)

func (l *listing) presence(series, label string) presence {
	if l == nil {
		return never
	}
	switch at, seen := l.seen[foundSeries{series, label}]; {
	case !seen:
		return never
	case at.Before(l.at):
		return vanished
	}
	return present
}

// series returns every name, in no order.
func (l *listing) series() []string {
	if l == nil {
		return nil
	}
	var names []string
	for s := range l.seen {
		if s.label == "" {
			names = append(names, s.series)
		}
	}
	return names
}

// with returns the listing after a search that found these.
func (l *listing) with(found []foundSeries, now time.Time) *listing {
	next := &listing{at: now, seen: make(map[foundSeries]time.Time, len(found))}
	if l != nil && len(l.seen) < maxMetrics {
		maps.Copy(next.seen, l.seen)
		maps.DeleteFunc(next.seen, func(_ foundSeries, at time.Time) bool { return now.Sub(at) > remembered })
	}
	for _, s := range found {
		next.seen[s] = now
	}
	return next
}

// list finds the names that a selector matches, and which of them have each of the wanted labels.
// It asks once for each label, not for each name, and never for series.
func list(ctx context.Context, index *prometheus.Index, selector []*labels.Matcher, wanted map[string]bool, since time.Time) ([]foundSeries, error) {
	all, err := index.MetricNames(ctx, selectorText(selector), since)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	var found []foundSeries
	note := func(label string, names []string) {
		for _, name := range names {
			found = append(found, foundSeries{name, label})
		}
	}
	note("", all)
	if len(wanted) == 0 {
		return found, nil
	}
	existing, err := index.LabelNames(ctx, selectorText(selector), since)
	if err != nil {
		return nil, err
	}
	for _, label := range existing {
		required := slices.ContainsFunc(selector, func(m *labels.Matcher) bool { return m.Name == label && !m.Matches("") })
		switch {
		case !wanted[label]:
		case required || len(all) == 1:
			note(label, all)
		default:
			names, err := index.MetricNames(ctx, selectorText(selector, labels.MustNewMatcher(labels.MatchNotEqual, label, "")), since)
			if err != nil {
				return nil, err
			}
			note(label, names)
		}
	}
	return found, nil
}

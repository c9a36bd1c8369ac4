package prometheus

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

// This file finds out what the failing targets have fed a source, and so which of them it lacks.

// A target that is down is missed for targetMemory after its last sample. An exporter that has
// lost its own source is missed for exporterMemory.
const (
	targetMemory   = time.Hour
	exporterMemory = 7 * 24 * time.Hour
)

// isOwnSignal reports whether a PREFIX_up has the prefix of the source's metric.
func (s *source) isOwnSignal(signal string) bool {
	return signal != upMetric && strings.HasPrefix(metricName(s.node), strings.TrimSuffix(signal, upMetric))
}

func (f *fetch) askWhatTargetsFed(s *source) {
	// Another PREFIX_up may be about something that the source does not depend on, if its series go on.
	reporting := map[target]bool{}
	for key, g := range s.groups {
		reporting[key.target] = reporting[key.target] || g.within(f.freshAge()) > 0
	}
	s.failing = slices.DeleteFunc(s.failing, func(t failingTarget) bool {
		return t.signal != upMetric && !s.isOwnSignal(t.signal) && reporting[t.target]
	})
	if len(s.failing) == 0 {
		return
	}
	instances, byTarget := onTargets(s.failing)
	selector, up := s.selector(0, instances...), f.up(s, instances...)
	f.askFed(s, byTarget, chain(parser.MUL, f.grouped(parser.GROUP, s, lastWithin(selector, targetMemory), jobLabel, instanceLabel), number(0)))
	f.askFed(s, byTarget, f.grouped(parser.SUM, s, s.load(selector, targetMemory), jobLabel, instanceLabel))
	f.askWhichTargetsLeft(s, selector, up)
	f.askSharedInstances(s, up)
	if s.timed() && s.total(live) > 0 {
		lastSamples := call("max_over_time", subquery(call("timestamp", selector), targetMemory, markerStep))
		f.ask(aggregate(parser.MAX, lastSamples, jobLabel, instanceLabel), func(r row) {
			// An instance that is down in another job may be up in this one.
			if last := unixTime(r.value); byTarget[targetOf(r)] != nil && last.After(s.lastFailure) {
				s.lastFailure = last
			}
		})
	}
	if s.total(live) == 0 && s.namesTargets() {
		s.noTargetUp = true
		f.ask(aggregate(parser.GROUP, equals(f.up(s), 1)), func(row) { s.noTargetUp = false })
	}
}

func (f *fetch) askSharedInstances(s *source, up *parser.VectorSelector) {
	f.ask(aggregate(parser.GROUP, equals(up, 1), jobLabel, instanceLabel), func(r row) {
		for i, t := range s.failing {
			s.failing[i].shared = t.shared || (t.signal == upMetric && t.instance != "" && t.target == targetOf(r))
		}
	})
}

// askLoadAtFailure asks what all targets reported just before the last of them went down.
func (f *fetch) askLoadAtFailure(s *source) {
	if s.lastFailure.IsZero() {
		return
	}
	then := s.selector(0)
	then.OriginalOffset, then.Timestamp = 0, new(s.lastFailure.UnixMilli())
	f.askByObject(parser.SUM, s, chain(parser.LAND, s.load(then, f.lookback), then), func(facts *backends.Samples, load float64) {
		facts.LoadAtFailure = load
	})
}

// askWhichTargetsLeft finds the targets that failed as they terminated, on a server that gets no stale
// markers. Their last up stays selected, and so do their series, which are missed as silent ones until
// they are replaced.
func (f *fetch) askWhichTargetsLeft(s *source, ofFailing, up *parser.VectorSelector) {
	unmarked := *ofFailing
	unmarked.OriginalOffset += f.maxAge / 2
	unscraped := chain(parser.GTR, ageOf(up), number((s.offset + f.maxAge).Seconds()))
	f.ask(aggregate(parser.GROUP, matchedOn(parser.LAND, unscraped, &unmarked, jobLabel, instanceLabel), jobLabel, instanceLabel), func(r row) {
		for i := range s.failing {
			s.failing[i].left = s.failing[i].left || s.failing[i].target == targetOf(r)
		}
	})
}

// askFirstScrapes asks, of a source with no past, whether its targets have been scraped only once. The
// server scrapes them in turn, so others may then be yet to come. A range shows that by itself.
func (f *fetch) askFirstScrapes(s *source) {
	if s.countsSamples() || len(s.history.earlier) > 0 {
		return
	}
	var instances []string
	for key := range s.groups {
		instances = append(instances, key.instance)
	}
	if slices.Contains(instances, "") || (len(instances) == 0 && !s.namesTargets()) {
		return
	}
	// Unlike up, which some senders make up, this comes only from a scrape.
	scrapes := f.beside(s, equalTo(nameLabel, "scrape_samples_scraped"), oneOf(instanceLabel, instances)...)
	f.ask(equals(aggregate(parser.MAX, call("count_over_time", over(scrapes, f.lookback))), 1), func(row) {
		if len(s.facts) == 0 {
			s.of("")
		}
		for _, facts := range s.facts {
			facts.FirstScrape = true
		}
	})
}

func (f *fetch) askWhatExportersFed(s *source) {
	unknown := slices.DeleteFunc(slices.Clone(s.failing), func(t failingTarget) bool { return t.signal == upMetric || len(t.fed) > 0 })
	if len(unknown) == 0 {
		return
	}
	instances, byTarget := onTargets(unknown)
	seen := call("last_over_time", subquery(s.selector(0, instances...), exporterMemory, serverLookback))
	f.askFed(s, byTarget, chain(parser.MUL, f.grouped(parser.GROUP, s, seen, jobLabel, instanceLabel), number(0)))
}

// onTargets returns what narrows a selector to some targets, and their maps of what they fed.
func onTargets(targets []failingTarget) ([]*labels.Matcher, map[target]map[string]float64) {
	instances, fed := make([]string, len(targets)), map[target]map[string]float64{}
	for i, t := range targets {
		instances[i], fed[t.target] = t.instance, t.fed
	}
	return oneOf(instanceLabel, instances), fed
}

func (f *fetch) askFed(s *source, byTarget map[target]map[string]float64, loads parser.Expr) {
	f.ask(loads, func(r row) {
		if key := f.groupOf(s, r); byTarget[key.target] != nil {
			byTarget[key.target][key.object] = max(byTarget[key.target][key.object], r.value)
		}
	})
}

func (s *source) namesTargets() bool {
	return slices.ContainsFunc(s.node.LabelMatchers, func(m *labels.Matcher) bool {
		return (m.Name == jobLabel || m.Name == instanceLabel) && !matches(m, "")
	})
}

func (f *fetch) countTargets(s *source) {
	s.failing = slices.DeleteFunc(s.failing, func(t failingTarget) bool { return t.left && s.total(live) > 0 })
	slices.SortFunc(s.failing, func(a, b failingTarget) int { return strings.Compare(a.signal, b.signal) })
	down := map[group]bool{}
	for _, t := range s.failing {
		if len(t.fed) == 0 && f.wouldFeed(s, t) {
			object := ""
			if s.perObject {
				object = t.labels.Object(f.query.template.objectLabel)
			}
			t.fed[object] = 0
		}
		for object, load := range t.fed {
			// Series that go on at a shared instance come from the target that is up.
			if key := (group{object, t.target}); !down[key] && (!t.shared || s.groups[key].within(f.freshAge()) == 0) {
				down[key] = true
				s.of(object).Down = append(s.of(object).Down, backends.Target{
					Name: strings.Trim(t.job+"/"+t.instance, "/"), Signal: t.signal, Load: load, Silent: s.history.silent[key],
				})
			}
		}
	}
	for key, g := range s.groups {
		if !down[key] && g.within(f.freshAge()) > 0 {
			s.of(key.object).Targets++
		}
	}
}

// wouldFeed reports whether a target that has fed the source nothing is where its series would come
// from: the source is empty, and either all its targets are down, or this is its exporter.
func (f *fetch) wouldFeed(s *source, t failingTarget) bool {
	if t.signal == upMetric {
		return s.noTargetUp
	}
	selects := func(other *source) bool {
		return !slices.ContainsFunc(other.node.LabelMatchers, func(m *labels.Matcher) bool {
			return m.Name != nameLabel && !matches(m, t.labels.Get(m.Name))
		})
	}
	inProof := slices.ContainsFunc(f.sources, func(other *source) bool {
		return other.role == backends.InCheck && metricName(other.node) == upMetric && selects(other)
	})
	return s.total(live) == 0 && s.isOwnSignal(t.signal) && (inProof || s.namesTargets())
}

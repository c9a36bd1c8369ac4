package prometheus

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

const (
	upMetric = "up"
	// A target that is down is missed for targetMemory after its last sample. An exporter that has
	// lost its own source is missed for exporterMemory.
	targetMemory   = time.Hour
	exporterMemory = 7 * 24 * time.Hour
)

// failingTarget is a target whose up, or whose exporter's own PREFIX_up, is 0.
type failingTarget struct {
	target
	signal string
	labels backends.Labels
	// fed has what it last reported for each object, if it ever fed the source.
	fed map[string]float64
	// left is true if it is no longer scraped, although no stale marker says so.
	left bool
	// shared is true if a target with the same job and instance is up, as the paths of one kubelet are.
	shared bool
}

// beside selects a metric that the source's targets have too, such as up.
func (f *fetch) beside(s *source, name *labels.Matcher) *parser.VectorSelector {
	matchers := []*labels.Matcher{name}
	for _, m := range s.node.LabelMatchers {
		if m.Name == jobLabel || m.Name == instanceLabel {
			matchers = append(matchers, m)
		}
	}
	selector := &parser.VectorSelector{LabelMatchers: f.query.template.confine(matchers), OriginalOffset: s.offset}
	if name.Type == labels.MatchEqual {
		selector.Name = name.Value
	}
	return selector
}

// askFailingTargets asks for all that are down. Joining them to the source here would read far more.
func (f *fetch) askFailingTargets(s *source) {
	name := metricName(s.node)
	if name == upMetric || strings.HasSuffix(name, "_up") {
		return // Such a query is about the targets themselves.
	}
	take := func(r row) {
		if t := targetOf(r); t != (target{}) {
			s.failing = append(s.failing, failingTarget{target: t, signal: r.labels.Get(nameLabel), labels: r.labels, fed: map[string]float64{}})
		}
	}
	up := f.beside(s, equalTo(nameLabel, upMetric))
	f.ask(chain(parser.EQLC, up, number(0)), take)

	signals := []*labels.Matcher{{Type: labels.MatchRegexp, Name: nameLabel, Value: ".+_up"}}
	if f.exactNames {
		signals = nil
		for i, r := range name {
			if r == '_' && i > 0 && len(signals) < 2 {
				signals = append(signals, equalTo(nameLabel, name[:i]+"_up"))
			}
		}
	}
	for _, signal := range signals {
		// One with more labels than up, such as node_network_up, is about something else. The copy of
		// the name keeps two signals of one target apart where probes are joined.
		own := chain(parser.LAND, chain(parser.EQLC, f.beside(s, signal), number(0)), chain(parser.EQLC, up, number(1)))
		f.ask(call("label_replace", unparen(own), text(valueLabel), text("$1"), text(nameLabel), text("(.+)")), take)
	}
}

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
	selector, byTarget := s.onTargets(s.failing)
	f.askFed(s, byTarget, chain(parser.MUL, f.grouped(parser.GROUP, s, lastWithin(selector, targetMemory), jobLabel, instanceLabel), number(0)))
	f.askFed(s, byTarget, f.grouped(parser.SUM, s, s.load(selector, targetMemory), jobLabel, instanceLabel))
	f.askWhichTargetsLeft(s, selector)
	f.askSharedInstances(s)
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
		f.ask(aggregate(parser.GROUP, chain(parser.EQLC, f.beside(s, equalTo(nameLabel, upMetric)), number(1))), func(row) { s.noTargetUp = false })
	}
}

func (f *fetch) askSharedInstances(s *source) {
	up, instances := f.beside(s, equalTo(nameLabel, upMetric)), map[string]bool{}
	for _, t := range s.failing {
		instances[t.instance] = true
	}
	up.LabelMatchers = withMatchers(up.LabelMatchers, onInstances(instances)...)
	f.ask(aggregate(parser.GROUP, chain(parser.EQLC, up, number(1)), jobLabel, instanceLabel), func(r row) {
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
func (f *fetch) askWhichTargetsLeft(s *source, ofFailing *parser.VectorSelector) {
	up, unmarked := f.beside(s, equalTo(nameLabel, upMetric)), *ofFailing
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
	instances := map[string]bool{}
	for key := range s.groups {
		instances[key.instance] = true
	}
	if s.countsSamples() || len(s.history.earlier) > 0 || instances[""] || (len(instances) == 0 && !s.namesTargets()) {
		return
	}
	// Unlike up, which some senders make up, this comes only from a scrape.
	scrapes := f.beside(s, equalTo(nameLabel, "scrape_samples_scraped"))
	if len(instances) > 0 {
		scrapes.LabelMatchers = withMatchers(scrapes.LabelMatchers, onInstances(instances)...)
	}
	f.ask(chain(parser.EQLC, aggregate(parser.MAX, call("count_over_time", over(scrapes, f.lookback))), number(1)), func(row) {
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
	selector, byTarget := s.onTargets(unknown)
	seen := call("last_over_time", subquery(selector, exporterMemory, serverLookback))
	f.askFed(s, byTarget, chain(parser.MUL, f.grouped(parser.GROUP, s, seen, jobLabel, instanceLabel), number(0)))
}

// onTargets narrows the source to some targets, and returns their maps of what they fed.
func (s *source) onTargets(targets []failingTarget) (*parser.VectorSelector, map[target]map[string]float64) {
	instances, fed := map[string]bool{}, map[target]map[string]float64{}
	for _, t := range targets {
		instances[t.instance], fed[t.target] = true, t.fed
	}
	return s.selector(0, onInstances(instances)...), fed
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
				s.of(object).Down = append(s.of(object).Down, backends.Target{Name: strings.Trim(t.job+"/"+t.instance, "/"), Signal: t.signal, Load: load})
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

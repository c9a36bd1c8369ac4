package prometheus

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

// This file finds the targets that are failing. Unless a selector names its targets, that reads the up
// of every target on the server, so audits share the answer for sharedFailingLife. A shared answer may
// lack the very failure that has just changed a value. An audit therefore always asks afresh about the
// jobs that feed its selector, now or at its last audit, and takes only the other jobs from that answer.
const (
	upMetric          = "up"
	sharedFailingLife = 5 * time.Second
	maxSharedFailing  = 1000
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

func (s *source) addFailing(r row) {
	if t := targetOf(r); t != (target{}) {
		s.failing = append(s.failing, failingTarget{target: t, signal: r.labels.Get(nameLabel), labels: r.labels, fed: map[string]float64{}})
	}
}

// beside selects a metric that the source's targets have too, such as up, with more matchers.
func (f *fetch) beside(s *source, name *labels.Matcher, more ...*labels.Matcher) *parser.VectorSelector {
	matchers := []*labels.Matcher{name}
	for _, m := range s.node.LabelMatchers {
		if m.Name == jobLabel || m.Name == instanceLabel {
			matchers = append(matchers, m)
		}
	}
	selector := &parser.VectorSelector{LabelMatchers: f.query.template.confine(append(matchers, more...)), OriginalOffset: s.offset}
	if name.Type == labels.MatchEqual {
		selector.Name = name.Value
	}
	return selector
}

func (f *fetch) up(s *source, more ...*labels.Matcher) *parser.VectorSelector {
	return f.beside(s, equalTo(nameLabel, upMetric), more...)
}

func equals(e parser.Expr, value float64) parser.Expr { return chain(parser.EQLC, e, number(value)) }

// isAboutTargets reports whether the source is up or a PREFIX_up, so that a 0 is its data and no failure.
func (s *source) isAboutTargets() bool {
	name := metricName(s.node)
	return name == upMetric || strings.HasSuffix(name, "_up")
}

// sharedFailingKey is equal for the sources that would send the same probes, and so has a tenant's matcher.
// It is empty if the source shares no answer.
func (f *fetch) sharedFailingKey(s *source) string {
	if f.inPast || f.exactNames || s.ruleOf != nil || s.namesTargets() || s.isAboutTargets() {
		return ""
	}
	return f.up(s).String() + f.lookback.String()
}

// askFailingTargets does not join them to the source, which would read far more.
func (f *fetch) askFailingTargets(s *source) {
	if s.isAboutTargets() {
		return
	}
	s.failing, s.signalJobs, s.onOwnJobs = nil, nil, nil
	if shared, found := f.backend.failing.Get(f.sharedFailingKey(s)); found {
		s.onOwnJobs = oneOf(jobLabel, s.jobs)
		for _, r := range shared {
			if s.onOwnJobs != nil && !slices.Contains(s.jobs, targetOf(r).job) {
				s.addFailing(r)
			}
		}
	}
	f.ask(equals(f.up(s, s.onOwnJobs...), 0), s.addFailing)
	for _, signal := range f.signalNames(s) {
		f.ask(aggregate(parser.GROUP, equals(f.beside(s, signal, s.onOwnJobs...), 0), jobLabel), func(r row) {
			s.signalJobs = append(s.signalJobs, targetOf(r).job)
		})
	}
}

// askAgainForNewJobs asks about all targets after all, if a job has begun to feed the source.
func (f *fetch) askAgainForNewJobs(s *source) {
	for key := range s.groups {
		if s.onOwnJobs != nil && !slices.Contains(s.jobs, key.job) {
			s.jobs = nil
			f.askFailingTargets(s)
		}
	}
}

// signalNames matches the metrics by which an exporter may say that it has lost its own source.
func (f *fetch) signalNames(s *source) (signals []*labels.Matcher) {
	if !f.exactNames {
		return []*labels.Matcher{{Type: labels.MatchRegexp, Name: nameLabel, Value: ".+_up"}}
	}
	name := metricName(s.node)
	for i, r := range name {
		if r == '_' && i > 0 && len(signals) < 2 {
			signals = append(signals, equalTo(nameLabel, name[:i]+"_up"))
		}
	}
	return signals
}

// askFailingExporters asks which PREFIX_up that are 0 have exactly the labels of an up. One with more
// labels, such as node_network_up, is about something else.
func (f *fetch) askFailingExporters(s *source) {
	if len(s.signalJobs) == 0 {
		return
	}
	jobs := oneOf(jobLabel, s.signalJobs)
	for _, signal := range f.signalNames(s) {
		// The copy of the name keeps two signals of one target apart where probes are joined.
		f.ask(copyName(chain(parser.LAND, equals(f.beside(s, signal, jobs...), 0), equals(f.up(s, jobs...), 1)), valueLabel), s.addFailing)
	}
}

// shareFailing offers a whole answer to other audits.
func (f *fetch) shareFailing(s *source) {
	if key := f.sharedFailingKey(s); key != "" && s.onOwnJobs == nil && f.gap == "" {
		rows := make([]row, len(s.failing))
		for i, t := range s.failing {
			rows[i].labels = t.labels
		}
		f.backend.failing.Set(key, expiring.Share{}, sharedFailingLife-time.Since(f.began), rows)
	}
}

// rememberJobs notes the jobs that the next audit must ask about afresh.
func (f *fetch) rememberJobs(s *source) {
	if f.sharedFailingKey(s) == "" {
		return
	}
	jobs := map[string]bool{}
	for key := range s.groups {
		jobs[key.job] = true
	}
	for _, t := range s.failing {
		if len(t.fed) > 0 {
			jobs[t.job] = true
		}
	}
	if s.jobs = slices.Collect(maps.Keys(jobs)); len(jobs) == 0 {
		s.jobs = []string{""}
	}
}

package prometheus

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

const (
	jobLabel, instanceLabel = "job", "instance"
	// valueLabel holds the number that count_values counts series by.
	valueLabel = "plumbline_value"
)

// replicaLabels tell apart the copies that an HA pair of servers stores.
var replicaLabels = []string{"prometheus_replica", "replica", "__replica__"}

// observed is what the probes of one evaluation have said about a source.
type observed struct {
	// facts are by object.
	facts     map[string]*backends.Samples
	perObject bool
	// groups are the series that no stale marker has ended. Only an audit tells their targets apart.
	groups       map[group]*groupAges
	replicaLabel string
	rule         *backends.Node
	ruleOf       *source

	history history
	counts  sampleCounts
	failing []failingTarget
	// wereDown has the instances that were down within the range of its smoothing.
	wereDown []string
	// onOwnJobs narrows the probes for failing targets, if the other jobs' come from a shared answer.
	onOwnJobs []*labels.Matcher
	// signalJobs have a PREFIX_up that is 0.
	signalJobs []string
	// lastFailure is about when the last of the failing targets gave its last sample.
	lastFailure time.Time
	// noTargetUp is true if the source is empty, and all the targets that it names are down.
	noTargetUp bool
	// gateways has, for each target that is a Pushgateway, the sets of labels that key its groups.
	gateways map[target][][]string
}

// target is what the server scrapes.
type target struct{ job, instance string }

func targetOf(r row) target { return target{r.labels.Get(jobLabel), r.labels.Get(instanceLabel)} }

// group is the series that one target has for one object.
type group struct {
	object string
	target
}

// groupAges counts a group's series by the age of their newest sample, at the time that the query reads.
type groupAges struct {
	byAge   []ageCount
	replica backends.Label
}

type ageCount struct {
	age    time.Duration
	series int
}

// count is how many series have an age in (after, upTo].
func (g *groupAges) count(after, upTo time.Duration) (series int) {
	if g == nil {
		return 0
	}
	for _, c := range g.byAge {
		if c.age > after && c.age <= upTo {
			series += c.series
		}
	}
	return series
}

const anyAge = time.Duration(math.MaxInt64)

func (g *groupAges) within(age time.Duration) int { return g.count(-anyAge, age) }

// of returns an object's facts, to be filled in.
func (s *source) of(object string) *backends.Samples {
	if s.facts[object] == nil {
		s.facts[object] = &backends.Samples{}
		s.perObject = s.perObject || object != ""
	}
	return s.facts[object]
}

// grouped aggregates the series of e by their object, if the source names any, and by more labels.
func (f *fetch) grouped(op parser.ItemType, s *source, e parser.Expr, more ...string) *parser.AggregateExpr {
	if s.naming.labels != nil {
		more = slices.Concat(objectLabels(f.query.template.objectLabel), more)
	}
	return aggregate(op, s.naming.named(e), more...)
}

// askByObject asks for an aggregation of e for each object.
func (f *fetch) askByObject(op parser.ItemType, s *source, e parser.Expr, take func(facts *backends.Samples, value float64)) {
	f.ask(f.grouped(op, s, e), func(r row) { take(s.of(f.groupOf(s, r).object), r.value) })
}

// askByValue counts the series of e by their value, their object and more labels. That gives the whole
// distribution for the price of one read.
func (f *fetch) askByValue(s *source, e parser.Expr, more []string, take func(r row, value float64, series int)) {
	counted := f.grouped(parser.COUNT_VALUES, s, e, more...)
	counted.Param = text(valueLabel)
	f.ask(counted, func(r row) {
		if value, err := strconv.ParseFloat(r.labels.Get(valueLabel), 64); err == nil {
			take(r, value, int(r.value))
		}
	})
}

func (f *fetch) groupOf(s *source, r row) group {
	if s.naming.labels == nil {
		return group{target: targetOf(r)}
	}
	return group{f.objectOf(r), targetOf(r)}
}

// resolution is how finely a source's samples are timed. It bounds the size of a probe's answer.
func (f *fetch) resolution(s *source) time.Duration {
	shortest := f.maxAge
	if s.span > 0 {
		shortest = min(shortest, s.span)
	}
	step := time.Second
	for step > 10*time.Millisecond && shortest < 60*step {
		step /= 10
	}
	return step
}

// roundedAge turns sample times into ages. Rounding the time, not the age, keeps a stopped series' the same.
func (f *fetch) roundedAge(s *source, times parser.Expr) parser.Expr {
	if perSecond := float64(time.Second / f.resolution(s)); perSecond > 1 {
		return chain(parser.SUB, call("time"), chain(parser.DIV, call("floor", chain(parser.MUL, times, number(perSecond))), number(perSecond)))
	}
	return chain(parser.SUB, call("time"), call("floor", unparen(times)))
}

// observe forgets what was known of a source, and asks the probes that need no other's answer.
func (f *fetch) observe(s *source) {
	s.observed = observed{facts: map[string]*backends.Samples{}, groups: map[group]*groupAges{}, ruleOf: s.ruleOf}
	if s.pinned {
		return
	}
	f.askAges(s)
	if f.audited {
		f.beginAudit(s)
	}
}

// askAges is the one probe that every fetch has for every source.
func (f *fetch) askAges(s *source) {
	selector := s.selector(0)
	var by []string
	if f.audited {
		by = slices.Concat([]string{jobLabel, instanceLabel}, replicaLabels, s.exportedLabel())
	}
	if !s.timed() {
		f.askAgesByWindows(s, by)
		return
	}
	times := f.sampleTimes(selector)
	if s.lookback > serverLookback {
		times = timesWithin(times, selector, s.lookback)
	}
	f.askByValue(s, f.roundedAge(s, times), by, func(r row, age float64, series int) { f.addAges(s, r, fromSeconds(age)-s.offset, series) })
}

// sampleTimes is the time of the newest sample of each series that no stale marker has ended.
func (f *fetch) sampleTimes(selector *parser.VectorSelector) parser.Expr {
	if f.timesEnded {
		return chain(parser.LAND, call("timestamp", selector), selector)
	}
	return call("timestamp", selector)
}

// askAgesByWindows bounds the ages of series that cannot be timed, by the windows in which they have a
// sample. Each series counts as old as the shortest such window is long.
func (f *fetch) askAgesByWindows(s *source, by []string) {
	selector := s.selector(0)
	rest := parser.Expr(selector)
	for _, window := range []time.Duration{f.maxAge / 4, f.maxAge * 3 / 4, f.maxAge - f.resolution(s)} {
		within := selectWithin(selector, max(window, time.Millisecond))
		f.ask(f.grouped(parser.COUNT, s, byName(parser.LAND, rest, within), by...), func(r row) { f.addAges(s, r, window, int(r.value)) })
		rest = byName(parser.LUNLESS, selector, within)
	}
	f.ask(f.grouped(parser.COUNT, s, rest, by...), func(r row) { f.addAges(s, r, anyAge, int(r.value)) })
}

// freshAge is the greatest age that is within maxAge, counted from the time of evaluation.
func (f *fetch) freshAge() time.Duration { return f.maxAge - f.asOf.Sub(f.at) }

func (f *fetch) addAges(s *source, r row, age time.Duration, series int) {
	key := f.groupOf(s, r)
	g := s.groups[key]
	if g == nil {
		g = &groupAges{}
		s.groups[key] = g
	}
	g.byAge = append(g.byAge, ageCount{age, series})

	facts := s.of(key.object)
	if age <= f.freshAge() {
		facts.Live += series
	} else {
		facts.Old += series
	}
	// A range that is read late is no newer than its end.
	if sampled := f.at.Add(-max(age, s.lag)); age != anyAge && sampled.After(facts.Newest) {
		facts.Newest = sampled
	}

	for _, label := range s.exportedLabel() {
		if object := r.labels.Get(label); object != "" {
			s.of(object).Exported = true
		}
	}
	for _, label := range replicaLabels {
		replica := backends.Label{Name: label, Value: r.labels.Get(label)}
		switch {
		case replica.Value == "":
		case g.replica.Name == "":
			g.replica = replica
		case g.replica.Name == label && g.replica != replica && s.summed && s.role == backends.InValue:
			s.replicaLabel = label
		}
	}
}

// exportedLabel lists where a scrape moves the object's label if the target has one of that name.
func (s *source) exportedLabel() []string {
	if len(s.naming.labels) != 1 || len(s.naming.renames) > 0 {
		return nil
	}
	return []string{"exported_" + s.naming.labels[0]}
}

// newestAge is anyAge if every series has ended.
func (s *source) newestAge() time.Duration {
	newest := anyAge
	for _, g := range s.groups {
		for _, c := range g.byAge {
			newest = min(newest, c.age)
		}
	}
	return newest
}

func (s *source) total(count func(*backends.Samples) int) (sum int) {
	for _, facts := range s.facts {
		sum += count(facts)
	}
	return sum
}

func live(s *backends.Samples) int { return s.Live }
func old(s *backends.Samples) int  { return s.Old }

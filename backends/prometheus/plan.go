package prometheus

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

// probeLabel tells the series that answer probes from those of the value.
const probeLabel = "plumbline_probe"

// plan is the one query that a fetch sends, and then the server's answers to it. It is the user's
// query, joined by "or" to probes: questions about the clock, the guards and each source.
type plan struct {
	*query
	maxAge time.Duration

	// The user's queries, resolved. The guards may be nil.
	valueExpr, validIfExpr, zeroIfExpr parser.Expr
	valueNeed, proofNeed               need

	probes                    []*probe
	clock, guard, proof, span *probe
	// lookback is the lookback_delta to send.
	lookback time.Duration
	sent     string

	series []row
	asOf   time.Time
}

// probe is an expression that rides along with the value.
type probe struct {
	expr parser.Expr
	text string
	// perObject is true if the answer may have a series for each object.
	perObject bool

	// values is the answer by object, with "" for a series that names none.
	values map[string]float64
	// labels are those of the answer's series, unless it is perObject.
	labels backends.Labels
}

// draft finds a query's sources. It asks nothing yet.
func draft(q *query) *plan {
	p := &plan{query: q, maxAge: q.template.traits.MaxAge, valueExpr: q.value(), validIfExpr: q.validIf(), zeroIfExpr: q.zeroIf()}
	top := usage{naming: naming{label: q.template.objectLabel}}
	p.valueNeed, p.proofNeed = needOf(p.valueExpr, top), needOf(p.zeroIfExpr, top)
	// The probes must see past maxAge to say how old a quiet source is.
	p.lookback = max(p.maxAge, serverLookback)
	// VictoriaMetrics stamps a result with the present, but evaluates it some seconds earlier.
	p.clock = p.ask(call("vector", call("time")), false)
	return p
}

// newPlan builds the query to send, cheaper by whatever earlier fetches learned.
func newPlan(q *query, known shortcuts) *plan {
	p := draft(q)
	for _, s := range p.probed() {
		p.probeSource(s, known.witness(s))
		if slices.Contains(known.ended, s.selector.String()) {
			p.probeLastSeen(s)
		}
	}
	aged := func(e parser.Expr) parser.Expr { return withLookback(e, p.maxAge) }
	if witness := p.lookbackWitness(known); witness != nil {
		p.lookback, p.span = p.maxAge, p.ask(lookbackProbe(witness, p.maxAge), false)
		if known.lookback == honored {
			aged = func(e parser.Expr) parser.Expr { return e }
		}
	}
	if p.validIfExpr != nil {
		p.guard = p.ask(aggregate(parser.COUNT, "", aged(p.validIfExpr)), false)
	}
	if label := q.template.objectLabel; p.zeroIfExpr != nil {
		p.proof = p.ask(aggregate(parser.COUNT, label, aged(p.zeroIfExpr)), label != "")
	}

	switch value := aged(p.valueExpr); value.Type() {
	case parser.ValueTypeVector:
		p.print(value)
	case parser.ValueTypeScalar:
		p.print(call("vector", value))
	default:
		p.print()
	}
	return p
}

// probed lists the sources whose age matters.
func (p *plan) probed() []*source {
	return slices.DeleteFunc(append(p.valueNeed.sources(), p.proofNeed.sources()...), func(s *source) bool { return s.exempt })
}

func (p *plan) print(value ...parser.Expr) {
	tagged := make([]parser.Expr, len(p.probes))
	for i, probe := range p.probes {
		tagged[i] = setLabel(probe.expr, probeLabel, strconv.Itoa(i))
	}
	all := append(value, chain(parser.LOR, tagged[0], tagged[1:]...))
	p.sent = unparen(chain(parser.LOR, all[0], all[1:]...)).String()
}

// ask adds a probe, unless the plan has it already.
func (p *plan) ask(e parser.Expr, perObject bool) *probe {
	text := e.String()
	if i := slices.IndexFunc(p.probes, func(have *probe) bool { return have.text == text }); i >= 0 {
		return p.probes[i]
	}
	added := &probe{expr: e, text: text, perObject: perObject}
	p.probes = append(p.probes, added)
	return added
}

// probeSource asks up to four things about a source:
//
//   - newest: the time of the newest sample, among the series that no stale marker has ended
//   - recent: how many series have a sample within maxAge
//   - inWindow: how many have one in the source's window, where that is longer
//   - usable: how many have enough samples in the selector's own range
//
// A witness, if there is one, answers in place of all the series.
func (p *plan) probeSource(s *source, witness *parser.VectorSelector) {
	selector := s.selector
	count := func(e parser.Expr) *probe { return p.ask(s.naming.byObject(parser.COUNT, e), s.naming.label != "") }
	if s.witnessed = witness != nil; s.witnessed {
		selector = witness
	} else {
		s.recent = count(lastWithin(selector, p.maxAge))
		if s.window() > p.maxAge {
			s.inWindow = count(lastWithin(selector, s.window()))
		}
	}
	p.probeNewest(s, selector)

	asksForPresence := slices.Contains([]string{"absent_over_time", "present_over_time", "count_over_time"}, s.function)
	if slope := slopeFunction(s.function); slope != "" {
		s.usable = count(call(slope, over(selector, s.span)))
	} else if s.span > 0 && s.span < p.maxAge && !asksForPresence {
		s.usable = count(lastWithin(selector, s.span))
	}
}

func (p *plan) probeNewest(s *source, selector *parser.VectorSelector) {
	if metricName(selector) == "" {
		return // timestamp() drops the name, and fails if that leaves two series alike
	}
	// VictoriaMetrics' timestamp() looks past a stale marker, but its selectors do not.
	times := chain(parser.LAND, call("timestamp", selector), selector)
	if p.maxAge > serverLookback {
		times = timesWithin(times, selector, p.maxAge)
	}
	if s.naming.label != "" {
		s.newest = p.ask(s.naming.byObject(parser.MAX, times), true)
		return
	}
	// Unlike max, topk also says which series it is.
	s.newest = p.ask(top(1, times), false)
}

// markerStep is about a scrape interval, since a series shows only until its stale marker.
const markerStep = 15 * time.Second

// probeLastSeen times the series that have ended, which a range still reads. It costs as much as all
// the other probes together, so it waits until a fetch has shown the need.
func (p *plan) probeLastSeen(s *source) {
	times := call("max_over_time", subquery(call("timestamp", s.selector), min(p.maxAge, serverLookback), markerStep))
	s.lastSeen = p.ask(s.naming.byObject(parser.MAX, times), s.naming.label != "")
}

// take sorts a reply's rows into the value and the probes. It is false if they do not answer this plan.
func (p *plan) take(rows []row) bool {
	for _, r := range rows {
		i, err := strconv.Atoi(r.labels.Get(probeLabel))
		if err != nil || i < 0 || i >= len(p.probes) {
			p.series = append(p.series, r)
			continue
		}
		probe, object := p.probes[i], ""
		if probe.perObject {
			object = r.labels.Get(p.template.objectLabel)
		} else {
			probe.labels = r.labels
		}
		if probe.values == nil {
			probe.values = map[string]float64{}
		}
		probe.values[object] = r.value
	}
	now := p.clock.values[""]
	p.asOf = unixTime(now)
	return now > 0
}

func unixTime(seconds float64) time.Time { return time.UnixMilli(int64(math.Round(seconds * 1000))) }

// get returns the answer for one object. A probe that was never asked has none.
func (p *probe) get(object string) (float64, bool) {
	if p == nil {
		return 0, false
	}
	value, found := p.values[object]
	return value, found
}

func (p *probe) answered() bool { return p != nil && len(p.values) > 0 }

// namesObjects reports whether any series of the answer has the object label.
func (p *probe) namesObjects() bool {
	_, unnamed := p.get("")
	return p.answered() && (len(p.values) > 1 || !unnamed)
}

// total adds up the answers of all objects.
func (p *probe) total() (sum float64) {
	if p != nil {
		for _, v := range p.values {
			sum += v
		}
	}
	return sum
}

// highest is the greatest answer of any object.
func (p *probe) highest() (value float64, found bool) {
	if p != nil {
		for _, v := range p.values {
			value, found = max(value, v), true
		}
	}
	return value, found
}

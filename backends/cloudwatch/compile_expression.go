package cloudwatch

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// maxInputs bounds what one fetch of an expression costs.
const maxInputs = 100

func (c *compiler) expression(at place, spec Spec, zeroIf *ZeroIf) query {
	checkBesideExpression(at, spec.Metric)
	if spec.Expression == "" {
		at.key("inputs").problem("inputs needs an expression that uses them")
		return query{}
	}
	if len(spec.Inputs) > maxInputs {
		at.key("inputs").problem("an expression takes at most %d inputs, not %d", maxInputs, len(spec.Inputs))
		return query{}
	}
	e, err := parseExpression(spec.Expression)
	if err != nil {
		at.key("expression").problem("%v", err)
		e = &expression{}
	}
	ts, ids := lex(e.text), slices.Sorted(maps.Keys(spec.Inputs))
	shared := c.sharedKeys(at, spec, ids, ts)
	q := query{expression: e, period: time.Duration(shared.Period), region: shared.Region, account: shared.AccountID}
	if len(ids) == 0 {
		q.delay = time.Duration(*shared.Delay)
	}
	var used []Metric
	for _, id := range ids {
		s, m := c.input(at.key("inputs", id), id, spec.Inputs[id], shared)
		if err == nil && ts.index("METRICS", "(") < 0 && !slices.ContainsFunc(ts, func(t token) bool { return t.text == id }) {
			c.warn("the expression does not use input %s, so it is not read", id)
			continue
		}
		c.adviseOn(s)
		q.sources, q.delay, used = append(q.sources, s), max(q.delay, s.delay), append(used, m)
	}
	if err == nil {
		e.rewrite(q.sources)
		q.grows = e.grows(q.sources)
		c.checkWords(at.key("expression"), &q, ts, ids)
		c.checkObjectLabel(at.key("expression"), &q, ts)
	}
	shared.Delay = new(backends.Duration(q.delay))
	if q.proof = c.proof(at, inherit(commonKeys(used), shared), zeroIf); q.proof.is(backends.LastWasZero) {
		at.key("zeroIf").problem("lastWasZero is about one metric; give it to each input, with onEmpty: zero, or name a metric here")
	}
	return q
}

func checkBesideExpression(at place, m Metric) {
	for _, key := range []struct {
		name  string
		given bool
	}{
		{"namespace", m.Namespace != ""}, {"metricName", m.MetricName != ""}, {"dimensions", m.Dimensions != nil},
		{"stat", m.Stat != ""}, {"unit", m.Unit != ""},
	} {
		if key.given {
			at.key(key.name).problem("%s has no meaning beside an expression; move it to an input, or remove it", key.name)
		}
	}
}

// sharedKeys returns what the inputs inherit. One call has one region, and the periods of an
// expression must line up, so the first region and the first period that are stated hold for all.
func (c *compiler) sharedKeys(at place, spec Spec, ids []string, ts tokens) Metric {
	shared := Metric{Period: spec.Period, Region: spec.Region, AccountID: spec.AccountID, Delay: new(backends.Duration(c.delay(spec.Delay, true)))}
	for _, period := range ts.searchPeriods() {
		if shared.Period == 0 {
			checkPeriod(at, period)
			shared.Period = backends.Duration(period)
		} else if time.Duration(shared.Period) != period {
			at.key("expression").problem("SEARCH asks for a period of %s, but the metric's is %s; make them equal", backends.Duration(period), shared.Period)
		}
	}
	for _, id := range ids {
		shared.Period, shared.Region = cmp.Or(shared.Period, spec.Inputs[id].Period), cmp.Or(shared.Region, spec.Inputs[id].Region)
	}
	shared.Period = cmp.Or(shared.Period, backends.Duration(defaultPeriod))
	return shared
}

// input returns an input's source, and its metric with what it inherits.
func (c *compiler) input(at place, id string, in Input, shared Metric) (source, Metric) {
	if !inputID.MatchString(id) || len(id) > maxNameLength {
		at.problem("%s is not an id; start with a lower-case letter, and use only letters, digits and _", message.Quote(id))
	}
	c.checkOwnKeys(at, in.Metric)
	m := inherit(in.Metric, shared)
	if m.Period != shared.Period {
		at.key("period").problem("the inputs of an expression share one period, here %s; set it once, beside the expression", shared.Period)
	}
	if m.Region != shared.Region {
		at.key("region").problem("the inputs of an expression share one region, here %s; set it once, beside the expression", message.Quote(shared.Region))
	}
	s := c.source(at, m, true)
	s.id, s.proof = id, c.proof(at, m, in.ZeroIf)
	switch {
	case in.OnEmpty == backends.OnZero && in.ZeroIf == nil:
		at.key("onEmpty").problem("onEmpty: zero needs zeroIf, the proof that empty means idle")
	case in.OnEmpty != backends.OnZero && in.ZeroIf != nil:
		at.key("zeroIf").problem("zeroIf does nothing without onEmpty: zero; add that, or remove it")
	}
	return s, m
}

// commonKeys returns the keys on which all inputs agree, which the zeroIf of the whole inherits.
func commonKeys(inputs []Metric) Metric {
	if len(inputs) == 0 {
		return Metric{}
	}
	all := Metric{Namespace: inputs[0].Namespace, Dimensions: inputs[0].Dimensions, Stat: inputs[0].Stat, Unit: inputs[0].Unit, AccountID: inputs[0].AccountID}
	keep := func(text *string, other string) {
		if !strings.EqualFold(*text, other) {
			*text = ""
		}
	}
	for _, m := range inputs[1:] {
		keep(&all.Namespace, m.Namespace)
		keep(&all.Stat, m.Stat)
		keep(&all.Unit, m.Unit)
		keep(&all.AccountID, m.AccountID)
		if !slices.Equal(all.Dimensions.Sorted(), m.Dimensions.Sorted()) {
			all.Dimensions = nil
		}
	}
	return all
}

func (c *compiler) checkWords(at place, q *query, ts tokens, ids []string) {
	e := q.expression
	c.tenant.checkExpression(at, e)
	if e.insights {
		if len(ids) > 0 {
			at.problem("a Metrics Insights query takes no inputs; remove them")
		}
		if q.period < time.Minute {
			at.problem("Metrics Insights has no periods under a minute; use 60s")
		}
		return
	}
	var unknown []string
	for i, t := range ts {
		if !t.id() || (slices.Contains(ids, t.text) && !ts.is(i+1, "(")) || slices.Contains(unknown, t.text) {
			continue
		}
		unknown = append(unknown, t.text)
		if ts.is(i+1, "(") {
			at.problem("%s is not a function; CloudWatch writes them in capitals", message.Quote(t.text))
		} else {
			at.problem("%s is not one of the inputs%s; define it under inputs", message.Quote(t.text), didYouMean(t.text, ids))
		}
	}
	for i, t := range ts {
		if t.word() && !slices.Contains(pureWords, t.text) && !ts.is(i+1, "(") {
			at.problem("%s is neither a function nor an input%s; an input's id starts with a lower-case letter", message.Quote(t.text), didYouMean(t.text, ids))
			return
		}
	}
	if len(unknown) == 0 && len(q.sources) == 0 && !e.selects {
		at.problem("the expression reads no metric; use inputs, SEARCH or SELECT")
	}
	// What a function other than SEARCH selects can be checked for age only through the result.
	if other := lex(e.sent).selector(); other != "" && other != "SEARCH" && (len(q.sources)+len(e.searches) > 0 || ts.index("FILL", "(") >= 0) {
		c.warn("what %s selects is not checked for age, so its outage goes unnoticed", other)
	}
}

// checkObjectLabel checks that each series of the result can be told to belong to one object.
func (c *compiler) checkObjectLabel(at place, q *query, ts tokens) {
	label := c.opts.ObjectLabel
	names := func(t token) bool { return strings.Trim(t.text, `"`) == label }
	lacks := func(target metric) bool {
		return !slices.ContainsFunc(target.dimensions, func(d backends.Label) bool { return d.Name == label })
	}
	aggregates := func(name string) bool { return ts.index(name, "(") >= 0 }
	switch {
	case label == "":
	case strings.ContainsAny(label, `'"\${}`):
		at.problem("object.label %s is not the name of a dimension", message.Quote(label))
	case q.expression.insights:
		if groupBy := ts.index("GROUP", "BY"); groupBy < 0 || !slices.ContainsFunc(ts[groupBy:], names) {
			at.problem("object.label is %s, so the query must GROUP BY it", message.Quote(label))
		}
	case q.expression.selects:
		if ts.index("SEARCH", "(") < 0 || slices.ContainsFunc(aggregateWords, aggregates) {
			at.problem("object.label is %s, so the expression must keep a series for each object; use a SEARCH, and reduce in place of SUM, AVG, MIN or MAX", message.Quote(label))
		} else if slices.ContainsFunc(searchedMetrics(q.expression.text), lacks) {
			at.problem("object.label is %s, but the schema of the SEARCH has no such dimension; name one that it has", message.Quote(label))
		}
	default:
		for _, s := range q.sources {
			if value := s.dimensions.Get(label); value == "" || value != q.sources[0].dimensions.Get(label) {
				at.problem("object.label is %s, so every input needs that dimension, with the same value", message.Quote(label))
				return
			}
		}
	}
}

package cloudwatch

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// metric is a validated Metric: what one entry of a GetMetricData call reads.
type metric struct {
	namespace, name string
	// dimensions is in order of name.
	dimensions backends.Labels
	stat, unit string
	period     time.Duration
	// region and account are empty for the backend's own.
	region, account string
}

// String names the metric, whatever is read of it.
func (m metric) String() string {
	return m.namespace + " " + m.name + m.dimensions.String() + location(m.region, m.account)
}

func location(region, account string) (text string) {
	if account != "" {
		text += " of account " + account
	}
	if region != "" {
		text += " in " + region
	}
	return text
}

// describe says all that is read.
func (m metric) describe() string {
	how := backends.Duration(m.period).String()
	if m.unit != "" {
		how = m.unit + ", " + how
	}
	return m.stat + "(" + m.String() + ", " + how + ")"
}

// key is equal only for equal metrics.
func (m metric) key() string {
	parts := []string{m.namespace, m.name, m.stat, m.unit, strconv.Itoa(int(m.period / time.Second)), m.region, m.account}
	for _, d := range m.dimensions {
		parts = append(parts, d.Name, d.Value)
	}
	return strings.Join(parts, "\x00")
}

// anyUnit returns the metric without its unit.
func (m metric) anyUnit() metric {
	m.unit = ""
	return m
}

// source is a metric that a query reads.
type source struct {
	metric
	// id is empty unless the source is an input of an expression.
	id string
	// delay is what this source alone would need. A fetch uses its query's.
	delay time.Duration
	// proof is nil unless the source may be proved idle.
	proof *proof
}

// proof is a validated zeroIf: a keyword, or else a metric that is published whenever the system is at work.
type proof struct {
	keyword string
	metric  *source
}

func (p *proof) is(keyword string) bool { return p != nil && p.keyword == keyword }

func (p *proof) hasMetric() bool { return p != nil && p.metric != nil }

// reads reports whether a metric is the proof's.
func (p *proof) reads(m metric) bool { return p.hasMetric() && p.metric.key() == m.key() }

func (p *proof) kind() string {
	if p == nil {
		return ""
	}
	return cmp.Or(p.keyword, "metric")
}

func (p *proof) suffix() string {
	switch {
	case p == nil:
		return ""
	case p.hasMetric():
		return " zeroIf " + p.metric.describe()
	default:
		return " zeroIf " + p.keyword
	}
}

// query is one source, or an expression over any number of them. In a template, its texts may
// still hold placeholders.
type query struct {
	sources []source
	// expression is nil for a single metric.
	expression *expression
	// proof is the zeroIf of the whole. A single metric's source has the same.
	proof *proof

	period, maxAge time.Duration
	// A period is settled delay after its end, and is read valueDelay after it.
	delay, valueDelay time.Duration
	// lateness is how long datapoints may take to appear before that counts as age.
	lateness time.Duration
	// grows is true if the value of a period can only rise while that fills.
	grows bool

	region, account string
	objectLabel     string
	tenant          tenant
	key             string
}

// Key implements backends.Query.
func (q *query) Key() string { return q.key }

// String implements backends.Query.
func (q *query) String() string {
	if q.expression == nil {
		return q.sources[0].describe()
	}
	if len(q.sources) == 0 {
		return q.expression.text + location(q.region, q.account)
	}
	inputs := make([]string, len(q.sources))
	for i, s := range q.sources {
		inputs[i] = s.id + " = " + s.describe() + s.proof.suffix()
	}
	return q.expression.text + " where " + strings.Join(inputs, "; ")
}

// metrics yields every source, zeroIf metrics included.
func (q *query) metrics(yield func(*source) bool) {
	for i := range q.sources {
		s := &q.sources[i]
		if !yield(s) || (s.proof.hasMetric() && !yield(s.proof.metric)) {
			return
		}
	}
	if q.expression != nil && q.proof.hasMetric() {
		yield(q.proof.metric)
	}
}

// inputs returns the sources, and then each zeroIf metric that is not among them. That is the order
// of a reading's inputs, which end with searchInputs.
func (q *query) inputs() []*source {
	var inputs []*source
	for i := range q.sources {
		inputs = append(inputs, &q.sources[i])
	}
	for s := range q.metrics {
		if !slices.ContainsFunc(inputs, func(known *source) bool { return known == s || known.key() == s.key() }) {
			inputs = append(inputs, s)
		}
	}
	return inputs
}

// searchInputs returns what the query selects by itself, as far as its datapoints can be told apart.
func (q *query) searchInputs() []selection {
	if q.expression == nil || len(q.sources) > 0 && len(q.expression.searches) == 0 {
		return nil
	}
	return q.expression.selections()
}

func (q *query) makeKey() string {
	var key strings.Builder
	fmt.Fprint(&key, int64(q.period), int64(q.delay), int64(q.valueDelay), int64(q.lateness), int64(q.maxAge))
	key.WriteString("\x01" + q.region + "\x01" + q.account + "\x01" + q.objectLabel + "\x01" + q.tenant.key())
	if q.expression != nil {
		key.WriteString("\x01" + strconv.Quote(q.expression.text) + q.proof.suffix())
	}
	for s := range q.metrics {
		key.WriteString("\x01" + s.id + "\x01" + s.key() + "\x01" + s.proof.kind())
	}
	return key.String()
}

// sent is the query with all that is added to it.
func (q *query) sent() string {
	if q.expression == nil {
		return q.String() + q.proof.suffix()
	}
	sent := q.expression.sent + strings.TrimPrefix(q.String(), q.expression.text)
	for _, s := range q.expression.searches {
		sent += "; " + s.id + " = " + s.text
	}
	return sent + q.proof.suffix()
}

package cloudwatch

import (
	"cmp"
	"fmt"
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
	return m.namespace + " " + m.name + m.dimensions.String() + whereabouts(m.region, m.account)
}

func whereabouts(region, account string) (text string) {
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

// proof is a validated zeroIf: a keyword, or else a witness, which is a metric that is published
// whenever the system is at work.
type proof struct {
	keyword string
	witness *source
}

func (p *proof) is(keyword string) bool { return p != nil && p.keyword == keyword }

func (p *proof) witnessed() bool { return p != nil && p.witness != nil }

func (p *proof) suffix() string {
	switch {
	case p == nil:
		return ""
	case p.witnessed():
		return " zeroIf " + p.witness.describe()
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

	period, delay, maxAge time.Duration
	region, account       string
	objectLabel           string
	tenant                tenant
	key                   string
}

// Key implements backends.Query.
func (q *query) Key() string { return q.key }

// String implements backends.Query.
func (q *query) String() string {
	if q.expression == nil {
		return q.sources[0].describe()
	}
	if len(q.sources) == 0 {
		return q.expression.text + whereabouts(q.region, q.account)
	}
	inputs := make([]string, len(q.sources))
	for i, s := range q.sources {
		inputs[i] = s.id + " = " + s.describe() + s.proof.suffix()
	}
	return q.expression.text + " where " + strings.Join(inputs, "; ")
}

// metrics yields every source, witnesses included.
func (q *query) metrics(yield func(*source) bool) {
	for i := range q.sources {
		s := &q.sources[i]
		if !yield(s) || (s.proof.witnessed() && !yield(s.proof.witness)) {
			return
		}
	}
	if q.expression != nil && q.proof.witnessed() {
		yield(q.proof.witness)
	}
}

func (q *query) makeKey() string {
	var key strings.Builder
	fmt.Fprint(&key, int64(q.period), int64(q.delay), int64(q.maxAge))
	key.WriteString("\x01" + q.region + "\x01" + q.account + "\x01" + q.objectLabel + "\x01" + q.tenant.key())
	if q.expression != nil {
		key.WriteString("\x01" + strconv.Quote(q.expression.text) + q.proof.suffix())
	}
	for s := range q.metrics {
		key.WriteString("\x01" + s.id + "\x01" + s.key())
		if s.proof != nil {
			key.WriteString("\x01" + cmp.Or(s.proof.keyword, "witness"))
		}
	}
	return key.String()
}

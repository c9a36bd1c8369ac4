package prometheus

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// fetch is one query being read.
type fetch struct {
	calls
	shaper
	query   *query
	backend *backend
	maxAge  time.Duration
	audited bool
	// inPast is true if the caller has set the time of evaluation.
	inPast bool
	// exactNames keeps the probes from matching metric names by a regular expression.
	exactNames bool
	// timesEnded allows for VictoriaMetrics, whose timestamp() looks past a stale marker, unlike its selectors.
	timesEnded bool

	// The user's queries, resolved. The checks may be nil.
	value, zeroIf, validIf parser.Expr
	// own counts the sources of those queries. Any after them are in recording rules.
	own    int
	result backends.Reading
}

func (b *backend) newFetch(q *query, options backends.FetchOptions, known memory) *fetch {
	t := q.template
	f := &fetch{
		query: q, backend: b, inPast: !options.At.IsZero(), maxAge: t.traits.MaxAge, audited: options.Audit,
		exactNames: time.Since(time.Unix(b.refusedPattern.Load(), 0)) < memoryLife, timesEnded: b.timesEnded.Load(),
		value: q.value(), zeroIf: q.zeroIf(), validIf: q.validIf(),
	}
	// The probes must see past maxAge to say how old a silent series is.
	f.calls = calls{client: b.client, began: time.Now(), confined: t.confined(), lookback: max(f.maxAge, serverLookback), apart: known.apart, at: options.At}

	byObject := naming{labels: objectLabels(t.objectLabel)}
	f.result.Shape = f.shape(f.value, usage{role: backends.InValue, naming: byObject})
	f.result.ZeroIf, f.result.ValidIf = f.check(f.zeroIf, byObject), f.check(f.validIf, naming{})
	if t.always {
		f.result.ZeroIf = &backends.Check{Always: true}
	}
	f.own = len(f.sources)
	for i, a := range known.bySource {
		f.sources[i].remembered = a
	}
	return f
}

func (f *fetch) check(e parser.Expr, byObject naming) *backends.Check {
	if e == nil {
		return nil
	}
	return &backends.Check{Text: message.Clip(e.String(), 200), Shape: f.shape(e, usage{role: backends.InCheck, naming: byObject})}
}

func (f *fetch) expressions() []parser.Expr {
	return slices.DeleteFunc([]parser.Expr{f.value, f.zeroIf, f.validIf}, func(e parser.Expr) bool { return e == nil || !isNumeric(e) })
}

// run reads the value, and once more if the ages of its samples show that it was read the wrong way.
func (f *fetch) run(ctx context.Context) error {
	// VictoriaMetrics is known by dropping NaN from its results.
	dropsNaN := f.audited && !f.timesEnded
	if dropsNaN {
		f.ask(call("vector", number(math.NaN())), func(row) { dropsNaN = false })
	}
	err := f.evaluate(ctx)
	if err == nil && dropsNaN && f.gap == "" {
		f.timesEnded = true
		err = f.evaluate(ctx)
	}
	if err != nil {
		return err
	}
	if f.adjust() {
		if err := f.evaluate(ctx); err != nil {
			return err
		}
	}
	if !f.audited || f.gap != "" {
		return nil
	}
	if err := f.audit(ctx, f.sources); err != nil {
		return err
	}
	return f.auditRules(ctx, f.sources, maxRuleDepth)
}

// prepare queues the checks and the first probes of each source, and returns the value to send with them.
func (f *fetch) prepare() parser.Expr {
	f.askCheck(f.result.ValidIf, f.validIf, nil)
	f.askCheck(f.result.ZeroIf, f.zeroIf, objectLabels(f.query.template.objectLabel))
	for _, s := range f.sources {
		f.observe(s)
	}
	return asVector(f.adjusted(f.value))
}

func (f *fetch) evaluate(ctx context.Context) error {
	value := f.prepare()
	if value == nil {
		f.result.Gives = parser.DocumentedType(f.value.Type())
	}
	rows, call, err := f.send(ctx, value)
	if f.result.Sent = call.sent; err != nil {
		return err
	}
	f.result.Warnings, f.result.Series = call.advice, make([]backends.Series, len(rows))
	for i, r := range rows {
		slices.SortFunc(r.labels, func(a, b backends.Label) int { return strings.Compare(a.Name, b.Name) })
		f.result.Series[i] = backends.Series{Labels: r.labels, Value: r.value, Histogram: r.histogram}
	}
	if err := f.flush(ctx); err != nil || !f.audited {
		return err
	}
	return f.askInRounds(ctx, f.sources, round{f.askIfCountsAreUnusual}, round{f.rememberCounts})
}

// asVector is nil for an expression that gives no numbers.
func asVector(e parser.Expr) parser.Expr {
	switch e.Type() {
	case parser.ValueTypeVector:
		return e
	case parser.ValueTypeScalar:
		return call("vector", e)
	}
	return nil
}

func (f *fetch) askCheck(check *backends.Check, e parser.Expr, by []string) {
	if e == nil {
		return
	}
	check.Returned, check.Objects = false, nil
	f.ask(aggregate(parser.GROUP, f.adjusted(e), by...), func(r row) {
		check.Returned = true
		if object := f.objectOf(r); object != "" {
			if check.Objects == nil {
				check.Objects = map[string]bool{}
			}
			check.Objects[object] = true
		}
	})
}

func (f *fetch) objectOf(r row) string { return r.labels.Object(f.query.template.objectLabel) }

// reading gathers the facts.
func (f *fetch) reading() backends.Reading {
	r := f.result
	r.AsOf, r.Partial, r.Audited = f.asOf, f.gap, f.audited
	r.Inputs = make([]backends.Input, len(f.sources))
	for i, s := range f.sources {
		in := backends.Input{
			Name: f.nameOf(s), Role: s.role, Function: cmp.Or(s.function, s.summedBy), Range: cmp.Or(s.span, s.summedOver), Ranged: s.ranged(), Pinned: s.pinned,
			Samples: make(map[string]backends.Samples, len(s.facts)), PerObject: s.perObject, Rule: s.rule,
		}
		for object, samples := range s.facts {
			in.Samples[object] = *samples
		}
		for j, other := range f.sources {
			if other.role == s.role && s.role != backends.InCheck && other.covers(s) && !s.covers(other) {
				in.Within = append(in.Within, j)
			}
		}
		r.Inputs[i] = in
		if s.replicaLabel != "" {
			r.Warnings = append(r.Warnings, "the query adds up two copies of "+in.Name+", which differ only in "+s.replicaLabel+
				"; let the server deduplicate them, or use max without ("+s.replicaLabel+") inside the sum")
		}
	}
	return r
}

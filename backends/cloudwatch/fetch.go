package cloudwatch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// errClockMoved ends a fetch whose first reply has shown that it asked for the wrong periods.
var errClockMoved = backends.Errorf(backends.BackendUnavailable, "check the adapter's clock", "the clock jumped while CloudWatch was being read")

// reader is where a fetch gets its datapoints: from CloudWatch, or from a replay's copy.
type reader interface {
	read(context.Context, metric, window) (result, error)
	evaluate(context.Context, dataCall) (map[string][]*result, error)
	// otherUnits returns those, beside its own, that a source was published in after its last datapoint.
	otherUnits(context.Context, *observation) ([]string, error)
}

// fetch is one query being read.
type fetch struct {
	share  *share
	reader reader
	query  *query
	// now is the time that is read, on CloudWatch's clock.
	now time.Time
	// offset is how far ahead that clock is taken to be. It is nil for a time in the past.
	offset *time.Duration
}

// Fetch implements backends.Backend.
func (b *backend) Fetch(ctx context.Context, resolved backends.Query, opts backends.FetchOptions) (backends.Reading, error) {
	q := resolved.(*query)
	if !opts.At.IsZero() {
		return b.replay(backends.Span{Start: opts.At, End: opts.At, Step: time.Second}, q.tenant).Fetch(ctx, q, opts)
	}
	ctx, done := b.begin(ctx)
	defer done()

	sh := b.shareOf(q.tenant)
	run := func(offset time.Duration) (backends.Reading, error) {
		return (&fetch{share: sh, reader: sh, query: q, now: time.Now().Add(offset), offset: &offset}).run(ctx)
	}
	offset := b.client.clock.offset()
	reading, err := run(offset)
	// The reply may have shown that the periods asked for were not CloudWatch's newest.
	if b.client.clock.movedFrom(offset) && (err == nil || errors.Is(err, errClockMoved)) {
		reading, err = run(b.client.clock.offset())
	}
	return reading, err
}

func (f *fetch) run(ctx context.Context) (backends.Reading, error) {
	q := f.query
	// One read tells all there is to know, so there is no audit to add.
	reading := backends.Reading{Sent: q.sent(), AsOf: f.now.UTC(), Delay: q.lateness, Audited: true, Periods: &backends.Periods{
		Length: q.period, Settling: q.delay, Grows: q.grows,
		Additive: q.expression != nil && q.expression.additive, Searched: q.expression != nil && q.expression.selects,
	}}
	err := f.fill(ctx, &reading)
	if unusable, ok := errors.AsType[*unusableReply](err); ok && unusable.mixedUnits {
		reading.Diagnosis = diagnosis(backends.OtherUnit, "set unit to the one to read", "%s", unusable.seen)
	} else if ok {
		reading.Partial = unusable.seen
	} else if err != nil {
		return backends.Reading{Sent: reading.Sent}, backends.AsError(err)
	}
	return reading, nil
}

func (f *fetch) fill(ctx context.Context, reading *backends.Reading) error {
	q, sources := f.query, f.query.inputs()
	all := make([]*observation, len(sources))
	for i, s := range sources {
		all[i] = &observation{source: s, window: f.windowOf(s), isProof: i >= len(q.sources)}
	}
	values, proofs := all[:len(q.sources)], all[len(q.sources):]

	// A zeroIf metric stays out of the expression's call, where METRICS() would take it in.
	var found answer
	var proofsRead sync.WaitGroup
	for _, o := range proofs {
		proofsRead.Go(func() {
			defer backends.Recover(&o.err)
			o.err = f.observeAlone(ctx, o)
		})
	}
	var err error
	if q.expression == nil {
		err = f.observeAlone(ctx, values[0])
		found.results = []backends.Timeline{{Labels: values[0].dimensions, Points: values[0].result.points}}
	} else {
		err = f.observe(values, func() (err error) { found, err = f.evaluate(ctx, values); return err })
	}
	if proofsRead.Wait(); err != nil {
		return err
	}
	// A value that is there needs no proof, so it does not matter then how a zeroIf metric fares.
	if len(values) > 0 && !slices.ContainsFunc(values, func(o *observation) bool { return o.empty }) {
		proofs = nil
	}
	for _, o := range proofs {
		if unusable, ok := errors.AsType[*unusableReply](o.err); ok {
			return &unusableReply{"the zeroIf metric cannot be used: " + unusable.seen, unusable.mixedUnits}
		} else if o.err != nil {
			return o.err
		}
	}
	if err := f.explainAll(ctx, slices.Concat(values, proofs)); err != nil {
		return err
	}
	f.report(reading, all, found)
	return nil
}

func (f *fetch) report(reading *backends.Reading, all []*observation, found answer) {
	q, periods := f.query, reading.Periods
	proofOf := func(p *proof) *backends.PeriodProof {
		if p == nil {
			return nil
		}
		return &backends.PeriodProof{Keyword: p.keyword, Input: slices.IndexFunc(all, func(o *observation) bool { return p.reads(o.metric) })}
	}
	for _, o := range all {
		in := backends.Input{Name: o.String(), Diagnosis: o.diagnosis, Periods: &backends.InputPeriods{
			ID: o.id, Metric: o.name, Length: o.period, Counts: counts(o.stat), Points: o.result.points, Last: o.history.last,
		}}
		if o.id != "" {
			in.Periods.ZeroIf = proofOf(o.proof)
		}
		if o.isProof {
			in.Role = backends.InCheck
		} else if o.isCoarserThanPeriod() {
			reading.Warnings = append(reading.Warnings, coarserThanPeriod(o.metric))
		}
		reading.Inputs = append(reading.Inputs, in)
	}
	reading.Inputs = append(reading.Inputs, found.searches...)
	periods.Results, periods.Dropped, periods.ZeroIf = found.results, found.dropped, proofOf(q.proof)
	if periods.Compared = f.offset == nil; q.grows && f.offset != nil {
		periods.Compared = f.share.compare(q, f.now, periods.Results)
	}
	for _, r := range periods.Results {
		if newest := r.Points.Newest(); newest.Time().After(f.recentStart()) {
			reading.Series = append(reading.Series, backends.Series{Labels: r.Labels, Value: newest.Value, Time: newest.Time()})
		}
	}
}

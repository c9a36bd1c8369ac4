package cloudwatch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// single reads a plain metric.
func (f *fetch) single(ctx context.Context) error {
	s := &f.query.sources[0]
	o := &observation{source: s, window: f.window(s.period, *s), witness: f.summon(ctx, s.proof)}
	all := []*observation{o}
	f.reading.Sent += s.proof.suffix()
	var end int64
	if err := f.observeAlone(ctx, o, func() bool { end = f.choose(all); return o.empty }); err != nil {
		return err
	}
	if err := unheard(all); err != nil {
		return err
	}
	if !o.empty {
		served := o.result.upTo(end)
		f.reading.Series = []backends.Series{{Labels: s.dimensions, Value: served.value, Time: served.time()}}
		f.reading.Proof = f.standing(s.proof, o.witness)
		f.adviseOnResolution(o)
		return nil
	}
	why := f.explain(ctx, o)
	f.reading.Proof = f.prove(ctx, o, end)
	return why.given(f.reading.Proof)
}

// standing returns what a proof says without any diagnosis, or nil if there is none.
func (f *fetch) standing(p *proof, witness *observation) *backends.Proof {
	switch {
	case p == nil:
		return nil
	case p.is(backends.Always):
		return &backends.Proof{Holds: true, Time: f.reading.AsOf}
	case p.is(backends.LastWasZero):
		return &backends.Proof{Seen: "the metric has a datapoint within maxAge"}
	case f.testifies(witness):
		return &backends.Proof{Holds: true, Time: witness.result.newest().time()}
	default:
		return &backends.Proof{Seen: witness.name + " has no datapoint within maxAge either"}
	}
}

// prove returns whether an empty source, which has been explained, was idle in the chosen period.
func (f *fetch) prove(ctx context.Context, o *observation, end int64) *backends.Proof {
	if o.witness != nil {
		return f.testimony(ctx, o.witness, end)
	}
	switch last := o.trail.last; {
	case !o.proof.is(backends.LastWasZero) || f.fresh(last.end):
		return f.standing(o.proof, nil)
	case last.end == 0 || f.reading.AsOf.Sub(last.time()) > twoWeeks:
		return &backends.Proof{Seen: "there is no datapoint in the past two weeks"}
	case last.value != 0:
		return &backends.Proof{Seen: fmt.Sprintf("the last datapoint was %g, not 0", last.value)}
	default:
		return &backends.Proof{Holds: true, Time: f.reading.AsOf}
	}
}

// testimony returns whether a witness vouches for a period, and else what is wrong with it.
func (f *fetch) testimony(ctx context.Context, witness *observation, end int64) *backends.Proof {
	if f.vouches(witness, end) {
		return &backends.Proof{Holds: true, Time: time.Unix(end, 0).UTC()}
	}
	failed := &backends.Proof{Seen: witness.name + " has no datapoint within maxAge either"}
	// A witness that is an input is explained as one. Any other inherits its unit and dimensions,
	// which may well be wrong for it.
	if witness.wait != nil && witness.heard() == nil && witness.empty {
		if why := f.explain(ctx, witness); !why.idle && why.Cause != backends.Undiagnosed {
			failed.Seen = why.Seen
		}
	}
	return failed
}

// adviseOnResolution notices a short period on a metric that has only one datapoint a minute.
func (f *fetch) adviseOnResolution(o *observation) {
	const enough = 3
	period := int64(o.period / time.Second)
	if period < 60 && len(o.result.points) >= enough &&
		!slices.ContainsFunc(o.result.points, func(p point) bool { return (p.end-period)%60 != 0 }) {
		f.reading.Warnings = append(f.reading.Warnings, coarserThanPeriod(o.metric))
	}
}

package cloudwatch

import (
	"context"
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// observation is what a fetch knows of one source.
type observation struct {
	*source
	// isProof is true for a zeroIf metric that is no input as well.
	isProof bool
	window  window
	result  result
	// err is why a zeroIf metric could not be read.
	err error
	// empty is true if the source lacks datapoints that the adapter may ask an explanation for.
	empty     bool
	history   history
	diagnosis *backends.Diagnosis

	// withoutUnit is true while the source is read in any unit.
	withoutUnit bool
	// inAnyUnit is the result of such a read, once it has shown something new.
	inAnyUnit *result
}

// asked returns the metric to put into the call.
func (o *observation) asked() metric {
	if o.withoutUnit {
		return o.anyUnit()
	}
	return o.metric
}

// accept takes the result of reading what was asked.
func (o *observation) accept(r result) error {
	harmless := ""
	if o.withoutUnit {
		harmless = multipleUnits
	}
	if err := r.fault(o.metric, harmless); err != nil {
		o.result = result{}
		return err
	}
	o.result = r
	return nil
}

// isCoarserThanPeriod notices a short period on a metric that has only one datapoint a minute.
func (o *observation) isCoarserThanPeriod() bool {
	const enough = 3
	period := int64(o.period / time.Second)
	return period < 60 && len(o.result.points) >= enough &&
		!slices.ContainsFunc(o.result.points, func(p backends.Point) bool { return (p.End-period)%60 != 0 })
}

// isEmpty reports whether a source has no datapoint within maxAge or, if a zeroIf may make a single
// period 0, none since the newest settled period began.
func (f *fetch) isEmpty(o *observation) bool {
	newest := o.result.points.Newest().Time()
	byPeriod := o.proof.hasMetric() || o.proof.is(backends.Always) && o.id != ""
	return f.now.Add(-f.query.lateness).Sub(newest) > f.query.maxAge || byPeriod && newest.Before(f.settled())
}

// needsHistory is also true for a source that has just woken, whose settled periods lastWasZero must prove.
func (f *fetch) needsHistory(o *observation) bool {
	return o.empty || o.proof.is(backends.LastWasZero) && len(o.result.points.UpTo(f.settled().Unix())) == 0
}

// observeAlone observes a plain metric.
func (f *fetch) observeAlone(ctx context.Context, o *observation) error {
	return f.observe([]*observation{o}, func() error {
		r, err := f.reader.read(ctx, o.asked(), o.window)
		if err != nil {
			o.result = result{}
			return err
		}
		return o.accept(r)
	})
}

// observe calls read, which sets each result, until every source either has datapoints in its own
// unit or is known to be empty in all.
//
// A read in the wrong unit looks like that of an idle metric. So an empty source is read without its
// unit from then on, which costs no more, and shows a datapoint in any unit at once. As soon as such a
// read shows something new, it is repeated with the unit.
func (f *fetch) observe(all []*observation, read func() error) error {
	for _, o := range all {
		o.history = f.share.historyOf(f.historyKey(o), o.window)
		o.withoutUnit = f.offset != nil && o.history.wasEmpty && o.unit != "" && !o.history.otherUnit
	}
	for again := true; again; {
		if err := read(); err != nil {
			return err
		}
		if f.offset != nil && f.share.client.clock.movedFrom(*f.offset) {
			return errClockMoved
		}
		again = false
		for _, o := range all {
			o.empty = f.isEmpty(o)
			again = f.mustReadAgain(o) || again
		}
	}
	for _, o := range all {
		o.history.covered, o.history.wasEmpty = o.window.end, o.empty
		f.remember(o)
	}
	return nil
}

// mustReadAgain records a read in the source's history, and reports whether it must be repeated with or
// without the unit. The unit is dropped at most once for a source.
func (f *fetch) mustReadAgain(o *observation) bool {
	newest, last := o.result.points.Newest(), o.history.last
	if o.withoutUnit {
		if !o.empty || o.result.hasMessage(multipleUnits) || newest.End >= last.End && newest != last {
			o.withoutUnit, o.inAnyUnit = false, new(o.result)
		}
		return !o.withoutUnit
	}
	if !o.empty {
		newest = o.result.points.UpTo(f.settled().Unix()).Newest()
	}
	o.history.update(newest)
	switch {
	case !o.empty || o.unit == "" || o.history.otherUnit:
	case f.offset == nil:
		// A replay knows a metric's units beforehand, so it costs nothing to ask.
		o.history.otherUnit = true
	case o.inAnyUnit == nil:
		o.withoutUnit = true
	default:
		o.history.otherUnit = o.inAnyUnit.hasMessage(multipleUnits) || o.inAnyUnit.points.Newest().End > o.history.last.End
	}
	return o.withoutUnit
}

package cloudwatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// errClockMoved ends a fetch whose first reply has shown that it asked for the wrong periods.
var errClockMoved = backends.Errorf(backends.BackendUnavailable, "check the adapter's clock", "the clock jumped while CloudWatch was being read")

// fetch is one query being answered.
type fetch struct {
	*share
	query *query
	// offset is how far ahead CloudWatch's clock is taken to be.
	offset  time.Duration
	reading backends.Reading
}

// fresh reports whether a period ended within maxAge.
func (f *fetch) fresh(end int64) bool {
	return end != 0 && f.reading.AsOf.Sub(time.Unix(end, 0)) <= f.query.maxAge
}

// window returns the settled periods within maxAge, and enough older ones to see a metric stop.
func (f *fetch) window(period time.Duration, sources ...source) window {
	margin := max(2*period, 3*time.Minute)
	if period >= time.Minute && slices.ContainsFunc(sources, func(s source) bool { return s.proof.is(backends.LastWasZero) }) {
		// A queue that wakes reports late, and those datapoints must not slip behind the window.
		margin = max(margin, time.Hour)
	}
	end := f.reading.AsOf.Truncate(period)
	return window{end.Add(-f.query.maxAge - margin).Truncate(max(period, time.Minute)), end}
}

// observation is what a fetch knows of one source.
type observation struct {
	*source
	window window
	result result
	// empty is true if the source has no datapoint to serve.
	empty bool
	trail trail
	// witness is nil unless the source's proof has one.
	witness *observation
	// wait returns once a witness has been read. It is nil for any other source.
	wait func() error

	// loose is true while the source is read without its unit.
	loose bool
	// unitless is that reading, once it has shown something new.
	unitless *result
}

// asked returns the metric to put into the call.
func (o *observation) asked() metric {
	if o.loose {
		return o.anyUnit()
	}
	return o.metric
}

// accept takes the result of reading what was asked.
func (o *observation) accept(r result) error {
	o.result = r
	if o.loose {
		return r.fault(o.metric, multipleUnits)
	}
	return r.fault(o.metric, "")
}

func (o *observation) has(end int64) bool { return o.result.upTo(end).end == end }

func (f *fetch) trailKey(o *observation) string {
	return fmt.Sprint(o.key(), "\x00", f.query.delay, f.query.maxAge)
}

// observe calls read until each source either has a datapoint in its own unit, or is known to be
// empty in all. read sets the result of each observation, and whether it is empty.
//
// A read in the wrong unit looks like that of an idle metric. So an empty source is read without
// its unit from then on, which costs no more, and shows a datapoint in any unit at once. Nothing
// from such a read is served: as soon as it shows something, it is repeated with the unit.
func (f *fetch) observe(all []*observation, read func() error) error {
	for _, o := range all {
		var idle bool
		o.trail, idle = f.trails.get(f.trailKey(o), o.window)
		o.loose = idle && o.unit != "" && !o.trail.suspect
	}
	for again := true; again; {
		if err := read(); err != nil {
			return err
		}
		if f.client.clock.movedFrom(f.offset) {
			return errClockMoved
		}
		again = false
		for _, o := range all {
			again = o.reconsider() || again
		}
	}
	for _, o := range all {
		if o.empty {
			o.trail.covered = o.window.end
			f.trails.put(f.trailKey(o), o.trail)
		} else {
			f.trails.Delete(f.trailKey(o))
		}
	}
	return nil
}

// reconsider reports whether the source must be read again. A source goes loose at most once.
func (o *observation) reconsider() bool {
	newest := o.result.newest()
	if o.loose {
		news := o.result.says(multipleUnits) || (newest.end >= o.trail.last.end && newest != o.trail.last)
		if news || !o.empty {
			o.loose, o.unitless = false, new(o.result)
		}
		return !o.loose
	}
	o.trail.follow(newest)
	switch {
	case !o.empty || o.unit == "" || o.trail.suspect:
	case o.unitless == nil:
		o.loose = true
	default:
		o.trail.suspect = o.unitless.says(multipleUnits) || o.unitless.newest().end > o.trail.last.end
	}
	return o.loose
}

// observeAlone observes a plain metric through the batcher.
func (f *fetch) observeAlone(ctx context.Context, o *observation, empty func() bool) error {
	return f.observe([]*observation{o}, func() error {
		r, err := f.reads.read(ctx, o.asked(), o.window)
		if err == nil {
			err = o.accept(r)
		}
		o.empty = err == nil && empty()
		return err
	})
}

// summon starts to read the witness of a proof, so that it joins the same batch as the metric it
// vouches for. It returns nil if the proof has none.
func (f *fetch) summon(ctx context.Context, p *proof) *observation {
	if !p.witnessed() {
		return nil
	}
	o, done := &observation{source: p.witness, window: f.window(p.witness.period)}, make(chan struct{})
	var err error
	o.wait = func() error { <-done; return err }
	go func() {
		defer close(done)
		err = f.observeAlone(ctx, o, func() bool { return !f.fresh(o.result.newest().end) })
	}()
	return o
}

// heard waits for a witness, and returns the failure to read it.
func (o *observation) heard() error {
	if o == nil || o.wait == nil {
		return nil
	}
	return o.wait()
}

// vouches reports whether a witness has a datapoint during the period with this end.
func (f *fetch) vouches(witness *observation, end int64) bool {
	if witness == nil || witness.heard() != nil {
		return false
	}
	overlapping := witness.result.upTo(end + int64(witness.period/time.Second) - 1)
	return overlapping.end > end-int64(f.query.period/time.Second) && f.fresh(overlapping.end)
}

// testifies reports whether a witness has any datapoint within maxAge.
func (f *fetch) testifies(witness *observation) bool {
	return witness != nil && witness.heard() == nil && f.fresh(witness.result.newest().end)
}

// choose returns the end of the newest period that each source has, or may be idle in, and marks
// the sources that are empty. It returns 0 if there is no such period within maxAge.
func (f *fetch) choose(all []*observation) int64 {
	newest := all[0].window.end.Unix()
	chosen := int64(0)
	for end := newest; chosen == 0 && f.fresh(end); end -= int64(f.query.period / time.Second) {
		complete, evidence := true, false
		for _, o := range all {
			seen := f.usable(o, end) || f.vouches(o.witness, end)
			complete, evidence = complete && (seen || f.excused(o)), evidence || seen
		}
		if complete && evidence {
			chosen = end
		}
	}
	if chosen == 0 && !slices.ContainsFunc(all, func(o *observation) bool { return !f.excused(o) }) {
		chosen = newest
	}
	for _, o := range all {
		if chosen != 0 {
			o.empty = !o.has(chosen)
		} else {
			end := o.result.newest().end
			o.empty = !f.fresh(end) || !f.usable(o, end)
		}
	}
	return chosen
}

// usable reports whether a source's datapoint for a period may be served. A count that needs a
// witness is published only when it is not zero, so an old one says nothing about the present:
// with the witness silent, only the newest period will do.
func (f *fetch) usable(o *observation, end int64) bool {
	return o.has(end) && (o.witness == nil || !counts(o.stat) || end == o.window.end.Unix() || f.testifies(o.witness))
}

// excused reports whether a keyword may prove a source idle, whatever the period.
func (f *fetch) excused(o *observation) bool {
	return o.proof.is(backends.Always) || (o.proof.is(backends.LastWasZero) && !f.fresh(o.result.newest().end))
}

// unheard returns the failure to read a witness, if the outcome could have depended on it.
func unheard(all []*observation) error {
	for _, o := range all {
		if err := o.witness.heard(); err != nil && !o.has(o.window.end.Unix()) {
			if found, ok := errors.AsType[*finding](err); ok {
				return found.about("the zeroIf metric cannot be used: ")
			}
			return err
		}
	}
	return nil
}

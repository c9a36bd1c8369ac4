package cloudwatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// explain finds out why a source is empty, and brings its trail up to date.
func (f *fetch) explain(ctx context.Context, o *observation) *finding {
	m, seen := o.metric, o.String()+" has no datapoint"
	if err := f.recall(ctx, o); err != nil {
		return undiagnosed(seen, err)
	}
	if o.trail.suspect {
		others, err := f.otherUnits(ctx, m, o.trail.last, o.window.end)
		if err != nil {
			return undiagnosed(seen+" in "+m.unit, err)
		}
		if len(others) > 0 {
			return found(backends.OtherUnit, "set unit to "+strings.Join(others, " or ")+", and check that the HPA's target is in that unit",
				"%s is published in %s, not in %s", m, strings.Join(others, " and "), m.unit)
		}
		o.trail.suspect = false
		f.trails.put(f.trailKey(o), o.trail)
	}
	switch last := o.trail.last; {
	case o.trail.barren:
		return found(backends.NotNumeric, "use another stat, or publish raw values that are not negative", "%s has samples, but CloudWatch computes no %s from them", m, m.stat)
	case last.end != 0:
		if why := f.superseded(ctx, o); why != nil {
			return why
		}
		return found(backends.Lapsed, "check its publisher, or raise maxAge if it is only slow", "%s has had no datapoint since %s", m, message.Stamp(last.time()))
	}
	why, err := f.lookalike(ctx, m, f.query.tenant)
	if err != nil {
		return undiagnosed(seen, err)
	}
	return why
}

// superseded returns why a source that has lapsed is not idle, or nil. Its own past shows that it is
// spelt right, so a lookup that fails or is slow does not stand in the way of its proof.
func (f *fetch) superseded(ctx context.Context, o *observation) *finding {
	// ListMetrics takes three hours, and up to 50 minutes more, to call a metric inactive.
	const inactive, patience = 4 * time.Hour, time.Second
	if o.proof == nil || f.reading.AsOf.Sub(o.trail.last.time()) < inactive {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	why, _ := f.successor(ctx, o.metric)
	return why
}

// recall searches the past two weeks, unless the trail already tells of them.
func (f *fetch) recall(ctx context.Context, o *observation) error {
	// A datapoint may be published with a time that no window reaches any more.
	renewal := 24 * time.Hour
	if o.proof.is(backends.LastWasZero) {
		renewal = time.Hour
	}
	known := !o.trail.searched.IsZero()
	if known && time.Since(o.trail.searched) < renewal {
		return nil
	}
	m, end, key := o.metric, o.window.end, f.trailKey(o)
	past, err := f.histories.get(ctx, key, func(ctx context.Context) (trail, error) { return f.history(ctx, m, end) })
	switch {
	case err != nil && known:
		// The trail still holds, and the next fetch tries again.
		return nil
	case err != nil:
		return err
	case past.last.end < o.trail.last.end, m.period < time.Minute && known && past.last.end-o.trail.last.end < 60:
		// The trail has the same datapoint or a later one, at the metric's own resolution.
		o.trail.searched = past.searched
	default:
		past.covered, past.suspect = o.trail.covered, past.suspect || o.trail.suspect
		o.trail = past
	}
	f.trails.put(key, o.trail)
	return nil
}

// history finds the last datapoint before end: first its hour, and then its period.
func (sh *share) history(ctx context.Context, m metric, end time.Time) (trail, error) {
	if m.period < time.Minute {
		// Only whole minutes are kept this long, and a minute's last period was 0 if all were.
		m.period = time.Minute
		if !counts(m.stat) {
			m.stat = "Maximum"
		}
	}
	coarse := m
	coarse.stat, coarse.period = "SampleCount", (time.Hour+m.period-1)/m.period*m.period
	w := window{end.Add(-twoWeeks).Truncate(coarse.period), end.Add(coarse.period - 1).Truncate(coarse.period)}
	var own, unitless result
	var both errgroup.Group
	both.Go(func() (err error) { own, err = sh.probe(ctx, coarse, w); return err })
	both.Go(func() (err error) { unitless, err = sh.probe(ctx, coarse.anyUnit(), w); return err })
	if err := both.Wait(); err != nil {
		return trail{}, err
	}
	t := trail{searched: time.Now()}
	t.suspect = m.unit != "" && (unitless.says(multipleUnits) || unitless.newest().end > own.newest().end)
	// The newest hour's samples may all be unsettled, and then the one before has the answer.
	for _, hour := range own.points {
		within := window{hour.time().Add(-coarse.period), hour.time()}
		unsettled := within.end.After(end)
		if unsettled {
			within.end = end.Truncate(m.period)
		}
		if within.length() <= 0 {
			continue
		}
		fine, err := sh.probe(ctx, m, within)
		if err != nil {
			return trail{}, err
		}
		if t.last = fine.newest(); t.last.end != 0 || !unsettled {
			t.barren = t.last.end == 0
			break
		}
	}
	return t, nil
}

// probe is a read made for diagnosis.
func (sh *share) probe(ctx context.Context, m metric, w window) (result, error) {
	r, err := sh.probes.read(ctx, m, w)
	if err == nil {
		err = r.fault(m, multipleUnits)
	}
	if partial, ok := errors.AsType[*finding](err); ok {
		err = &backends.Error{Reason: backends.PartialResult, Seen: partial.Seen, Fix: partial.Fix}
	}
	return r, err
}

// otherUnits returns the units, beside its own, that a metric was published in after a datapoint.
func (sh *share) otherUnits(ctx context.Context, m metric, after point, end time.Time) ([]string, error) {
	w := window{end.Add(-twoWeeks), end}
	if after.time().After(w.start) {
		w.start = after.time()
	}
	key := fmt.Sprint(m.key(), "\x00", after.end)
	others, err := sh.units.get(ctx, key, func(ctx context.Context) ([]string, error) {
		published, err := sh.unitsIn(ctx, m, w)
		slices.Sort(published)
		return slices.DeleteFunc(slices.Compact(published), func(unit string) bool { return unit == m.unit }), err
	})
	if err == nil && len(others) == 0 {
		// The next suspicion will be about newer datapoints.
		sh.units.outcomes.Delete(key)
	}
	return others, err
}

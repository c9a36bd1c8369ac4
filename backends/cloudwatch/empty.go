package cloudwatch

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

// historyLife is how long a history outlasts its last fetch.
const historyLife = 30 * time.Minute

// history is what is known of an empty source's past. It is kept from fetch to fetch, and holds for as
// long as their windows overlap, since then no datapoint can have come and gone unseen.
type history struct {
	// last is the newest datapoint in the source's own unit.
	last backends.Point
	// searched is when last was found, on the adapter's clock. It is zero if nobody has looked.
	searched time.Time
	// covered is the end of the newest window, and wasEmpty whether the source was empty in it.
	covered  time.Time
	wasEmpty bool
	// otherUnit is true if there may be datapoints after last, in another unit.
	otherUnit bool
	// noStatistic is true if there are samples, but the statistic has no value for them.
	noStatistic bool
}

// update takes the newest point of a read in the source's own unit.
func (h *history) update(newest backends.Point) {
	if newest.End > h.last.End {
		*h = history{}
	}
	if newest.End != 0 && newest.End >= h.last.End {
		h.last, h.searched = newest, time.Now()
	}
}

func (f *fetch) historyKey(o *observation) string {
	return fmt.Sprint(o.key(), "\x00", f.query.delay, f.query.lateness, f.query.maxAge, o.isProof, o.id != "", o.proof.kind())
}

// historyOf returns the history that is kept, if the window overlaps the last one by enough to have missed
// no late datapoint. Otherwise it returns an empty one.
func (sh *share) historyOf(key string, w window) history {
	kept, _ := sh.histories.Get(key)
	if kept.covered.After(w.end) || kept.covered.Sub(w.start) < w.length()/4 {
		return history{}
	}
	return kept
}

func (f *fetch) remember(o *observation) {
	if f.needsHistory(o) {
		f.share.histories.Set(f.historyKey(o), expiring.Share{}, historyLife, o.history)
	} else {
		f.share.histories.Delete(f.historyKey(o))
	}
}

// explainAll completes the history of each source that needs one, and notes what that shows to be wrong.
func (f *fetch) explainAll(ctx context.Context, all []*observation) error {
	var group errgroup.Group
	for _, o := range all {
		if f.needsHistory(o) {
			group.Go(func() (err error) {
				defer backends.Recover(&err)
				defer f.remember(o)
				if o.diagnosis, err = f.explain(ctx, o); err == nil || backends.AsError(err).Panic != "" {
					return err
				}
				failure := backends.AsError(err)
				o.diagnosis = diagnosis(backends.Undiagnosed, failure.Fix, "%s has no datapoint, and a mistake cannot be ruled out: %s", o.metric, failure.Seen)
				return nil
			})
		}
	}
	return group.Wait()
}

func (f *fetch) explain(ctx context.Context, o *observation) (*backends.Diagnosis, error) {
	m := o.metric
	if err := f.completeHistory(ctx, o); err != nil || !o.empty {
		return nil, err
	}
	if o.history.otherUnit {
		others, err := f.reader.otherUnits(ctx, o)
		if err != nil {
			return nil, err
		}
		if len(others) > 0 {
			return diagnosis(backends.OtherUnit, "set unit to "+strings.Join(others, " or ")+", and check that the HPA's target is in that unit",
				"%s is published in %s, not in %s", m, strings.Join(others, " and "), m.unit), nil
		}
		o.history.otherUnit = false
	}
	if o.history.noStatistic {
		return diagnosis(backends.NotNumeric, "use another stat, or publish raw values that are not negative", "%s has samples, but CloudWatch computes no %s from them", m, m.stat), nil
	}
	return nil, nil
}

// completeHistory searches the past two weeks, unless the history already covers them.
func (f *fetch) completeHistory(ctx context.Context, o *observation) error {
	// A datapoint may be published with a time that no window reaches any more.
	renewal := 24 * time.Hour
	if o.proof.is(backends.LastWasZero) {
		renewal = time.Hour
	}
	known := !o.history.searched.IsZero()
	if known && time.Since(o.history.searched) < renewal {
		return nil
	}
	sh, m, end := f.share, o.metric, f.settled().Truncate(o.period)
	past, err := sh.searches.get(ctx, f.historyKey(o), func(ctx context.Context) (history, error) { return sh.searchPast(ctx, m, end) })
	switch last := o.history.last; {
	case err != nil && known:
		// The history still holds, and the next fetch tries again.
	case err != nil:
		return err
	case past.last.End < last.End, m.period < time.Minute && known && past.last.End-last.End < 60:
		// The history has the same datapoint or a later one, at the metric's own resolution.
		o.history.searched = past.searched
	default:
		past.covered, past.wasEmpty, past.otherUnit = o.history.covered, o.history.wasEmpty, past.otherUnit || o.history.otherUnit
		o.history = past
	}
	return nil
}

// searchPast finds the last datapoint before end: first its hour, and then its period.
func (sh *share) searchPast(ctx context.Context, m metric, end time.Time) (history, error) {
	now, start := sh.client.clock.now(), end.Add(-twoWeeks)
	if period := keptPeriod(m.period, now.Sub(start)); period != m.period {
		// Only a longer period is kept that far back. If its sum or maximum is 0, so was the last short one.
		if m.period = period; !counts(m.stat) {
			m.stat = "Maximum"
		}
	}
	coarse := m
	coarse.stat, coarse.period = "SampleCount", (time.Hour+m.period-1)/m.period*m.period
	w := window{start, end}.widened(coarse.period)
	var own, inAnyUnit result
	var both errgroup.Group
	both.Go(func() (err error) { own, err = sh.probe(ctx, coarse, w); return err })
	both.Go(func() (err error) { inAnyUnit, err = sh.probe(ctx, coarse.anyUnit(), w); return err })
	if err := both.Wait(); err != nil {
		return history{}, err
	}
	h := history{searched: time.Now()}
	h.otherUnit = m.unit != "" && (inAnyUnit.hasMessage(multipleUnits) || inAnyUnit.points.Newest().End > own.points.Newest().End)
	// The newest hour's samples may all come after end, and then the one before has the answer.
	for _, hour := range own.points {
		within := window{hour.Time().Add(-coarse.period), hour.Time()}
		cut := within.end.After(end)
		if cut {
			within.end = end.Truncate(m.period)
		}
		if within.length() <= 0 {
			continue
		}
		fine, err := sh.probe(ctx, m, within)
		if err != nil {
			return history{}, err
		}
		if h.last = fine.points.Newest(); h.last.End != 0 || !cut {
			h.noStatistic = h.last.End == 0
			break
		}
	}
	return h, nil
}

// probe reads what only explains an empty source.
func (sh *share) probe(ctx context.Context, m metric, w window) (r result, err error) {
	defer backends.Recover(&err)
	if r, err = sh.probes.read(ctx, m, w); err != nil {
		return r, err
	}
	return r, r.fault(m, multipleUnits)
}

package adapter

import (
	"cmp"
	"slices"
	"time"

	"github.com/plumbline/plumbline/adapter/internal/cache"
	"github.com/plumbline/plumbline/adapter/internal/pool"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
)

// MaxSeries is how many raw series a Record keeps, and how many causes of objects that were left out.
const MaxSeries = 20

// LastSeen is what is known of a failing metric's data.
type LastSeen struct {
	// Value is the last real one that was served, or nil.
	Value *float64
	// SampledAt is on the adapter's clock. Without a Value, it is when a stale input stopped, or zero.
	SampledAt time.Time
}

// lastSeen takes a failure and the answer before it, which may be zero.
func lastSeen(failure, before Evaluation) LastSeen {
	onOwnClock := func(v Evaluation, sample time.Time) time.Time {
		if sample.IsZero() {
			return sample
		}
		return time.Now().Add(-v.Age(verdict.Value{Time: sample}))
	}
	if value, served := before.Value(); served && before.Err == nil {
		return LastSeen{&value.Number, onOwnClock(before, value.Time)}
	}
	if before.Last.Value != nil || failure.Reason() != backends.Stale || failure.Result == nil {
		return before.Last
	}
	asked := map[string]bool{"": true}
	for _, omission := range failure.Omitted {
		asked[omission.Object] = true
	}
	var stopped time.Time
	for _, input := range failure.Result.Reading.Inputs {
		if periods := input.Periods; periods != nil && input.Role == backends.InValue {
			// Of several inputs, the one that stopped first is the cause.
			if last := cmp.Or(periods.Points.Newest(), periods.Last).Time(); !last.IsZero() && (stopped.IsZero() || last.Before(stopped)) {
				stopped = last
			}
		}
		for object, samples := range input.Samples {
			if input.Role == backends.InValue && samples.Live == 0 && asked[object] && samples.Newest.After(stopped) {
				stopped = samples.Newest
			}
		}
	}
	if stopped.IsZero() {
		return before.Last
	}
	return LastSeen{SampledAt: onOwnClock(failure, stopped)}
}

// brief is an evaluation as a Record keeps it: without a large reading, which only the cache has a
// budget for. A small one is shared with the cache. The answer before it may be zero.
func brief(v, before Evaluation) Evaluation {
	if v.Result != nil && (v.Result.Err != nil || v.Series > 1 || !cache.Small(&v.Result.Reading)) {
		whole := v.Result.Reading
		reading := backends.Reading{Sent: whole.Sent, AsOf: whole.AsOf, Delay: whole.Delay, Warnings: whole.Warnings, Series: firstSeries(v)}
		// During an outage, one fetch's failure answers for other queries too.
		if reading.Sent == "" && before.Result != nil && before.Query.Key() == v.Query.Key() {
			reading.Sent = before.Result.Reading.Sent
		}
		v.Result = &pool.Result{Reading: reading, Err: v.Result.Err, FetchedAt: v.Result.FetchedAt}
	}
	if len(v.Values) > 1 {
		value, _ := v.Value()
		v.Values = []verdict.Value{value}
	}
	if len(v.Omitted) > MaxSeries {
		v.Omitted = slices.Clone(v.Omitted)
		byReason := map[backends.Reason]*backends.Error{}
		for i := MaxSeries; i < len(v.Omitted); i++ {
			reason := v.Omitted[i].Err.Reason
			if byReason[reason] == nil {
				byReason[reason] = backends.Errorf(reason, "to see them, ask for this object by its name", "details are kept for the first %d only", MaxSeries)
			}
			v.Omitted[i].Err = byReason[reason]
		}
	}
	return v
}

// firstSeries returns up to MaxSeries of a reading. Those of objects that were left out come first,
// then those that were served, and last those that the request is not about.
func firstSeries(v Evaluation) []backends.Series {
	const other, served, leftOut = 0, 1, 2
	all, label := v.Result.Reading.Series, v.Definition.ObjectLabel
	if label == "" {
		return slices.Clone(all[:min(MaxSeries, len(all))])
	}
	ranks := make(map[string]int, len(v.Values)+len(v.Omitted))
	for _, value := range v.Values {
		ranks[value.Object] = served
	}
	for _, omission := range v.Omitted {
		ranks[omission.Object] = leftOut
	}
	var byRank [leftOut + 1][]backends.Series
	for _, series := range all {
		if rank := ranks[series.Labels.Object(label)]; len(byRank[rank]) < MaxSeries {
			byRank[rank] = append(byRank[rank], series)
		}
	}
	ranked := slices.Concat(byRank[leftOut], byRank[served], byRank[other])
	return slices.Clone(ranked[:min(MaxSeries, len(ranked))])
}

// AllSeries returns the series of a Record's evaluation. Where the Record has only the first, these
// are the cache's, which may be of a later fetch. It asks no backend.
func (e *Engine) AllSeries(v Evaluation) []backends.Series {
	if v.Result == nil {
		return nil
	}
	if v.Series > MaxSeries {
		if cached := e.cache.Peek(pool.Job{Definition: v.Definition, Query: v.Query, Namespace: v.Request.Namespace}); cached != nil && cached.Err == nil {
			return cached.Reading.Series
		}
	}
	return v.Result.Reading.Series
}

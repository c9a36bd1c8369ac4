package cloudwatch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// bulkTimeout is the least time that a replay gives one step, which may have to read days of datapoints.
const bulkTimeout = time.Minute

var _ backends.HistorySettings = (*Settings)(nil)

// replay fetches at times in the past, from datapoints that it reads in bulk.
type replay struct {
	*backend
	// share is the replay's own, since what the backend remembers of the present does not hold for the past.
	share *share
	span  backends.Span
	// opened is the time that the age of a period is counted from.
	opened  time.Time
	readers map[string]*bulkReader
}

// OpenHistory implements backends.HistorySettings.
func (s *Settings) OpenHistory(env backends.Env, span backends.Span) backends.History {
	slower := *s
	slower.Timeout = backends.Duration(max(s.timeout(), bulkTimeout))
	return slower.open(env).replay(span, tenant{})
}

func (b *backend) replay(span backends.Span, t tenant) *replay {
	return &replay{backend: b, share: b.newShare(t), span: span, opened: b.client.clock.now(), readers: map[string]*bulkReader{}}
}

func (r *replay) readerOf(q *query) *bulkReader {
	if r.readers[q.key] == nil {
		r.readers[q.key] = newBulkReader(r, q)
	}
	return r.readers[q.key]
}

// Fetch implements backends.Backend, for a time within the span.
func (r *replay) Fetch(ctx context.Context, resolved backends.Query, opts backends.FetchOptions) (backends.Reading, error) {
	q := resolved.(*query)
	ctx, done := r.begin(ctx)
	defer done()
	return (&fetch{share: r.share, reader: r.readerOf(q), query: q, now: opts.At}).run(ctx)
}

// Bare implements backends.History. It gives each series' newest datapoint of the past five minutes,
// or of the past period if that is longer.
func (r *replay) Bare(ctx context.Context, resolved backends.Query, at time.Time) ([]backends.Series, error) {
	q := resolved.(*query)
	ctx, done := r.begin(ctx)
	defer done()
	f, reader := fetch{query: q, now: at}, r.readerOf(q)
	w := window{f.window().start, at.Truncate(q.period)}

	var results []*result
	if q.expression == nil {
		one, err := reader.read(ctx, q.sources[0].metric, w)
		if err != nil {
			return nil, err
		}
		results = []*result{&one}
	} else {
		inputs := make([]*observation, len(q.sources))
		for i := range inputs {
			inputs[i] = &observation{source: &q.sources[i]}
		}
		all, err := reader.evaluate(ctx, q.call(w, inputs))
		if err != nil {
			return nil, err
		}
		results = all[q.expression.id]
	}
	var series []backends.Series
	for _, one := range results {
		if newest := one.points.Newest(); at.Sub(newest.Time()) < max(5*time.Minute, q.period) {
			series = append(series, backends.Series{Labels: q.labels(one, len(results)), Value: newest.Value})
		}
	}
	return series, nil
}

// Preview implements backends.History.
func (r *replay) Preview(resolved backends.Query) backends.Preview {
	q := resolved.(*query)
	first, reader := fetch{query: q, now: r.span.Start}, r.readerOf(q)
	var preview backends.Preview
	calls := 0
	for _, c := range reader.plan(first.window(), q.period, reader.entries()) {
		if c.kept == q.period || reader.canCoarsen {
			calls++
		}
		if limit := reader.describeLimit(c); limit != "" && !slices.Contains(preview.Limits, limit) {
			preview.Limits = append(preview.Limits, limit)
		}
	}
	reads := calls * len(q.sources)
	for _, s := range q.inputs()[len(q.sources):] {
		reads += len(reader.plan(first.windowOf(s), s.period, 1))
	}

	var costs []string
	if reads > 0 {
		costs = append(costs, fmt.Sprintf("%s of GetMetricData, and a few more to explain a metric that is empty", message.Count(reads, "billed read")))
	}
	if e := q.expression; e != nil && e.selects {
		costs = append(costs, message.Count(calls, "call")+" of GetMetricData, each billed by the metrics that the expression finds")
		preview.Limits = append(preview.Limits, "the expression finds only the metrics that have had data in the past two weeks")
	}
	if e := q.expression; e != nil && e.spansPeriods() {
		preview.Limits = append(preview.Limits, "a function over time, such as AVG(m1) or RUNNING_SUM, sees days of datapoints where a poll sees minutes")
	}
	preview.Cost = strings.Join(costs, "; ")
	return preview
}

func (b *bulkReader) describeLimit(c chunk) string {
	if c.kept == b.query.period {
		return ""
	}
	limit := fmt.Sprintf("before %s, CloudWatch has kept only periods of %s", message.Stamp(c.finerFrom.Truncate(time.Minute)), backends.Duration(c.kept))
	if !b.canCoarsen {
		return limit + ", over which the expression would mean something else, so it is not replayed there"
	}
	return limit + ": each stands for all the shorter ones within it, with a count spread evenly over them"
}

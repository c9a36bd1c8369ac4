package cloudwatch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/plumbline/plumbline/backends"
)

// retention lists the shortest period that CloudWatch keeps beyond each age, the oldest first. Each age
// is a little short of AWS's, so that a long replay does not cross it.
// https://docs.aws.amazon.com/AmazonCloudWatch/latest/monitoring/cloudwatch_concepts.html#metrics-retention
var retention = []struct{ age, period time.Duration }{
	{63*24*time.Hour - time.Hour, time.Hour},
	{15*24*time.Hour - time.Hour, 5 * time.Minute},
	{highResolutionLife - 15*time.Minute, time.Minute},
}

// keptPeriod returns the shortest multiple of a period that can be read at an age.
func keptPeriod(period, age time.Duration) time.Duration {
	kept, _ := keptPeriodAndAge(period, age)
	return kept
}

// keptPeriodAndAge also returns the age under which a shorter one can be read, if there is any.
func keptPeriodAndAge(period, age time.Duration) (kept, finerUnder time.Duration) {
	for _, tier := range retention {
		if age > tier.age && period%tier.period != 0 {
			for kept = period; kept%tier.period != 0; {
				kept += period
			}
			return kept, tier.age
		}
	}
	return period, 0
}

// chunk is one bulk read.
type chunk struct {
	window window
	// kept is the period that is read. If the query's is shorter, that is kept from finerFrom on.
	kept      time.Duration
	finerFrom time.Time
	results   map[string][]*result
	err       error
}

// bulkReader answers one query's reads from chunks of a replay's span. It holds one for each call.
type bulkReader struct {
	replay *replay
	query  *query
	// canCoarsen is true if the query's value can be told from longer periods.
	canCoarsen bool

	mu     sync.Mutex
	chunks map[string]chunk

	unitsMu sync.Mutex
	units   map[string]*foreignUnits
}

func newBulkReader(r *replay, q *query) *bulkReader {
	counting := 0
	for _, s := range q.sources {
		if counts(s.stat) {
			counting++
		}
	}
	e := q.expression
	return &bulkReader{
		replay: r, query: q, chunks: map[string]chunk{}, units: map[string]*foreignUnits{},
		canCoarsen: e == nil || !e.selects && !e.spansPeriods() && lex(e.text).index("PERIOD") < 0 && (counting == 0 || e.additive && counting == len(q.sources)),
	}
}

// entries is how many series the query's own call is taken to give.
func (b *bulkReader) entries() int {
	switch e := b.query.expression; {
	case e == nil:
		return 1
	case e.selects:
		// A search gives up to 500, and a reply may have ten pages.
		return 50*(1+len(e.searches)) + len(b.query.sources)
	default:
		return 1 + len(b.query.sources)
	}
}

// chunkFrom returns the chunk that starts with a window. Chunks overlap by a window, so that each
// window lies within one.
func (b *bulkReader) chunkFrom(w window, period time.Duration, entries int) chunk {
	kept, finerUnder := keptPeriodAndAge(period, b.replay.opened.Sub(w.start))
	c := chunk{kept: kept}
	length := max(time.Duration(pointsPerReply/entries-2)*kept, 2*w.length())
	ends := []time.Time{b.replay.span.End.Truncate(period), w.start.Add(min(length, 455*24*time.Hour))}
	if kept != period {
		c.finerFrom = b.replay.opened.Add(-finerUnder)
		ends = append(ends, c.finerFrom.Add(w.length()+2*max(period, time.Minute)))
	}
	c.window = w.union(window{w.start, slices.MinFunc(ends, time.Time.Compare)}).widened(kept)
	return c
}

// plan returns the chunks that a replay will read, given its first window.
func (b *bulkReader) plan(w window, period time.Duration, entries int) (chunks []chunk) {
	for {
		c := b.chunkFrom(w, period, entries)
		chunks = append(chunks, c)
		if !c.window.end.Before(b.replay.span.End.Truncate(period)) {
			return chunks
		}
		w = window{c.window.end.Add(period - w.length()), c.window.end.Add(period)}
	}
}

func (b *bulkReader) read(ctx context.Context, m metric, w window) (result, error) {
	const id = "m"
	results, err := b.slice(ctx, m.key(), 1, dataCall{region: m.region, period: m.period, window: w, entries: []types.MetricDataQuery{m.entry(id)}})
	if err != nil {
		return result{}, err
	}
	return *results[id][0], nil
}

func (b *bulkReader) evaluate(ctx context.Context, d dataCall) (map[string][]*result, error) {
	return b.slice(ctx, "", b.entries(), d)
}

// slice answers a call from the chunk under a key, which it first replaces if need be.
func (b *bulkReader) slice(ctx context.Context, key string, entries int, d dataCall) (map[string][]*result, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := b.chunks[key]
	if d.window.start.Before(c.window.start) || d.window.end.After(c.window.end) {
		c = b.chunkFrom(d.window, d.period, entries)
		c.results, c.err = b.load(ctx, c, d)
		b.chunks[key] = c
	}
	if c.err != nil {
		return nil, c.err
	}
	sliced := make(map[string][]*result, len(d.entries))
	for _, entry := range d.entries {
		isCount := entry.MetricStat != nil && counts(*entry.MetricStat.Stat) || entry.MetricStat == nil && c.kept != d.period && counts(b.query.sources[0].stat)
		for _, r := range c.results[*entry.Id] {
			sliced[*entry.Id] = append(sliced[*entry.Id], new(r.resampled(d.window, d.period, c.kept, isCount)))
		}
	}
	return sliced, nil
}

func (b *bulkReader) load(ctx context.Context, c chunk, d dataCall) (map[string][]*result, error) {
	if c.kept != d.period && d.expression != nil && !b.canCoarsen {
		return nil, backends.Errorf(backends.BadQuery, "replay a later time", "%s", b.describeLimit(c))
	}
	d.window, d.period, d.entries = c.window, c.kept, slices.Clone(d.entries)
	for i, entry := range d.entries {
		if entry.MetricStat != nil {
			d.entries[i].MetricStat = new(*entry.MetricStat)
			d.entries[i].MetricStat.Period = seconds(c.kept)
		}
	}
	return b.replay.client.getData(ctx, d)
}

// resampled returns the periods of a window from a result whose own are kept long.
func (r result) resampled(w window, period, kept time.Duration, isCount bool) result {
	if kept == period {
		return r.within(w)
	}
	long := r.points
	r.points = nil
	for end := w.end; end.After(w.start); end = end.Add(-period) {
		if p, ok := long.At(end.Add(kept - 1).Truncate(kept).Unix()); ok {
			if p.End = end.Unix(); isCount {
				p.Value /= float64(kept / period)
			}
			r.points = append(r.points, p)
		}
	}
	return r
}

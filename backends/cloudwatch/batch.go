package cloudwatch

import (
	"context"
	"errors"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

const (
	// What one GetMetricData call takes, and what one page of its reply holds.
	maxBatch       = 500
	pointsPerReply = 100_800
	// maxCalls bounds a batcher's calls under way.
	maxCalls = 8
	// A batch leaves once no read has joined it for gatherPause, or after gatherLimit.
	gatherPause = 20 * time.Millisecond
	gatherLimit = 250 * time.Millisecond
	// A rejected query is not sent again for rejectedPause, and then alone until it succeeds.
	rejectedPause  = 5 * time.Minute
	rejectedMemory = time.Hour
)

// batcher gathers the reads of the same moment into shared calls.
type batcher struct {
	client     *client
	background func() context.Context
	calls      *semaphore.Weighted
	rejected   *expiring.Table[rejectedQuery]

	mu        sync.Mutex
	gathering map[batchKey]*batch
}

// batchKey is what the reads of one call have in common. A call has one time range, which is the
// union of their windows, so those must be alike. Accounts stay apart, since one that is not linked
// may get the whole call denied.
type batchKey struct {
	region, account string
	period          time.Duration
	// size is the window's number of periods, as a power of two.
	size int
	// age is how far back the window ends, in units of that size or of an hour, whichever is longer.
	age int64
}

type batch struct {
	reads           map[string]*read
	began, deadline time.Time
	timer           *time.Timer
}

// read is one metric of a batch, for however many fetches want it.
type read struct {
	metric metric
	window window
	done   chan struct{}
	result result
	err    error
}

// rejectedQuery is why and when CloudWatch last refused a query that stood alone.
type rejectedQuery struct {
	err error
	at  time.Time
}

func newBatcher(c *client, background func() context.Context, maxRejected int) *batcher {
	return &batcher{
		client: c, background: background, calls: semaphore.NewWeighted(maxCalls),
		gathering: map[batchKey]*batch{}, rejected: expiring.NewTable[rejectedQuery](maxRejected, nil),
	}
}

// read returns a metric's points in a window. The context must have a deadline.
func (b *batcher) read(ctx context.Context, m metric, w window) (result, error) {
	deadline, _ := ctx.Deadline()
	r, err := b.join(m, w, deadline)
	if err != nil {
		return result{}, err
	}
	select {
	case <-r.done:
		return r.result.within(w), r.err
	case <-ctx.Done():
		return result{}, b.client.timedOut()
	}
}

func (b *batcher) join(m metric, w window, deadline time.Time) (*read, error) {
	const smallest = 4
	size := max(bits.Len(uint(w.length()/m.period)), smallest)
	key := batchKey{m.region, m.account, m.period, size, int64(b.client.clock.now().Sub(w.end) / max(m.period<<size, time.Hour))}
	id, r := m.key(), &read{metric: m, window: w, done: make(chan struct{})}

	b.mu.Lock()
	defer b.mu.Unlock()
	if past, ok := b.rejected.Get(id); ok {
		if time.Since(past.at) < rejectedPause {
			return nil, past.err
		}
		go b.dispatch([]*read{r}, deadline)
		return r, nil
	}
	gathered := b.gathering[key]
	if gathered == nil {
		gathered = &batch{reads: map[string]*read{}, began: time.Now()}
		gathered.timer = time.AfterFunc(gatherPause, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.release(key, gathered)
		})
		b.gathering[key] = gathered
	}
	if same := gathered.reads[id]; same != nil {
		r, same.window = same, same.window.union(w)
	}
	gathered.reads[id] = r
	if deadline.After(gathered.deadline) {
		gathered.deadline = deadline
	}
	if len(gathered.reads) >= min(maxBatch, pointsPerReply>>size) {
		b.release(key, gathered)
	} else if time.Since(gathered.began) < gatherLimit {
		gathered.timer.Reset(gatherPause)
	}
	return r, nil
}

// release sends a batch, unless it has left already. The lock is held.
func (b *batcher) release(key batchKey, gathered *batch) {
	if b.gathering[key] != gathered {
		return
	}
	delete(b.gathering, key)
	gathered.timer.Stop()
	go b.dispatch(slices.Collect(maps.Values(gathered.reads)), gathered.deadline)
}

func (b *batcher) dispatch(reads []*read, deadline time.Time) {
	ctx, cancel := context.WithDeadline(b.background(), deadline)
	defer cancel()
	b.send(ctx, reads, true)
}

// send answers every read. One bad query fails its whole call, so a refused call is split until
// that query stands alone.
func (b *batcher) send(ctx context.Context, reads []*read, first bool) {
	results, err := b.call(ctx, reads)
	refused, rejected := errors.AsType[*rejection](err)
	if rejected && len(reads) > 1 {
		var wg sync.WaitGroup
		for _, part := range split(reads, refused.suspect, first) {
			wg.Go(func() { b.send(ctx, part, false) })
		}
		wg.Wait()
		return
	}
	if len(reads) == 1 && (rejected || err == nil) {
		b.record(reads[0].metric, err)
	}
	for i, r := range reads {
		if r.err = err; err == nil {
			r.result = *results[readID(i)][0]
		}
		close(r.done)
	}
}

// split sets the suspect apart, if there is one. On the first refusal the rest stays whole, as there
// is mostly just one bad query. Otherwise it is halved, which finds any number in a few rounds.
func split(reads []*read, suspect int, first bool) (parts [][]*read) {
	size := (len(reads) + 1) / 2
	if suspect >= 0 && suspect < len(reads) {
		parts = [][]*read{{reads[suspect]}}
		reads = slices.Concat(reads[:suspect], reads[suspect+1:])
		if first {
			size = len(reads)
		}
	}
	return slices.AppendSeq(parts, slices.Chunk(reads, size))
}

func (b *batcher) call(ctx context.Context, reads []*read) (_ map[string][]*result, err error) {
	defer backends.Recover(&err)
	if b.calls.Acquire(ctx, 1) != nil {
		return nil, b.client.timedOut()
	}
	defer b.calls.Release(1)
	d := dataCall{region: reads[0].metric.region, period: reads[0].metric.period, window: reads[0].window}
	for i, r := range reads {
		d.window, d.entries = d.window.union(r.window), append(d.entries, r.metric.entry(readID(i)))
	}
	return b.client.getData(ctx, d)
}

func readID(i int) string { return "m" + strconv.Itoa(i) }

// record remembers that a query was refused when sent alone, or forgets it once it is accepted.
func (b *batcher) record(m metric, refusal error) {
	if refusal == nil {
		b.rejected.Delete(m.key())
		return
	}
	b.rejected.Set(m.key(), expiring.Share{}, rejectedMemory, rejectedQuery{refusal, time.Now()})
}

package cloudwatch

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

type backend struct {
	client *client
	// A listing is the same whoever asks, and is confined only where it is used.
	listings *lookups[listing]
	// The account shares its quotas with every dashboard: 25 listings and 400 statistics a second.
	listRate, statisticsRate *rate.Limiter

	shares *expiring.Table[*share]

	mu      sync.Mutex
	fetches int
	closed  bool
	// life bounds the work that outlasts the fetch which started it.
	life context.Context
	end  context.CancelFunc
}

// Open implements backends.Settings.
func (s *Settings) Open(env backends.Env) backends.Backend {
	b := &backend{client: newClient(*s, env), listRate: rate.NewLimiter(10, 20), statisticsRate: rate.NewLimiter(50, 200)}
	b.life, b.end = context.WithCancel(context.Background())
	b.shares = expiring.NewTable[*share](maxRemembered, nil)
	b.listings = newLookups[listing](b.background, maxRemembered, time.Minute, 0)
	return b
}

// Fetch implements backends.Backend.
func (b *backend) Fetch(ctx context.Context, resolved backends.Query, _ backends.FetchOptions) (backends.Reading, error) {
	q, ok := resolved.(*query)
	if !ok {
		return backends.Reading{}, backends.Errorf(backends.InvalidConfig, "name a backend of the metric's own kind", "the query is not one for CloudWatch")
	}
	b.track(func() { b.fetches++ })
	defer b.track(func() { b.fetches-- })
	ctx, cancel := context.WithTimeout(ctx, b.client.settings.timeout())
	defer cancel()

	offset := b.client.clock.offset()
	reading, err := b.fetchAt(ctx, q, offset)
	// The reply may have shown that the periods asked for were not CloudWatch's newest.
	if b.client.clock.movedFrom(offset) && (err == nil || errors.Is(err, errClockMoved)) {
		reading, err = b.fetchAt(ctx, q, b.client.clock.offset())
	}
	return reading, err
}

func (b *backend) fetchAt(ctx context.Context, q *query, offset time.Duration) (backends.Reading, error) {
	f := &fetch{share: b.shareOf(q.tenant), query: q, offset: offset}
	f.reading = backends.Reading{Audited: true, Sent: q.String(), AsOf: time.Now().Add(offset - q.delay).UTC()}
	var err error
	switch {
	case q.expression == nil:
		err = f.single(ctx)
	case len(q.sources) == 0:
		err = f.search(ctx)
	default:
		err = f.compute(ctx)
	}
	if found, ok := errors.AsType[*finding](err); ok {
		f.reading.Finding = new(found.Finding)
	} else if err != nil {
		return backends.Reading{}, backends.AsError(err)
	}
	if proof := f.reading.Proof; proof != nil && q.objectLabel != "" && (q.expression == nil || !q.expression.selects) {
		// Only one object's metric was read, so no other is known to be empty.
		proof.Objects = map[string]time.Time{q.sources[0].dimensions.Get(q.objectLabel): proof.Time}
	}
	return f.reading, nil
}

// Close implements backends.Backend.
func (b *backend) Close() { b.track(func() { b.closed = true }) }

// track applies a change, and lets go of everything once the backend is closed and no fetch is left.
func (b *backend) track(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	switch {
	case b.closed && b.fetches == 0:
		b.end()
		b.client.transport.closeIdle()
	case b.life.Err() != nil:
		// A fetch that raced with a reload still gets its answer.
		b.life, b.end = context.WithCancel(context.Background())
	}
}

func (b *backend) background() context.Context {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.life
}

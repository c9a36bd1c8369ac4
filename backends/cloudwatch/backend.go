package cloudwatch

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

type backend struct {
	client *client
	// Listings are shared by all teams. tenant.visible filters one before a diagnosis uses it.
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
func (s *Settings) Open(env backends.Env) backends.Backend { return s.open(env) }

func (s *Settings) open(env backends.Env) *backend {
	b := &backend{client: newClient(*s, env), listRate: rate.NewLimiter(10, 20), statisticsRate: rate.NewLimiter(50, 200)}
	b.life, b.end = context.WithCancel(context.Background())
	b.shares = expiring.NewTable[*share](maxRemembered, nil)
	b.listings = newLookups[listing](b.background, maxRemembered, time.Minute, 0)
	return b
}

// begin bounds a fetch or a diagnosis, and keeps the backend open until done is called.
func (b *backend) begin(ctx context.Context) (_ context.Context, done func()) {
	b.track(func() { b.fetches++ })
	ctx, cancel := context.WithTimeout(ctx, b.client.settings.timeout())
	return ctx, func() {
		cancel()
		b.track(func() { b.fetches-- })
	}
}

// Close implements backends.Backend.
func (b *backend) Close() { b.track(func() { b.closed = true }) }

// track applies a change, and ends background work and idle connections once the backend is closed and no fetch is left.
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

package cloudwatch

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/cloudwatch"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/internal/inflight"
	"github.com/plumbline/plumbline/backends/internal/redact"
)

// client makes one backend's calls, in whichever region.
type client struct {
	settings  Settings
	env       backends.Env
	clock     clock
	transport transport
	redactor  redact.Redactor

	mu      sync.Mutex
	session *session
	// refused is why there were no credentials at refusedAt.
	refused   *backends.Error
	refusedAt time.Time
	pacers    map[quota]*pacer
}

// quota is what AWS throttles.
type quota struct {
	operation, region string
	// kind tells apart the uses of an operation that have a limit of their own.
	kind string
}

func newClient(settings Settings, env backends.Env) *client {
	c := &client{settings: settings, env: env, pacers: map[quota]*pacer{}}
	c.transport.clock, c.transport.limiter = &c.clock, inflight.NewLimiter()
	c.redactor.Add(settings.ExternalID)
	return c
}

// operation is a method of the SDK's client.
type operation[In, Out any] func(*sdk.Client, context.Context, In, ...func(*sdk.Options)) (Out, error)

// call makes one call. While time remains, it tries again when it is throttled, and once with new
// credentials. Its error holds a *backends.Error.
func call[In, Out any](ctx context.Context, c *client, q quota, op operation[In, Out], in In) (out Out, _ error) {
	// The reply counts as in flight until this context ends.
	ctx, cancel := context.WithCancel(c.redactor.Watch(ctx))
	defer cancel()
	pace, renewed := c.pacer(q), false
	for {
		if !pace.wait(ctx, c.settings.timeout()/5) {
			return out, errThrottled(q.operation)
		}
		s, err := c.signIn(ctx, q.region)
		if err != nil {
			return out, err
		}
		began, region := time.Now(), cmp.Or(q.region, s.region)
		out, err = op(s.api, ctx, in, func(o *sdk.Options) { o.Region = region })
		if err == nil {
			c.meter(q, began, "")
			pace.recovered(began)
			return out, nil
		}
		failure := c.explain(err, q.operation, region, region == s.region)
		c.meter(q, began, backends.AsError(failure).Reason)
		switch {
		case throttled(err):
			pace.throttled(began)
		case !renewed && badCredentials(err) && c.discard(s):
			renewed = true
		default:
			return out, failure
		}
	}
}

func (c *client) meter(q quota, began time.Time, reason backends.Reason) {
	if c.env.Meter != nil {
		c.env.Meter.Call(q.operation, time.Since(began), reason)
	}
}

func (c *client) bill(reads int) {
	if c.env.Meter != nil && reads > 0 {
		c.env.Meter.Billed(reads)
	}
}

func (c *client) pacer(q quota) *pacer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pacers[q] == nil {
		c.pacers[q] = &pacer{}
	}
	return c.pacers[q]
}

// pacer holds back every call under one quota after any of them was throttled.
type pacer struct {
	mu    sync.Mutex
	until time.Time
	pause time.Duration
}

// wait reports false, at once, if the pause would leave less than spare before the deadline.
func (p *pacer) wait(ctx context.Context, spare time.Duration) bool {
	p.mu.Lock()
	until := p.until
	p.mu.Unlock()
	if !time.Now().Before(until) {
		return true
	}
	if deadline, ok := ctx.Deadline(); ok && deadline.Sub(until) < spare {
		return false
	}
	select {
	case <-time.After(time.Until(until)):
		return true
	case <-ctx.Done():
		return false
	}
}

// throttled doubles the pause, but only once for the calls that were under way together.
func (p *pacer) throttled(began time.Time) {
	const shortest, longest = 500 * time.Millisecond, 30 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	if began.Before(p.until) {
		return
	}
	p.pause = min(max(2*p.pause, shortest), longest)
	p.until = time.Now().Add(p.pause/2 + rand.N(p.pause/2))
}

func (p *pacer) recovered(began time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !began.Before(p.until) {
		p.pause = 0
	}
}

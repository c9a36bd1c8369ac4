package cloudwatch

import (
	"cmp"
	"context"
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
	backoffs  map[quota]*backoff
}

// quota is what AWS throttles.
type quota struct {
	operation, region string
	// kind tells apart the uses of an operation that have a limit of their own.
	kind string
}

func newClient(settings Settings, env backends.Env) *client {
	c := &client{settings: settings, env: env, backoffs: map[quota]*backoff{}}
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
	pause, renewed := c.backoff(q), false
	for {
		if !pause.wait(ctx, c.settings.timeout()/5) {
			return out, errThrottled(q.operation)
		}
		s, err := c.authenticate(ctx, q.region)
		if err != nil {
			return out, err
		}
		began, region := time.Now(), cmp.Or(q.region, s.region)
		out, err = op(s.api, ctx, in, func(o *sdk.Options) { o.Region = region })
		if err == nil {
			c.meter(q, began, "")
			pause.recovered(began)
			return out, nil
		}
		failure := c.classify(err, q.operation, region, region == s.region)
		c.meter(q, began, backends.AsError(failure).Reason)
		switch {
		case throttled(err):
			pause.throttled(began)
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

func (c *client) backoff(q quota) *backoff {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backoffs[q] == nil {
		c.backoffs[q] = &backoff{}
	}
	return c.backoffs[q]
}

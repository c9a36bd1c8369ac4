package cloudwatch

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

const (
	// lookupTimeout is longer than a fetch's, so that a slow lookup is ready for the next one.
	lookupTimeout = time.Minute
	// retryAfter is how soon a failed lookup is tried again.
	retryAfter = 30 * time.Second
)

var errUnfinished = backends.Errorf(backends.BackendUnavailable, "wait for the next poll", "the search is still under way")

// lookups caches one kind of lookup, and merges those under way for the same key.
type lookups[V any] struct {
	background func() context.Context
	// A value is renewed after ttl. It is still given for grace longer, while the renewal is under
	// way or failing, so that an idle metric does not flap with its diagnosis.
	ttl, grace time.Duration
	outcomes   *expiring.Table[outcome[V]]
	flights    singleflight.Group
}

type outcome[V any] struct {
	value            V
	err              error
	renewAt, expires time.Time
}

// newLookups keeps up to limit outcomes. Past that, a lookup is made but not kept.
func newLookups[V any](background func() context.Context, limit int, ttl, grace time.Duration) *lookups[V] {
	return &lookups[V]{background: background, ttl: ttl, grace: grace, outcomes: expiring.NewTable[outcome[V]](limit, nil)}
}

// get returns what load does. The lookup goes on after ctx has ended.
func (l *lookups[V]) get(ctx context.Context, key string, load func(context.Context) (V, error)) (V, error) {
	known, found := l.outcomes.Get(key)
	if found && time.Now().Before(known.renewAt) {
		return known.value, known.err
	}
	done := l.flights.DoChan(key, func() (any, error) { return l.renew(key, load), nil })
	if found && known.err == nil {
		return known.value, nil
	}
	select {
	case result := <-done:
		known = result.Val.(outcome[V])
		return known.value, known.err
	case <-ctx.Done():
		return known.value, errUnfinished
	}
}

func (l *lookups[V]) renew(key string, load func(context.Context) (V, error)) outcome[V] {
	ctx, cancel := context.WithTimeout(l.background(), lookupTimeout)
	defer cancel()
	value, err := func() (_ V, err error) {
		defer backends.Recover(&err)
		return load(ctx)
	}()
	now := time.Now()
	renewed := outcome[V]{value: value, renewAt: now.Add(l.ttl), expires: now.Add(l.ttl + l.grace)}
	if err != nil {
		retry := now.Add(retryAfter)
		if renewed, _ = l.outcomes.Get(key); !renewed.expires.After(retry) {
			renewed = outcome[V]{err: err, expires: retry}
		}
		renewed.renewAt = retry
	}
	l.outcomes.Set(key, expiring.Share{}, renewed.expires.Sub(now), renewed)
	return renewed
}

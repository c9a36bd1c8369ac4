package cloudwatch

import (
	"context"
	"sync"
	"time"

	"github.com/plumbline/plumbline/backends"
)

const (
	// lookupTimeout is longer than a fetch's, so that a slow diagnosis is ready for the next one.
	lookupTimeout = time.Minute
	// failureTTL is how soon a failed lookup is tried again.
	failureTTL = 30 * time.Second
)

var errUnfinished = backends.Errorf(backends.BackendUnavailable, "wait for the next poll", "the search is still under way")

// memo caches one kind of lookup, and merges those for the same key.
type memo[V any] struct {
	background func() context.Context
	// Past limit entries, a lookup is made but not kept.
	limit int
	// A value is renewed after ttl. For grace longer it is still given, while the renewal is under
	// way or failing, so that an idle metric does not flap with its diagnosis.
	ttl, grace time.Duration

	mu      sync.Mutex
	entries map[string]*memoEntry[V]
}

type memoEntry[V any] struct {
	value V
	err   error
	// usable is when value or err expires, and due when the next lookup may start.
	usable, due time.Time
	// pending is nil unless a lookup is under way.
	pending chan struct{}
	expiry  *time.Timer
}

// get returns what load does. The lookup goes on after ctx has ended.
func (m *memo[V]) get(ctx context.Context, key string, load func(context.Context) (V, error)) (V, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := m.entry(key)
	if e.pending == nil && !time.Now().Before(e.due) {
		e.pending = make(chan struct{})
		go m.run(key, e, load)
	}
	if pending := e.pending; pending != nil && !time.Now().Before(e.usable) {
		m.mu.Unlock()
		select {
		case <-pending:
		case <-ctx.Done():
		}
		m.mu.Lock()
		if e.pending == pending {
			var none V
			return none, errUnfinished
		}
	}
	return e.value, e.err
}

func (m *memo[V]) entry(key string) *memoEntry[V] {
	if e := m.entries[key]; e != nil {
		return e
	}
	e := &memoEntry[V]{}
	if m.entries == nil {
		m.entries = map[string]*memoEntry[V]{}
	}
	if len(m.entries) < m.limit {
		m.entries[key] = e
	}
	return e
}

func (m *memo[V]) run(key string, e *memoEntry[V], load func(context.Context) (V, error)) {
	ctx, cancel := context.WithTimeout(m.background(), lookupTimeout)
	defer cancel()
	value, err := load(ctx)

	m.mu.Lock()
	defer m.mu.Unlock()
	switch now := time.Now(); {
	case err == nil:
		e.value, e.err, e.due, e.usable = value, nil, now.Add(m.ttl), now.Add(m.ttl+m.grace)
	case e.err == nil && e.usable.After(now.Add(failureTTL)):
		e.due = now.Add(failureTTL)
	default:
		e.value, e.err, e.due, e.usable = value, err, now.Add(failureTTL), now.Add(failureTTL)
	}
	close(e.pending)
	e.pending = nil
	if e.expiry != nil {
		e.expiry.Stop()
	}
	if m.entries[key] == e {
		e.expiry = time.AfterFunc(time.Until(e.usable), func() { m.expire(key, e) })
	}
}

func (m *memo[V]) expire(key string, e *memoEntry[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries[key] == e && e.pending == nil && !time.Now().Before(e.usable) {
		delete(m.entries, key)
	}
}

// forget drops a value that is no use to a later lookup.
func (m *memo[V]) forget(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

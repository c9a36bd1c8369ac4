package cache

import (
	"sync"
	"time"

	gocache "github.com/patrickmn/go-cache"
)

// Share is a part of a Table that one party cannot exceed.
type Share struct {
	Owner string
	Limit int
}

// Table holds values under keys that callers choose, so it is bounded, and forgets what lies unused.
type Table[V any] struct {
	limit   int
	dropped func(V)

	// mu is held around every call that can make items call evicted.
	mu     sync.Mutex
	items  *gocache.Cache
	shares map[string]int
}

type row[V any] struct {
	value V
	owner string
}

// NewTable returns a table of at most limit values. It passes each that it forgets to dropped,
// which must not call back. Sweep is the owner's to call.
func NewTable[V any](limit int, dropped func(V)) *Table[V] {
	t := &Table[V]{limit: limit, dropped: dropped, items: gocache.New(gocache.NoExpiration, 0), shares: map[string]int{}}
	t.items.OnEvicted(func(_ string, item any) { t.evicted(item.(*row[V])) })
	return t
}

// Use returns the value under key, made by create if there is none, and keeps it for at least idle,
// which is positive. If the table or the share is full, the new value is returned but not kept.
func (t *Table[V]) Use(key string, share Share, idle time.Duration, create func() V) (value V, kept bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if item, found := t.items.Get(key); found {
		t.items.Set(key, item, idle)
		return item.(*row[V]).value, true
	}
	t.items.Delete(key) // It may have expired since the last sweep.
	value = create()
	if t.items.ItemCount() >= t.limit || t.shares[share.Owner] >= share.Limit {
		return value, false
	}
	t.shares[share.Owner]++
	t.items.Set(key, &row[V]{value, share.Owner}, idle)
	return value, true
}

// Extend keeps the value under key, if there is one, for at least idle.
func (t *Table[V]) Extend(key string, idle time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if item, found := t.items.Get(key); found {
		t.items.Set(key, item, idle)
	}
}

// Values returns all that the table holds, in no order.
func (t *Table[V]) Values() []V {
	items := t.items.Items()
	values := make([]V, 0, len(items))
	for _, item := range items {
		values = append(values, item.Object.(*row[V]).value)
	}
	return values
}

// Len counts the values.
func (t *Table[V]) Len() int { return t.items.ItemCount() }

// Sweep forgets what has lain unused.
func (t *Table[V]) Sweep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.items.DeleteExpired()
}

// Retain forgets all but the values that keep accepts.
func (t *Table[V]) Retain(keep func(V) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.items.DeleteExpired()
	for key, item := range t.items.Items() {
		if !keep(item.Object.(*row[V]).value) {
			t.items.Delete(key)
		}
	}
}

func (t *Table[V]) evicted(r *row[V]) {
	if t.shares[r.owner]--; t.shares[r.owner] == 0 {
		delete(t.shares, r.owner)
	}
	if t.dropped != nil {
		t.dropped(r.value)
	}
}

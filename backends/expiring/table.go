// Package expiring holds whatever the adapter remembers for a while, in bounded tables.
package expiring

import (
	"sync"
	"time"

	gocache "github.com/patrickmn/go-cache"
)

// sweepEvery is how often a table that is being filled frees what has expired.
const sweepEvery = time.Minute

// Share is a part of a Table that one party cannot exceed. The zero Share is the whole table.
type Share struct {
	Owner string
	Limit int
}

// Table holds values under keys that callers choose, so it is bounded. It is safe for concurrent
// use, and runs no goroutine.
type Table[V any] struct {
	limit   int
	dropped func(V)

	// mu is held around every call that can make items call evicted.
	mu     sync.Mutex
	items  *gocache.Cache
	shares map[string]int
	swept  time.Time
}

type row[V any] struct {
	value V
	owner string
}

// NewTable returns a table of at most limit values. Unless dropped is nil, it gets each value that
// the table forgets, and must not call back.
func NewTable[V any](limit int, dropped func(V)) *Table[V] {
	t := &Table[V]{limit: limit, dropped: dropped, items: gocache.New(gocache.NoExpiration, 0), shares: map[string]int{}}
	t.items.OnEvicted(func(_ string, item any) { t.evicted(item.(*row[V])) })
	return t
}

// Get returns the value under key, unless it has expired.
func (t *Table[V]) Get(key string) (value V, found bool) {
	if item, found := t.items.Get(key); found {
		return item.(*row[V]).value, true
	}
	return value, false
}

// Set replaces the value under key, and keeps the new one for life. It keeps nothing if life is not
// positive, or if the table or the share is full.
func (t *Table[V]) Set(key string, share Share, life time.Duration, value V) (kept bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.put(key, share, life, value)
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
	value = create()
	return value, t.put(key, share, idle, value)
}

func (t *Table[V]) put(key string, share Share, life time.Duration, value V) (kept bool) {
	if time.Since(t.swept) >= sweepEvery {
		t.sweep()
	}
	item, replaces := t.items.Get(key)
	if replaces && life > 0 && item.(*row[V]).owner == share.Owner {
		// A concurrent Get finds the old value or the new one, and never neither.
		t.items.Set(key, &row[V]{value, share.Owner}, life)
		if t.dropped != nil {
			t.dropped(item.(*row[V]).value)
		}
		return true
	}
	t.items.Delete(key) // It may have expired since the last sweep.
	// To go-cache, a life below zero means for ever.
	if life <= 0 || t.items.ItemCount() >= t.limit || (share != Share{} && t.shares[share.Owner] >= share.Limit) {
		return false
	}
	t.shares[share.Owner]++
	t.items.Set(key, &row[V]{value, share.Owner}, life)
	return true
}

// Extend keeps the value under key, if there is one, for at least idle.
func (t *Table[V]) Extend(key string, idle time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if item, found := t.items.Get(key); found {
		t.items.Set(key, item, idle)
	}
}

// Delete forgets the value under key.
func (t *Table[V]) Delete(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.items.Delete(key)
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

// Sweep frees what has expired.
func (t *Table[V]) Sweep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweep()
}

func (t *Table[V]) sweep() {
	t.swept = time.Now()
	t.items.DeleteExpired()
}

// Retain forgets all but the values that keep accepts.
func (t *Table[V]) Retain(keep func(V) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweep()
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

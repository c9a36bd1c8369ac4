package prometheus

import (
	"sync"
	"time"
)

// maxMemos bounds a memo, whose keys callers choose through their selectors.
const maxMemos = 20_000

// memo remembers values, and when each should be renewed. The zero value is empty.
type memo[V any] struct {
	mu      sync.Mutex
	entries map[string]memoEntry[V]
}

type memoEntry[V any] struct {
	value   V
	expires time.Time
}

// get also returns a value that has expired, which may serve until a new one can be had.
func (m *memo[V]) get(key string) (value V, found, current bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry, found := m.entries[key]
	return entry.value, found, found && time.Now().Before(entry.expires)
}

func (m *memo[V]) put(key string, value V, life time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[string]memoEntry[V]{}
	}
	if _, replaces := m.entries[key]; !replaces {
		m.makeRoom()
	}
	m.entries[key] = memoEntry[V]{value: value, expires: time.Now().Add(life)}
}

// makeRoom looks at a few entries, in the map's random order, and drops those long unused. If it is
// full it drops one anyway.
func (m *memo[V]) makeRoom() {
	const looks, unused = 4, 10 * time.Minute
	looked := 0
	for key, entry := range m.entries {
		if len(m.entries) >= maxMemos || time.Since(entry.expires) > unused {
			delete(m.entries, key)
		}
		if looked++; looked == looks {
			return
		}
	}
}

func (m *memo[V]) forget(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

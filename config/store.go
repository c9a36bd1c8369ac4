package config

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Store merges what the sources deliver into the catalog in force. It is safe for concurrent use.
type Store struct {
	catalog atomic.Pointer[Catalog]

	// changing is held while a catalog is built and announced.
	changing  sync.Mutex
	pending   map[partKey]*part
	batches   int
	listeners []func(*Catalog)

	// mu guards sources alone, so that a probe never waits for a compilation.
	mu      sync.Mutex
	sources map[string]sourceState
}

type sourceState struct {
	gates    bool
	loadedAt time.Time
	failure  string
}

// SourceStatus is the state of one source.
type SourceStatus struct {
	Name string `json:"name"`
	// LoadedAt is when it last delivered, and zero until it has.
	LoadedAt time.Time `json:"loadedAt,omitzero"`
	// Error is set while the last load has failed, and the last good content stays in force.
	Error    string    `json:"error,omitempty"`
	Metrics  int       `json:"metrics"`
	Problems []Problem `json:"problems,omitempty"`
}

// NewStore returns a store with an empty catalog.
func NewStore() *Store {
	s := &Store{pending: map[partKey]*part{}, sources: map[string]sourceState{}}
	s.catalog.Store(&Catalog{scopes: map[string]*scope{}, parts: map[partKey]*part{}})
	return s
}

// Catalog returns the catalog in force. It takes no lock.
func (s *Store) Catalog() *Catalog { return s.catalog.Load() }

// OnChange calls listener after each later swap of the catalog, in order. The listener may call
// Catalog, Status and Synced, but must not change the store.
func (s *Store) OnChange(listener func(*Catalog)) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.listeners = append(s.listeners, listener)
}

// Await makes Synced false until a source has delivered. A source that depends on a backend must
// not call it, since readiness never may.
func (s *Store) Await(source string) {
	s.update(source, func(state *sourceState) { state.gates = true })
}

// Set replaces one part of a source, and empty content removes it. It counts as a delivery, and ends
// a failure. So a source with many parts makes its first delivery in one call of SetParts, and one
// with none sets empty content.
func (s *Store) Set(source, name string, content Content) {
	key := partKey{source, name}
	p := newPart(key, content)
	s.changing.Lock()
	defer s.changing.Unlock()
	s.pending[key] = p
	s.publish(&Catalog{})
}

// SetParts is Set for several parts, in one swap. It compiles them before it takes its turn, so
// however long that takes, no other change waits for it.
func (s *Store) SetParts(source string, contents map[string]Content) {
	changed := make(map[partKey]*part, len(contents))
	for name, content := range contents {
		changed[partKey{source, name}] = newPart(partKey{source, name}, content)
	}
	draft := s.Catalog().with(changed, &Catalog{})
	s.changing.Lock()
	defer s.changing.Unlock()
	maps.Copy(s.pending, changed)
	s.publish(draft)
}

// Batch holds back every Set until deliver returns, and then puts them in force in one swap.
// Other sources wait too, so deliver must not wait for the network.
func (s *Store) Batch(deliver func()) {
	s.changing.Lock()
	s.batches++
	s.changing.Unlock()
	defer func() {
		s.changing.Lock()
		defer s.changing.Unlock()
		s.batches--
		s.publish(&Catalog{})
	}()
	deliver()
}

// Fail records that a source could not load. What it delivered last stays in force. A nil error
// ends the failure.
func (s *Store) Fail(source string, err error) {
	s.update(source, func(state *sourceState) {
		if state.failure = ""; err != nil {
			state.failure = err.Error()
		}
	})
}

func (s *Store) publish(draft *Catalog) {
	if s.batches > 0 || len(s.pending) == 0 {
		return
	}
	catalog := s.Catalog().with(s.pending, draft)
	s.catalog.Store(catalog)
	now := time.Now()
	for key := range s.pending {
		s.update(key.source, func(state *sourceState) { state.loadedAt, state.failure = now, "" })
	}
	clear(s.pending)
	for _, listener := range s.listeners {
		listener(catalog)
	}
}

func (s *Store) update(source string, change func(*sourceState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.sources[source]
	change(&state)
	s.sources[source] = state
}

// Synced reports whether every awaited source has delivered.
func (s *Store) Synced() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, state := range s.sources {
		if state.gates && state.loadedAt.IsZero() {
			return false
		}
	}
	return true
}

// Status returns the state of each source, in order of name.
func (s *Store) Status() []SourceStatus {
	s.mu.Lock()
	sources := maps.Clone(s.sources)
	s.mu.Unlock()
	catalog := s.Catalog()
	parts := sortedParts(catalog.parts)
	statuses := make([]SourceStatus, 0, len(sources))
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		status := SourceStatus{Name: name, LoadedAt: sources[name].loadedAt, Error: sources[name].failure}
		for _, p := range parts {
			if p.key.source == name {
				report := catalog.report(p)
				status.Metrics += report.metrics
				status.Problems = append(status.Problems, report.problems...)
			}
		}
		statuses = append(statuses, status)
	}
	return statuses
}

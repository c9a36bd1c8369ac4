package config

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plumbline/plumbline/config/budget"
)

// Store merges what the sources deliver into the catalog in force. It is safe for concurrent use.
type Store struct {
	// Budget is the memory that the sources of teams' metrics and of imports share.
	Budget *budget.Budget

	catalog atomic.Pointer[Catalog]

	// setting puts the calls of Set in order. It is taken before swapping.
	setting sync.Mutex
	pending map[partKey]*part
	batches int

	// swapping is held while a catalog is put in force and announced.
	swapping  sync.Mutex
	listeners []func(*Catalog)

	// mu guards sources alone, so that a probe never waits for a compilation.
	mu      sync.Mutex
	sources map[string]sourceState
}

type sourceState struct {
	awaited  bool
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
	s := &Store{Budget: budget.New(teamMemory), pending: map[partKey]*part{}, sources: map[string]sourceState{}}
	s.catalog.Store(&Catalog{scopes: map[string]*scope{}, parts: map[partKey]*part{}})
	return s
}

// Catalog returns the catalog in force. It takes no lock.
func (s *Store) Catalog() *Catalog { return s.catalog.Load() }

// OnChange calls listener after each later swap of the catalog, in order. The listener may call
// Catalog, Status and Synced, but must not change the store.
func (s *Store) OnChange(listener func(*Catalog)) {
	s.swapping.Lock()
	defer s.swapping.Unlock()
	s.listeners = append(s.listeners, listener)
}

// Await makes Synced false until a source has delivered. A source that depends on a backend must
// not call it, or an outage of that backend would make the adapter unready.
func (s *Store) Await(source string) {
	s.update(source, func(state *sourceState) { state.awaited = true })
}

// Set replaces one part of the administrator's sources, and empty content removes it. It counts as a
// delivery, and ends a failure.
func (s *Store) Set(source, name string, content Content) {
	key := partKey{source, name}
	p := newPart(key, content)
	s.setting.Lock()
	defer s.setting.Unlock()
	s.pending[key] = p
	s.applyPending()
}

// Batch holds back every Set until deliver returns, and then puts them in force in one swap. So deliver
// must not wait for the network.
func (s *Store) Batch(deliver func()) {
	s.setting.Lock()
	s.batches++
	s.setting.Unlock()
	defer func() {
		s.setting.Lock()
		defer s.setting.Unlock()
		s.batches--
		s.applyPending()
	}()
	deliver()
}

func (s *Store) applyPending() {
	if s.batches == 0 {
		s.apply(s.pending)
		clear(s.pending)
	}
}

// SetParts is Set for teams' sources. It takes several parts, for one swap, and waits for no other
// change. Calls for the same part must not overlap. A source that has no part delivers empty content.
func (s *Store) SetParts(source string, contents map[string]Content) {
	changed := make(map[partKey]*part, len(contents))
	for name, content := range contents {
		changed[partKey{source, name}] = newPart(partKey{source, name}, content)
	}
	s.apply(changed)
}

// apply compiles the next catalog without a lock, so that no other change waits for it. If another
// has come first, it starts again with what it has compiled. Only its last attempt holds the lock.
func (s *Store) apply(changed map[partKey]*part) {
	if len(changed) == 0 {
		return
	}
	const attemptsWithoutLock = 4
	var base *Catalog
	next := &Catalog{}
	catchUp := func() {
		if current := s.Catalog(); current != base {
			base, next = current, current.with(changed, next)
		}
	}
	for range attemptsWithoutLock {
		catchUp()
	}
	s.swapping.Lock()
	defer s.swapping.Unlock()
	catchUp()
	s.catalog.Store(next)
	now := time.Now()
	for key := range changed {
		s.update(key.source, func(state *sourceState) { state.loadedAt, state.failure = now, "" })
	}
	for _, listener := range s.listeners {
		listener(next)
	}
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
		if state.awaited && state.loadedAt.IsZero() {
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

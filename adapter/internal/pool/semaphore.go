package pool

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// A fetch waits for its turn while the queue moves, so that a burst of healthy queries fails
	// none. It gives up once no fetch has been answered for maxStandstill, or after maxQueueing.
	maxStandstill = 3 * time.Second
	maxQueueing   = 10 * time.Second
)

// semaphore bounds concurrent fetches, and lets them in by order of arrival.
type semaphore struct {
	limit limit
	slots chan struct{}
	// answered counts the fetches that ended without having timed out.
	answered atomic.Uint64
	// users counts the jobs that hold a slot or wait for one. Pool.mu guards it.
	users int
}

func newSemaphore(l limit) *semaphore {
	return &semaphore{limit: l, slots: make(chan struct{}, l.width)}
}

// acquire reports whether the fetch's turn came. If so, it must release.
func (s *semaphore) acquire(ctx context.Context) bool {
	select {
	case s.slots <- struct{}{}:
		return true
	default:
	}
	ctx, giveUp := context.WithTimeout(ctx, maxQueueing)
	defer giveUp()
	// Watching from here would mean leaving the select below, and so losing the place in the queue.
	go func() {
		for {
			before := s.answered.Load()
			select {
			case <-ctx.Done():
				return
			case <-time.After(maxStandstill):
			}
			if s.answered.Load() == before {
				giveUp()
			}
		}
	}()
	select {
	case s.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *semaphore) release(timedOut bool) {
	if !timedOut {
		s.answered.Add(1)
	}
	<-s.slots
}

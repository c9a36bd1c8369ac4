package cache

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// A fetch waits for its turn while the lane moves, so that a burst of healthy queries fails
	// none. It gives up once no fetch has been answered for maxStall, or after maxQueueing.
	maxStall    = 3 * time.Second
	maxQueueing = 10 * time.Second
)

// lane bounds concurrent fetches, and lets them in by order of arrival.
type lane struct {
	slots chan struct{}
	// answered counts the fetches that left without having timed out.
	answered atomic.Uint64
}

func newLane(width int) *lane { return &lane{slots: make(chan struct{}, width)} }

// enter reports whether the fetch's turn came. If so, it must leave.
func (l *lane) enter(ctx context.Context) bool {
	select {
	case l.slots <- struct{}{}:
		return true
	default:
	}
	ctx, giveUp := context.WithTimeout(ctx, maxQueueing)
	defer giveUp()
	// Watching from here would mean leaving the select below, and so losing the place in the queue.
	go func() {
		for {
			before := l.answered.Load()
			select {
			case <-ctx.Done():
				return
			case <-time.After(maxStall):
			}
			if l.answered.Load() == before {
				giveUp()
			}
		}
	}()
	select {
	case l.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (l *lane) leave(timedOut bool) {
	if !timedOut {
		l.answered.Add(1)
	}
	<-l.slots
}

package cloudwatch

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// backoff holds back every call under one quota after any of them was throttled.
type backoff struct {
	mu    sync.Mutex
	until time.Time
	pause time.Duration
}

// wait reports false, at once, if the pause would leave less than spare before the deadline.
func (p *backoff) wait(ctx context.Context, spare time.Duration) bool {
	p.mu.Lock()
	until := p.until
	p.mu.Unlock()
	if !time.Now().Before(until) {
		return true
	}
	if deadline, ok := ctx.Deadline(); ok && deadline.Sub(until) < spare {
		return false
	}
	select {
	case <-time.After(time.Until(until)):
		return true
	case <-ctx.Done():
		return false
	}
}

// throttled doubles the pause, but only once for the calls that were under way together.
func (p *backoff) throttled(began time.Time) {
	const shortest, longest = 500 * time.Millisecond, 30 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	if began.Before(p.until) {
		return
	}
	p.pause = min(max(2*p.pause, shortest), longest)
	p.until = time.Now().Add(p.pause/2 + rand.N(p.pause/2))
}

func (p *backoff) recovered(began time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !began.Before(p.until) {
		p.pause = 0
	}
}

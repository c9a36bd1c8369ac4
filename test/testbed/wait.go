package testbed

import (
	"context"
	"fmt"
	"time"
)

const (
	// waitLimit bounds every wait. It is long because it only matters when a
	// test is failing or the machine is overloaded.
	waitLimit = 2 * time.Minute
	// Polling slows down, or many waiting tests would starve what they wait for.
	firstPause, longestPause = 50 * time.Millisecond, 500 * time.Millisecond
)

// Eventually calls check until it returns nil. When ctx ends, or after two
// minutes, it returns the last error of check.
func Eventually(ctx context.Context, check func(context.Context) error) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	var last error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		// A check cut off by the deadline says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("after %s: %w", time.Since(began).Round(time.Second), last)
		case <-time.After(pause):
		}
	}
}

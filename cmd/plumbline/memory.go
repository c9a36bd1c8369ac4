package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// gcPercent is how far the heap may outgrow its live part. A server's live heap is steady, so a large one needs
// less room than Go's default of 100. A small one would then be collected every few dozen requests, which
// delays them.
func gcPercent(liveBytes uint64) int {
	const least, most, smallHeapRoom = 35, 100, 6 << 20
	return int(min(max(100*smallHeapRoom/max(liveBytes, 1), least), most))
}

// tuneCollector follows the live heap until ctx ends. It yields to the user's own GOGC.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(live)
		debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	}, 5*time.Second)
}

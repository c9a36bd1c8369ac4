package main

import (
	"os"
	"runtime/debug"
)

// gcPercent is how far the heap may outgrow its live part. A server's live heap is small and steady, so
// collecting more often than Go's default of 100 costs it little CPU.
const gcPercent = 40

// tuneCollector yields to the user's own GOGC.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

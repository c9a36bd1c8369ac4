package adapter

import (
	"time"

	"github.com/plumbline/plumbline/adapter/internal/cache"
	"github.com/plumbline/plumbline/backends/expiring"
	"github.com/plumbline/plumbline/config"
)

// fallbackTimers know since when each request for a metric with a fallback has been failing.
type fallbackTimers struct {
	running *expiring.Table[timer]
}

type timer struct {
	definition *config.Definition
	started    time.Time
}

func newFallbackTimers() fallbackTimers {
	return fallbackTimers{expiring.NewTable[timer](cache.MaxEntries, nil)}
}

// run starts a request's timer unless it is running, and returns its time. A changed definition has
// another timer. If there is no room for one, timed is false.
func (t fallbackTimers) run(v *Evaluation) (elapsed time.Duration, timed bool) {
	key := timerKey(v)
	if len(key) > maxRequestKey {
		return 0, false
	}
	running, timed := t.running.Use(key, cache.ShareOf(v.Definition, v.Request.Namespace), cache.Idle,
		func() timer { return timer{v.Definition, v.AskedAt} })
	return time.Since(running.started), timed
}

func (t fallbackTimers) stop(v *Evaluation) { t.running.Delete(timerKey(v)) }

// retain stops the timers of every definition but these.
func (t fallbackTimers) retain(definitions []*config.Definition) {
	digests := make(map[string]bool, len(definitions))
	for _, d := range definitions {
		digests[d.Digest] = true
	}
	t.running.Retain(func(running timer) bool { return digests[running.definition.Digest] })
}

func timerKey(v *Evaluation) string { return v.Request.key() + v.Definition.Digest }

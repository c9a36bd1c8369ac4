package telemetry

import (
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// The values of the reason label that are no error.
const (
	ok       = "OK"
	atLeast  = "AtLeast"
	fallback = "Fallback"
)

const (
	// maxIdleMetrics is the largest catalog whose counters start before their metric is first asked for.
	// Discovery rules can define thousands of metrics that nobody reads.
	maxIdleMetrics = 200
	// maxZeroedMetrics is how many metrics get a series for every reason. The others have only those that
	// have occurred, or a scrape would hold twenty series for each of thousands.
	maxZeroedMetrics = 1000
)

// answers counts each metric's answers by reason. A request that found no metric has the zero identity.
type answers struct {
	mu       sync.Mutex
	byMetric map[config.Identity][]reasonCount
}

type reasonCount struct {
	reason string
	count  uint64
}

func newAnswers() *answers {
	a := &answers{byMetric: map[config.Identity][]reasonCount{}}
	a.start(config.Identity{})
	return a
}

// start gives a metric its counts of 0, unless it has counts. It needs a.mu held.
func (a *answers) start(id config.Identity) {
	if a.byMetric[id] != nil {
		return
	}
	reasons := []backends.Reason{ok}
	if len(a.byMetric) <= maxZeroedMetrics {
		reasons = append(backends.Reasons(), ok, atLeast, fallback)
	}
	counts := make([]reasonCount, len(reasons))
	for i, reason := range reasons {
		counts[i].reason = string(reason)
	}
	a.byMetric[id] = counts
}

func (a *answers) add(id config.Identity, reason string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.start(id)
	counts := a.byMetric[id]
	if i := slices.IndexFunc(counts, func(c reasonCount) bool { return c.reason == reason }); i >= 0 {
		counts[i].count++
	} else {
		a.byMetric[id] = append(counts, reasonCount{reason, 1})
	}
}

// retain drops the counts of every metric but these.
func (a *answers) retain(definitions []*config.Definition) {
	live := map[config.Identity]bool{{}: true}
	for _, d := range definitions {
		live[d.Identity] = true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.byMetric, func(id config.Identity, _ []reasonCount) bool { return !live[id] })
	if len(definitions) <= maxIdleMetrics {
		for id := range live {
			a.start(id)
		}
	}
}

// collect holds the lock for one metric at a time, so that no poll waits for a scrape.
func (a *answers) collect(to sink) {
	a.mu.Lock()
	ids := slices.Collect(maps.Keys(a.byMetric))
	a.mu.Unlock()
	for _, id := range ids {
		a.mu.Lock()
		counts := slices.Clone(a.byMetric[id])
		a.mu.Unlock()
		for _, c := range counts {
			to.send(answersDesc, prometheus.CounterValue, float64(c.count), id.Name, id.Scope, id.Resource, c.reason)
		}
	}
}

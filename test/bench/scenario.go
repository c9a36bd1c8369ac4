package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/plumbline/plumbline/test/cwsim"
)

type kind string

const (
	prometheusKind kind = "prometheus"
	cloudWatchKind kind = "cloudwatch"
)

// scenario is one row of the table.
type scenario struct {
	kind    kind
	metrics int
	latency time.Duration
	// baseline turns the cache off, so that each poll waits for the backend.
	baseline bool
}

func scenarios() []scenario {
	var all []scenario
	// HPAs are only ever added, so the smaller rows come first.
	for _, metrics := range []int{300, queues} {
		for _, kind := range []kind{prometheusKind, cloudWatchKind} {
			all = append(all, scenario{kind, metrics, 50 * time.Millisecond, true}, scenario{kind, metrics, 50 * time.Millisecond, false})
		}
	}
	return append(all, scenario{prometheusKind, queues, 500 * time.Millisecond, false})
}

func (s scenario) String() string {
	name := fmt.Sprintf("%s %d %s", s.kind, s.metrics, s.latency)
	if s.baseline {
		name += " baseline"
	}
	return name
}

// backend is an entry of backends.
func (s scenario) backend(at backendsURL) string {
	url := fmt.Sprintf("%s/%s/%s", at, s.kind, s.latency)
	block, defaults := fmt.Sprintf("{url: %q}", url), "{}"
	if s.kind == cloudWatchKind {
		block = fmt.Sprintf("{endpoint: %q, region: %s}", url, cwsim.Region)
	}
	if s.baseline {
		defaults = "{cacheFor: 0s}"
	}
	return fmt.Sprintf("  - {name: %s, %s: %s, defaults: %s}\n", s.kind, s.kind, block, defaults)
}

// metric is an entry of metrics. Its value holds a time, from which ageAdded works.
func (s scenario) metric(name, queue string) string {
	block := fmt.Sprintf(`{query: 'sum(queue_messages{namespace="<<namespace>>", queue="%s"}) * %d + time()'}`, queue, loadUnit)
	if s.kind == cloudWatchKind {
		block = fmt.Sprintf(`{namespace: App, metricName: Backlog, dimensions: {Queue: "%s"}, stat: Maximum, unit: Count}`, queue)
	}
	return fmt.Sprintf("  - {name: %s, %s: %s}\n", name, s.kind, block)
}

func (s scenario) config(at backendsURL) string {
	var text strings.Builder
	text.WriteString("apiVersion: plumbline/v1\nbackends:\n" + s.backend(at) + "metrics:\n")
	for i := range s.metrics {
		text.WriteString(s.metric(fmt.Sprint("m", i), fmt.Sprint("q", i)))
	}
	return text.String()
}

// ageAdded is for how long the backend had had a newer value when this one was served.
func (s scenario) ageAdded(p poll) time.Duration {
	superseded := time.UnixMilli(p.milli % (1000 * loadUnit))
	if s.kind == cloudWatchKind {
		// The value is the start of a period, and stands until the next has ended too.
		superseded = superseded.Add(2 * time.Minute)
	}
	return max(p.answered.Sub(superseded), 0)
}

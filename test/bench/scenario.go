package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/testbed"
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
	// peer is true if prometheus-adapter serves the metrics.
	peer bool
}

func scenarios() []scenario {
	const usual, slow = 50 * time.Millisecond, 500 * time.Millisecond
	// HPAs are only ever added, so the smaller rows come first.
	return []scenario{
		{prometheusKind, 300, usual, true},
		{prometheusKind, 300, usual, false},
		{cloudWatchKind, 300, usual, false},
		{prometheusKind, 300, slow, true},
		{prometheusKind, 300, slow, false},
		{prometheusKind, 3000, usual, true},
		{prometheusKind, 3000, usual, false},
		{cloudWatchKind, 3000, usual, false},
		{prometheusKind, 30_000, usual, false},
	}
}

func (s scenario) String() string {
	adapter := "plumbline"
	if s.peer {
		adapter = "prometheus-adapter"
	}
	return fmt.Sprintf("%s %s %d %s", adapter, s.kind, s.metrics, s.latency)
}

// namespaceOf spreads the metrics, with their series and their HPAs, over namespaces.
func namespaceOf(metric int) string { return fmt.Sprint("shop-", metric/1000) }

func nameOf(metric int) string { return fmt.Sprint("m", metric) }

// query gives a series' value, with the time from which ageAdded works.
func query(selector string) string { return fmt.Sprintf("sum(%s) * %d + time()", selector, loadUnit) }

func (s scenario) url(at backendsURL) string { return fmt.Sprintf("%s/%s/%s", at, s.kind, s.latency) }

// backend is an entry of backends.
func (s scenario) backend(at backendsURL) string {
	block := fmt.Sprintf("{url: %q}", s.url(at))
	if s.kind == cloudWatchKind {
		block = fmt.Sprintf("{endpoint: %q, region: %s}", s.url(at), cwsim.Region)
	}
	return fmt.Sprintf("  - {name: %s, %s: %s}\n", s.kind, s.kind, block)
}

// metric is an entry of metrics, which reads a Prometheus selector or a CloudWatch queue.
func (s scenario) metric(name, selector, queue string) string {
	block := fmt.Sprintf(`{query: '%s'}`, query(selector))
	if s.kind == cloudWatchKind {
		block = fmt.Sprintf(`{namespace: App, metricName: Backlog, dimensions: {Queue: "%s"}, stat: Maximum, unit: Count}`, queue)
	}
	return fmt.Sprintf("  - {name: %s, %s: %s}\n", name, s.kind, block)
}

// adapter says how to run the scenario's adapter. Both send the same query for each metric.
func (s scenario) adapter(at backendsURL) testbed.AdapterOptions {
	if s.peer {
		// One rule for all series is prometheus-adapter's cheapest configuration.
		return testbed.AdapterOptions{Binary: *peer, Foreign: true, Flags: []string{"--prometheus-url=" + s.url(at)}, Config: `externalRules:
  - seriesQuery: '{job="queues"}'
    resources: {overrides: {namespace: {resource: namespace}}}
    metricsQuery: '` + query("<<.Series>>{<<.LabelMatchers>>}") + "'\n"}
	}
	var text strings.Builder
	text.WriteString("apiVersion: plumbline/v1\nbackends:\n" + s.backend(at) + "metrics:\n")
	for i := range s.metrics {
		text.WriteString(s.metric(nameOf(i), nameOf(i)+`{namespace="<<namespace>>"}`, nameOf(i)))
	}
	return testbed.AdapterOptions{Config: text.String()}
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

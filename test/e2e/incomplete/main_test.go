//go:build e2e

// Package incomplete_test shows that no workload shrinks on a number that is
// fresh but too low, and that healthy workloads still shrink. Prometheus
// scrapes real exporters, and the real HPA controller reads the adapter.
//
// Time is scaled down: a scrape every 2 s, and ranges of 20 s. All scenarios
// run side by side, each on two workloads that differ in their stabilization
// window. They judge by the sizes that a workload has had, and not by how soon,
// so a busy machine only makes them slower.
package incomplete_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/testbed"
)

const (
	shortWindow = 4 * time.Second
	longWindow  = 24 * time.Second

	// At a target of 100, fullLoad keeps fullSize pods, and still needs them
	// when the tenth that minCoverage allows is missing.
	fullLoad, fullSize = 860, 8
	lowLoad, lowSize   = 150, 2
)

// The metrics that most scenarios use. JOB stands for the scenario's job.
const (
	requestRate   = `prometheus: {query: 'sum(rate(requests_total{job="JOB"}[20s]))'}`
	recordedRate  = `prometheus: {query: 'job:requests:rate20s{job="JOB"}'}`
	inFlight      = `prometheus: {query: 'sum(requests_in_flight{job="JOB"})'}`
	namespaceRate = `prometheus: {query: 'sum(rate(requests_total{job="JOB", namespace="<<namespace>>"}[20s]))'}`
	podRate       = `prometheus: {query: 'sum by (pod) (rate(requests_total{job="JOB", namespace="<<namespace>>"}[20s]))'},
    object: {resource: pods, label: pod}`
	// The short maxAge lets a scenario outlast the doubt about a series that has just gone.
	backlog = `prometheus: {query: 'sum(broker_queue_messages{job="JOB"})'},
    onEmpty: zero, zeroIf: 'up{job="JOB"} == 1', maxAge: 10s`
)

// One rule serves all jobs, so one job's trouble must not hold another's workload.
const rules = `groups:
  - name: requests
    rules:
      - {record: "job:requests:rate20s", expr: "sum by (job) (rate(requests_total[20s]))"}
`

// route is the way by which a scenario's samples reach the adapter.
type route int

const (
	sharedServer route = iota
	ownServer
	// remoteWrite is a server of its own that writes to the shared one, through a relay.
	remoteWrite
)

// scenario is one row of a table. Its job names its targets, its metric and its namespaces.
type scenario struct {
	name, job string
	// metric is the keys of its definition, apart from name and backend.
	metric string
	route  route
	run    func(*stage)
}

var (
	bed     *testbed.Bed
	cluster *testbed.Cluster
	adapter *testbed.Adapter
	shared  *testbed.Scraper
	// scrapers and relays are by job, for the scenarios that have their own.
	scrapers = map[string]*testbed.Scraper{}
	relays   = map[string]*testbed.Relay{}

	must = testbed.Must
)

func TestMain(m *testing.M) { testbed.Main(m, setUp) }

func setUp(ctx context.Context, b *testbed.Bed) (err error) {
	bed = b
	scenarios := slices.Concat(faults, healthy, overflows)
	if err := flag.Set("test.parallel", strconv.Itoa(len(scenarios))); err != nil {
		return err
	}
	if shared, err = bed.PrepareScraper(testbed.ScraperOptions{Rules: rules}); err != nil {
		return err
	}
	if err := shared.Start(ctx); err != nil {
		return err
	}
	config, err := prepare(scenarios)
	if err != nil {
		return err
	}
	if cluster, err = bed.Cluster(ctx, "--horizontal-pod-autoscaler-sync-period=3s"); err != nil {
		return err
	}
	adapter, err = cluster.Adapter(ctx, testbed.AdapterOptions{Config: config, Resources: []string{"pods"}})
	return err
}

// prepare gives scenarios the servers of their route, and returns the adapter's configuration.
func prepare(scenarios []scenario) (config string, err error) {
	const backend = "  - {name: %s, prometheus: {url: %q, timeout: 20s}, defaults: {cacheFor: 2s}}\n"
	backends, metrics := fmt.Sprintf(backend, "shared", shared.URL), ""
	for _, s := range scenarios {
		if s.route == remoteWrite {
			relays[s.job] = shared.Relay()
		}
		if s.route != sharedServer {
			if scrapers[s.job], err = bed.PrepareScraper(testbed.ScraperOptions{RemoteWrite: relays[s.job]}); err != nil {
				return "", err
			}
		}
		reads := "shared"
		if s.route == ownServer {
			reads = s.job
			backends += fmt.Sprintf(backend, reads, scrapers[s.job].URL)
		}
		metrics += fmt.Sprintf("  - {name: %s, backend: %s, %s}\n", s.job, reads, strings.ReplaceAll(s.metric, "JOB", s.job))
	}
	return "apiVersion: plumbline/v1\nbackends:\n" + backends + "metrics:\n" + metrics, nil
}

func runAll(t *testing.T, scenarios []scenario) {
	t.Parallel()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.run(newStage(t, s))
		})
	}
}

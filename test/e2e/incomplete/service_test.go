//go:build e2e

package incomplete_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/plumbline/plumbline/test/testbed"
)

// service is a set of pods that share a load, and export it as a counter and as
// a gauge. A pod takes its share once it has been scraped, as if that were its
// readiness probe.
type service struct {
	stage *stage
	// labels are those of each pod's target, beside job and pod.
	labels map[string]string

	mu      sync.Mutex
	load    float64
	pods    map[string]*testbed.Exporter
	started int
}

// service starts a service under the full load.
func (s *stage) service(pods int, labels map[string]string) *service {
	v := &service{stage: s, labels: labels, load: fullLoad, pods: map[string]*testbed.Exporter{}}
	s.services = append(s.services, v)
	v.start(pods)
	s.every(250*time.Millisecond, v.balance)
	return v
}

// serviceOf starts a service that has a target for each pod of a workload, as they come and go.
func (s *stage) serviceOf(w *testbed.Workload) {
	v := s.service(0, map[string]string{"namespace": w.Namespace})
	s.every(2*time.Second, func() {
		live, err := w.Pods(s.t.Context())
		if err != nil {
			return // tried again at the next tick
		}
		known := v.names()
		for _, name := range live {
			if !slices.Contains(known, name) {
				v.add(name)
			}
		}
		v.stop(slices.DeleteFunc(known, func(name string) bool { return slices.Contains(live, name) })...)
	})
}

func (v *service) start(pods int) {
	for range pods {
		v.started++
		v.add("pod-" + strconv.Itoa(v.started))
	}
}

func (v *service) add(name string) {
	labels := map[string]string{"pod": name}
	maps.Copy(labels, v.labels)
	pod := v.stage.target(labels)
	pod.SetRate(requests, 0)
	pod.Set(concurrent, 0)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.pods[name] = pod
}

// stop terminates pods. Their scrapes fail until Prometheus sees that they have left service discovery.
func (v *service) stop(names ...string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, name := range names {
		v.pods[name].Fail(true)
		v.stage.scraper.Forget(v.pods[name])
		delete(v.pods, name)
	}
}

// roll replaces the pods two at a time, and stops the old ones once the new ones are ready.
func (v *service) roll() {
	for old := range slices.Chunk(v.names(), 2) {
		v.start(len(old))
		v.waitUntilReady()
		v.stop(old...)
	}
}

func (v *service) waitUntilReady() {
	v.stage.eventually(func(context.Context) error {
		if slices.ContainsFunc(v.exporters(), func(pod *testbed.Exporter) bool { return !pod.Answered() }) {
			return errors.New("a pod has not been scraped")
		}
		return nil
	})
}

// failScrapes has some pods fail their scrapes while they go on working. It
// returns their instance labels, and the function that ends the failure.
func (v *service) failScrapes(pods int) (instances []string, mend func()) {
	failing := v.exporters()[:pods]
	for _, pod := range failing {
		pod.Fail(true)
		instances = append(instances, pod.Instance())
	}
	return instances, func() {
		for _, pod := range failing {
			pod.Fail(false)
		}
	}
}

func (v *service) names() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Sorted(maps.Keys(v.pods))
}

func (v *service) exporters() []*testbed.Exporter {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Collect(maps.Values(v.pods))
}

func (v *service) setLoad(load float64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.load = load
}

const (
	requests   = `requests_total{code="200"}`
	concurrent = "requests_in_flight"
)

func (v *service) balance() {
	ready := slices.DeleteFunc(v.exporters(), func(pod *testbed.Exporter) bool { return !pod.Answered() })
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, pod := range ready {
		share := v.load / float64(len(ready))
		pod.SetRate(requests, share)
		pod.Set(concurrent, share)
	}
}

const queue = `broker_queue_messages{queue="orders"}`

// broker starts the exporter of a broker whose one queue holds the full load.
func (s *stage) broker() *testbed.Exporter {
	exporter := s.target(nil)
	exporter.Set("broker_up", 1)
	exporter.Set(queue, fullLoad)
	return exporter
}

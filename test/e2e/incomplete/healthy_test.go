//go:build e2e

package incomplete_test

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

func TestHealthyWorkloadsStillShrink(t *testing.T) { runAll(t, healthy) }

var healthy = []scenario{
	{"the load falls", "falls", requestRate, sharedServer, loadFalls},
	{"a gauge falls", "falls-gauge", inFlight, sharedServer, loadFalls},
	{"the load falls behind a recording rule", "falls-recorded", recordedRate, sharedServer, loadFalls},
	{"the load falls under a steady lag of remote write", "falls-late", requestRate, remoteWrite, func(s *stage) {
		s.relay.SetLag(8 * time.Second) // what 40 s is to a range of 100 s
		loadFalls(s)
	}},
	{"after a rollout", "rollout", requestRate, sharedServer, afterRollout},
	{"after pods were replaced without stale markers", "unmarked", requestRate + ", maxAge: 20s", remoteWrite, func(s *stage) {
		s.relay.DropStaleMarkers()
		afterRollout(s)
	}},
	{"the HPA's own scale-down takes several steps", "steps", namespaceRate, sharedServer, func(s *stage) {
		inSteps(s, func() { s.endsAt(lowSize, lowLoad) })
	}},
	{"the HPA's own scale-down takes several steps on a Pods metric", "steps-pods", podRate, sharedServer, func(s *stage) {
		// A pod's rate takes a whole range to show the share of the pods that have gone. So steps that come
		// faster take any HPA with a short window a step too far, and back.
		inSteps(s, func() { s.reaches(lowSize); s.servesExactly(lowLoad) })
	}},
	{"targets have left service discovery", "left", requestRate, sharedServer, func(s *stage) {
		v := s.service(4, nil)
		s.autoscale()
		v.stop(v.names()[:2]...)
		s.outlastWindows()
		s.shrinks()
	}},
	{"each pod has a sidecar that never answered", "sidecar", requestRate, sharedServer, func(s *stage) {
		for _, pod := range s.service(4, nil).names() {
			s.target(map[string]string{"pod": pod}).Fail(true)
		}
		s.autoscale()
		s.shrinks()
	}},
	{"one ordinary target of twenty is down", "one-down", requestRate, sharedServer, func(s *stage) {
		v := s.service(20, nil)
		s.autoscale()
		v.failScrapes(1)
		s.outlastWindows()
		s.neverBelow(fullSize)
		v.setLoad(lowLoad)
		s.endsAt(lowSize, lowLoad*0.95)
	}},
	{"node_network_up is 0 for an unused interface", "interface", requestRate, sharedServer, func(s *stage) {
		for _, pod := range s.service(4, nil).exporters() {
			pod.Set(`node_network_up{device="eth1"}`, 0)
		}
		s.autoscale()
		s.shrinks()
	}},
	{"a range holds only two scrapes", "sparse", requestRate, sharedServer, func(s *stage) {
		s.service(4, map[string]string{"__scrape_interval__": "10s", "__scrape_timeout__": "2s"})
		s.autoscale()
		s.shrinks()
	}},
	{"a queue drained, and its series went with it", "drained", backlog, sharedServer, func(s *stage) {
		exporter := s.broker()
		s.autoscale()
		exporter.Delete(queue)
		s.endsAt(1, 0)
	}},
	{"a status code is idle", "idle-code", idle(`rate(requests_total{job="JOB", code="503"}[20s])`), sharedServer, func(s *stage) {
		s.target(nil).SetRate(`requests_total{code="502"}`, fullLoad)
		isIdle(s)
	}},
	{"a shard is idle", "idle-shard", idle(`queue_messages{job="JOB", shard="shard-b"}`), sharedServer, func(s *stage) {
		s.target(nil).Set(`queue_messages{shard="shard-a"}`, fullLoad)
		isIdle(s)
	}},
	{"a namespace is idle", "idle-namespace", `prometheus: {query: 'sum(queue_messages{job="JOB", namespace="<<namespace>>"})'},
    onEmpty: zero, zeroIf: 'up{job="JOB", namespace="<<namespace>>"} == 1'`, sharedServer, func(s *stage) {
		s.target(map[string]string{"namespace": "busy"}).Set("queue_messages", fullLoad)
		for _, w := range s.workloads {
			s.target(map[string]string{"namespace": w.Namespace}).Set("process_open_fds", 10)
		}
		isIdle(s)
	}},
}

func loadFalls(s *stage) {
	s.service(4, nil)
	s.autoscale()
	s.shrinks()
}

func afterRollout(s *stage) {
	v := s.service(4, nil)
	s.autoscale()
	v.roll()
	s.shrinks()
}

// inSteps has each step of the HPA end two of the targets that its metric comes from.
func inSteps(s *stage, ends func()) {
	for _, w := range s.workloads {
		s.serviceOf(w.Workload)
	}
	s.autoscale(autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 2, PeriodSeconds: 8})
	s.lowerLoad()
	ends()
	for _, w := range s.workloads {
		if sizes := w.sizes(); len(sizes) < 4 {
			s.t.Errorf("%s went through the sizes %v; want three steps or more", w.Namespace, sizes)
		}
	}
}

func idle(term string) string {
	return `prometheus: {query: 'sum(` + term + `)'}, onEmpty: zero, zeroIf: 'up{job="JOB"} == 1'`
}

func isIdle(s *stage) {
	s.createHPAs(s.metricSpec())
	s.endsAt(1, 0)
}

// shrinks lowers the load, and waits until the workloads have followed it.
func (s *stage) shrinks() {
	s.t.Helper()
	s.lowerLoad()
	s.endsAt(lowSize, lowLoad)
}

func (s *stage) lowerLoad() {
	s.t.Helper()
	s.neverBelow(fullSize)
	for _, v := range s.services {
		v.setLoad(lowLoad)
	}
}

// endsAt waits until the workloads have come down to a size, and no further, on a load that is served as exact.
func (s *stage) endsAt(size int32, load float64) {
	s.t.Helper()
	s.reaches(size)
	s.servesExactly(load)
	s.neverBelow(size)
}

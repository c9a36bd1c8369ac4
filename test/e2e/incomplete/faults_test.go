//go:build e2e

package incomplete_test

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/test/testbed"
)

func TestNoWorkloadShrinksOnAnIncompleteNumber(t *testing.T) { runAll(t, faults) }

const bareRate = `sum(rate(requests_total{job="JOB"}[20s]))`

// In each fault, the load does not fall.
var faults = []scenario{
	{"Prometheus restarts with its storage", "restart", requestRate, ownServer, func(s *stage) {
		restart(s, func() {})
	}},
	{"Prometheus restarts without its storage", "erased", requestRate, ownServer, func(s *stage) {
		restart(s, func() { must(s.t, s.scraper.EraseStorage()) })
	}},
	{"two of four targets fail their scrapes", "down", requestRate, sharedServer, func(s *stage) {
		halfDown(s, bareRate)
	}},
	{"two of four targets of a gauge fail their scrapes", "down-gauge", inFlight, sharedServer, func(s *stage) {
		halfDown(s, `sum(requests_in_flight{job="JOB"})`)
	}},
	{"two of four targets fail behind a recording rule", "down-recorded", recordedRate, sharedServer, func(s *stage) {
		halfDown(s, `job:requests:rate20s{job="JOB"}`)
	}},
	{"remote write runs late", "late", requestRate, remoteWrite, func(s *stage) {
		s.service(4, nil)
		s.autoscale()
		s.relay.SetLag(10 * time.Second)
		s.bareQueryDips(bareRate)
		s.outlastWindows()
		s.neverBelow(fullSize)
		s.servesExactly(fullLoad)
	}},
	{"every pod is new", "recreated", requestRate, sharedServer, func(s *stage) {
		v := s.service(4, nil)
		s.autoscale()
		v.stop(v.names()...)
		time.Sleep(10 * time.Second)
		v.start(4)
		v.waitUntilReady()
		s.bareQueryDips(bareRate)
		s.recovers()
	}},
	{"every pod of a Pods metric is new", "recreated-pods", podRate, sharedServer, func(s *stage) {
		for _, w := range s.workloads {
			s.serviceOf(w.Workload)
		}
		s.autoscale()
		for _, w := range s.workloads {
			must(s.t, cluster.Client.CoreV1().Pods(w.Namespace).DeleteCollection(s.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		}
		s.bareQueryDips(`8 * avg(rate(requests_total{job="JOB"}[20s]) and on (instance) up == 1)`)
		s.recovers()
	}},
	{"the broker is down and its exporter is up", "broker", backlog, sharedServer, func(s *stage) {
		exporter := s.broker()
		s.autoscale()
		exporter.Set("broker_up", 0)
		exporter.Delete(queue)
		s.bareQueryDips(`sum(broker_queue_messages{job="JOB"}) or 0 * sum(up{job="JOB"} == 1)`)
		s.outlastWindows()
		s.neverBelow(fullSize)
		s.isHeld("Stale", "broker_up", exporter.Instance())
		exporter.Set("broker_up", 1)
		exporter.Set(queue, fullLoad)
		s.recovers()
	}},
	{"in a surge with half the targets down, the workload scales up", "surge", requestRate, sharedServer, func(s *stage) {
		v := s.service(4, nil)
		s.autoscale()
		instances, _ := v.failScrapes(2)
		s.bareQueryDips(bareRate)
		v.setLoad(4 * fullLoad)
		s.reaches(maxSize)
		s.neverBelow(fullSize)
		s.eventually(func(ctx context.Context) error {
			got, atLeast, err := s.ask(ctx, s.workloads[0])
			if err == nil && !atLeast {
				err = fmt.Errorf("%v is served without the label of a lower bound", got)
			}
			return err
		})
		s.doctorSays("problem IncompleteValue", "at least", slices.Min(instances))
	}},
}

// restart keeps Prometheus down until the HPAs' windows are empty, so that the
// first low number would take effect at once.
func restart(s *stage, whileDown func()) {
	s.service(4, nil)
	s.autoscale()
	must(s.t, s.scraper.Stop())
	whileDown()
	s.outlastWindows()
	must(s.t, s.scraper.Start(s.t.Context()))
	s.bareQueryDips(bareRate)
	s.recovers()
}

func halfDown(s *stage, bareQuery string) {
	v := s.service(4, nil)
	s.autoscale()
	instances, mend := v.failScrapes(2)
	s.bareQueryDips(bareQuery)
	s.outlastWindows()
	s.neverBelow(fullSize)
	s.isHeld("PartialResult", slices.Min(instances))
	mend()
	s.recovers()
}

// isHeld waits until each HPA's status and doctor name what is missing, and an event has the reason.
func (s *stage) isHeld(reason string, missing ...string) {
	s.t.Helper()
	for _, w := range s.workloads {
		_, err := w.WaitForFailure(s.t.Context(), append(missing, reason+": ")...)
		must(s.t, err)
		must(s.t, w.WaitForEvent(s.t.Context(), reason+": "))
	}
	s.doctorSays(missing...)
}

func (s *stage) doctorSays(texts ...string) {
	s.t.Helper()
	binary, err := testbed.Binary()
	must(s.t, err)
	s.eventually(func(ctx context.Context) error {
		doctor := exec.CommandContext(ctx, binary, "doctor", "--wait=0", "-n", s.workloads[0].Namespace, "--kubeconfig", cluster.Kubeconfig)
		doctor.Env = testbed.Environ()
		report, _ := doctor.CombinedOutput() // It fails when it finds a problem.
		for _, text := range append(texts, "not healthy") {
			if !strings.Contains(string(report), text) {
				return fmt.Errorf("doctor does not say %q:\n%s", text, report)
			}
		}
		return nil
	})
}

// recovers waits until the full load is served again, and checks that no workload shrank on the way.
func (s *stage) recovers() {
	s.t.Helper()
	s.servesExactly(fullLoad)
	for _, w := range s.workloads {
		must(s.t, w.WaitForActive(s.t.Context()))
		must(s.t, w.WaitForSyncs(s.t.Context(), 2))
	}
	s.neverBelow(fullSize)
}

func TestNoWorkloadShrinksOnANumberThatOverflowsItsHPA(t *testing.T) { runAll(t, overflows) }

const huge = `prometheus: {query: 'sum(queue_bytes{job="JOB"})'}`

// 3e8 against a target of 100m asks for more replicas than 32 bits hold.
var overflows = []scenario{
	{"an External metric with a Value target", "huge-external", huge, sharedServer, func(s *stage) {
		s.target(nil).Set("queue_bytes", 3e8)
		s.createHPAs(testbed.ExternalMetric(s.job, "", testbed.Value("100m")))
		staysAtMaximum(s)
	}},
	{"an Object metric with an AverageValue target", "huge-object", huge + ", object: {resource: services}", sharedServer, func(s *stage) {
		s.target(nil).Set("queue_bytes", 3e8)
		s.createHPAs(testbed.ObjectMetric(testbed.Object{APIVersion: "v1", Kind: "Service", Name: "app"}, s.job, "", testbed.AverageValue("100m")))
		staysAtMaximum(s)
	}},
}

func staysAtMaximum(s *stage) {
	s.reaches(maxSize)
	s.outlastWindows()
	for _, w := range s.workloads {
		if sizes := w.sizes(); !slices.IsSorted(sizes) {
			s.t.Errorf("%s went through the sizes %v, but should only grow", w.Namespace, sizes)
		}
	}
}

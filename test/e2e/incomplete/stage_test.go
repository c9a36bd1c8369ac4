//go:build e2e

package incomplete_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/test/testbed"
)

// stage is a scenario under way: its servers, its services and its two workloads.
type stage struct {
	scenario
	t       *testing.T
	scraper *testbed.Scraper
	relay   *testbed.Relay

	services  []*service
	workloads []workload
}

type workload struct {
	*testbed.Workload
	window time.Duration
	sizes  func() []int32
}

// newStage starts the scenario's own server, and its workloads at the full size, as yet without HPAs.
func newStage(t *testing.T, row scenario) *stage {
	ctx := t.Context()
	s := &stage{scenario: row, t: t, scraper: cmp.Or(scrapers[row.job], shared), relay: relays[row.job]}
	if s.scraper != shared {
		must(t, s.scraper.Start(ctx))
		t.Cleanup(s.scraper.Kill)
	}
	// Only an AverageValue target of the whole load can do without ready pods, which cost time.
	pending := row.metric != podRate && row.metric != huge
	for _, window := range []time.Duration{shortWindow, longWindow} {
		w, err := cluster.Deploy(ctx, testbed.WorkloadSpec{Namespace: row.job + "-" + window.String(), Name: "app", Replicas: fullSize, Pending: pending})
		must(t, err)
		sizes, err := w.RecordSizes(ctx)
		must(t, err)
		s.workloads = append(s.workloads, workload{w, window, sizes})
		t.Cleanup(func() { t.Logf("sizes with a window of %s: %v", window, sizes()) })
	}
	return s
}

// target starts an exporter that is scraped under the scenario's job until the test ends.
func (s *stage) target(labels map[string]string) *testbed.Exporter {
	all := map[string]string{"job": s.job}
	maps.Copy(all, labels)
	exporter := bed.Exporter()
	s.scraper.Discover(exporter, all)
	s.t.Cleanup(func() { s.scraper.Forget(exporter) })
	return exporter
}

// every repeats a step until the test ends.
func (s *stage) every(period time.Duration, step func()) {
	var running sync.WaitGroup
	s.t.Cleanup(running.Wait)
	running.Go(func() {
		for s.t.Context().Err() == nil {
			step()
			time.Sleep(period)
		}
	})
}

func (s *stage) eventually(check func(context.Context) error) {
	s.t.Helper()
	must(s.t, testbed.Eventually(s.t.Context(), check))
}

// autoscale waits until the full load is served, and then puts the workloads under their HPAs.
func (s *stage) autoscale(policies ...autoscalingv2.HPAScalingPolicy) {
	s.t.Helper()
	s.servesExactly(fullLoad)
	s.createHPAs(s.metricSpec(), policies...)
	for _, w := range s.workloads {
		must(s.t, w.WaitForActive(s.t.Context()))
	}
}

func (s *stage) metricSpec() autoscalingv2.MetricSpec {
	if s.metric == podRate {
		return testbed.PodsMetric(s.job, "", testbed.AverageValue("100"))
	}
	return testbed.ExternalMetric(s.job, "", testbed.AverageValue("100"))
}

const maxSize = 14

func (s *stage) createHPAs(metric autoscalingv2.MetricSpec, policies ...autoscalingv2.HPAScalingPolicy) {
	s.t.Helper()
	for _, w := range s.workloads {
		hpa := testbed.WorkloadSpec{Namespace: w.Namespace, Name: w.Name, MaxReplicas: maxSize, Metrics: []autoscalingv2.MetricSpec{metric}}.HPA()
		hpa.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{
			ScaleDown: &autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: new(int32(w.window.Seconds())), Policies: policies},
		}
		_, err := cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(w.Namespace).Create(s.t.Context(), hpa, metav1.CreateOptions{})
		must(s.t, err)
		s.t.Cleanup(func() { must(s.t, w.DeleteHPA(context.Background())) })
	}
}

// ask reads the metric as a workload's HPA does, and adds up the items.
func (s *stage) ask(ctx context.Context, w workload) (total float64, atLeast bool, err error) {
	path := testbed.ExternalV1beta1.Path() + "/namespaces/" + w.Namespace + "/" + s.job
	if s.metric == podRate {
		path = testbed.CustomV1beta2.Path() + "/namespaces/" + w.Namespace + "/pods/*/" + s.job
	}
	body, err := cluster.HPA.Get(ctx, path)
	if err != nil {
		return 0, false, err
	}
	var list struct {
		Items []struct{ Value resource.Quantity }
	}
	err = json.Unmarshal(body, &list)
	for _, item := range list.Items {
		total += item.Value.AsApproximateFloat64()
	}
	return total, strings.Contains(string(body), `"plumbline/at-least":"true"`), err
}

// servesExactly waits until the load is served to within a twentieth, and not as a lower bound.
func (s *stage) servesExactly(load float64) {
	s.t.Helper()
	for _, w := range s.workloads {
		s.eventually(func(ctx context.Context) error {
			got, atLeast, err := s.ask(ctx, w)
			if err == nil && (atLeast || math.Abs(got-load) > load/20) {
				err = fmt.Errorf("%s is served %v, as a lower bound: %t; want exactly %v", w.Namespace, got, atLeast, load)
			}
			return err
		})
	}
}

// bareQueryDips waits until a query that is sent to Prometheus as it is would
// shrink the workloads. That shows the scenario to be a real danger.
func (s *stage) bareQueryDips(query string) {
	s.t.Helper()
	server := shared
	if s.route == ownServer {
		server = s.scraper
	}
	client, err := api.NewClient(api.Config{Address: server.URL})
	must(s.t, err)
	query = fmt.Sprintf("(%s) < %v", strings.ReplaceAll(query, "JOB", s.job), 0.8*fullLoad)
	s.eventually(func(ctx context.Context) error {
		result, _, _, err := promv1.NewAPI(client).Query(ctx, query, time.Time{})
		if vector, _ := result.(model.Vector); err == nil && len(vector) == 0 {
			err = fmt.Errorf("%s is empty", query)
		}
		return err
	})
}

// outlastWindows waits until both HPAs have had the time to act on what they are now served.
func (s *stage) outlastWindows() {
	s.t.Helper()
	time.Sleep(longWindow)
	for _, w := range s.workloads {
		must(s.t, w.WaitForSyncs(s.t.Context(), 1))
	}
}

// neverBelow checks all the sizes that the workloads have had so far.
func (s *stage) neverBelow(size int32) {
	s.t.Helper()
	for _, w := range s.workloads {
		if sizes := w.sizes(); slices.Min(sizes) < size {
			s.t.Fatalf("%s went through the sizes %v, but its load needs %d", w.Namespace, sizes, size)
		}
	}
}

// reaches waits until both workloads have this size.
func (s *stage) reaches(size int32) {
	s.t.Helper()
	for _, w := range s.workloads {
		must(s.t, w.WaitForReplicas(s.t.Context(), size))
	}
}

//go:build e2e

// Package hpa_test shows the real HPA controller scaling on Plumbline's
// answers, and holding on its errors.
//
// The tests share one control plane, Prometheus and adapter. Each adds its own
// metrics to the adapter's configuration and works in its own namespaces.
// Those that would disturb the others do not call t.Parallel, and so run alone.
package hpa_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/testbed"
)

var (
	cluster    *testbed.Cluster
	prometheus *testbed.TSDB
	feeder     *testbed.Feeder
	adapter    *testbed.Adapter

	must = testbed.Must
)

func TestMain(m *testing.M) {
	testbed.Main(m, func(ctx context.Context, bed *testbed.Bed) (err error) {
		if cluster, err = bed.Cluster(ctx); err != nil {
			return err
		}
		if prometheus, err = bed.Prometheus(ctx); err != nil {
			return err
		}
		feeder = prometheus.Feed(time.Second)
		adapter, err = cluster.Adapter(ctx, testbed.AdapterOptions{
			Config:          shared.render(),
			WatchConfigMaps: true,
			Resources:       []string{"pods", "services", "namespaces", "queues.example.com"},
		})
		return err
	})
}

// fragment is one test's part of the configuration: items of the two lists,
// as YAML that is not indented. Its names must be unique in the package.
type fragment struct{ backends, metrics string }

// configuration is the shared adapter's file, made of fragments.
type configuration struct {
	sync.Mutex
	fragments map[string]fragment
	revision  int
}

var shared = configuration{fragments: map[string]fragment{}}

func (c *configuration) render() string {
	all := fragment{
		backends: fmt.Sprintf("- {name: prom, prometheus: {url: %q, timeout: 20s}, defaults: {cacheFor: 1s}}\n", prometheus.URL),
		metrics:  fmt.Sprintf("- {name: revision, prometheus: {query: vector(%d)}}\n", c.revision),
	}
	for _, test := range slices.Sorted(maps.Keys(c.fragments)) {
		all.backends += c.fragments[test].backends + "\n"
		all.metrics += c.fragments[test].metrics + "\n"
	}
	return "apiVersion: plumbline/v1\nbackends:\n" + all.backends + "metrics:\n" + all.metrics
}

// configure sets the test's fragment, and waits until the adapter has loaded it.
func configure(t *testing.T, f fragment) {
	t.Helper()
	t.Cleanup(func() {
		shared.Lock()
		defer shared.Unlock()
		delete(shared.fragments, t.Name())
	})
	shared.Lock()
	shared.fragments[t.Name()] = f
	shared.revision++
	want := shared.revision
	err := adapter.SetConfig(shared.render())
	shared.Unlock()
	must(t, err)

	eventually(t, func() error {
		got, err := cluster.HPA.External("default", "revision", "")
		if err == nil && got < float64(want) {
			return fmt.Errorf("the adapter serves revision %v of its configuration, want %d", got, want)
		}
		return err
	})
}

var namespaces atomic.Int32

// namespace creates a namespace that no other test, or run of this one, uses.
func namespace(t *testing.T, prefix string) string {
	t.Helper()
	name := fmt.Sprintf("%s-%03d", prefix, namespaces.Add(1))
	must(t, cluster.Namespace(t.Context(), name))
	return name
}

// deploy creates a workload whose HPA is deleted when the test ends.
func deploy(t *testing.T, spec testbed.WorkloadSpec, metrics ...autoscalingv2.MetricSpec) *testbed.Workload {
	t.Helper()
	spec.Metrics = metrics
	w, err := cluster.Deploy(t.Context(), spec)
	must(t, err)
	if len(metrics) > 0 {
		t.Cleanup(func() { must(t, w.DeleteHPA(context.Background())) })
	}
	return w
}

// holdsWith waits until the HPA shows the reason and the texts, and checks that
// it then leaves the workload alone for longer than it would take to scale down.
// It returns the HPA's message.
func holdsWith(t *testing.T, w *testbed.Workload, replicas int32, reason backends.Reason, texts ...string) string {
	t.Helper()
	message, err := w.WaitForFailure(t.Context(), append(texts, string(reason)+": ")...)
	must(t, err)
	t.Log(message)
	must(t, w.Holds(t.Context(), replicas, 5))
	return message
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), func(context.Context) error { return check() }))
}

// answer is what a request for an external metric should give: a value, or a
// reason with texts in its message.
type answer struct {
	value  float64
	reason backends.Reason
	texts  []string
}

func value(v float64) answer { return answer{value: v} }

func refusal(reason backends.Reason, texts ...string) answer {
	return answer{reason: reason, texts: texts}
}

func (want answer) compare(got float64, err error) error {
	switch {
	case want.reason == "" && (err != nil || got != want.value):
		return fmt.Errorf("got %v, error %w; want %v", got, err, want.value)
	case want.reason == "":
		return nil
	case err == nil:
		return fmt.Errorf("got %v, want %s", got, want.reason)
	case !strings.HasPrefix(err.Error(), string(want.reason)+": "):
		return fmt.Errorf("got %w; want %s", err, want.reason)
	}
	for _, text := range want.texts {
		if !strings.Contains(err.Error(), text) {
			return fmt.Errorf("got %w; want it to say %q", err, text)
		}
	}
	return nil
}

// awaitAnswer asks as the HPA does until it gets the answer, and returns its
// message, which is empty for a value.
func awaitAnswer(t *testing.T, namespace, metric, selector string, want answer) (message string) {
	t.Helper()
	eventually(t, func() error {
		got, err := cluster.HPA.External(namespace, metric, selector)
		if message = ""; err != nil {
			message = err.Error()
		}
		if err := want.compare(got, err); err != nil {
			return fmt.Errorf("%s{%s} in %s: %w", metric, selector, namespace, err)
		}
		return nil
	})
	return message
}

// series writes a series of a namespace, with further labels as PromQL writes them.
func series(name, namespace string, labels ...string) string {
	return fmt.Sprintf("%s{%s}", name, strings.Join(append(labels, fmt.Sprintf("namespace=%q", namespace)), ","))
}

//go:build e2e

package hpa_test

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/testbed"
)

func TestScalesOnPrometheusWithASelectorAndCapitals(t *testing.T) {
	t.Parallel()
	ctx, ns := t.Context(), namespace(t, "scale")
	orders := series("queue_messages", ns, `queue="orders"`)
	feeder.Set(orders, 60)
	feeder.Set(series("queue_messages", ns, `queue="mail"`), 5000)
	feeder.Set(series("queue_messages", "elsewhere", `queue="orders"`), 5000)
	configure(t, fragment{metrics: `
- name: QueueDepth
  prometheus:
    query: sum(queue_messages{namespace="<<namespace>>", queue="<<queue>>"})`})

	w := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "worker"},
		testbed.ExternalMetric("QueueDepth", "queue=orders", testbed.AverageValue("10")))
	must(t, w.WaitForReplicas(ctx, 6))
	must(t, w.Holds(ctx, 6, 3))

	feeder.Set(orders, 20)
	must(t, w.WaitForReplicas(ctx, 2))
}

func TestHoldsWhilePrometheusIsDown(t *testing.T) {
	t.Parallel()
	ctx, ns, doomed := t.Context(), namespace(t, "outage"), namespace(t, "doomed")
	db := testbed.StartPrometheus(t)
	feed := db.Feed(time.Second)
	feed.Set("jobs", 40)
	configure(t, fragment{
		backends: fmt.Sprintf(`- {name: outage, prometheus: {url: %q}}`, db.URL),
		metrics:  `- {name: outage-jobs, backend: outage, prometheus: {query: jobs}}`,
	})
	w := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "worker"},
		testbed.ExternalMetric("outage-jobs", "", testbed.AverageValue("10")))
	must(t, w.WaitForReplicas(ctx, 4))

	must(t, db.Stop())
	holdsWith(t, w, 4, backends.BackendUnavailable, "refused")

	// The namespace controller stops at any API whose discovery fails.
	must(t, cluster.Client.CoreV1().Namespaces().Delete(ctx, doomed, metav1.DeleteOptions{}))
	eventually(t, func() error {
		for _, api := range []testbed.API{testbed.ExternalV1beta1, testbed.CustomV1beta1, testbed.CustomV1beta2} {
			must(t, cluster.Available(ctx, api))
			_, err := cluster.Get(ctx, api.Path())
			must(t, err)
		}
		if _, err := cluster.Client.CoreV1().Namespaces().Get(ctx, doomed, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.New("the namespace is still there")
		}
		return nil
	})
	must(t, w.Holds(ctx, 4, 1))

	feed.Set("jobs", 20)
	must(t, db.Start(ctx))
	must(t, w.WaitForReplicas(ctx, 2))
	must(t, w.WaitForActive(ctx))
}

func TestAnInvalidQueryHarmsNoOtherMetric(t *testing.T) {
	t.Parallel()
	ns := namespace(t, "invalid")
	feeder.Set(series("tasks", ns), 30)
	configure(t, fragment{metrics: `
- {name: broken-rate, prometheus: {query: rate()}}
- {name: sound-tasks, prometheus: {query: 'tasks{namespace="<<namespace>>"}'}}`})

	broken := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "broken", Replicas: 3},
		testbed.ExternalMetric("broken-rate", "", testbed.AverageValue("10")))
	sound := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "sound"},
		testbed.ExternalMetric("sound-tasks", "", testbed.AverageValue("10")))

	const parserMessage = `expected 1 argument(s) in call to "rate", got 0`
	holdsWith(t, broken, 3, backends.InvalidConfig, parserMessage)
	must(t, broken.WaitForEvent(t.Context(), "InvalidConfig", parserMessage))
	must(t, sound.WaitForReplicas(t.Context(), 3))
}

// Served as a number, each of these would move the workload.
func TestHoldsOnANumberThatCannotBeTrusted(t *testing.T) {
	t.Parallel()
	ns := namespace(t, "untrusted")
	feeder.Set(series("ratio", ns), math.NaN())
	feeder.Set(series("lag", ns), -1)
	feeder.Set(series("bytes", ns), 1e17)
	feeder.Set(series("sessions", ns, `replica="a"`), 50)
	feeder.Set(series("sessions", ns, `replica="b"`), 50)
	must(t, feeder.Flush(t.Context()))
	now := time.Now()
	must(t, prometheus.Write(t.Context(), testbed.Span(series("backlog", ns), now.Add(-5*time.Minute), now.Add(-20*time.Second), 10*time.Second, 1, 0)...))
	configure(t, fragment{metrics: `
- {name: untrusted-nan, prometheus: {query: 'ratio{namespace="<<namespace>>"}'}}
- {name: untrusted-negative, prometheus: {query: 'lag{namespace="<<namespace>>"}'}}
- {name: untrusted-huge, prometheus: {query: 'bytes{namespace="<<namespace>>"}'}}
- {name: untrusted-twice, prometheus: {query: 'sessions{namespace="<<namespace>>"}'}}
- {name: untrusted-typo, prometheus: {query: 'sum(sesions{namespace="<<namespace>>"})'}}
- {name: untrusted-stopped, maxAge: 15s, prometheus: {query: 'sum(backlog{namespace="<<namespace>>"}) or vector(0)'}}
- {name: untrusted-unfiltered, prometheus: {query: 'sum(sessions{namespace="<<namespace>>"})'}}`})

	for _, test := range []struct {
		name, metric, selector string
		want                   answer
	}{
		{"NaN", "untrusted-nan", "", refusal(backends.NotANumber)},
		{"a negative value", "untrusted-negative", "", refusal(backends.OutOfRange, "clamp_min")},
		{"a value that would overflow the HPA", "untrusted-huge", "", refusal(backends.OutOfRange)},
		{"two series for one number", "untrusted-twice", "", refusal(backends.AmbiguousSeries, "replica")},
		{"a misspelled series", "untrusted-typo", "", refusal(backends.NoData, "sessions")},
		{"an exporter that stopped, behind or vector(0)", "untrusted-stopped", "", refusal(backends.Stale, "backlog")},
		{"a selector that the query cannot apply", "untrusted-unfiltered", "replica=a", refusal(backends.BadSelector, "replica")},
		{"a misspelled metric", "untrusted-nann", "", refusal(backends.NotConfigured, "untrusted-nan")},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			w := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: test.metric, Replicas: 3},
				testbed.ExternalMetric(test.metric, test.selector, testbed.AverageValue("10")))
			holdsWith(t, w, 3, test.want.reason, test.want.texts...)
		})
	}
}

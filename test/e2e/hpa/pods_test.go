//go:build e2e

package hpa_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/metrics/pkg/client/custom_metrics"

	"github.com/plumbline/plumbline/test/testbed"
)

// podValues reads a Pods metric with the HPA's client and account, over protobuf.
func podValues(api testbed.API, w *testbed.Workload, metric string, metricLabels labels.Set) (map[string]float64, error) {
	config := rest.CopyConfig(cluster.HPA.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	pod := schema.GroupVersionKind{Version: "v1", Kind: "Pod"}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{pod.GroupVersion()})
	mapper.Add(pod, meta.RESTScopeNamespace)
	client, err := custom_metrics.NewForVersionForConfig(config, mapper, schema.GroupVersion{Group: api.Group, Version: api.Version})
	if err != nil {
		return nil, err
	}
	list, err := client.NamespacedMetrics(w.Namespace).GetForObjects(pod.GroupKind(), labels.Set{"app": w.Name}.AsSelector(), metric, metricLabels.AsSelector())
	if err != nil {
		return nil, err
	}
	values := map[string]float64{}
	for _, item := range list.Items {
		values[item.DescribedObject.Name] += float64(item.Value.MilliValue()) / 1000
	}
	return values, nil
}

func awaitPodValues(t *testing.T, api testbed.API, w *testbed.Workload, metric string, metricLabels labels.Set, want map[string]float64) {
	t.Helper()
	eventually(t, func() error {
		got, err := podValues(api, w, metric, metricLabels)
		if diff := cmp.Diff(want, got); err == nil && diff != "" {
			return fmt.Errorf("%s has %d pods, want %d (-want +got):\n%.2000s", metric, len(got), len(want), diff)
		}
		return err
	})
}

func pods(t *testing.T, w *testbed.Workload) []string {
	t.Helper()
	names, err := w.Pods(t.Context())
	must(t, err)
	return names
}

func podLabel(name string) string { return fmt.Sprintf("pod=%q", name) }

func TestBothVersionsOfTheCustomAPI(t *testing.T) {
	t.Parallel()
	ns := namespace(t, "versions")
	w := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "web", Replicas: 2})
	names := pods(t, w)
	want := map[string]float64{names[0]: 0.25, names[1]: 7}
	for name, v := range want {
		feeder.Set(series("in_flight", ns, podLabel(name), `method="GET"`), v)
		feeder.Set(series("in_flight", ns, podLabel(name), `method="POST"`), 500)
	}
	configure(t, fragment{metrics: `
- name: InFlight
  object: {resource: pods, label: pod}
  prometheus:
    query: sum by (pod) (in_flight{namespace="<<namespace>>"})
    filters: [method]`})

	for _, api := range []testbed.API{testbed.CustomV1beta1, testbed.CustomV1beta2} {
		t.Run(api.Version, func(t *testing.T) {
			awaitPodValues(t, api, w, "InFlight", labels.Set{"method": "GET"}, want)
		})
	}
}

// Creating these pods would starve the other tests of the controllers, so this runs alone.
func TestPodsMetricFor1500Pods(t *testing.T) {
	ctx, ns := t.Context(), namespace(t, "crowd")
	victoria := testbed.StartVictoriaMetrics(t)
	feeders := map[string]*testbed.Feeder{
		"load-prometheus": prometheus.Feed(10 * time.Second),
		"load-victoria":   victoria.Feed(10 * time.Second),
	}
	for _, f := range feeders {
		defer f.Stop()
	}
	set := func(namespace, pod string, v float64) {
		for _, f := range feeders {
			f.Set(series("load", namespace, podLabel(pod)), v)
		}
	}
	configure(t, fragment{
		backends: fmt.Sprintf(`- {name: victoria, prometheus: {url: %q, timeout: 20s}}`, victoria.URL),
		metrics: `
- name: load-prometheus
  cacheFor: 5s
  object: {resource: pods, label: pod}
  prometheus: {query: 'sum by (pod) (load{namespace="<<namespace>>"})'}
- name: load-victoria
  backend: victoria
  object: {resource: pods, label: pod}
  prometheus: {query: 'sum by (pod) (load{namespace="<<namespace>>"})'}`,
	})

	spec := testbed.WorkloadSpec{Namespace: ns, Name: "web", Replicas: 1500, MaxReplicas: 1520, Pending: true}
	w := deploy(t, spec)
	neighbour := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "web-canary", Replicas: 2})

	// Any one of the pods that do not belong would multiply the average.
	const intruder = 1e6
	for _, name := range pods(t, w)[:3] {
		must(t, cluster.Client.CoreV1().Pods(ns).Delete(ctx, name, metav1.DeleteOptions{}))
		set(ns, name, intruder)
	}
	for _, name := range pods(t, neighbour) {
		set(ns, name, intruder)
	}
	var names []string
	eventually(t, func() error {
		if names = pods(t, w); len(names) != 1500 {
			return fmt.Errorf("%d pods, want the deleted ones replaced", len(names))
		}
		return nil
	})
	want := map[string]float64{}
	for i, name := range names {
		want[name] = float64(9 + i%3)
		set(ns, name, want[name])
		set(ns+"-twin", name, intruder)
	}
	for metric, f := range feeders {
		must(t, f.Flush(ctx))
		awaitPodValues(t, testbed.CustomV1beta2, w, metric, nil, want)
	}

	// The HPA leaves Pending pods out of its average.
	var kubelets errgroup.Group
	kubelets.SetLimit(16)
	for _, name := range names {
		kubelets.Go(func() error { return cluster.MarkRunning(ctx, ns, name) })
	}
	must(t, kubelets.Wait())
	for metric := range feeders {
		spec.Metrics = append(spec.Metrics, testbed.PodsMetric(metric, "", testbed.AverageValue("10")))
	}
	_, err := cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(ns).Create(ctx, spec.HPA(), metav1.CreateOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, w.DeleteHPA(context.Background())) })
	eventually(t, func() error {
		hpa, err := w.HPA(ctx)
		must(t, err)
		var averages []string
		for _, metric := range hpa.Status.CurrentMetrics {
			if metric.Pods != nil {
				averages = append(averages, metric.Pods.Current.AverageValue.String())
			}
		}
		if !cmp.Equal(averages, []string{"10", "10"}) {
			return fmt.Errorf("the HPA's averages are %v, want 10 from each backend; its conditions are %v", averages, hpa.Status.Conditions)
		}
		return nil
	})
	must(t, w.Holds(ctx, 1500, 2))

	for _, name := range names {
		set(ns, name, 20)
	}
	for _, f := range feeders {
		must(t, f.Flush(ctx))
	}
	must(t, w.WaitForReplicas(ctx, 1520))
}

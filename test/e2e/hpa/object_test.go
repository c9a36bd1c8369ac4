//go:build e2e

package hpa_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/testbed"
)

// An error rate has no series while nothing fails, and one failing metric is
// enough to keep an HPA from scaling down.
func TestTheStuckScaleDown(t *testing.T) {
	t.Parallel()
	ctx, ns, now := t.Context(), namespace(t, "stuck"), time.Now()
	must(t, cluster.Apply(ctx, "/api/v1/namespaces/"+ns+"/services/shop",
		`{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {ports: [{port: 80}]}}`))
	busy, requests := series("busy_workers", ns, `service="shop"`), series("requests_total", ns, `service="shop"`, `code="200"`)
	must(t, prometheus.Write(ctx, testbed.Span(busy, now.Add(-10*time.Minute), now, 15*time.Second, 30, 0)...))
	feeder.Set(busy, 30)
	feeder.SetRate(requests, 100)
	feeder.Set(series("up", ns, `service="shop"`, `pod="a"`), 1)
	feeder.Set(series("up", ns, `service="shop"`, `pod="b"`), 1)
	must(t, feeder.Flush(ctx))

	const metrics = `
- name: busy-workers
  object: {resource: services}
  prometheus:
    query: avg_over_time(busy_workers{namespace="<<namespace>>", service="<<name>>"}[10m])
- name: gateway-errors-per-pod
  object: {resource: services}
  prometheus:
    query: >-
      sum(rate(requests_total{namespace="<<namespace>>", service="<<name>>", code=~"502|503"}[2m]))
      / count(up{namespace="<<namespace>>", service="<<name>>"})`
	configure(t, fragment{metrics: metrics})
	shop := testbed.Object{APIVersion: "v1", Kind: "Service", Name: "shop"}
	w := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "shop", Replicas: 8, MaxReplicas: 8},
		testbed.ObjectMetric(shop, "busy-workers", "", testbed.AverageValue("10")),
		testbed.ObjectMetric(shop, "gateway-errors-per-pod", "", testbed.Value("1")))

	t.Log("by default it stays at its maximum, and the error names the fix")
	holdsWith(t, w, 8, backends.NoData, "onEmpty: zero", "zeroIf")

	t.Log("with the fix it scales down")
	configure(t, fragment{metrics: metrics + `
  onEmpty: zero
  zeroIf: requests_total{namespace="<<namespace>>", service="<<name>>"}`})
	must(t, w.WaitForReplicas(ctx, 3))

	t.Log("once the request counter is no longer scraped, it holds again")
	feeder.End(requests)
	eventually(t, func() error {
		_, err := cluster.HPA.Get(ctx, testbed.CustomV1beta2.Path()+"/namespaces/"+ns+"/services/shop/gateway-errors-per-pod")
		return refusal(backends.NoData).compare(0, err)
	})
	// Only with room to scale down does holding show. A sync begun before the failure ends first.
	must(t, w.Holds(ctx, 3, 1))
	must(t, w.Scale(ctx, 8))
	holdsWith(t, w, 8, backends.NoData, "zeroIf proof failed")

	t.Log("and it resumes with the scraping")
	feeder.SetRate(requests, 100)
	must(t, w.WaitForReplicas(ctx, 3))
}

const queueCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`

func TestObjectMetricOnACRDInstalledLater(t *testing.T) {
	t.Parallel()
	ctx, ns := t.Context(), namespace(t, "crd")
	feeder.Set(series("queue_length", ns, `queue="orders"`), 40)
	feeder.Set(series("queue_length", ns, `queue="mail"`), 900)
	configure(t, fragment{metrics: `
- name: queue-length
  object: {resource: queues.example.com, label: queue}
  prometheus:
    query: queue_length{namespace="<<namespace>>"}`})

	// Asking now lets the adapter learn, wrongly for later, that there is no such resource.
	if body, err := cluster.HPA.Get(ctx, testbed.CustomV1beta2.Path()+"/namespaces/"+ns+"/queues.example.com/orders/queue-length"); err == nil {
		t.Fatalf("a queue that does not exist has a value: %s", body)
	}

	must(t, cluster.Apply(ctx, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/queues.example.com", queueCRD))
	for _, name := range []string{"orders", "mail"} {
		eventually(t, func() error {
			return cluster.Apply(ctx, "/apis/example.com/v1/namespaces/"+ns+"/queues/"+name,
				fmt.Sprintf(`{apiVersion: example.com/v1, kind: Queue, metadata: {name: %s}}`, name))
		})
	}
	orders := testbed.Object{APIVersion: "example.com/v1", Kind: "Queue", Name: "orders"}
	w := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "worker"},
		testbed.ObjectMetric(orders, "queue-length", "", testbed.AverageValue("10")))
	must(t, w.WaitForReplicas(ctx, 4))
	must(t, w.Holds(ctx, 4, 2))
}

// This test replaces the adapter, so it runs alone.
func TestExternalMetricsWithoutTheExternalAPI(t *testing.T) {
	ctx, ns := t.Context(), namespace(t, "beside")
	feeder.Set(series("uploads", ns, `kind="video"`), 30)
	feeder.Set(series("uploads", ns, `kind="photo"`), 900)

	t.Cleanup(func() { must(t, adapter.Register(context.Background())) })
	must(t, adapter.Unregister(ctx))
	customOnly, err := cluster.Adapter(ctx, testbed.AdapterOptions{
		Flags: []string{"--apis=custom"},
		APIs:  []testbed.API{testbed.CustomV1beta1, testbed.CustomV1beta2},
		Config: fmt.Sprintf(`
apiVersion: plumbline/v1
backends: [{name: prom, prometheus: {url: %q}}]
metrics:
  - name: uploads
    prometheus:
      query: uploads{namespace="<<namespace>>", kind="<<kind>>"}`, prometheus.URL),
	})
	must(t, err)
	t.Cleanup(func() { must(t, customOnly.Stop()) })

	if code, body := get(t, customOnly.Direct(cluster.Identity), testbed.ExternalV1beta1.Path()); code != http.StatusNotFound {
		t.Errorf("the external API answered %d: %s", code, body)
	}
	w := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "encoder"},
		testbed.ObjectMetric(testbed.Object{APIVersion: "v1", Kind: "Namespace", Name: ns}, "uploads", "kind=video", testbed.AverageValue("10")))
	must(t, w.WaitForReplicas(ctx, 3))
	must(t, w.Holds(ctx, 3, 2))
}

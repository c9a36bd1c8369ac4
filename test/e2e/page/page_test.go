//go:build e2e

// Package page_test shows the debug page to a real browser.
package page_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/adapter/debug"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

const metrics = `
  - name: queue-depth
    prometheus: {query: 'sum(queue_messages{namespace="<<namespace>>", queue="<<queue>>"})'}
  - name: gateway-errors
    prometheus: {query: 'sum(rate(requests_total{code=~"502|503"}[2m]))'}
    onEmpty: zero
    zeroIf: requests_total
  - name: checkout-latency
    prometheus: {query: 'max(checkout_seconds)'}
  - name: shop-memory
    cloudwatch: {namespace: ContainerInsights, metricName: pod_memory_utilization, dimensions: {PodName: shop}, stat: Average, unit: Count}
  - name: worker-backlog
    prometheus: {query: 'sum(worker_backlog)'}
  - name: heap-bytes
    namespaces: [shop]
    object: {resource: pods, label: pod}
    prometheus: {query: 'sum by (pod) (heap_bytes)'}
  - name: nightly-jobs
    prometheus: {query: 'sum(jobs{name="</pre><img src=x>"})'}
`

// shop is a cluster with 30 pods, and an HPA for each queue.
type shop struct{ adapter.Cluster }

func (shop) Resource(context.Context, string) (cluster.Resource, error) {
	return cluster.Resource{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "pods"}, Kind: "Pod", Namespaced: true}, nil
}

func (shop) Objects(context.Context, cluster.Resource, string, labels.Selector) (pods []string, _ error) {
	for i := range 30 {
		pods = append(pods, fmt.Sprintf("web-7d9c5b6f48-%05d", i))
	}
	return pods, nil
}

func (shop) Readers(_ context.Context, question autoscaler.Question) ([]autoscaler.Reader, error) {
	if question.Metric != "queue-depth" {
		return nil, nil
	}
	return []autoscaler.Reader{{
		HPA: "worker", MaxReplicas: 50, Type: autoscaler.External, TargetType: "AverageValue", Target: 30, Size: autoscaler.Size{Replicas: 10},
	}}, nil
}

// recording has the page's responses at one time, by their URI.
type recording map[string]*httptest.ResponseRecorder

// tenMinutes runs a shop for that long on a fake clock, and records the page. It does so again a poll
// later, when one more metric is failing.
func tenMinutes(t *testing.T, paths ...string) (before, after recording) {
	before, after = recording{}, recording{}
	today := time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(today))
		r := rig.New(t, adapter.Options{Cluster: shop{}})
		r.Define(metrics)
		r.CloudWatch.Generate(cwsim.Metric{
			Namespace: "ContainerInsights", Name: "pod_memory_utilization", Dimensions: map[string]string{"PodName": "shop"}, Unit: "Percent",
		}, cwsim.Constant(61))
		r.Prometheus.SetCounter(`requests_total{code="200"}`, 40)
		pods, _ := shop{}.Objects(t.Context(), cluster.Resource{}, "", nil)
		for _, pod := range pods {
			r.Prometheus.SetGauge(fmt.Sprintf(`heap_bytes{pod=%q}`, pod), 123456789012)
		}
		r.Prometheus.SetGauge(fmt.Sprintf(`heap_bytes{pod=%q}`, pods[27]), math.NaN())
		for i := range 41 {
			orders, refunds := math.Round(400+300*math.Sin(float64(i)/4)), float64(i/3)
			if i > 14 && i < 21 {
				orders = math.NaN()
			} else if i == 40 {
				refunds = math.NaN()
			}
			r.Prometheus.SetGauge(`queue_messages{namespace="shop", queue="orders"}`, orders)
			r.Prometheus.SetGauge(`queue_messages{namespace="shop", queue="refunds"}`, refunds)
			r.Prometheus.SetGauge("checkout_seconds", 0.25+float64(i%5)/50)
			if i < 22 {
				r.Prometheus.SetGauge("worker_backlog", float64(100+20*i))
			} else {
				r.Prometheus.Stop("worker_backlog")
			}
			time.Sleep(rig.Period - time.Second)
			r.External("queue-depth", "queue=orders")
			r.External("queue-depth", "queue=refunds")
			for _, metric := range []string{"gateway-errors", "checkout-latency", "shop-memory", "worker-backlog"} {
				r.External(metric, "")
			}
			r.Engine.Answer(t.Context(), adapter.Request{Namespace: rig.Namespace, Metric: "heap-bytes", Resource: "pods"})
			time.Sleep(time.Second)
			if into := map[int]recording{39: before, 40: after}[i]; into != nil {
				for _, path := range append(paths, "/style.css", "/page.js") {
					into[path] = httptest.NewRecorder()
					debug.Handler(r.Engine).ServeHTTP(into[path], httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil))
				}
			}
		}
	})
	return before, after
}

func TestThePageInChromium(t *testing.T) {
	const (
		orders = `[...document.querySelectorAll(".query")].find(row => row.innerText.includes("queue=orders"))`
		counts = `document.querySelector(".counts span").textContent`
		lost   = `document.getElementById("lost").checkVisibility()`
		// refreshNow is what the page does when its tab comes to the front.
		refreshNow = `document.dispatchEvent(new Event("visibilitychange"))`
	)
	before, after := tenMinutes(t, "/", "/?q=queue")
	var current atomic.Pointer[recording]
	current.Store(&before)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		responses := current.Load()
		if responses == nil {
			panic(http.ErrAbortHandler)
		}
		response := (*responses)[r.URL.RequestURI()]
		if response == nil {
			t.Errorf("the browser asked for %s", r.URL)
			return
		}
		maps.Copy(w.Header(), response.Header())
		_, _ = w.Write(response.Body.Bytes())
	}))
	t.Cleanup(server.Close)
	b := startBrowser(t)

	for _, window := range []struct {
		width              int
		scheme, background string
	}{{1200, "light", "rgb(245, 246, 248)"}, {390, "dark", "rgb(17, 21, 26)"}, {320, "light", "rgb(245, 246, 248)"}} {
		t.Run(fmt.Sprintf("is readable at %d px", window.width), func(t *testing.T) {
			b.open(t, server.URL, window.width, window.scheme)
			b.run(t, orders+`.open = true`)
			b.screenshot(t, fmt.Sprint(window.width))
			b.run(t, `document.querySelectorAll("details").forEach(row => row.open = true)`)
			b.screenshot(t, fmt.Sprint(window.width, "-open"))
			b.want(t, `getComputedStyle(document.body).backgroundColor`, window.background)
			b.want(t, `document.documentElement.scrollWidth <= innerWidth`, "true")
			b.want(t, `[...document.querySelectorAll(".number, time")].filter(e => e.getBoundingClientRect().height > 30).map(e => e.textContent).join()`, "")
			b.want(t, orders+`.querySelector("figcaption").innerText.replaceAll("\n", "; ")`, "Value; Target of worker: 30 × 10 replicas now; NotANumber")
			b.run(t, `document.querySelectorAll("details").forEach(row => row.open = false)`)
		})
	}

	t.Run("updates by itself, and keeps the open row, its place and the selection", func(t *testing.T) {
		b.open(t, server.URL, 390, "light")
		b.want(t, counts, "2 failing")
		b.run(t, orders+`.open = true;`+orders+`.scrollIntoView(); scrollBy(0, -40); getSelection().selectAllChildren(`+orders+`.querySelector("pre"))`)
		const state = `[` + orders + `.open, Math.round(` + orders + `.getBoundingClientRect().top / 5), getSelection()].join()`
		was := b.run(t, state)
		current.Store(&after)
		b.await(t, counts, "3 failing")
		b.want(t, state, was)
		b.want(t, `document.querySelector(".query").innerText.includes("queue=refunds")`, "true")
	})

	t.Run("keeps users' text as text, and its script from making HTML", func(t *testing.T) {
		b.want(t, `document.images.length + " " + document.body.textContent.includes("</pre><img src=x>")`, "0 true")
		b.want(t, `try { document.body.innerHTML = "<b>" } catch (refusal) { refusal.name }`, "TypeError")
	})

	t.Run("searches as one types, and a reload keeps the search and the row", func(t *testing.T) {
		const state = `[document.querySelector("[name=q]").value, document.querySelectorAll(".query").length, ` + orders + `.open].join()`
		b.run(t, `{ const box = document.querySelector("[name=q]"); box.value = "queue"; box.dispatchEvent(new Event("input")) }`)
		b.await(t, state, "queue,2,true")
		b.run(t, `window.left = true; location.reload()`)
		b.await(t, `!window.left && document.readyState == "complete" && `+state, "queue,2,true")
	})

	t.Run("says when it has lost the adapter, and recovers", func(t *testing.T) {
		b.want(t, lost, "false")
		current.Store(nil)
		b.run(t, refreshNow)
		b.await(t, lost, "true")
		b.want(t, orders+`.open`, "true")
		b.screenshot(t, "lost")
		current.Store(&before)
		b.await(t, lost+` + " " + `+counts, "false 2 failing")
	})
}

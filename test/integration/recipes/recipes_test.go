// Package recipes_test asks each Prometheus example what its HPA would, over series as the
// exporters write them.
package recipes_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/rig"
)

// series are gauges, or rates of counters, by their text.
type series map[string]float64

func rabbit(node int, name, labels string) string {
	return fmt.Sprintf(`%s{namespace="rabbitmq", job="rabbitmq", instance="node-%d", %s}`, name, node, labels)
}

func queue(node int, name string) string {
	return rabbit(node, "rabbitmq_detailed_queue_messages", fmt.Sprintf(`vhost="/", queue=%q`, name))
}

func kafka(replica int, name string, partition int, labels string) string {
	return fmt.Sprintf(`kafka_%s{job="kafka-exporter", instance="exporter-%d", topic="orders", partition="%d", %s}`, name, replica, partition, labels)
}

func lag(replica, partition int) string {
	return kafka(replica, "consumergroup_lag", partition, `consumergroup="billing"`)
}

func nginx(controller int, name, labels string) string {
	return fmt.Sprintf(`%s{job="ingress-nginx-controller-metrics", instance="controller-%d", %s}`, name, controller, labels)
}

func ingress(controller int, namespace string) string {
	return nginx(controller, "nginx_ingress_controller_requests",
		fmt.Sprintf(`namespace="ingress-nginx", exported_namespace=%q, ingress="web", method="GET", status="200"`, namespace))
}

func web(pod int, name, labels string) string {
	return fmt.Sprintf(`%s{namespace="shop", job="web", pod="web-%d", instance="web-%[2]d", %[3]s}`, name, pod, labels)
}

func requests(pod, code int) string {
	return web(pod, "http_requests_total", fmt.Sprintf(`method="get", code="%d"`, code))
}

func TestRecipes(t *testing.T) {
	const ingressExists = `kube_ingress_info{namespace="shop", ingress="web"}`
	newest, oldest := kafka(0, "topic_partition_current_offset", 0, ""), kafka(0, "topic_partition_oldest_offset", 0, "")
	for _, test := range []struct {
		recipe, name string
		// The silent series stopped three minutes ago.
		live, silent series
		value        float64
		reason       backends.Reason
	}{
		{recipe: "rabbitmq-queue", name: "busy", live: series{queue(0, "orders"): 240, queue(1, "mail"): 7}, value: 240},
		{recipe: "rabbitmq-queue", name: "empty", live: series{queue(0, "orders"): 0}},
		{recipe: "rabbitmq-queue", name: "the leader is moving", live: series{queue(0, "orders"): 240, queue(1, "orders"): 238}, value: 240},
		{recipe: "rabbitmq-queue", name: "the leader is down, and another node is up",
			live: series{queue(1, "mail"): 7, rabbit(1, "up", ""): 1, rabbit(0, "up", ""): 0}, silent: series{queue(0, "orders"): 240}, reason: backends.Stale},
		{recipe: "rabbitmq-queue", name: "a misspelt queue", live: series{queue(0, "order"): 240}, reason: backends.NoData},

		{recipe: "kafka-lag", name: "two exporters", live: series{lag(0, 0): 900, lag(1, 0): 900, lag(0, 1): 100, lag(1, 1): 100}, value: 1000},
		{recipe: "kafka-lag", name: "caught up, and a partition has no offset", live: series{lag(0, 0): 0, lag(0, 1): -1, newest: 500, oldest: 20}},
		{recipe: "kafka-lag", name: "no offsets on an empty topic", live: series{newest: 500, oldest: 500}},
		{recipe: "kafka-lag", name: "no offsets while messages wait", live: series{newest: 500, oldest: 20}, reason: backends.NoData},
		{recipe: "kafka-lag", name: "the exporter has stopped", silent: series{lag(0, 0): 900, newest: 1000, oldest: 0}, reason: backends.Stale},

		{recipe: "ingress-nginx-requests", name: "busy", live: series{ingress(0, "shop"): 30, ingress(1, "shop"): 20, ingress(0, "blog"): 9}, value: 50},
		{recipe: "ingress-nginx-requests", name: "no request yet", live: series{ingress(0, "blog"): 9, nginx(0, "up", ""): 1, ingressExists: 1}},
		{recipe: "ingress-nginx-requests", name: "no such Ingress", live: series{ingress(0, "blog"): 9, nginx(0, "up", ""): 1}, reason: backends.NoData},
		{recipe: "ingress-nginx-requests", name: "one controller is down",
			live: series{ingress(0, "blog"): 9, nginx(0, "up", ""): 1, nginx(1, "up", ""): 0, ingressExists: 1}, reason: backends.NoData},
		{recipe: "ingress-nginx-requests", name: "scraped with honorLabels", live: series{
			nginx(0, "nginx_ingress_controller_requests", `namespace="shop", ingress="web"`): 30, nginx(0, "up", ""): 1, ingressExists: 1,
		}, reason: backends.DimensionMismatch},

		{recipe: "error-ratio", name: "failing", live: series{requests(0, 200): 95, requests(0, 503): 5}, value: 5},
		{recipe: "error-ratio", name: "healthy", live: series{requests(0, 200): 95, requests(0, 404): 5}},
		{recipe: "error-ratio", name: "no traffic", live: series{requests(0, 200): 0, requests(0, 503): 0}},
		{recipe: "error-ratio", name: "no longer scraped", silent: series{requests(0, 200): 95, requests(0, 503): 5}, reason: backends.Stale},

		{recipe: "requests-per-pod", name: "busy", live: series{requests(0, 200): 40, requests(0, 404): 2, requests(1, 200): 9}, value: 42},
		{recipe: "requests-per-pod", name: "no request yet", live: series{web(0, "up", ""): 1, requests(1, 200): 9}},
		{recipe: "requests-per-pod", name: "only another pod is up",
			live: series{web(0, "up", ""): 0, web(1, "up", ""): 1, requests(1, 200): 9}, reason: backends.NoData},
		{recipe: "requests-per-pod", name: "the service has no such counter", live: series{web(0, "up", ""): 1}, reason: backends.NoData},
	} {
		t.Run(test.recipe+"/"+test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rig.New(t, adapter.Options{})
				r.Load(strings.Replace(read(t, test.recipe, "config.yaml"), "http://prometheus.monitoring:9090", rig.PrometheusURL, 1))
				scrape(r, test.live)
				scrape(r, test.silent)
				for text := range test.silent {
					r.Prometheus.Stop(text)
				}
				time.Sleep(3 * time.Minute)

				got := r.Engine.Answer(t.Context(), requestOf(t, test.recipe))
				if test.reason == "" {
					rig.WantValue(t, got, test.value)
				} else {
					rig.WantError(t, got, test.reason)
				}
				if got.Definition != nil && len(got.Definition.Warnings) > 0 {
					t.Errorf("the recipe has warnings: %q", got.Definition.Warnings)
				}
			})
		})
	}
}

func scrape(r *rig.Rig, all series) {
	for text, value := range all {
		if strings.Contains(text, "_requests") {
			r.Prometheus.SetCounter(text, value)
		} else {
			r.Prometheus.SetGauge(text, value)
		}
	}
}

func read(t *testing.T, recipe, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../../deploy/examples", recipe, file))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// requestOf is that of the HPA's first metric. Of pods, it asks about web-0.
func requestOf(t *testing.T, recipe string) adapter.Request {
	t.Helper()
	var hpa autoscalingv2.HorizontalPodAutoscaler
	if err := yaml.UnmarshalStrict([]byte(read(t, recipe, "hpa.yaml")), &hpa); err != nil {
		t.Fatal(err)
	}
	request := adapter.Request{Namespace: hpa.Namespace}
	var metric autoscalingv2.MetricIdentifier
	switch spec := hpa.Spec.Metrics[0]; spec.Type {
	case autoscalingv2.PodsMetricSourceType:
		metric, request.Resource, request.Name = spec.Pods.Metric, "pods", "web-0"
	case autoscalingv2.ObjectMetricSourceType:
		metric, request.Resource, request.Name = spec.Object.Metric, "ingresses.networking.k8s.io", spec.Object.DescribedObject.Name
	default:
		metric = spec.External.Metric
	}
	request.Metric = metric.Name
	if metric.Selector != nil {
		request.Selector = rig.Selector(t, metav1.FormatLabelSelector(metric.Selector))
	}
	return request
}

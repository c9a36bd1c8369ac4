//go:build e2e

package hpa_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/testbed"
)

// cloudWatch starts a simulator, and returns it with a backend that reads it.
func cloudWatch(t *testing.T, name string) (sim *cwsim.Sim, backend string) {
	sim = cwsim.New()
	server := httptest.NewServer(sim)
	t.Cleanup(server.Close)
	return sim, fmt.Sprintf(`
- name: %s
  cloudwatch: {region: %s, endpoint: %q, timeout: 20s}
  defaults: {cacheFor: 1s}`, name, cwsim.Region, server.URL)
}

func backlog(queue string) cwsim.Metric {
	return cwsim.Metric{
		Namespace: "AWS/SQS", Name: "ApproximateNumberOfMessagesVisible", Unit: "Count",
		Dimensions: map[string]string{"QueueName": queue},
	}
}

func TestScalesOnCloudWatch(t *testing.T) {
	t.Parallel()
	ctx, ns := t.Context(), namespace(t, "sqs")
	sim, backend := cloudWatch(t, "sqs")
	sim.Generate(backlog("orders"), cwsim.Constant(500))
	sim.Generate(backlog("mail"), cwsim.Constant(9000))
	configure(t, fragment{backends: backend, metrics: `
- name: SQSBacklog
  backend: sqs
  cloudwatch:
    namespace: AWS/SQS
    metricName: ApproximateNumberOfMessagesVisible
    dimensions: {QueueName: "<<queue>>"}
    stat: Maximum`})

	w := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "worker"},
		testbed.ExternalMetric("SQSBacklog", "queue=orders", testbed.AverageValue("100")))
	must(t, w.WaitForReplicas(ctx, 5))
	must(t, w.Holds(ctx, 5, 3))

	sim.Generate(backlog("orders"), cwsim.Constant(200))
	must(t, w.WaitForReplicas(ctx, 2))
}

// CloudWatch answers each of these mistakes as it does for an idle metric.
func TestAMisdescribedCloudWatchMetricIsNeverZero(t *testing.T) {
	t.Parallel()
	ns := namespace(t, "insights")
	sim, backend := cloudWatch(t, "insights")
	sim.Generate(cwsim.Metric{
		Namespace: "ContainerInsights", Name: "pod_memory_utilization", Unit: "Percent",
		Dimensions: map[string]string{"ClusterName": "prod", "Namespace": "default", "PodName": "shop"},
	}, cwsim.Constant(80))
	const correct = `
  backend: insights
  cloudwatch:
    namespace: ContainerInsights
    metricName: pod_memory_utilization
    dimensions: {ClusterName: prod, Namespace: default, PodName: shop}
    stat: Average
    unit: Percent`

	mistakes := []struct {
		name, metric, right, wrong string
		want                       answer
	}{
		{"another namespace", "memory-a", "ContainerInsights", "Custom/ContainerInsights", refusal(backends.NoData, "ContainerInsights")},
		{"another unit", "memory-b", "Percent", "Count", refusal(backends.UnitMismatch, "Percent")},
		{"a dimension left out", "memory-c", "ClusterName: prod, ", "", refusal(backends.DimensionMismatch, "ClusterName")},
	}
	metrics := "- name: memory" + correct
	for _, mistake := range mistakes {
		metrics += "\n- name: " + mistake.metric + strings.Replace(correct, mistake.right, mistake.wrong, 1)
	}
	configure(t, fragment{backends: backend, metrics: metrics})
	awaitAnswer(t, ns, "memory", "", value(80))

	for _, mistake := range mistakes {
		t.Run(mistake.name, func(t *testing.T) {
			t.Parallel()
			w := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: mistake.metric, Replicas: 3},
				testbed.ExternalMetric(mistake.metric, "", testbed.AverageValue("20")))
			message := holdsWith(t, w, 3, mistake.want.reason, mistake.want.texts...)
			// Repeating the configured namespace does not name the real one.
			if actual := mistake.want.texts[0]; !strings.Contains(strings.ReplaceAll(message, "Custom/ContainerInsights", ""), actual) {
				t.Errorf("the message does not name %s: %s", actual, message)
			}
		})
	}
}

func TestATeamCannotSeeAnothersDimensions(t *testing.T) {
	t.Parallel()
	green, grey := namespace(t, "green"), namespace(t, "grey")
	sim, backend := cloudWatch(t, "for-queues")
	sim.Generate(backlog(green+"-orders"), cwsim.Constant(3))
	sim.Generate(backlog(grey+"-orders"), cwsim.Constant(1000))
	sim.Generate(backlog(grey+"-takeover"), cwsim.Constant(1000))
	sim.Generate(cwsim.Metric{Namespace: "AWS/SQS", Name: "Layoffs", Dimensions: backlog(grey + "-orders").Dimensions}, cwsim.Constant(1000))
	configure(t, fragment{backends: backend + fmt.Sprintf(`
  tenants: {namespaces: [%s, %s], enforceDimensions: {QueueName: "<<namespace>>-*"}}`, green, grey)})

	const visible = "namespace: AWS/SQS, metricName: ApproximateNumberOfMessagesVisible, stat: Maximum"
	// In a definition, GREY stands for the other team's namespace.
	tests := []struct {
		name, definition, selector string
		want                       answer
	}{
		{"its own queue", `cloudwatch: {VISIBLE, dimensions: {QueueName: "<<namespace>>-orders"}}`, "", value(3)},
		{"the other's queue", `cloudwatch: {VISIBLE, dimensions: {QueueName: GREY-orders}}`, "", refusal(backends.InvalidConfig, "outside")},
		{"no dimensions", `cloudwatch: {VISIBLE, dimensions: {}}`, "", refusal(backends.InvalidConfig, "QueueName")},
		{"a selector", `cloudwatch: {VISIBLE, dimensions: {QueueName: "<<queue>>"}}`, "queue=" + grey + "-orders", refusal(backends.BadSelector)},
		{"an input", `cloudwatch: {expression: m1, inputs: {m1: {VISIBLE, dimensions: {QueueName: GREY-orders}}}}`, "", refusal(backends.InvalidConfig, "outside")},
		{"a search", `cloudwatch: {expression: "SUM(SEARCH('{AWS/SQS,QueueName}', 'Maximum', 60))"}`, "", refusal(backends.InvalidConfig, "SEARCH", "team")},
		{"zeroIf", `cloudwatch: {VISIBLE, dimensions: {QueueName: "<<namespace>>-none"}}, onEmpty: zero, zeroIf: {dimensions: {QueueName: GREY-orders}}`, "", refusal(backends.InvalidConfig, "outside")},
		{"the error for a near queue", `cloudwatch: {VISIBLE, dimensions: {QueueName: "<<namespace>>-takeovr"}}`, "", refusal(backends.DimensionMismatch, green+"-orders")},
		{"the error for a near metric name", `cloudwatch: {namespace: AWS/SQS, metricName: Layofs, stat: Maximum, dimensions: {QueueName: "<<namespace>>-orders"}}`, "", refusal(backends.NoData)},
	}
	var definitions strings.Builder
	for i, test := range tests {
		fmt.Fprintf(&definitions, "- {name: case-%d, backend: for-queues, %s}\n", i,
			strings.NewReplacer("GREY", grey, "VISIBLE", visible).Replace(test.definition))
	}
	publish(t, green, "scaling", definitions.String())

	for i, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			secrets := []string{"takeover", "Layoffs"}
			if !strings.Contains(test.definition, "GREY") && test.selector == "" {
				secrets = append(secrets, grey)
			}
			revealsNone(t, awaitAnswer(t, green, fmt.Sprintf("case-%d", i), test.selector, test.want), secrets)
		})
	}
}

func TestAQueueGoesToANamespaceThatIsCreatedLater(t *testing.T) {
	t.Parallel()
	ctx, shop := t.Context(), namespace(t, "shop")
	europe := shop + "-eu"
	sim, backend := cloudWatch(t, "by-prefix")
	sim.Generate(backlog(shop+"-orders"), cwsim.Constant(3))
	sim.Generate(backlog(europe+"-orders"), cwsim.Constant(1000))
	backend += fmt.Sprintf(`
  tenants: {namespaces: [%s, %s], enforceDimensions: {QueueName: "<<namespace>>-*"}}`, shop, europe)
	configure(t, fragment{backends: backend})
	const metric = `- {name: depth, backend: by-prefix, cloudwatch: {namespace: AWS/SQS, metricName: ApproximateNumberOfMessagesVisible, stat: Maximum, dimensions: {QueueName: "<<queue>>"}}}`
	publish(t, shop, "scaling", metric)
	awaitAnswer(t, shop, "depth", "queue="+europe+"-orders", value(1000))

	must(t, cluster.Namespace(ctx, europe))
	awaitAnswer(t, shop, "depth", "queue="+europe+"-orders", refusal(backends.BadSelector, "belongs to namespace "+europe))
	revealsNone(t, awaitAnswer(t, shop, "depth", "queue="+shop+"-order", refusal(backends.DimensionMismatch, shop+"-orders")), []string{europe})
	publish(t, europe, "scaling", metric)
	awaitAnswer(t, europe, "depth", "queue="+europe+"-orders", value(1000))
	awaitAnswer(t, shop, "depth", "queue="+shop+"-orders", value(3))

	t.Run("without the right to list namespaces nothing is read", func(t *testing.T) {
		own, err := cluster.Adapter(ctx, testbed.AdapterOptions{
			Config: "backends:" + backend, Unregistered: true, Flags: []string{"--watch-configmaps"}, Resources: []string{"configmaps"},
		})
		must(t, err)
		t.Cleanup(own.Kill)
		eventually(t, func() error {
			_, body := get(t, own.Direct(cluster.HPA), testbed.ExternalV1beta1.Path()+"/namespaces/"+shop+"/depth?labelSelector=queue%3D"+europe+"-orders")
			if !strings.Contains(body, "BackendDenied: Kubernetes does not let the adapter list and watch namespaces") {
				return fmt.Errorf("got %s", body)
			}
			return nil
		})
	})
}

func TestLateDataLowersNoWorkload(t *testing.T) {
	t.Parallel()
	ctx, ns := t.Context(), namespace(t, "late")
	sim, backend := cloudWatch(t, "late")
	requests := cwsim.Metric{Namespace: "Shop", Name: "Requests", Unit: "Count"}
	// The second half of each minute arrives 100 s after the first.
	inHalves := func(half cwsim.Generator) {
		sim.GenerateLate(requests, 160*time.Second, half)
		sim.GenerateLate(requests, time.Minute, half)
	}
	inHalves(cwsim.Constant(3000))
	configure(t, fragment{backends: backend, metrics: `
- {name: late-requests, backend: late, cloudwatch: {namespace: Shop, metricName: Requests, dimensions: {}, stat: Sum, unit: Count}}`})

	w := deploy(t, testbed.WorkloadSpec{Namespace: ns, Name: "web", Replicas: 6},
		testbed.ExternalMetric("late-requests", "", testbed.AverageValue("1000")))
	must(t, w.Holds(ctx, 6, 8))

	// A fall that has settled.
	inHalves(cwsim.Constant(1000))
	must(t, w.WaitForReplicas(ctx, 2))
}

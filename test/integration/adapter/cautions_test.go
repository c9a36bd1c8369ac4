package adapter_test

import (
	"slices"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/check"
	"github.com/plumbline/plumbline/config/manifest"
	"github.com/plumbline/plumbline/test/rig"
)

func promQL(query string) string { return "prometheus: {query: '" + query + "'}" }

func awsMetric(namespace, name, stat string) string {
	return "cloudwatch: {namespace: " + namespace + ", metricName: " + name + ", dimensions: {PodName: web}, unit: Count, stat: " + stat + "}"
}

// The HPA has an AverageValue target, and may scale the workload "web" to zero.
func TestMisuses(t *testing.T) {
	perPod, ownPods := []string{"DividedTwice", "CannotWake"}, []string{"CannotWake"}
	for _, row := range []struct {
		name, metric, definition string
		want                     []string
	}{
		{"a queue's depth", "m", promQL(`sum(queue_messages{queue="web"})`), nil},
		{"the same from two exporters, averaged", "m", promQL(`avg(queue_messages{job="broker"})`), nil},
		{"requests at the ingress", "m", promQL(`sum(rate(nginx_ingress_controller_requests{service="web"}[2m]))`), nil},
		{"a ratio of two loads", "m", promQL(`sum(rate(errors_total[2m])) / sum(rate(requests_total[2m]))`), nil},
		{"pods as kube-state-metrics sees them", "m", promQL(`sum(kube_pod_status_phase{pod=~"web-.*"})`), nil},
		{"another workload's pods", "m", promQL(`sum(rate(requests_total{pod=~"web-gateway-.*"}[2m]))`), nil},
		{"a queue beside the pods' own work", "m", promQL(`sum(queue_messages) + sum(in_flight{job="web"})`), nil},
		{"the average rate of the pods", "m", promQL(`avg(rate(requests_total[2m])) * 60`), perPod},
		{"the same, summed by pod first", "m", promQL(`avg(sum by (pod) (rate(requests_total[2m])))`), perPod},
		{"a total divided by the replicas", "m", promQL(`(sum(queue_messages) / scalar(kube_deployment_status_replicas_ready))`), perPod},
		{"a total divided by the targets", "m", promQL(`sum(queue_messages) / count(up == 1)`), perPod},
		{"a recording rule with a telling name", "requests-per-pod", promQL(`shop:requests:avg`), perPod},
		{"a name that only looks like one", "upper_pod_limit", promQL(`sum(queue_messages)`), nil},
		{"the workload's own job", "m", promQL(`sum(rate(requests_total{job="web"}[2m]))`), ownPods},
		{"its own pods", "m", promQL(`sum(rate(requests_total{pod=~"web-.*"}[2m]))`), ownPods},
		{"a load balancer's requests", "m", awsMetric("AWS/ApplicationELB", "RequestCount", "Sum"), nil},
		{"the same for each target", "m", awsMetric("AWS/ApplicationELB", "RequestCountPerTarget", "Sum"), perPod},
		{"the average of its pods in Container Insights", "m", awsMetric("ContainerInsights", "pod_memory_utilization", "Average"), perPod},
		{"their sum", "m", awsMetric("ContainerInsights", "pod_network_rx_bytes", "Sum"), ownPods},
	} {
		t.Run(row.name, func(t *testing.T) {
			r := rig.Start(t, "  - {name: "+row.metric+", "+row.definition+"}")
			kinds := func(reader autoscaler.Reader) (kinds []string) {
				_, cautions := r.Engine.Misuses(t.Context(), autoscaler.Question{Type: autoscaler.External, Namespace: rig.Namespace, Metric: row.metric}, reader)
				for _, c := range cautions {
					kinds = append(kinds, string(c.Kind))
				}
				return kinds
			}
			reader := autoscaler.Reader{Type: autoscaler.External, TargetType: autoscalingv2.AverageValueMetricType, Workload: autoscaler.Reference{Name: "web"}}
			if got := kinds(reader); !slices.Equal(got, row.want) {
				t.Errorf("got %v, want %v", got, row.want)
			}
			reader.TargetType, reader.MinReplicas = autoscalingv2.ValueMetricType, 1
			if got := kinds(reader); got != nil {
				t.Errorf("got %v under a Value target and one replica at least", got)
			}
		})
	}
}

func TestCheckWarnsOfAStatisticThatCannotBeMeant(t *testing.T) {
	for _, row := range []struct{ name, definition, want string }{
		{"the Sum of a count of events", awsMetric("AWS/ApplicationELB", "RequestCount", "Sum"), ""},
		{"its Average", awsMetric("AWS/ApplicationELB", "RequestCount", "average"), "use Sum"},
		{"the Maximum of a count of messages sent", awsMetric("AWS/SQS", "NumberOfMessagesSent", "Maximum"), "use Sum"},
		{"the Average of errors, which is their share", awsMetric("AWS/ApiGateway", "5XXError", "Average"), ""},
		{"the Maximum of a depth", awsMetric("AWS/SQS", "ApproximateNumberOfMessagesVisible", "Maximum"), ""},
		{"its Sum", awsMetric("AWS/SQS", "ApproximateNumberOfMessagesVisible", "Sum"), "use Maximum"},
		{"the same as an input", "cloudwatch: {expression: a * 2, inputs: {a: " +
			strings.TrimPrefix(awsMetric("AWS/AmazonMQ", "QueueSize", "Sum"), "cloudwatch: ") + "}}", "use Maximum"},
		{"a name that only the user knows the meaning of", awsMetric("Shop", "RequestCount", "Average"), ""},
	} {
		t.Run(row.name, func(t *testing.T) {
			r := rig.Start(t, "  - {name: m, "+row.definition+"}")
			lenient, strict := check.Run(t.Context(), r.Engine, check.Options{}), check.Run(t.Context(), r.Engine, check.Options{Strict: true})
			got := strings.Join(lenient.Metrics[0].Warnings, "\n")
			if !strings.Contains(got, row.want) || !lenient.OK || strict.OK != (row.want == "") {
				t.Errorf("got %q, ok %t, strictly %t; want %q", got, lenient.OK, strict.OK, row.want)
			}
		})
	}
}

func TestCheckWarnsOfAnHPAThatDividesTwice(t *testing.T) {
	r := rig.Start(t, "  - {name: Requests, "+awsMetric("AWS/ApplicationELB", "RequestCountPerTarget", "Sum")+"}")
	for target, warns := range map[string]bool{"type: AverageValue, averageValue: 100": true, "type: Value, value: 100": false} {
		hpas, err := manifest.HPAs("hpa.yaml", []byte(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 6,
    metrics: [{type: External, external: {metric: {name: Requests}, target: {`+target+`}}}]}}`))
		if err != nil {
			t.Fatal(err)
		}
		warnings := check.Run(t.Context(), r.Engine, check.Options{HPAs: hpas}).Metrics[0].Warnings
		if strings.Contains(strings.Join(warnings, ""), "HPA web divides it by the pods again") != warns {
			t.Errorf("with %s: got %q", target, warnings)
		}
	}
}

func TestAStrictCheckFailsOnASkippedMetric(t *testing.T) {
	r := rig.Start(t, "  - {name: m, "+promQL(`sum(queue_messages{queue="<<queue>>"})`)+"}")
	for _, options := range []check.Options{{Live: true}, {Live: true, Strict: true}, {Strict: true}} {
		if got := check.Run(t.Context(), r.Engine, options); got.OK == (options.Live && options.Strict) {
			t.Errorf("with %+v, ok is %t", options, got.OK)
		}
	}
}

package cloudwatch_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

// askExample loads an example's configuration, and asks what its HPA would.
func (w world) askExample(name string) adapter.Evaluation {
	read := func(file string) []byte {
		data, err := os.ReadFile(filepath.Join("../../../deploy/examples", name, file))
		if err != nil {
			w.t.Fatal(err)
		}
		return data
	}
	w.Load(string(read("config.yaml")))
	var hpa autoscalingv2.HorizontalPodAutoscaler
	if err := yaml.UnmarshalStrict(read("hpa.yaml"), &hpa); err != nil {
		w.t.Fatal(err)
	}
	metric := hpa.Spec.Metrics[0].External.Metric
	request := adapter.Request{Namespace: hpa.Namespace, Metric: metric.Name}
	if metric.Selector != nil {
		request.Selector = rig.Selector(w.t, metav1.FormatLabelSelector(metric.Selector))
	}
	got := w.Engine.Answer(w.t.Context(), request)
	if got.Definition != nil && len(got.Definition.Warnings) > 0 {
		w.t.Errorf("the example has warnings: %q", got.Definition.Warnings)
	}
	return got
}

func TestExamples(t *testing.T) {
	balancer := with(requests, "LoadBalancer", "app/shop/0123456789abcdef")
	errors, group := named(balancer, failures.Name), with(balancer, "TargetGroup", "targetgroup/shop/fedcba9876543210")
	hosts, pods := named(group, "HealthyHostCount"), with(memory, "Namespace", "shop")
	for _, c := range []struct {
		example, name string
		publish       func(w world)
		value         float64
		reason        backends.Reason
	}{
		{example: "sqs-backlog", name: "busy", publish: func(w world) { w.steady(visible, 240); w.steady(inFlight, 60) }, value: 300},
		{example: "sqs-backlog", name: "asleep", publish: func(w world) { w.until(visible, 2*day, 0); w.until(inFlight, 2*day, 0) }, value: 0},
		{example: "sqs-backlog", name: "silent with a backlog", publish: func(w world) { w.until(visible, day, 50_000); w.until(inFlight, day, 0) }, reason: backends.Stale},
		{example: "alb-requests-per-target", name: "busy", publish: func(w world) { w.steady(group, 4200); w.steady(hosts, 4); w.steady(balancer, 9000) }, value: 4200},
		{example: "alb-requests-per-target", name: "quiet", publish: func(w world) { w.until(group, 5*time.Minute, 4200); w.steady(hosts, 4) }, value: 0},
		{example: "alb-requests-per-target", name: "silent", publish: func(w world) { w.until(group, time.Hour, 4200); w.until(hosts, time.Hour, 4) }, reason: backends.Stale},
		{example: "alb-5xx-ratio", name: "failing", publish: func(w world) { w.steady(balancer, 2000); w.steady(errors, 90) }, value: 4.5},
		{example: "alb-5xx-ratio", name: "recovered", publish: func(w world) { w.steady(balancer, 2000); w.Put(errors, w.ago(5*time.Minute), 900) }, value: 0},
		{example: "alb-5xx-ratio", name: "a count of no requests", publish: func(w world) { w.steady(balancer, 0) }, value: 0},
		{example: "alb-5xx-ratio", name: "silent", publish: func(w world) { w.until(balancer, time.Hour, 2000) }, reason: backends.Stale},
		{example: "container-insights-memory", name: "running", publish: func(w world) { w.steady(pods, 23.5); w.steady(memory, 80) }, value: 23.5},
		{example: "container-insights-memory", name: "the agent has stopped", publish: func(w world) { w.until(pods, time.Hour, 23.5) }, reason: backends.Stale},
		{example: "container-insights-memory", name: "only in another region", publish: func(w world) { w.Generate(elsewhere(pods, "us-east-1", ""), cwsim.Constant(1)) }, reason: backends.NoData},
	} {
		t.Run(c.example+"/"+c.name, func(t *testing.T) {
			run(t, func(w world) {
				c.publish(w)
				if got := w.askExample(c.example); c.reason == "" {
					rig.WantValue(w.t, got, c.value)
				} else {
					rig.WantError(w.t, got, c.reason)
				}
			})
		})
	}
}

// Package cloudwatch_test runs the CloudWatch backend against the simulator, mostly through the
// real configuration loader and engine.
package cloudwatch_test

import (
	"log/slog"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

func TestMain(m *testing.M) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	m.Run()
}

const day = 24 * time.Hour

type dims = map[string]string

// The metrics of most tests, as published and as configured.
var (
	memory   = cwsim.Metric{Namespace: "ContainerInsights", Name: "pod_memory_utilization", Unit: "Percent", Dimensions: dims{"ClusterName": "prod", "Namespace": "default", "PodName": "shop"}}
	requests = cwsim.Metric{Namespace: "AWS/ApplicationELB", Name: "RequestCount", Unit: "Count", Dimensions: dims{"LoadBalancer": "app/shop/1"}}
	failures = named(requests, "HTTPCode_Target_5XX_Count")
	visible  = cwsim.Metric{Namespace: "AWS/SQS", Name: "ApproximateNumberOfMessagesVisible", Unit: "Count", Dimensions: dims{"QueueName": "orders"}}
	inFlight = named(visible, "ApproximateNumberOfMessagesNotVisible")
)

const (
	memoryKeys   = `namespace: ContainerInsights, metricName: pod_memory_utilization, dimensions: {ClusterName: prod, Namespace: default, PodName: shop}, stat: Average, unit: Percent`
	requestsKeys = `namespace: AWS/ApplicationELB, metricName: RequestCount, dimensions: {LoadBalancer: app/shop/1}, stat: Sum, unit: Count`
	failuresKeys = `namespace: AWS/ApplicationELB, metricName: HTTPCode_Target_5XX_Count, dimensions: {LoadBalancer: app/shop/1}, stat: Sum, unit: Count`
	visibleKeys  = `namespace: AWS/SQS, metricName: ApproximateNumberOfMessagesVisible, dimensions: {QueueName: orders}, stat: Maximum, unit: Count`
	inFlightKeys = `namespace: AWS/SQS, metricName: ApproximateNumberOfMessagesNotVisible, dimensions: {QueueName: orders}, stat: Maximum, unit: Count`

	ifRequests    = `, onEmpty: zero, zeroIf: {metricName: RequestCount}`
	ifLastWasZero = `, onEmpty: zero, zeroIf: lastWasZero`
	ifAlways      = `, onEmpty: zero, zeroIf: always`
)

func named(m cwsim.Metric, name string) cwsim.Metric {
	m.Name = name
	return m
}

func inUnit(m cwsim.Metric, unit string) cwsim.Metric {
	m.Unit = unit
	return m
}

func with(m cwsim.Metric, dimension, value string) cwsim.Metric {
	m.Dimensions = maps.Clone(m.Dimensions)
	m.Dimensions[dimension] = value
	return m
}

// block is the keys of a metric that has a cloudwatch block.
func block(keys string) string { return "cloudwatch: {" + keys + "}" }

// entry is an item of metrics.
func entry(name, keys string) string { return "  - {name: " + name + ", " + keys + "}\n" }

// world is a rig whose clock starts at 12:00:30.
type world struct {
	*rig.Rig
	*cwsim.Sim
	t *testing.T
}

func run(t *testing.T, test func(w world)) {
	t.Helper()
	runWith(t, adapter.Options{}, test)
}

func runWith(t *testing.T, options adapter.Options, test func(w world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(12*time.Hour + 30*time.Second)
		r := rig.New(t, options)
		test(world{r, r.CloudWatch, t})
	})
}

func (w world) ago(d time.Duration) time.Time { return w.Now().Add(-d) }

// until publishes a value each minute, and stops some time ago.
func (w world) until(m cwsim.Metric, ago time.Duration, value float64) {
	w.Generate(m, cwsim.Between(w.ago(ago+time.Hour), w.ago(ago), value))
}

func (w world) steady(m cwsim.Metric, value float64) { w.Generate(m, cwsim.Constant(value)) }

// poll asks for the metric m as an HPA does, for some time, and returns the last answer.
func (w world) poll(d time.Duration, each func(adapter.Evaluation)) (last adapter.Evaluation) {
	for end := time.Now().Add(d); time.Now().Before(end) && !w.t.Failed(); {
		time.Sleep(rig.Period)
		if last = w.External("m", ""); each != nil {
			each(last)
		}
	}
	return last
}

// scenario is a metric named m, and its answer.
type scenario struct {
	name     string
	publish  func(w world)
	metric   string
	selector string

	value    float64
	reason   backends.Reason
	mentions []string
}

// check asks twice, a minute apart if the answer is an error: its text must hold still.
func check(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			run(t, func(w world) {
				s.publish(w)
				w.Define(entry("m", s.metric))
				got := w.External("m", s.selector)
				if s.reason == "" {
					rig.WantValue(w.t, got, s.value)
					return
				}
				rig.WantError(w.t, got, s.reason, s.mentions...)
				time.Sleep(time.Minute)
				if again := w.External("m", s.selector); !w.t.Failed() && (again.Err == nil || again.Err.Error() != got.Err.Error()) {
					w.t.Errorf("a minute later the error is %v", again.Err)
				}
			})
		})
	}
}

func texts(mentions ...string) []string { return mentions }

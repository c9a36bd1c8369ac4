package keda

import (
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

// failureInterval turns KEDA's count of failures into a time. It is the HPA controller's period.
const failureInterval = 15 * time.Second

type fallback struct {
	FailureThreshold int16  `yaml:"failureThreshold"`
	Replicas         int32  `yaml:"replicas"`
	Behavior         string `yaml:"behavior"`
}

// fallback returns what each of the object's metrics gets, or nil.
func (t *translation) fallback() *config.Fallback {
	f := t.spec.Fallback
	if f == nil {
		return nil
	}
	const holds = "while a metric fails, the HPA keeps the workload's size"
	switch f.Behavior {
	case "currentReplicas":
		t.Note("fallback: currentReplicas needs no setting: %s", holds)
		return nil
	case "", "static", "currentReplicasIfHigher":
	default:
		t.Lose("fallback.behavior: %s has no counterpart; %s", message.Quote(f.Behavior), holds)
		return nil
	}
	if f.Replicas < 1 {
		t.Lose("fallback.replicas: a fallback never scales down; %s", holds)
		return nil
	}
	if f.Behavior != "currentReplicasIfHigher" {
		t.Note("fallback: a smaller workload is lifted to %d replicas, but a larger one keeps its size", f.Replicas)
	}
	return &config.Fallback{After: backends.Duration(time.Duration(max(f.FailureThreshold, 0)) * failureInterval), Replicas: f.Replicas}
}

// applyFallback gives a trigger's metric the object's fallback. Where KEDA took an empty result for a
// value, it must not start the fallback, or an idle workload would be lifted.
func (g *trigger) applyFallback(fallback config.Fallback) {
	if g.target.Type != autoscalingv2.AverageValueMetricType {
		g.lose("the fallback needs metricType AverageValue; while this metric fails, the HPA keeps the workload's size")
		return
	}
	if g.emptyWasValue {
		fallback.Except = []backends.Reason{backends.NoData, backends.Stale, backends.NotANumber}
		if g.metric.CloudWatch != nil {
			fallback.Except = append(fallback.Except, backends.DimensionMismatch)
		}
		g.note("as in KEDA, missing data does not start the fallback; remove fallback.except if the metric is never empty while idle")
	}
	g.metric.Fallback = &fallback
}

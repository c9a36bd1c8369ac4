package keda

import (
	"time"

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
		t.note("fallback: currentReplicas needs no setting: %s", holds)
		return nil
	case "", "static", "currentReplicasIfHigher":
	default:
		t.lose("fallback.behavior: %s has no counterpart; %s", message.Quote(f.Behavior), holds)
		return nil
	}
	if f.Replicas < 1 {
		t.lose("fallback.replicas: a fallback never scales down; %s", holds)
		return nil
	}
	if f.Behavior != "currentReplicasIfHigher" {
		t.note("fallback: a smaller workload is lifted to %d replicas, but a larger one keeps its size", f.Replicas)
	}
	return &config.Fallback{After: backends.Duration(time.Duration(max(f.FailureThreshold, 0)) * failureInterval), Replicas: f.Replicas}
}

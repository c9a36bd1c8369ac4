package replay

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/backends"
)

// WriteJSON writes one HPA at a time, since the steps of a week take megabytes.
func (r *Report) WriteJSON(out io.Writer) error {
	note, _ := json.Marshal(caveat) // A string cannot fail.
	lead := fmt.Sprintf(`{"since": %q, "until": %q, "syncPeriodSeconds": %v, "notes": [%s], "hpas": [`+"\n",
		r.span.Start.UTC().Format(time.RFC3339Nano), r.span.End.UTC().Format(time.RFC3339Nano), r.span.Step.Seconds(), note)
	for _, hpa := range r.hpas {
		if _, err := io.WriteString(out, lead); err != nil {
			return err
		}
		if err := report.WriteJSON(out, hpa); err != nil {
			return err
		}
		lead = ",\n"
	}
	_, err := io.WriteString(out, "]}\n")
	return err
}

type stepJSON struct {
	Time         time.Time `json:"time"`
	Replicas     int32     `json:"replicas"`
	BareReplicas int32     `json:"bareReplicas"`
	RealReplicas *float64  `json:"realReplicas,omitempty"`
	// TargetReplicas are in the order of the HPA's targets.
	TargetReplicas []int32      `json:"targetReplicas,omitempty"`
	Held           bool         `json:"held,omitempty"`
	Metrics        []metricJSON `json:"metrics"`
}

type metricJSON struct {
	Name     string          `json:"name"`
	Value    *float64        `json:"value,omitempty"`
	AtLeast  bool            `json:"atLeast,omitempty"`
	Fallback bool            `json:"fallback,omitempty"`
	Reason   backends.Reason `json:"reason,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (t timeline) MarshalJSON() ([]byte, error) {
	steps := make([]stepJSON, len(t.main))
	for i, sync := range t.main {
		step := stepJSON{Time: t.span.Time(i).UTC(), Replicas: sync.replicas, BareReplicas: t.bare[i].replicas, Held: sync.heldFor != nil}
		if !math.IsNaN(t.real[i]) {
			step.RealReplicas = &t.real[i]
		}
		for _, target := range t.targets {
			step.TargetReplicas = append(step.TargetReplicas, target.syncs[i].replicas)
		}
		for _, history := range t.metrics {
			a := &history.answers[i]
			metric := metricJSON{Name: history.metric.Name, Value: &a.value, AtLeast: a.atLeast, Fallback: a.fallback}
			if a.err != nil {
				metric.Value, metric.Reason = nil, a.err.Reason
			}
			step.Metrics = append(step.Metrics, metric)
		}
		steps[i] = step
	}
	return json.Marshal(steps)
}

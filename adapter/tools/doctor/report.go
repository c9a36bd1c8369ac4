package doctor

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
)

// Report is the outcome of a run.
type Report struct {
	APIs []hpaclient.API `json:"apis"`
	// Findings are about the run, not about any one HPA.
	Findings []finding `json:"findings"`
	// Causes sum up the findings that several of the HPAs have.
	Causes []cause     `json:"causes,omitempty"`
	HPAs   []diagnosis `json:"hpas"`

	namespace string
}

// diagnosis is the state of one HPA.
type diagnosis struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Target reads Kind/name. Replicas is nil if it could not be read.
	Target      string    `json:"target"`
	Replicas    *int32    `json:"replicas"`
	MinReplicas int32     `json:"minReplicas"`
	MaxReplicas int32     `json:"maxReplicas"`
	Metrics     []reading `json:"metrics"`
	Findings    []finding `json:"findings"`
}

// reading is one metric of an HPA. A number that is not known is nil.
type reading struct {
	Metric string          `json:"metric"`
	Type   autoscaler.Type `json:"type"`
	// Value is the live answer: a total, or the mean of the pods. Error stands in its place.
	Value *float64 `json:"value"`
	Error string   `json:"error,omitempty"`
	// AtLeast is true if Value is a lower bound.
	AtLeast bool `json:"atLeast,omitempty"`
	// Current is Value in the terms of TargetType: as it is, per pod, or in percent of requests.
	// Displayed, from the HPA's status, and Target are in the same terms.
	Current    *float64                       `json:"current"`
	Displayed  *float64                       `json:"displayed"`
	Target     float64                        `json:"target"`
	TargetType autoscalingv2.MetricTargetType `json:"targetType"`
	// Replicas is how many the live answer asks for, before the HPA's bounds and behavior.
	Replicas *int32 `json:"replicas"`

	// resource is set for CPU and memory.
	resource corev1.ResourceName
	// fails is true if the controller gets no replica count from the metric.
	fails bool
}

func (d diagnosis) id() string { return d.Namespace + "/" + d.Name }

// HasProblem reports whether any finding is a problem.
func (r *Report) HasProblem() bool {
	return hasProblem(r.Findings) || slices.ContainsFunc(r.HPAs, func(d diagnosis) bool { return hasProblem(d.Findings) })
}

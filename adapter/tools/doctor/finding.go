package doctor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
)

// Code names a kind of finding. The names are public, and docs/troubleshooting.md explains each.
type Code string

// The codes.
const (
	APIMissing     Code = "APIMissing"
	APIUnavailable Code = "APIUnavailable"

	TargetNotFound    Code = "TargetNotFound"
	TargetNotScalable Code = "TargetNotScalable"
	RetiredAPIVersion Code = "RetiredAPIVersion"
	TargetAtZero      Code = "TargetAtZero"
	TargetShared      Code = "TargetShared"
	NoReadyPods       Code = "NoReadyPods"

	MissingRequests    Code = "MissingRequests"
	ContainerNotFound  Code = "ContainerNotFound"
	UnsendableSelector Code = "UnsendableSelector"
	UnknownObjectKind  Code = "UnknownObjectKind"
	MetricFailing      Code = "MetricFailing"
	NegativeValue      Code = "NegativeValue"
	PodsWithoutValue   Code = "PodsWithoutValue"
	FallbackInForce    Code = "FallbackInForce"

	ScaleDownBlocked Code = "ScaleDownBlocked"
	PinnedAtMaximum  Code = "PinnedAtMaximum"
	ValueTarget      Code = "ValueTarget"
	HeldBySpec       Code = "HeldBySpec"

	DisplayedValueStale Code = "DisplayedValueStale"
	ControllerFailing   Code = "ControllerFailing"
	NotReconciled       Code = "NotReconciled"

	NotChecked Code = "NotChecked"
)

// Severity is how much a finding weighs.
type Severity string

// The severities. Only a Problem fails the command.
const (
	Problem Severity = "problem"
	Warning Severity = "warning"
)

// Finding is one thing that is wrong. Programs should rely on its code, not on its words.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	// Metric is set if the finding is about one metric.
	Metric  string `json:"metric,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix"`

	// suspicion is set on a finding that the controller's next sync may clear. It sums up the
	// evidence, and the finding stands only if that stays the same while doctor watches.
	suspicion string
}

// Report is the outcome of a run.
type Report struct {
	APIs []hpaclient.API `json:"apis"`
	// Findings are about the run, not about any one HPA.
	Findings []Finding   `json:"findings"`
	HPAs     []Diagnosis `json:"hpas"`

	namespace string
}

// Diagnosis is the state of one HPA.
type Diagnosis struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Target reads Kind/name. Replicas is nil if it could not be read.
	Target      string    `json:"target"`
	Replicas    *int32    `json:"replicas"`
	MinReplicas int32     `json:"minReplicas"`
	MaxReplicas int32     `json:"maxReplicas"`
	Metrics     []Reading `json:"metrics"`
	Findings    []Finding `json:"findings"`
}

// Reading is one metric of an HPA. A number that is not known is nil.
type Reading struct {
	Metric string          `json:"metric"`
	Type   autoscaler.Type `json:"type"`
	// Value is the live answer: a total, or the mean of the pods. Error stands in its place.
	Value *float64 `json:"value"`
	Error string   `json:"error,omitempty"`
	// Current is Value in the terms of TargetType: as it is, per pod, or in percent of requests.
	// Displayed, from the HPA's status, and Target are in the same terms.
	Current    *float64 `json:"current"`
	Displayed  *float64 `json:"displayed"`
	Target     float64  `json:"target"`
	TargetType string   `json:"targetType"`
	// Replicas is how many the live answer asks for, before the HPA's bounds and behavior.
	Replicas *int32 `json:"replicas"`

	// resource is set for CPU and memory.
	resource corev1.ResourceName
}

// Problems is the number of HPAs that have one.
func (r *Report) Problems() int {
	n := 0
	for _, d := range r.HPAs {
		if hasProblem(d.Findings) {
			n++
		}
	}
	return n
}

func hasProblem(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Problem })
}

// hasGap reports whether some check could not be made.
func hasGap(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Code == NotChecked })
}

// notChecked says plainly what a refusal or a failed request kept doctor from seeing.
func notChecked(what string, err error) Finding {
	fix := "run doctor again; if this stays, look at the cause above"
	if hpaclient.Denied(err) {
		fix = "ask for that permission, or use --as or --context to run as someone who has it"
	}
	return Finding{Code: NotChecked, Severity: Warning, Message: "could not check " + what + ": " + err.Error(), Fix: fix}
}

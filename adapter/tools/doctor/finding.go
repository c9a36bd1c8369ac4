package doctor

import (
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
)

// code names a kind of finding. The names are public, and docs/reference.md explains each.
type code string

const (
	apiMissing     code = "APIMissing"
	apiUnavailable code = "APIUnavailable"
	caOverwritten  code = "CAOverwritten"

	targetNotFound    code = "TargetNotFound"
	targetNotScalable code = "TargetNotScalable"
	retiredAPIVersion code = "RetiredAPIVersion"
	targetAtZero      code = "TargetAtZero"
	targetShared      code = "TargetShared"
	noReadyPods       code = "NoReadyPods"

	missingRequests    code = "MissingRequests"
	containerNotFound  code = "ContainerNotFound"
	unsendableSelector code = "UnsendableSelector"
	unknownObjectKind  code = "UnknownObjectKind"
	metricFailing      code = "MetricFailing"
	negativeValue      code = "NegativeValue"
	podsWithoutValue   code = "PodsWithoutValue"
	fallbackInForce    code = "FallbackInForce"
	incompleteValue    code = "IncompleteValue"
	likelyMistake      code = "LikelyMistake"
	dividedTwice       code = "DividedTwice"
	configMapFaulty    code = "ConfigMapFaulty"

	scaleDownBlocked code = "ScaleDownBlocked"
	pinnedAtMaximum  code = "PinnedAtMaximum"
	valueTarget      code = "ValueTarget"
	heldBySpec       code = "HeldBySpec"
	cannotWake       code = "CannotWake"
	failingAtZero    code = "FailingAtZero"

	displayedValueStale code = "DisplayedValueStale"
	controllerFailing   code = "ControllerFailing"
	notReconciled       code = "NotReconciled"
	recentlyFailed      code = "RecentlyFailed"

	notChecked code = "NotChecked"
)

// severity is how much a finding weighs.
type severity string

// Only a problem fails the command.
const (
	problem severity = "problem"
	warning severity = "warning"
)

// finding is one thing that is wrong. Programs should rely on its code, not on its words.
type finding struct {
	Code     code     `json:"code"`
	Severity severity `json:"severity"`
	// Metric is set if the finding is about one metric.
	Metric  string `json:"metric,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// LastSeen is set if the finding is about the past.
	LastSeen time.Time `json:"lastSeen,omitzero"`

	// shared is set if the cause lies outside the HPA, so that others with the same message share it.
	shared bool
	// evidence makes a finding provisional, since the controller's next sync may clear it. The
	// finding stands only if its evidence stays the same while doctor watches.
	evidence string
}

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

func hasProblem(findings []finding) bool {
	return slices.ContainsFunc(findings, func(f finding) bool { return f.Severity == problem })
}

// hasUnchecked reports whether some check could not be made.
func hasUnchecked(findings []finding) bool {
	return slices.ContainsFunc(findings, func(f finding) bool { return f.Code == notChecked })
}

// couldNotCheck says what a refusal or a failed request kept doctor from seeing.
func couldNotCheck(what string, err error) finding {
	fix := "run doctor again; if this stays, look at the cause above"
	if hpaclient.Denied(err) {
		fix = "ask for that permission, or use --as or --context to run as someone who has it"
	}
	return finding{Code: notChecked, Severity: warning, Message: "could not check " + what + ": " + err.Error(), Fix: fix, shared: true}
}

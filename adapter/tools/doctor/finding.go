package doctor

import (
	"slices"
	"time"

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

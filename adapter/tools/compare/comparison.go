package compare

import (
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/backends"
)

// Outcome is how two answers compare. The names are public.
type Outcome string

// The outcomes. All but the first two fail the command.
const (
	Same Outcome = "Same"
	// Idle is a metric of pods, for a workload that has none.
	Idle           Outcome = "Idle"
	Differs        Outcome = "Differs"
	PlumblineFails Outcome = "PlumblineFails"
	InstalledFails Outcome = "InstalledFails"
	BothFail       Outcome = "BothFail"
	NotCompared    Outcome = "NotCompared"
)

func (o Outcome) passes() bool { return o == Same || o == Idle }

// Report is the outcome of a run.
type Report struct {
	// APIs says who gives the installed answers.
	APIs      []hpaclient.API `json:"apis"`
	Tolerance Tolerance       `json:"tolerance"`
	Metrics   []comparison    `json:"metrics"`

	namespace string
}

// Failures is the number of metrics that fail, differ, or could not be compared.
func (r *Report) Failures() int {
	n := 0
	for _, c := range r.Metrics {
		if !c.Outcome.passes() {
			n++
		}
	}
	return n
}

// comparison is one metric, as one or more HPAs of a namespace ask for it.
type comparison struct {
	Namespace string          `json:"namespace"`
	HPAs      []string        `json:"hpas"`
	Metric    string          `json:"metric"`
	Type      autoscaler.Type `json:"type"`
	Outcome   Outcome         `json:"outcome"`
	Installed side            `json:"installed"`
	Plumbline side            `json:"plumbline"`
	// Pods lists the pods whose values differ, or that have a value on one side only.
	Pods []podValues `json:"pods,omitempty"`
	Note string      `json:"note,omitempty"`
}

// side is one adapter's answer.
type side struct {
	// Value is a total, or the mean of the pods. It is nil if there is no answer.
	Value *float64 `json:"value"`
	// Reason is set if Error is one of Plumbline's.
	Reason backends.Reason `json:"reason,omitempty"`
	Error  string          `json:"error,omitempty"`
}

// podValues is one pod's value on each side, or nil.
type podValues struct {
	Name      string   `json:"name"`
	Installed *float64 `json:"installed"`
	Plumbline *float64 `json:"plumbline"`
}

type result struct {
	hpaclient.Answer
	err error
}

func (r result) asSide(counted map[string]float64) side {
	switch {
	case r.err != nil:
		return side{Reason: hpaclient.ReasonOf(r.err), Error: r.err.Error()}
	case len(counted) > 0:
		return side{Value: new(hpaclient.Mean(counted))}
	}
	return side{Value: &r.Value}
}

func (c *comparison) judge(installed, plumbline result, pods []corev1.Pod, tolerance Tolerance) {
	if installed.err == nil && installed.Fallback {
		installed.err = errors.New("the metric is failing, and the answer is its fallback")
	}
	before, after := installed.Counted(pods), plumbline.Counted(pods)
	c.Installed, c.Plumbline = installed.asSide(before), plumbline.asSide(after)
	switch {
	case hpaclient.Denied(installed.err), errors.Is(installed.err, hpaclient.ErrNotAsked):
		c.Outcome = NotCompared
	case installed.err != nil && plumbline.err != nil:
		c.Outcome = BothFail
	case installed.err != nil:
		c.Outcome = InstalledFails
	case plumbline.err != nil:
		c.Outcome = PlumblineFails
	case c.Type == autoscaler.Pods:
		c.Outcome = Same
		if c.Pods = differing(before, after, tolerance); len(c.Pods) > 0 {
			c.Outcome = Differs
		}
	case tolerance.allows(*c.Installed.Value, *c.Plumbline.Value):
		c.Outcome = Same
	default:
		c.Outcome = Differs
	}
}

func differing(before, after map[string]float64, tolerance Tolerance) []podValues {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	var pods []podValues
	for _, name := range slices.Compact(names) {
		pod := podValues{Name: name}
		if value, ok := before[name]; ok {
			pod.Installed = &value
		}
		if value, ok := after[name]; ok {
			pod.Plumbline = &value
		}
		if pod.Installed == nil || pod.Plumbline == nil || !tolerance.allows(*pod.Installed, *pod.Plumbline) {
			pods = append(pods, pod)
		}
	}
	return pods
}

package replay

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
)

// source is one of an HPA's metrics, at the step that was read last.
type source struct {
	metric   autoscaler.Metric
	question autoscaler.Question
	workload string
	past     *adapter.Past
	// history is nil if the request fails before it reaches a backend.
	history backends.History
	// shared is true if another HPA puts the same question.
	shared bool

	// sharedBy is how many pods really shared the load, if the value is per pod and that is known.
	sharedBy float64

	// rescaled is true if a value was ever rescaled, and onlyRates false if it ever read anything but
	// the rate of a counter.
	rescaled, onlyRates bool
	lastErr             *backends.Error
}

// answer is what an HPA gets for one metric.
type answer struct {
	// err is nil if there is a value.
	err *backends.Error
	// value is a total, or the mean of the pods.
	value             float64
	asks              int32
	atLeast, fallback bool
}

func newSource(ctx context.Context, engine *adapter.Engine, hpa *autoscaler.HPA, metric autoscaler.Metric) (*source, error) {
	if metric.Type == autoscaler.Resource || metric.Type == autoscaler.ContainerResource {
		return nil, errors.New("the resource metrics API keeps no history")
	}
	question, err := metric.Question(hpa.Namespace)
	if err != nil {
		return nil, err
	}
	return &source{
		metric: metric, question: question, workload: hpa.Spec.ScaleTargetRef.Name,
		past: engine.Past(ctx, question), onlyRates: true,
	}, nil
}

// read moves to a step. RealSize is what the workload really had, or NaN.
func (s *source) read(ctx context.Context, at time.Time, realSize float64) error {
	var pods []string
	reading, err := s.past.Read(ctx, s.history, at, func(reading backends.Reading) []string {
		pods = podsIn(reading, s.past.Definition.ObjectLabel, s.workload)
		return pods
	})
	if err != nil {
		return err
	}
	s.onlyRates = s.onlyRates && (len(reading.Series) == 0 || readsOnlyRates(reading))
	switch s.sharedBy = 0; {
	case s.past.Err != nil:
	case s.past.Definition.PerReplica != nil:
		s.sharedBy = 1
	case s.metric.Type == autoscaler.Pods:
		s.sharedBy = float64(len(pods))
	case s.metric.TargetType() == autoscalingv2.ValueMetricType && realSize > 0:
		s.sharedBy = realSize
	}
	s.rescaled = s.rescaled || s.sharedBy > 0
	return nil
}

func readsOnlyRates(reading backends.Reading) bool {
	return len(reading.Inputs) > 0 && !slices.ContainsFunc(reading.Inputs, func(in backends.Input) bool {
		return in.Role == backends.InValue && !slices.Contains([]string{"rate", "irate", "increase"}, in.Function)
	})
}

var errNoPods = backends.Errorf(backends.NoData, "add an External or Object metric that can wake it", "the workload has no pods")

// answer polls the metric for a variant, whose entry for it has that index.
//
// A value that is per pod was measured on the pods that really ran. It is spread over the variant's
// pods instead, as the HPA's own formula assumes.
func (s *source) answer(v *variant, index int) answer {
	if s.metric.Type == autoscaler.Pods && v.started && v.size == 0 {
		return answer{err: errNoPods}
	}
	scale := 1.0
	if s.sharedBy > 0 {
		scale = s.sharedBy / float64(max(v.size, 1))
	}
	reader := v.readers[index]
	reader.Size = autoscaler.Size{Replicas: v.size, Existing: v.size, Ready: v.size}

	// The adapter sees the size in the HPA's status, and values that are not rescaled.
	seen := reader
	seen.Size, seen.Target = autoscaler.Size{Replicas: max(v.size, v.previous), Ready: v.size}, reader.Target/scale
	poll := adapter.Poll{Readers: []autoscaler.Reader{seen}, Size: reader.Size, Unchecked: v.unchecked}
	if s.shared {
		poll.Readers = append(poll.Readers, seen)
	}
	evaluation := s.past.Answer(&v.pollers[index], poll)
	whole, served := evaluation.Value()
	if !served {
		return answer{err: s.reuse(evaluation.Err)}
	}

	a := answer{value: whole.Number * scale, atLeast: whole.AtLeast(), fallback: evaluation.Fallback == adapter.Lifting}
	if s.metric.Type != autoscaler.Pods || v.size == 0 {
		a.asks = reader.Asks(a.value)
		return a
	}
	// The same share of the variant's pods has no value as of those that really ran.
	reporting := max(int32(math.Round(float64(len(evaluation.Values))/scale)), 1)
	a.asks = reader.AsksOfPods(a.value, reporting, v.size-reporting)
	return a
}

// reuse returns the previous error if it says the same, so that a long failure is kept once.
func (s *source) reuse(err *backends.Error) *backends.Error {
	if s.lastErr == nil || *s.lastErr != *err {
		s.lastErr = err
	}
	return s.lastErr
}

// feedback says how the metric's history depends on the replicas that really ran, if it may.
func (s *source) feedback() string {
	if s.history == nil {
		return ""
	}
	switch perPod := s.metric.TargetType() == autoscalingv2.ValueMetricType && s.past.Definition.PerReplica == nil; {
	case s.metric.Type == autoscaler.Pods:
		return fmt.Sprintf("%s was measured on the pods that really ran, which are found by the name %s. "+
			"It is rescaled to the replayed pods, as if they shared the same load.", s.metric, s.workload)
	case perPod && s.rescaled:
		return fmt.Sprintf("%s has a Value target, so it should fall as pods are added. "+
			"It is rescaled from the replicas that really ran to the replayed ones, wherever those are known.", s.metric)
	case perPod:
		return fmt.Sprintf("%s has a Value target, and depends on the replicas that really ran. Those are unknown without kube-state-metrics, "+
			"so it is not rescaled: while it is off target, each sync multiplies the size again.", s.metric)
	case !s.onlyRates:
		return fmt.Sprintf("If %s is a backlog, it depends on the replicas that really ran: others would have drained it at another pace.", s.metric)
	}
	return ""
}

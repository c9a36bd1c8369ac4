package adapter

import (
	"context"
	"errors"
	"fmt"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// FallbackLabel marks the one synthetic number that the adapter serves.
const FallbackLabel = "plumbline/fallback"

// FallbackState is what a fallback does about a failure. It is empty while it does nothing.
type FallbackState string

// The states of a fallback that is in force.
const (
	// Lifting serves the number that makes the HPA ask for the fallback's replicas.
	Lifting FallbackState = "lifting"
	// Holding serves the error, on which the HPA keeps the workload's size and shows the cause.
	Holding FallbackState = "holding"
)

// fallBack applies the metric's fallback to a failure that has lasted long enough.
//
// It depends on nothing but the workload's present size, so a restart or another replica decides
// alike. And it serves a number only to scale up, so the workload never comes back down to need it
// again.
func (e *Engine) fallBack(ctx context.Context, v *Evaluation, recorded bool) {
	if v.Err == nil || v.Definition == nil || v.Definition.Fallback == nil {
		return
	}
	if time.Since(v.FailingSince) < time.Duration(v.Definition.Fallback.After) {
		if !recorded {
			v.Err = v.Err.Advise("the fallback cannot apply: there are too many distinct requests to time this one's failure")
		}
		return
	}
	reader, scale, err := e.soleReader(ctx, *v)
	if err != nil {
		why := err.Error()
		if known, ok := errors.AsType[*backends.Error](err); ok {
			why = known.Seen
		}
		v.Err = v.Err.Advise("the fallback cannot apply: " + why)
		return
	}
	replicas := min(v.Definition.Fallback.Replicas, reader.HPA.Spec.MaxReplicas)
	// The HPA asks for ceil(value / target), in thousandths.
	number := float64(reader.Target.AverageValue.MilliValue()) * float64(replicas) / 1000
	switch {
	case number <= 0 || number > config.MaxValue:
		v.Err = v.Err.Advise("the fallback cannot apply: the HPA's target is out of range")
	case e.lifts(reader.HPA, scale, replicas):
		v.Fallback = Lifting
		v.Values = []verdict.Value{{Object: v.Request.Name, Number: number, Time: time.Now()}}
	default:
		v.Fallback = Holding
		v.Err = v.Err.Advise(fmt.Sprintf("the fallback of %d replicas is in force", replicas))
	}
}

// soleReader returns the one HPA that a fallback can steer, and the size of its workload.
func (e *Engine) soleReader(ctx context.Context, v Evaluation) (reader cluster.Reader, scale autoscalingv1.Scale, err error) {
	if v.Request.Resource != "" && v.Request.Name == "" {
		return reader, scale, errors.New("it serves External and Object metrics, not Pods")
	}
	readers, err := e.Readers(ctx, v)
	switch {
	case err != nil:
		return reader, scale, err
	case len(readers) == 0:
		return reader, scale, errors.New("no HPA reads this metric with this selector")
	case len(readers) > 1:
		return reader, scale, fmt.Errorf("several HPAs read this metric with this selector, %s and %s",
			readers[0].HPA.Name, readers[1].HPA.Name)
	}
	reader = readers[0]
	if reader.Target.Type != autoscalingv2.AverageValueMetricType || reader.Target.AverageValue == nil {
		return reader, scale, fmt.Errorf("it needs an AverageValue target, and the HPA has a %s", reader.Target.Type)
	}
	scale, err = e.options.Cluster.Scale(ctx, reader.HPA)
	return reader, scale, err
}

// lifts reports whether the HPA would answer the fallback's number by scaling up to replicas.
//
// Within its tolerance of the pods that exist, the HPA asks for that many instead. While a
// scale-up is under way, that would undo it.
func (e *Engine) lifts(hpa *autoscalingv2.HorizontalPodAutoscaler, scale autoscalingv1.Scale, replicas int32) bool {
	tolerance := DefaultTolerance
	if e.options.Tolerance != nil {
		tolerance = *e.options.Tolerance
	}
	if behavior := hpa.Spec.Behavior; behavior != nil && behavior.ScaleUp != nil && behavior.ScaleUp.Tolerance != nil {
		tolerance = behavior.ScaleUp.Tolerance.AsApproximateFloat64()
	}
	size := max(scale.Spec.Replicas, scale.Status.Replicas)
	return size == 0 || float64(replicas)/float64(size) > 1+tolerance
}

package adapter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/adapter/autoscaler"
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
func (e *Engine) fallBack(ctx context.Context, v *Evaluation) {
	if v.Definition == nil || v.Definition.Fallback == nil {
		return
	}
	if !v.startsFallback() {
		e.timers.stop(v)
		return
	}
	if elapsed, timed := e.timers.run(v); elapsed < time.Duration(v.Definition.Fallback.After) {
		if !timed {
			v.Err = v.Err.Advise("the fallback cannot apply: there are too many distinct requests to time this one's failure")
		}
		return
	}
	readers, err := e.Readers(ctx, *v)
	reader, err := soleReader(v.Request, readers, err)
	if err == nil {
		reader.Size, err = e.options.Cluster.Scale(ctx, v.Request.Namespace, reader.Workload)
	}
	v.applyFallback(reader, err)
}

// startsFallback reports whether the outcome counts as a failure for the metric's fallback. A withheld bound
// does not: terminating pods fail their scrapes, so a fallback on it would undo each scale-down.
func (v *Evaluation) startsFallback() bool {
	return v.Definition != nil && v.Definition.Fallback != nil && v.Err != nil && !v.Withheld &&
		!slices.Contains(v.Definition.Fallback.Except, v.Err.Reason)
}

// applyFallback steers a reader that has its workload's present size, unless err says why there is none.
func (v *Evaluation) applyFallback(reader autoscaler.Reader, err error) {
	if err != nil {
		why := err.Error()
		if known, ok := errors.AsType[*backends.Error](err); ok {
			why = known.Seen
		}
		v.Err = v.Err.Advise("the fallback cannot apply: " + why)
		return
	}
	replicas := min(v.Definition.Fallback.Replicas, reader.MaxReplicas)
	number := reader.Total(replicas)
	switch {
	case number <= 0 || number > config.MaxValue:
		v.Err = v.Err.Advise("the fallback cannot apply: the HPA's target is out of range")
	case lifts(reader, replicas):
		v.Fallback = Lifting
		v.Values = []verdict.Value{{Object: v.Request.Name, Number: number, Time: v.AskedAt}}
	default:
		v.Fallback = Holding
		v.Err = v.Err.Advise(fmt.Sprintf("the fallback of %d replicas is in force", replicas))
	}
}

// soleReader returns the one HPA that a fallback can steer. Unknown is why the readers are not known, or nil.
func soleReader(request Request, readers []autoscaler.Reader, unknown error) (none autoscaler.Reader, err error) {
	switch {
	case request.Resource != "" && request.Name == "":
		return none, errors.New("it serves External and Object metrics, not Pods")
	case unknown != nil:
		return none, unknown
	case len(readers) == 0:
		return none, errors.New("no HPA reads this metric with this selector")
	case len(readers) > 1:
		return none, fmt.Errorf("several HPAs read this metric with this selector, %s and %s", readers[0].HPA, readers[1].HPA)
	case readers[0].TargetType != autoscalingv2.AverageValueMetricType:
		return none, fmt.Errorf("it needs an AverageValue target, and the HPA has a %s", readers[0].TargetType)
	}
	return readers[0], nil
}

// lifts reports whether the fallback's number would scale a workload up to replicas.
//
// Within its tolerance of the pods that exist, the HPA asks for that many instead, which would undo a
// scale-up that is under way. So the number must be beyond the tolerance of both counts.
func lifts(reader autoscaler.Reader, replicas int32) bool {
	reader.Existing = max(reader.Replicas, reader.Existing)
	return reader.Asks(reader.Total(replicas)) > reader.Existing
}

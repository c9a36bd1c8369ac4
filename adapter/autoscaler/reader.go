package autoscaler

import (
	"math"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

// DefaultTolerance is the default of the controller's --horizontal-pod-autoscaler-tolerance.
const DefaultTolerance = 0.1

// Tolerance is how far below and above its target a metric may be, as a fraction of the target,
// before the controller acts. Both bounds are inclusive.
type Tolerance struct{ Down, Up float64 }

func (t Tolerance) covers(ratio float64) bool { return 1-t.Down <= ratio && ratio <= 1+t.Up }

// Size counts a workload's pods.
type Size struct {
	// Replicas is how many it should have.
	Replicas int32
	// Existing is how many it has. An AverageValue target applies its tolerance to them, so none applies
	// where this is left 0.
	Existing int32
	// Ready is how many are running and ready. A Value target multiplies by them, and so does a Pods metric.
	Ready int32
}

// Reader is one entry of an HPA's metrics, with the size of its workload: all that decides what a
// value makes the HPA ask for.
//
// Its methods take the value as the controller sees it: the sum of the items of an External metric,
// and the mean of the pods for a metric that is per pod.
type Reader struct {
	// HPA is the name of the HPA, and Workload what it scales.
	HPA         string
	Workload    Reference
	MinReplicas int32
	MaxReplicas int32

	Type       Type
	TargetType autoscalingv2.MetricTargetType
	Target     float64
	Tolerance  Tolerance

	Size
}

// NewReader applies the HPA's own tolerances, where it has them, in place of the controller's.
func NewReader(hpa *HPA, metric Metric, tolerance float64, size Size) Reader {
	of := func(rules *autoscalingv2.HPAScalingRules) float64 {
		if rules == nil || rules.Tolerance == nil {
			return tolerance
		}
		return rules.Tolerance.AsApproximateFloat64()
	}
	r := Reader{
		HPA: hpa.Name, Workload: hpa.Spec.ScaleTargetRef, MinReplicas: MinReplicas(hpa), MaxReplicas: hpa.Spec.MaxReplicas,
		Type: metric.Type, TargetType: metric.TargetType(), Target: metric.targetValue(),
		Tolerance: Tolerance{tolerance, tolerance}, Size: size,
	}
	if behavior := hpa.Spec.Behavior; behavior != nil {
		r.Tolerance = Tolerance{Down: of(behavior.ScaleDown), Up: of(behavior.ScaleUp)}
	}
	return r
}

// SizeInStatus is the size that an HPA's status shows, which is one sync old: the larger of what the
// workload had and what it was given. An HPA that has not synced yet may be at any size, so it counts
// as at its maximum.
func SizeInStatus(hpa *HPA) int32 {
	size := max(hpa.Status.CurrentReplicas, hpa.Status.DesiredReplicas)
	if size == 0 && len(hpa.Status.Conditions) == 0 {
		return hpa.Spec.MaxReplicas
	}
	return size
}

// sharesTotal reports whether the value is a total, and the target what one pod can take of it.
func (r Reader) sharesTotal() bool {
	return (r.Type == External || r.Type == Object) && r.TargetType != autoscalingv2.ValueMetricType
}

// Asks returns the size that a value makes the HPA ask for, before its bounds, stabilization and
// policies apply. For a metric that is per pod, every ready pod is taken to have that value.
func (r Reader) Asks(value float64) int32 {
	usage, target := thousandths(value), thousandths(r.Target)
	switch {
	case r.sharesTotal() && r.Tolerance.covers(usage/(target*float64(r.Existing))):
		return r.Existing
	case r.clamps() && (usage < 0 || usage/target > math.MaxInt32): // It takes a negative sum for an overflow.
		return math.MaxInt32
	case r.sharesTotal(), r.Replicas == 0:
		return replicas(usage / target)
	case r.Tolerance.covers(usage / target):
		return r.Replicas
	}
	return replicas(usage / target * float64(r.Ready))
}

// AsksOfPods is Asks for the mean of the pods that have a value, while others are missing. The controller
// takes those to be on target when it would scale down, and idle when it would scale up.
func (r Reader) AsksOfPods(mean float64, reporting, missing int32) int32 {
	usage, target := thousandths(mean), thousandths(r.Target)
	if missing == 0 || usage == target {
		r.Ready = reporting
		return r.Asks(mean)
	}
	total, pods := usage*float64(reporting), float64(reporting+missing)
	if usage < target {
		total += target * float64(missing)
	}
	ratio := math.Trunc(total/pods) / target
	asked := replicas(ratio * pods)
	switch {
	case r.Tolerance.covers(ratio), usage > target && ratio < 1:
		return r.Replicas
	case usage > target:
		return max(asked, r.Replicas)
	}
	return min(asked, r.Replicas)
}

// Lowers reports whether a value makes the HPA ask for less than the workload's size.
func (r Reader) Lowers(value float64) bool { return r.Asks(value) < r.Replicas }

// Keeps returns the value that makes the HPA ask for exactly the workload's size.
func (r Reader) Keeps() float64 {
	if r.sharesTotal() || r.Replicas == 0 {
		return r.Total(r.Replicas)
	}
	return r.Target
}

// Total returns the value for which an AverageValue target needs exactly so many pods.
func (r Reader) Total(pods int32) float64 { return thousandths(r.Target) * float64(pods) / 1000 }

// Ceiling returns the largest value that is safe from overflowing the controller's 32-bit replica
// count, or +Inf where the controller clamps it. Where the count is a multiple of the pods, it leaves
// room for twice as many as the workload may have, as in a rollout.
func (r Reader) Ceiling() float64 {
	switch {
	case r.clamps():
		return math.Inf(1)
	case r.sharesTotal():
		return r.Total(math.MaxInt32 - 1)
	}
	return r.Total(int32(math.MaxInt32 / (2 * int64(max(r.MaxReplicas, r.Replicas, r.Ready, 1)))))
}

func (r Reader) clamps() bool { return r.Type == External && r.sharesTotal() }

// replicas rounds up. A count beyond 32 bits turns negative in the controller, which then acts as if
// it were 0.
func replicas(exact float64) int32 {
	if count := math.Ceil(exact); count > 0 && count <= math.MaxInt32 {
		return int32(count)
	}
	return 0
}

// thousandths is what the controller reads of a value: that is served with nine decimals, and then
// rounded up to three.
func thousandths(value float64) float64 {
	scaled := value * 1000
	const halfOfLastDecimal, floatError = 5e-7, 3e-16
	if nearest := math.Round(scaled); nearest != 0 && math.Abs(scaled-nearest) < max(halfOfLastDecimal, scaled*floatError) {
		return nearest
	}
	return math.Ceil(scaled)
}

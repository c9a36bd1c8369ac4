package autoscaler

import (
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

// The defaults of the controller's --horizontal-pod-autoscaler-sync-period and
// --horizontal-pod-autoscaler-downscale-stabilization.
const (
	DefaultSyncPeriod             = 15 * time.Second
	DefaultDownscaleStabilization = 5 * time.Minute
)

// Controller is what the HPA controller remembers of one HPA from sync to sync.
type Controller struct {
	least, most int32
	// byPolicies is true if the HPA has a behavior. Without one, older and simpler rules apply.
	byPolicies bool
	up, down   direction
	// recommendations are the sizes that the metrics asked for, oldest first.
	recommendations []event
	started         bool
}

// event is a size, or a change of size, at a time.
type event struct {
	at       time.Time
	replicas int32
}

// within is strict: real syncs are usually a little more than their period apart, so an event that is
// exactly a whole number of periods old has just expired.
func (e event) within(span time.Duration, now time.Time) bool { return now.Sub(e.at) < span }

// direction holds the rules for scaling one way, and the changes lately made that way.
type direction struct {
	window   time.Duration
	policies []autoscalingv2.HPAScalingPolicy
	selects  autoscalingv2.ScalingPolicySelect
	changes  []event
}

// NewController fills in what kube-apiserver would, so the HPA may come from a file.
func NewController(hpa *HPA, downscaleStabilization time.Duration) *Controller {
	doubling := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	fourPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}
	c := &Controller{
		least: MinReplicas(hpa), most: hpa.Spec.MaxReplicas, byPolicies: hpa.Spec.Behavior != nil,
		up:   direction{policies: []autoscalingv2.HPAScalingPolicy{fourPods, doubling}},
		down: direction{policies: []autoscalingv2.HPAScalingPolicy{doubling}, window: downscaleStabilization},
	}
	if behavior := hpa.Spec.Behavior; behavior != nil {
		c.up.apply(behavior.ScaleUp)
		c.down.apply(behavior.ScaleDown)
	}
	return c
}

// MinReplicas is the HPA's, or the default.
func MinReplicas(hpa *HPA) int32 {
	if hpa.Spec.MinReplicas == nil {
		return 1
	}
	return *hpa.Spec.MinReplicas
}

func (d *direction) apply(rules *autoscalingv2.HPAScalingRules) {
	if rules == nil {
		return
	}
	if rules.StabilizationWindowSeconds != nil {
		d.window = seconds(*rules.StabilizationWindowSeconds)
	}
	if rules.SelectPolicy != nil {
		d.selects = *rules.SelectPolicy
	}
	if len(rules.Policies) > 0 {
		d.policies = rules.Policies
	}
}

func seconds(count int32) time.Duration { return time.Duration(count) * time.Second }

// DownWindow is for how long a recommendation keeps the workload from shrinking below it.
func (c *Controller) DownWindow() time.Duration { return c.down.window }

// Sync returns the size that the controller gives a workload of the current size. Asked has what each
// metric that answered asks for, and failed says whether any did not answer.
//
// Held is true if a failure made it keep the size. It then records no recommendation, so a long
// failure empties the stabilization window.
func (c *Controller) Sync(now time.Time, current int32, asked []int32, failed bool) (replicas int32, held bool) {
	if !c.started {
		c.started, c.recommendations = true, []event{{now, current}}
	}
	switch {
	case current == 0 && c.least > 0: // Whoever scales a workload to zero turns its HPA off.
		return 0, false
	case current < c.least || current > c.most:
		replicas = min(max(current, c.least), c.most)
	case len(asked) == 0 || (failed && slices.Max(asked) < current):
		return current, true
	default:
		replicas = c.limit(now, current, c.stabilize(now, current, slices.Max(asked)))
	}
	if replicas > current {
		c.up.record(event{now, replicas - current})
	} else if replicas < current {
		c.down.record(event{now, replicas - current})
	}
	return replicas, false
}

// stabilize records a recommendation, and returns the size that the recent ones agree on.
func (c *Controller) stabilize(now time.Time, current, recommended int32) int32 {
	// An earlier recommendation of the same size adds nothing to this one.
	c.recommendations = slices.DeleteFunc(c.recommendations, func(e event) bool {
		return e.replicas == recommended || !e.within(max(c.up.window, c.down.window), now)
	})
	lowest, highest := recommended, recommended
	for _, past := range c.recommendations {
		if past.within(c.up.window, now) {
			lowest = min(lowest, past.replicas)
		}
		if past.within(c.down.window, now) {
			highest = max(highest, past.replicas)
		}
	}
	c.recommendations = append(c.recommendations, event{now, recommended})
	if !c.byPolicies {
		return highest
	}
	return min(max(current, lowest), highest)
}

// limit applies the policies and the HPA's bounds.
func (c *Controller) limit(now time.Time, current, desired int32) int32 {
	switch {
	case !c.byPolicies:
		return max(min(desired, c.most, max(2*current, 4)), c.least)
	case desired > current:
		return min(desired, c.most, current+c.allowed(now, current, c.up, +1))
	}
	return max(desired, c.least, current-c.allowed(now, current, c.down, -1))
}

// allowed returns by how many pods the policies let the size change, up for a sign of +1 and down for -1.
// Each policy counts from the size at the start of its period.
func (c *Controller) allowed(now time.Time, current int32, rules direction, sign float64) int32 {
	if rules.selects == autoscalingv2.DisabledPolicySelect {
		return 0
	}
	steps := make([]float64, len(rules.policies))
	for i, policy := range rules.policies {
		period := seconds(policy.PeriodSeconds)
		start := float64(current - c.up.changeWithin(period, now) - c.down.changeWithin(period, now))
		bound := start + sign*float64(policy.Value)
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			bound = start * (1 + sign*float64(policy.Value)/100)
		}
		steps[i] = math.Ceil(sign * (bound - float64(current))) // A percentage rounds to the larger change.
	}
	step := slices.Max(steps)
	if rules.selects == autoscalingv2.MinChangePolicySelect {
		step = slices.Min(steps)
	}
	return int32(min(max(step, 0), float64(math.MaxInt32-current)))
}

func (d *direction) changeWithin(period time.Duration, now time.Time) (change int32) {
	for _, past := range d.changes {
		if past.within(period, now) {
			change += past.replicas
		}
	}
	return change
}

// record keeps a change as the controller does: in place of the last one that this direction's policies
// no longer need, even if a longer policy of the other direction would have counted it.
func (d *direction) record(change event) {
	var longest time.Duration
	for _, policy := range d.policies {
		longest = max(longest, seconds(policy.PeriodSeconds))
	}
	for i, past := range slices.Backward(d.changes) {
		if !past.within(longest, change.at) {
			d.changes[i] = change
			return
		}
	}
	d.changes = append(d.changes, change)
}

package doctor

import (
	"cmp"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/backends/message"
)

// checkScaling looks at what the metrics ask for together: the controller follows the highest.
func (c *checker) checkScaling() {
	if c.targetErr != nil || c.atZero() {
		return
	}
	var highest *reading
	var failing []string
	answered := 0
	for i, r := range c.readings {
		if r.fails {
			failing = append(failing, r.Metric)
		}
		if r.Replicas == nil {
			continue
		}
		if answered++; highest == nil || *r.Replicas > *highest.Replicas {
			highest = &c.readings[i]
		}
	}
	// complete is false if some metric may ask for more than those that doctor could work out.
	complete := answered+len(failing) == len(c.readings)
	replicas, least, most := c.target.Replicas, c.minReplicas(), c.hpa.Spec.MaxReplicas

	behavior := cmp.Or(c.hpa.Spec.Behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
	const raise = "raise maxReplicas if the load is real; if not, check the metric's unit and scope against its target"
	switch {
	case least == most:
		c.warning(heldBySpec, "move them apart if the workload should scale", "minReplicas and maxReplicas are both %d", most)
	case replicas >= most && highest != nil && *highest.Replicas > most:
		c.problem(pinnedAtMaximum, raise, "it asks for %d replicas, and maxReplicas is %d", *highest.Replicas, most).Metric = highest.Metric
	case replicas >= most && hasUnchecked(c.findings) && !complete && c.limitedByMaximum():
		c.problem(pinnedAtMaximum, raise, "the controller wants more replicas than maxReplicas, %d", most)
	case highest == nil:
	case *highest.Replicas > replicas:
		c.checkDisabled(behavior.ScaleUp, "scaleUp", *highest.Replicas)
	case *highest.Replicas == replicas || replicas <= least || !complete:
	case len(failing) > 0:
		c.problem(scaleDownBlocked,
			"mend that metric or remove it. If it is empty because nothing is happening, make it 0: in Plumbline, onEmpty: zero with a zeroIf",
			"the working metrics ask for %s of the present %d, but an HPA never scales down while another fails: %s",
			message.Count(int(max(*highest.Replicas, least)), "replica"), replicas, some(failing))
	default:
		c.checkDisabled(behavior.ScaleDown, "scaleDown", *highest.Replicas)
	}
}

func (c *checker) limitedByMaximum() bool {
	limited := c.condition(autoscalingv2.ScalingLimited)
	return limited.Status == corev1.ConditionTrue && limited.Reason == "TooManyReplicas" &&
		c.condition(autoscalingv2.ScalingActive).Status == corev1.ConditionTrue
}

func (c *checker) checkDisabled(rules *autoscalingv2.HPAScalingRules, key string, wanted int32) {
	if rules != nil && rules.SelectPolicy != nil && *rules.SelectPolicy == autoscalingv2.DisabledPolicySelect {
		c.warning(heldBySpec, fmt.Sprintf("remove behavior.%s.selectPolicy if the workload should scale that way", key),
			"the metrics ask for %s, but %s is disabled", message.Count(int(wanted), "replica"), key)
	}
}

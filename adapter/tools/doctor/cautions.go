package doctor

import (
	"cmp"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/internal/caution"
)

// cautions returns those of one kind about a metric. What Plumbline sent comes first. For any other
// adapter, only the metric's name can be judged.
func (f facts) cautions(m metric, kind caution.Kind) []caution.Caution {
	byName := caution.Misuses(m.Name, nil, autoscaler.NewReader(f.hpa, m.Metric, autoscaler.DefaultTolerance, autoscaler.Size{}))
	return slices.DeleteFunc(slices.Concat(m.answer.Cautions, byName), func(c caution.Caution) bool { return c.Kind != kind })
}

// checkCautions turns the adapter's cautions about a metric into findings.
func (c *checker) checkCautions(m metric) {
	for _, doubt := range c.cautions(m, caution.AtLeast) {
		c.problem(incompleteValue, doubt.Fix, "the value is a lower bound, on which the workload can grow but not shrink: %s", doubt.Seen).shared = true
	}
	// The caution may be about another HPA that makes the same request.
	if twice := c.cautions(m, caution.DividedTwice); len(twice) > 0 && m.TargetType() == autoscalingv2.AverageValueMetricType {
		c.warning(dividedTwice, twice[0].Fix, "%s", twice[0].Seen)
	}
	for _, mistake := range c.cautions(m, caution.LikelyMistake) {
		c.warning(likelyMistake, cmp.Or(mistake.Fix, "do as the message says, in the metric's definition"), "%s", mistake.Seen).shared = true
	}
}

// checkConfigMaps reports a faulty team ConfigMap once, although each of Plumbline's answers names it.
func (c *checker) checkConfigMaps() {
	for _, m := range c.metrics {
		if faulty := c.cautions(m, caution.ConfigMapFaulty); len(faulty) > 0 {
			c.warning(configMapFaulty, faulty[0].Fix, "%s", faulty[0].Seen).shared = true
			return
		}
	}
}

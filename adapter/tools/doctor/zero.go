package doctor

import (
	"slices"
	"time"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/internal/caution"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/backends"
)

// checkWaking looks at whether an HPA that may scale to zero can bring its workload back.
func (c *checker) checkWaking() {
	if c.minReplicas() > 0 || c.targetErr != nil {
		return
	}
	// A metric that is per pod has no answer without pods, so only the others can wake a workload.
	whole := slices.DeleteFunc(slices.Clone(c.metrics), metric.PerPod)
	if !c.policiesLeaveZero() {
		c.problem(cannotWake, "add a scaleUp policy of type Pods, and leave selectPolicy at Max",
			"behavior.scaleUp allows no step from zero replicas: a percentage of 0 is 0")
	}
	// This is judged by names and labels, and so only a warning.
	mayWake := func(m metric) bool { return len(c.cautions(m, caution.CannotWake)) == 0 }
	if len(whole) > 0 && !slices.ContainsFunc(whole, mayWake) {
		first := c.cautions(whole[0], caution.CannotWake)[0]
		c.warning(cannotWake, first.Fix, "%s", first.Seen).Metric = whole[0].String()
	}
	if c.atZero() {
		c.checkFailingAtZero()
	}
}

func (f facts) policiesLeaveZero() bool {
	const pastAnyWindow = 2 * time.Hour
	controller, asked := autoscaler.NewController(f.hpa, 0), []int32{f.hpa.Spec.MaxReplicas}
	controller.Sync(f.now, 0, asked, false)
	replicas, _ := controller.Sync(f.now.Add(pastAnyWindow), 0, asked, false)
	return replicas > 0
}

func (c *checker) checkFailingAtZero() {
	for i, m := range c.metrics {
		if m.PerPod() || !c.readings[i].fails {
			continue
		}
		fix := "mend the metric, or scale the workload up by hand meanwhile; in Plumbline, a fallback starts pods in such an outage"
		if reason := hpaclient.ReasonOf(m.err); reason == backends.NoData || reason == backends.Stale {
			fix = "if its series come from the workload's own pods, measure the work that waits outside them instead; otherwise " + fix
		}
		c.problem(failingAtZero, fix, "%s is at zero replicas, and the work that this metric measures cannot wake it while the metric fails",
			c.targetName()).Metric = m.String()
	}
}

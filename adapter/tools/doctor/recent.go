package doctor

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/backends/message"
)

const (
	// recently is how long a failure is still reported after it has ended.
	recently = 30 * time.Minute
	// minFailedSyncs tells an outage from a sync or two that a restart or a rollout costs.
	minFailedSyncs = 3
)

// metricFailure matches the reason of the event that the controller records when a metric fails.
var metricFailure = regexp.MustCompile(`^FailedGet\w+Metric$`)

// checkRecentFailures reports an outage that has ended. The HPA's events have its cause, if they may
// be read and have not expired. Its conditions have only its end.
func (c *checker) checkRecentFailures() {
	const fix = "nothing, if that cause is mended; if it comes back, the workload is held again"
	var failures []corev1.Event
	var syncs int32
	for _, event := range c.events {
		if metricFailure.MatchString(event.Reason) && c.now.Sub(event.LastTimestamp.Time) < recently && !c.isFirstCPUReading(event) {
			failures, syncs = append(failures, event), syncs+max(event.Count, 1)
		}
	}
	active := c.condition(autoscalingv2.ScalingActive)
	ended := active.LastTransitionTime.Time
	switch {
	case syncs >= minFailedSyncs:
		last := slices.MaxFunc(failures, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
		f := c.warning(recentlyFailed, fix, "it works now, but lately a failing metric kept it from scaling: %s", adapterMessage(last.Message))
		f.shared, f.LastSeen = true, last.LastTimestamp.UTC()
	case c.eventsErr != nil && active.Status == corev1.ConditionTrue && c.now.Sub(ended) < recently && ended.Sub(c.hpa.CreationTimestamp.Time) > warmUp:
		c.warning(recentlyFailed, "kubectl describe hpa shows the cause to those who may list events",
			"it works now, but it was inactive until %s", message.Stamp(ended)).LastSeen = ended.UTC()
	}
}

// isFirstCPUReading recognises the failures of a new workload, whose pods have no CPU or memory reading yet.
func (f facts) isFirstCPUReading(event corev1.Event) bool {
	return strings.Contains(event.Reason, "Resource") && event.LastTimestamp.Sub(f.hpa.CreationTimestamp.Time) < warmUp
}

// adapterMessage drops the controller's preamble, which names the HPA and so differs for one cause.
func adapterMessage(event string) string {
	_, cause, _ := strings.Cut(event, " metrics API: ")
	return cmp.Or(cause, event)
}

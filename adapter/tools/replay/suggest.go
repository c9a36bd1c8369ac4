package replay

import (
	"cmp"
	"fmt"
	"math"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/backends/message"
)

const (
	// A workload flaps if a fall is undone within reboundWithin at least leastRebounds times, and these
	// make up half of its turns upward.
	reboundWithin = 30 * time.Minute
	leastRebounds = 3
	// A maximum is often hit if the load asks for more during this share of the span.
	oftenCapped = 0.02
)

// addCandidates adds the variants that may be suggested. Whether one is called for is known only at the
// end, and the history is not read twice.
func (s *simulation) addCandidates() {
	higher := s.hpa.DeepCopy()
	higher.Spec.MaxReplicas = int32(min(2*int64(s.hpa.Spec.MaxReplicas), math.MaxInt32))
	s.higherMaximum = s.newVariant("", higher)

	for _, window := range []time.Duration{15 * time.Minute, 30 * time.Minute, time.Hour} {
		if window <= s.main.controller.DownWindow() {
			continue
		}
		slower := s.hpa.DeepCopy()
		behavior := cmp.Or(slower.Spec.Behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
		behavior.ScaleDown = cmp.Or(behavior.ScaleDown, &autoscalingv2.HPAScalingRules{})
		slower.Spec.Behavior, behavior.ScaleDown.StabilizationWindowSeconds = behavior, new(int32(window.Seconds()))
		s.longerWindows = append(s.longerWindows, s.newVariant(fmt.Sprintf("%s window", seconds(window.Seconds())), slower))
	}
}

// suggest returns the changes that the history calls for, and that did help when they were replayed.
func (s *simulation) suggest(present summary) []alternative {
	span := s.options.Span
	var suggestions []alternative
	if present.rebounds >= leastRebounds && 4*present.rebounds >= present.DirectionChanges {
		for _, v := range s.longerWindows {
			if a := s.alternative(v); 2*a.Summary.DirectionChanges <= present.DirectionChanges {
				a.Advice = fmt.Sprintf("It flaps: %s were undone within %s. Set behavior.scaleDown.stabilizationWindowSeconds to %.0f.",
					message.Count(present.rebounds, "scale-down"), seconds(reboundWithin.Seconds()), v.controller.DownWindow().Seconds())
				suggestions = append(suggestions, a)
				break
			}
		}
	}
	if v := s.higherMaximum; float64(present.capped) >= oftenCapped*span.End.Sub(span.Start).Seconds() {
		// No higher maximum than the peak has any effect.
		if peak := summarize(v, v, span.Step).PeakReplicas; peak > s.main.most {
			v.name, v.most = fmt.Sprintf("maxReplicas %d", peak), peak
			a := s.alternative(v)
			a.Advice = fmt.Sprintf("The load asked for more than maxReplicas for %s. If that load is real, raise it to %d.", present.capped, peak)
			suggestions = append(suggestions, a)
		}
	}
	return suggestions
}

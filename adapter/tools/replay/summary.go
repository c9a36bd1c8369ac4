package replay

import (
	"math"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// summary sums up one variant. Each step counts until the next, so the last counts for no time.
type summary struct {
	ReplicaHours float64 `json:"replicaHours"`
	PeakReplicas int32   `json:"peakReplicas"`
	AtMaximum    seconds `json:"secondsAtMaxReplicas"`
	// Short is for how long the workload was smaller than the load asked for.
	Short            seconds `json:"secondsShort"`
	DirectionChanges int     `json:"directionChanges"`
	// Held is for how long a failure kept the size, by the reason of the first metric that failed.
	Held map[backends.Reason]seconds `json:"secondsHeld"`

	// capped is for how long the load asked for more than maxReplicas.
	capped seconds
	// rebounds counts the rises that undid a fall within reboundWithin.
	rebounds int
}

type seconds float64

// summarize sums up v. The sizes that the load called for are those that the metrics of load asked for.
func summarize(v, load *variant, period time.Duration) summary {
	s := summary{Held: map[backends.Reason]seconds{}}
	var replicaSeconds float64
	previous, direction, changedAt := v.initial, int32(0), 0
	for i, sync := range v.syncs {
		s.PeakReplicas = max(s.PeakReplicas, sync.replicas)
		if change := sync.replicas - previous; change != 0 {
			if (change > 0) != (direction > 0) && direction != 0 {
				s.DirectionChanges++
				if change > 0 && time.Duration(i-changedAt)*period <= reboundWithin {
					s.rebounds++
				}
			}
			previous, direction, changedAt = sync.replicas, change, i
		}
		if i+1 == len(v.syncs) {
			break
		}
		step, asked := seconds(period.Seconds()), load.syncs[i].asked
		replicaSeconds += float64(sync.replicas) * period.Seconds()
		if sync.replicas >= v.most {
			s.AtMaximum += step
		}
		if sync.replicas < asked {
			s.Short += step
		}
		if sync.replicas >= v.most && asked > v.most {
			s.capped += step
		}
		if sync.heldFor != nil {
			s.Held[sync.heldFor.Reason] += step
		}
	}
	s.ReplicaHours = inHours(replicaSeconds)
	return s
}

func inHours(seconds float64) float64 { return math.Round(seconds/3600*1e4) / 1e4 }

// bareQuery compares the HPA with the same behind an adapter with no checks.
type bareQuery struct {
	Summary summary `json:"summary"`
	// HoldReplicaHours is what the checks cost: the sum over all Dips.
	HoldReplicaHours float64 `json:"holdReplicaHours"`
	Dips             []dip   `json:"dips"`
}

// dip is a stretch in which the bare query made the workload smaller than Plumbline did.
type dip struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Replicas and BareReplicas are the sizes where they were farthest apart.
	Replicas     int32   `json:"replicas"`
	BareReplicas int32   `json:"bareReplicas"`
	ReplicaHours float64 `json:"replicaHours"`
	// Reason and Message are those of the failure that held the workload, if one did.
	Reason  backends.Reason `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`
}

func compareWithBare(main, bare *variant, span backends.Span) *bareQuery {
	b := &bareQuery{Summary: summarize(bare, main, span.Step), Dips: []dip{}}
	gap := func(step int) int32 { return main.syncs[step].replicas - bare.syncs[step].replicas }
	var total float64
	for step := 0; step < len(main.syncs); step++ {
		if gap(step) <= 0 {
			continue
		}
		d := dip{From: span.Time(step)}
		first, replicaSeconds := step, 0.0
		for ; step < len(main.syncs) && gap(step) > 0; step++ {
			if gap(step) > d.Replicas-d.BareReplicas {
				d.Replicas, d.BareReplicas = main.syncs[step].replicas, bare.syncs[step].replicas
			}
			if step+1 < len(main.syncs) {
				replicaSeconds += float64(gap(step)) * span.Step.Seconds()
			}
		}
		if failure := causeOfDip(main, first, step, int(main.controller.DownWindow()/span.Step)); failure != nil {
			d.Reason, d.Message = failure.Reason, failure.Error()
		}
		d.To, d.ReplicaHours = span.Time(min(step, len(main.syncs)-1)), inHours(replicaSeconds)
		b.Dips, total = append(b.Dips, d), total+replicaSeconds
	}
	b.HoldReplicaHours = inHours(total)
	return b
}

// causeOfDip finds the last hold in the stabilization window before a dip, or else the first one during
// it, and returns the failure that this hold began with.
func causeOfDip(main *variant, first, end, window int) *backends.Error {
	held := func(step int) bool { return step >= 0 && main.syncs[step].heldFor != nil }
	step := first
	for step > first-window-1 && !held(step) {
		step--
	}
	for !held(step) {
		if step++; step == end {
			return nil
		}
	}
	for held(step-1) && main.syncs[step-1].heldFor.Reason == main.syncs[step].heldFor.Reason {
		step--
	}
	return main.syncs[step].heldFor
}

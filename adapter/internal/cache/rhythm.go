package cache

import "time"

const (
	// defaultPeriod is the HPA controller's, assumed until polls have shown another.
	defaultPeriod = 15 * time.Second
	// Polls within one burst count as one.
	burst = time.Second
	// learnAfter is how many gaps it takes to believe in a longer period. The first ones are long
	// also when the controller has fallen behind.
	learnAfter = 4
	// missedPolls is how many expected polls may go to another replica before demand has ended.
	missedPolls = 6
)

// rhythm learns when a query is polled.
type rhythm struct {
	// last is when the latest burst was answered. The HPA counts its period from the answer.
	last time.Time
	// gaps are the latest pauses between bursts, newest first, and zero where none is known yet.
	gaps [8]time.Duration
}

func (r *rhythm) polled(asked, answered time.Time) {
	gap := asked.Sub(r.last)
	switch {
	case r.last.IsZero():
	case gap >= burst:
		copy(r.gaps[1:], r.gaps[:])
		r.gaps[0] = gap
	case answered.Sub(asked) < burst:
		return
	}
	r.last = answered
}

// period is the shortest recent gap. Longer ones are polls that another replica took, or the far
// side of two HPAs that take turns.
func (r *rhythm) period() time.Duration {
	period := r.gaps[0]
	if r.gaps[learnAfter-1] == 0 {
		period = defaultPeriod
	}
	for _, gap := range r.gaps {
		if gap > 0 {
			period = min(period, gap)
		}
	}
	return period
}

// ends is when demand is over, unless another poll comes.
func (r *rhythm) ends() time.Time {
	if r.gaps[0] == 0 {
		return r.last.Add(defaultPeriod + defaultPeriod/3)
	}
	return r.last.Add(min(max(missedPolls*r.period(), 2*r.gaps[0], 2*r.gaps[1]), Idle))
}

// next is the first poll expected after t.
func (r *rhythm) next(t time.Time) time.Time {
	period := r.period()
	return r.last.Add((max(t.Sub(r.last), 0)/period + 1) * period)
}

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

// pollSchedule learns when a query is polled.
type pollSchedule struct {
	// last is when the latest burst was answered. The HPA counts its period from the answer.
	last time.Time
	// gaps are the latest pauses between bursts, newest first, and zero where none is known yet.
	gaps [8]time.Duration
}

func (s *pollSchedule) polled(asked, answered time.Time) {
	gap := asked.Sub(s.last)
	switch {
	case s.last.IsZero():
	case gap >= burst:
		copy(s.gaps[1:], s.gaps[:])
		s.gaps[0] = gap
	case answered.Sub(asked) < burst:
		return
	}
	s.last = answered
}

// period is the shortest recent gap. Longer ones are polls that another replica took, or the far
// side of two HPAs that take turns.
func (s *pollSchedule) period() time.Duration {
	period := s.gaps[0]
	if s.gaps[learnAfter-1] == 0 {
		period = defaultPeriod
	}
	for _, gap := range s.gaps {
		if gap > 0 {
			period = min(period, gap)
		}
	}
	return period
}

// ends is when demand is over, unless another poll comes.
func (s *pollSchedule) ends() time.Time {
	if s.gaps[0] == 0 {
		return s.last.Add(defaultPeriod + defaultPeriod/3)
	}
	return s.last.Add(min(max(missedPolls*s.period(), 2*s.gaps[0], 2*s.gaps[1]), Idle))
}

// missed reports whether an expected poll has failed to come.
func (s *pollSchedule) missed(now time.Time) bool { return now.Sub(s.last) > s.period()+lateness }

// late reports whether a poll has come after its time, and not because another replica took the ones before it.
func (s *pollSchedule) late(asked time.Time) bool {
	return !s.last.IsZero() && s.missed(asked) && (asked.Sub(s.last)+burst)%s.period() > 3*burst
}

// next is the first poll expected after t.
func (s *pollSchedule) next(t time.Time) time.Time {
	period := s.period()
	return s.last.Add((max(t.Sub(s.last), 0)/period + 1) * period)
}

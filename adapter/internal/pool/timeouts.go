package pool

import (
	"slices"
	"time"
)

// streakLength is how many different members of a group must time out, with no answer to any in
// between, before the next is expected to. One member's trouble says nothing about another.
const streakLength = 5

// group is the queries of one metric or, without a metric, the metrics of one scope.
type group struct{ scope, metric string }

// timeoutStreak is a group's timeouts since its last answer.
type timeoutStreak struct {
	members []string
	latest  time.Time
}

func (s timeoutStreak) expired() bool { return time.Since(s.latest) >= outageTTL }

// streaks tell a metric that hangs from a backend that does: however many queries of one metric time
// out, they count as one member of its scope.
type streaks map[group]timeoutStreak

func groupsOf(job Job) (metric, scope group) {
	return group{job.Definition.Scope, job.Definition.Digest}, group{scope: job.Definition.Scope}
}

func (s streaks) answered(job Job) {
	metric, scope := groupsOf(job)
	delete(s, metric)
	delete(s, scope)
}

// timedOut extends the job's streaks. A query that is known to be slow only keeps them from expiring.
func (s streaks) timedOut(job Job, known bool) {
	metric, scope := groupsOf(job)
	for in, member := range map[group]string{metric: job.Query.Key(), scope: metric.metric} {
		streak := s[in]
		if streak.expired() {
			streak.members = nil
		}
		if !known && len(streak.members) < streakLength && !slices.Contains(streak.members, member) {
			streak.members = append(streak.members, member)
		}
		streak.latest = time.Now()
		s[in] = streak
	}
}

// hangs reports whether the next query of a group is expected to time out.
func (s streaks) hangs(g group) bool { return len(s[g].members) == streakLength && !s[g].expired() }

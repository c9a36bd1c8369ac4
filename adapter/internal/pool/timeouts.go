package pool

import (
	"slices"
	"time"
)

// streakLength is how many different queries must time out, with no answer to any in between, before
// the next is expected to. One query's trouble says nothing about another.
const streakLength = 5

// timeoutStreak is a run of timeouts, among the metrics of one namespace or among the cluster-wide ones.
type timeoutStreak struct {
	queries []string
	latest  time.Time
}

func (s timeoutStreak) with(query string, now time.Time) timeoutStreak {
	if now.Sub(s.latest) >= outageTTL {
		s.queries = nil
	}
	if query != "" && len(s.queries) < streakLength && !slices.Contains(s.queries, query) {
		s.queries = append(s.queries, query)
	}
	s.latest = now
	return s
}

func (s timeoutStreak) holds() bool {
	return len(s.queries) == streakLength && time.Since(s.latest) < outageTTL
}

package cache

import (
	"slices"
	"time"
)

// stalledAfter is how many different queries must time out, with no answer to any in between, before
// the next is expected to. One query's trouble says nothing about another.
const stalledAfter = 5

// stall is a run of timeouts, among the metrics of one namespace or among the cluster-wide ones.
type stall struct {
	queries []string
	latest  time.Time
}

func (s stall) with(query string, now time.Time) stall {
	if now.Sub(s.latest) >= outageTTL {
		s.queries = nil
	}
	if query != "" && len(s.queries) < stalledAfter && !slices.Contains(s.queries, query) {
		s.queries = append(s.queries, query)
	}
	s.latest = now
	return s
}

func (s stall) holds() bool {
	return len(s.queries) == stalledAfter && time.Since(s.latest) < outageTTL
}

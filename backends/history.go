package backends

import (
	"context"
	"time"
)

// Span is a run of evenly spaced times in the past, from Start to no later than End.
type Span struct {
	Start, End time.Time
	Step       time.Duration
}

// Len counts the span's times.
func (s Span) Len() int { return int(s.End.Sub(s.Start)/s.Step) + 1 }

// Time returns one of the span's times, counted from 0.
func (s Span) Time(step int) time.Time { return s.Start.Add(time.Duration(step) * s.Step) }

// HistorySettings are the Settings of a backend whose past can be replayed.
type HistorySettings interface {
	// OpenHistory is like Settings.Open.
	OpenHistory(Env, Span) History
}

// History is a Backend that reads a span in bulk, never with a call for each step. It is used by one
// goroutine, which asks for the span's times in rising order, so it may forget those that have passed.
//
// A BadQuery is the outcome that a fetch at that time would have had. Any other error says that the
// past cannot be read now.
type History interface {
	Backend
	// Bare returns what an adapter with no checks would have read: the query's own result, with no
	// probe, guard or settling delay. Its series have no Time.
	Bare(ctx context.Context, query Query, at time.Time) ([]Series, error)
	// Preview describes the replay of a query, without making any call.
	Preview(Query) Preview
}

// Preview is what a user should know of a replay. Its texts are sentences without the final stop.
type Preview struct {
	// Cost states the reads that the backend's owner will pay for. It is empty if they are free.
	Cost string
	// Limits say where the past is kept more coarsely than the query reads it, or not at all.
	Limits []string
}

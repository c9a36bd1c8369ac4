package pool

import (
	"context"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// Job is a query, and the work that answers it.
type Job struct {
	Definition *config.Definition
	Query      backends.Query
	// Namespace is the one that asks.
	Namespace string
	// Earlier is the result of the previous job for the query, or nil. It is passed to Read.
	Earlier *Result
	// Read makes the calls to the definition's backend, all within one turn. keepFor says how long
	// after its return the reading may still be used, and is ignored if there is an error.
	//
	// It may be run again long after the request has ended, and for another definition with the
	// same backend, team, cacheFor, maxAge and query.
	Read func(ctx context.Context, backend backends.Backend, earlier *Result) (reading backends.Reading, keepFor time.Duration, err error)
}

// Team is the namespace whose share of the limits the job draws on, if any.
func (j Job) Team() string {
	if j.Definition.Team {
		return j.Definition.Scope
	}
	return ""
}

// Batched reports whether jobs that run at the same moment share their calls to the backend.
func (j Job) Batched() bool { return j.Definition.Template.Traits().Batched }

// Result is the outcome of a job. It is shared, so nobody changes it.
type Result struct {
	Reading backends.Reading
	KeepFor time.Duration
	Err     *backends.Error
	// FetchedAt is when the job began, so an age counted from it is never too low.
	FetchedAt time.Time
}

// TimedOut reports whether the job ran out of time, at the backend or while waiting for its turn.
func (r *Result) TimedOut() bool { return r.Err != nil && r.Err.Timeout }

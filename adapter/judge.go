package adapter

import (
	"context"
	"time"

	"github.com/plumbline/plumbline/adapter/internal/gather"
	"github.com/plumbline/plumbline/adapter/internal/pool"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
)

// judge gets a reading of an evaluation's query, sets its Result and Cache, and returns the verdict.
// The case has all but the reading.
func (e *Engine) judge(ctx context.Context, v *Evaluation, c verdict.Case) verdict.Verdict {
	withResult := func() verdict.Case {
		judged := c
		judged.Reading, judged.Held = &v.Result.Reading, time.Since(v.Result.FetchedAt)
		return judged
	}
	if e.options.Once {
		v.Result = e.pool.Run(ctx, e.newJob(v, c, true), nil)
	} else {
		v.Result, v.Cache = e.cache.Get(ctx, e.newJob(v, c, false))
		// The reading may have been made for another HPA, or for this one at another size.
		if v.Result.Err == nil && withResult().NeedsAudit() {
			v.Result = e.cache.Renew(ctx, e.newJob(v, c, true), v.Result)
		}
	}
	if v.Result.Err != nil {
		return verdict.Verdict{Err: v.Result.Err}
	}
	v.Series = len(v.Result.Reading.Series)
	return withResult().Judge()
}

func (e *Engine) newJob(v *Evaluation, c verdict.Case, audit bool) pool.Job {
	query := v.Query
	read := func(ctx context.Context, backend backends.Backend, earlier *pool.Result) (backends.Reading, time.Duration, error) {
		request := gather.Request{Query: query, Case: c, FetchOptions: backends.FetchOptions{Audit: audit}}
		if earlier != nil && earlier.Err == nil {
			request.Earlier, request.EarlierAge = &earlier.Reading, time.Since(earlier.FetchedAt)
		}
		return e.gatherer.Read(ctx, backend, request)
	}
	return pool.Job{Definition: v.Definition, Query: query, Namespace: v.Request.Namespace, Read: read}
}

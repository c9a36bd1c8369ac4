package gather

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

// How soon a diagnosis is made again. One that leads to an error is renewed sooner.
const (
	idleLife    = 10 * time.Minute
	mistakeLife = time.Minute
	failureLife = 30 * time.Second
	// A diagnosis stands in for standsInFor while newer ones fail, and is kept for keptFor after its last use.
	standsInFor = 65 * time.Minute
	keptFor     = 2 * idleLife
	maxKept     = backends.MaxQueries
)

// Diagnoses per second, and at once, on one backend. Each team has an allowance of its own.
const (
	adminRate, adminBurst = 50, 500
	teamRate, teamBurst   = 5, 50
	maxTeamKept           = 2_000
)

// diagnoses remembers why inputs are empty, and limits how often backends are asked.
type diagnoses struct {
	kept      *expiring.Table[keptDiagnosis]
	limiters  *expiring.Table[*rate.Limiter]
	unlimited bool
}

type keptDiagnosis struct {
	backends.Diagnosis
	made, due time.Time
}

func newDiagnoses() *diagnoses {
	return &diagnoses{kept: expiring.NewTable[keptDiagnosis](maxKept, nil), limiters: expiring.NewTable[*rate.Limiter](maxKept, nil)}
}

// explain gives the case's reading the diagnoses that the verdict asks for. It is false if any failed.
func (d *diagnoses) explain(ctx context.Context, backend backends.Backend, r Request, c verdict.Case) (explained bool) {
	wanted, prefix := c.ToDiagnose(), c.Definition.Backend.Digest+teamOf(r)+"\x00"+r.Query.Key()+"\x00"
	explained = true
	for input := backends.WholeQuery; input < len(c.Reading.Inputs); input++ {
		key := prefix + strconv.Itoa(input)
		if !slices.Contains(wanted, input) {
			d.kept.Delete(key) // What was found no longer holds once the input has had series.
			continue
		}
		name, found := "the result", &c.Reading.Diagnosis
		if input != backends.WholeQuery {
			name, found = c.Reading.Inputs[input].Name, &c.Reading.Inputs[input].Diagnosis
		}
		diagnosis := d.recall(ctx, key, r, name, func() (backends.Diagnosis, error) { return backend.Diagnose(ctx, r.Query, *c.Reading, input) })
		*found, explained = &diagnosis, explained && diagnosis.Cause != backends.Undiagnosed
	}
	return explained && !slices.ContainsFunc(c.Reading.Inputs, func(in backends.Input) bool {
		return in.Diagnosis != nil && in.Diagnosis.Cause == backends.Undiagnosed
	})
}

// recall diagnoses only if it must. It never lets a failure replace an earlier diagnosis, or a proved
// zero would come and go.
func (d *diagnoses) recall(ctx context.Context, key string, r Request, name string, diagnose func() (backends.Diagnosis, error)) backends.Diagnosis {
	undiagnosed := func(why, fix string) backends.Diagnosis {
		return backends.Diagnosis{Cause: backends.Undiagnosed, Seen: name + " is empty, and finding out why failed: " + why, Fix: fix}
	}
	earlier, known := d.kept.Get(key)
	switch {
	case known && time.Now().Before(earlier.due):
		return earlier.Diagnosis
	case d.unlimited, d.limiter(r).Allow():
	case known:
		return earlier.Diagnosis
	default:
		return undiagnosed("too many empty results are being looked into", "wait for the next poll")
	}

	found, err := diagnose()
	life, made := cmp.Or(found.ValidFor, idleLife), time.Now()
	switch failure := backends.AsError(err); {
	case errors.Is(ctx.Err(), context.Canceled):
		return undiagnosed("the adapter is stopping", "wait for the next poll")
	case err != nil && known && earlier.Cause != backends.Undiagnosed && time.Since(earlier.made) < standsInFor:
		found, life, made = earlier.Diagnosis, failureLife, earlier.made
	case err != nil:
		found, life = undiagnosed(failure.Seen, failure.Fix), failureLife
	case !found.Cause.MayBeIdle():
		life = mistakeLife
	}
	var share expiring.Share
	if team := teamOf(r); team != "" {
		share = expiring.Share{Owner: team, Limit: maxTeamKept}
	}
	d.kept.Set(key, share, keptFor, keptDiagnosis{found, made, time.Now().Add(life)})
	return found
}

func (d *diagnoses) limiter(r Request) *rate.Limiter {
	team := teamOf(r)
	limiter, _ := d.limiters.Use(r.Case.Definition.Backend.Digest+team, expiring.Share{}, idleLife, func() *rate.Limiter {
		if team != "" {
			return rate.NewLimiter(teamRate, teamBurst)
		}
		return rate.NewLimiter(adminRate, adminBurst)
	})
	return limiter
}

func teamOf(r Request) string {
	if !r.Case.Definition.Team {
		return ""
	}
	return r.Case.Definition.Scope
}

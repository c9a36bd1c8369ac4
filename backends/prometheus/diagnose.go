package prometheus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/plumbline/plumbline/backends"
)

// How long a diagnosis is kept. One that is an error in any case is renewed sooner.
const (
	idleLife    = 10 * time.Minute
	mistakeLife = time.Minute
	failureLife = 30 * time.Second
)

// Diagnoses per second, and at once. Each team has an allowance of its own.
const (
	adminRate, adminBurst = 50, 500
	teamRate, teamBurst   = 5, 50
)

// diagnoser explains empty results.
type diagnoser struct {
	client *client
	// cases is by caseKey or by query key, names by fence, and limiters by team.
	cases    memo[diagnosis]
	names    memo[[]string]
	limiters memo[*rate.Limiter]
	flights  singleflight.Group
}

// diagnosis is why one selector matches nothing.
type diagnosis struct {
	// finding is nil if the selector does match series, only not lately.
	finding *backends.Finding
	// last is when it was last seen, if that is known.
	last time.Time
	// brief is true if the lack of a finding may not last.
	brief bool
}

// explain always returns a finding. Of several, the gravest wins, so that a mistake in one selector
// is not covered by the idleness of another.
func (d *diagnoser) explain(ctx context.Context, p *plan) *backends.Finding {
	gravity := func(f *backends.Finding) int {
		return slices.Index([]backends.Cause{
			backends.Absent, backends.Lapsed, backends.Quiet, backends.Undiagnosed, backends.OtherName, backends.OtherDimensions,
		}, f.Cause)
	}
	var gravest *backends.Finding
	for _, s := range p.valueNeed.sources() {
		if f := d.explainSource(ctx, p, s); f != nil && (gravest == nil || gravity(f) > gravity(gravest)) {
			gravest = f
		}
	}
	if gravest != nil {
		return gravest
	}
	return &backends.Finding{
		Cause: backends.Absent,
		Seen:  "the query returned nothing, although its selectors match series",
		Fix:   "check its comparisons and offsets, and that both sides of each operator have the same labels",
	}
}

// explainSource is nil if the source is not to blame.
func (d *diagnoser) explainSource(ctx context.Context, p *plan, s *source) *backends.Finding {
	if s.negated {
		return nil
	}
	e := s.evidence("")
	switch {
	case e.recent && s.ended(e) && (s.span == 0 || !e.usable):
		return &backends.Finding{
			Cause: backends.Absent,
			Seen:  fmt.Sprintf("every series of %s has just ended", s),
			Fix:   "check that its target is up, and still exposes it",
		}
	case e.recent:
		return nil
	case e.inWindow || !e.newest.IsZero():
		return p.stopped(backends.Lapsed, s, e.newest)
	}

	found := d.diagnose(ctx, p, s)
	switch {
	case found.finding != nil || s.exempt:
		return found.finding
	case s.ranged() || p.zeroIfExpr != nil || p.template.always:
		return p.stopped(backends.Lapsed, s, found.last)
	}
	return p.stopped(backends.Quiet, s, found.last)
}

func caseKey(p *plan, s *source) string {
	// What may be suggested depends on the team, and on which matchers hold the namespace.
	key := p.template.team() + " " + s.selector.String()
	for _, m := range s.selector.LabelMatchers {
		if p.holdsNamespace(m) || (m.Name == nameLabel && p.picksName(s.selector)) {
			key += " " + m.Name
		}
	}
	return key
}

// forgetLive drops what was found about sources that have samples again.
func (d *diagnoser) forgetLive(p *plan) {
	for _, s := range p.valueNeed.sources() {
		if !s.exempt && !s.blank() {
			d.cases.forget(caseKey(p, s))
		}
	}
}

func (d *diagnoser) diagnose(ctx context.Context, p *plan, s *source) diagnosis {
	return d.recall(ctx, p, caseKey(p, s), s.String()+" matches nothing", func() (diagnosis, error) { return d.newInquiry(p, s).run(ctx) })
}

// recall inquires only if it must. It never lets a failure replace an earlier diagnosis, or a proved
// zero would come and go.
func (d *diagnoser) recall(ctx context.Context, p *plan, key, symptom string, inquire func() (diagnosis, error)) diagnosis {
	earlier, found, current := d.cases.get(key)
	if current {
		return earlier
	}
	undiagnosed := func(why, fix string) diagnosis {
		return diagnosis{finding: &backends.Finding{
			Cause: backends.Undiagnosed, Seen: fmt.Sprintf("%s, and finding out why failed: %s", symptom, why), Fix: fix,
		}}
	}
	if !d.limiter(p.template.team()).Allow() {
		if found {
			return earlier
		}
		return undiagnosed("too many empty results are being looked into", "wait for the next poll")
	}

	result, err := inquire()
	life := idleLife
	switch {
	case err != nil && found && (earlier.finding == nil || earlier.finding.Cause != backends.Undiagnosed):
		result, life = earlier, failureLife
	case err != nil:
		failure := backends.AsError(err)
		result, life = undiagnosed(failure.Seen, failure.Fix), failureLife
	case result.brief, result.finding != nil && !result.finding.Cause.MayBeIdle():
		life = mistakeLife
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		d.cases.put(key, result, life)
	}
	return result
}

func (d *diagnoser) limiter(team string) *rate.Limiter {
	limiter, found, _ := d.limiters.get(team)
	if !found {
		limiter = rate.NewLimiter(teamRate, teamBurst)
		if team == "" {
			limiter = rate.NewLimiter(adminRate, adminBurst)
		}
	}
	d.limiters.put(team, limiter, idleLife)
	return limiter
}

// metricNames lists every name within a fence. They serve only as suggestions, so a failure
// leaves the list as it was.
func (d *diagnoser) metricNames(ctx context.Context, fence string, list func() ([]string, error)) []string {
	names, _, current := d.names.get(fence)
	if current {
		return names
	}
	listing := d.flights.DoChan(fence, func() (any, error) {
		if listed, err := list(); err == nil {
			d.names.put(fence, listed, mistakeLife)
		} else {
			d.names.put(fence, names, failureLife)
		}
		return nil, nil
	})
	select {
	case <-listing:
	case <-ctx.Done():
	}
	latest, _, _ := d.names.get(fence)
	return latest
}

// Package gather fetches the facts that a verdict needs, and no more.
//
// A steady poll costs one cheap fetch. The verdict says when that will not do, and the query is then
// audited, and its empty inputs diagnosed.
package gather

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
)

const (
	// A query that needs no audit gets one every routineAuditEvery all the same, so that its doubts show.
	// Such audits are few each second, or a restart would send one for every query at once.
	routineAuditEvery                   = 5 * time.Minute
	routineAuditRate, routineAuditBurst = 5, 20
	// keepIncompleteFor bounds how long a reading that lacks data is kept, however long cacheFor is.
	keepIncompleteFor = 10 * time.Second
)

// Gatherer is safe for concurrent use.
type Gatherer struct {
	routineAudits *rate.Limiter
	diagnoses     *diagnoses
}

// New returns a Gatherer that remembers nothing yet.
func New() *Gatherer {
	return &Gatherer{routineAudits: rate.NewLimiter(routineAuditRate, routineAuditBurst), diagnoses: newDiagnoses()}
}

// NewUnlimited returns a Gatherer that does not limit diagnoses, for a replay: that has a week's polls in seconds.
func NewUnlimited() *Gatherer {
	g := New()
	g.diagnoses.unlimited = true
	return g
}

// Request is a query, and who asks.
type Request struct {
	Query backends.Query
	// Case has all but the reading.
	Case verdict.Case
	backends.FetchOptions
	// Earlier is the query's previous reading, or nil, and was fetched EarlierAge ago.
	Earlier    *backends.Reading
	EarlierAge time.Duration
}

// Read returns a reading on which the request's case can be judged, and how long it may be kept.
func (g *Gatherer) Read(ctx context.Context, backend backends.Backend, r Request) (backends.Reading, time.Duration, error) {
	began := time.Now()
	reading, err := g.fetch(ctx, backend, r)
	if err != nil {
		return reading, 0, err
	}
	c := r.Case
	c.Reading = &reading
	explained := !reading.Audited || g.diagnoses.explain(ctx, backend, r, c)
	reading.Series = withoutUnusedLabels(reading.Series, c.Definition)
	c.Held = time.Since(began)
	keepFor := c.FreshFor()
	if reading.Partial != "" || !explained {
		keepFor = min(keepFor, keepIncompleteFor)
	}
	return reading, keepFor, nil
}

// fetch makes a cheap fetch, an audit, or the one and then the other.
func (g *Gatherer) fetch(ctx context.Context, backend backends.Backend, r Request) (backends.Reading, error) {
	options := r.FetchOptions
	options.Audit = options.Audit || g.auditIsDue(r)
	reading, err := backend.Fetch(ctx, r.Query, options)
	if err != nil || reading.Audited || options.Audit {
		return reading, err
	}
	c := r.Case
	c.Reading = &reading
	if unchanged := r.Earlier == nil || verdict.CarryAudit(r.Earlier, &reading); unchanged && !c.NeedsAudit() {
		return reading, nil
	}
	options.Audit = true
	return backend.Fetch(ctx, r.Query, options)
}

// auditIsDue saves the cheap fetch where the previous reading shows that an audit would follow it.
func (g *Gatherer) auditIsDue(r Request) bool {
	if r.Earlier == nil {
		return g.routineAudits.Allow()
	}
	// The samples have surely been renewed since, so only the audit has aged.
	c := r.Case
	c.Reading = r.Earlier
	age, audited := c.AuditAge()
	// An audit that would expire while the reading is cached would have a poll wait for the next.
	if age += r.EarlierAge + min(c.Definition.CacheFor, verdict.AuditLife/4); c.Doubted() || (audited && age >= verdict.AuditLife && c.RestsOnAudit()) {
		return true
	}
	return (!audited || age >= routineAuditEvery) && g.routineAudits.Allow()
}

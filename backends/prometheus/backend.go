package prometheus

import (
	"cmp"
	"context"
	"time"

	"github.com/plumbline/plumbline/backends"
)

type backend struct {
	client    *client
	diagnoser *diagnoser
	// shortcuts is by query key, and most queries have none.
	shortcuts memo[shortcuts]
}

const shortcutLife = 10 * time.Minute

// Open implements backends.Settings.
func (s *Settings) Open(env backends.Env) backends.Backend {
	c := newClient(s, env)
	return &backend{client: c, diagnoser: &diagnoser{client: c}}
}

// Close implements backends.Backend.
func (b *backend) Close() { b.client.transport.close() }

// Fetch implements backends.Backend.
func (b *backend) Fetch(ctx context.Context, resolved backends.Query, _ backends.FetchOptions) (backends.Reading, error) {
	q, ok := resolved.(*query)
	if !ok {
		return backends.Reading{}, backends.Errorf(backends.InvalidConfig, "name a backend of the metric's own kind", "the query is not PromQL")
	}
	ctx, cancel := context.WithTimeout(ctx, b.client.timeout)
	defer cancel()
	p, said, err := b.evaluate(ctx, q)
	if err != nil {
		return backends.Reading{}, err
	}
	reading := p.reading(said)
	if reading.Finding == nil && len(reading.Series) == 0 {
		reading.Finding = b.diagnoser.explain(ctx, p)
	}
	if proof := reading.Proof; proof != nil && proof.Holds && (reading.Finding == nil || reading.Finding.Cause.MayBeIdle()) {
		reading.Finding = cmp.Or(b.diagnoser.refuteZero(ctx, p), reading.Finding)
	}
	b.diagnoser.forgetLive(p)
	return reading, nil
}

// evaluate makes one call, unless a large query's shortcuts must be found anew.
func (b *backend) evaluate(ctx context.Context, q *query) (*plan, remarks, error) {
	known, _, _ := b.shortcuts.get(q.key)
	if known.scout {
		if scout := scoutPlan(q); scout != nil {
			if _, err := b.run(ctx, scout); err != nil {
				return nil, remarks{}, err
			}
			known = scout.learn(known)
		}
		known.scout = false
	}

	p := newPlan(q, known)
	said, err := b.run(ctx, p)
	// An old server refuses the negative offset that measures its lookback.
	if refused := err != nil && p.span != nil && backends.AsError(err).Reason == backends.BadQuery; refused || (err == nil && !p.held(known)) {
		known = shortcuts{}
		if refused {
			known.lookback = ignored
		}
		p = newPlan(q, known)
		said, err = b.run(ctx, p)
	}

	if err == nil {
		known = p.learn(known)
	} else if backends.AsError(err).Timeout {
		known.scout = len(known.witnesses) == 0
	}
	if !known.empty() {
		b.shortcuts.put(q.key, known, shortcutLife)
	} else {
		b.shortcuts.forget(q.key)
	}
	return p, said, err
}

func (b *backend) run(ctx context.Context, p *plan) (remarks, error) {
	rows, said, err := b.client.query(ctx, instantQuery{promQL: p.sent, lookback: p.lookback, confined: p.template.fence() != nil})
	if err == nil && !p.take(rows) {
		if said.gap != "" {
			return said, backends.Errorf(backends.PartialResult, fixIncomplete, "%s", said.gap)
		}
		return said, backends.Errorf(backends.BackendUnavailable, "check for a proxy or a limit that drops series",
			"the reply of %s lacks a series that every evaluation of this query has", b.client.address)
	}
	return said, err
}

package prometheus

import (
	"context"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// historyTimeout is the least that a range query is given, since it does the work of thousands of fetches.
const historyTimeout = 2 * time.Minute

// pastBackend fetches as the live backend does, but its queries are answered from range queries.
type pastBackend struct {
	ranged *backend
	// instant is for diagnoses, whose queries are costly and made once.
	instant *backend
	// refusals are by the key of a query that the server refused at its last fetch.
	refusals map[string]refusal
	// texts has the PromQL of each bare query, which is needed at every step.
	texts map[*query]string
}

// refusal is a run of steps at which a query is refused.
type refusal struct {
	err        error
	from, last time.Time
}

// OpenHistory implements backends.HistorySettings.
func (s *Settings) OpenHistory(env backends.Env, span backends.Span) backends.History {
	patient := *s
	patient.Timeout = max(s.Timeout, backends.Duration(historyTimeout))
	c := newClient(&patient, env)
	c.ranges = newRangeReader(c, span)
	return &pastBackend{
		ranged: newBackend(c), instant: newBackend(newClient(s, env)),
		refusals: map[string]refusal{}, texts: map[*query]string{},
	}
}

// Fetch implements backends.Backend.
func (p *pastBackend) Fetch(ctx context.Context, q backends.Query, options backends.FetchOptions) (reading backends.Reading, err error) {
	err = p.unlessRefused("fetch "+q.Key(), options.At, func() error {
		reading, err = p.ranged.Fetch(ctx, q, options)
		return err
	})
	return reading, err
}

// Bare implements backends.History.
func (p *pastBackend) Bare(ctx context.Context, resolved backends.Query, at time.Time) ([]backends.Series, error) {
	q, ok := resolved.(*query)
	if !ok {
		return nil, errNotPromQL
	}
	if p.texts[q] == "" {
		p.texts[q] = q.String()
	}
	var series []backends.Series
	err := p.unlessRefused("bare "+q.Key(), at, func() error {
		rows, _, err := p.ranged.client.query(ctx, instantQuery{promQL: p.texts[q], at: at, confined: q.template.confined()})
		for _, r := range rows {
			series = append(series, backends.Series{Labels: r.labels, Value: r.value, Histogram: r.histogram})
		}
		return err
	})
	return series, err
}

// unlessRefused spares the server a call for each step of a query that it keeps refusing. A refusal is
// taken to last another eighth of the time that it has lasted so far.
func (p *pastBackend) unlessRefused(key string, at time.Time, read func() error) error {
	run, refused := p.refusals[key]
	if refused && at.Sub(run.last) <= run.last.Sub(run.from)/8 {
		return run.err
	}
	err := read()
	if err == nil || backends.AsError(err).Reason != backends.BadQuery {
		delete(p.refusals, key)
		return err
	}
	if !refused {
		run.from = at
	}
	p.refusals[key] = refusal{err, run.from, at}
	return err
}

// Diagnose implements backends.Backend.
func (p *pastBackend) Diagnose(ctx context.Context, q backends.Query, reading backends.Reading, input int) (backends.Diagnosis, error) {
	return p.instant.Diagnose(ctx, q, reading, input)
}

// Preview implements backends.History.
func (*pastBackend) Preview(q backends.Query) (preview backends.Preview) {
	if text := q.String(); strings.Contains(text, "@ start()") || strings.Contains(text, "@ end()") {
		preview.Limits = []string{"@ start() and @ end() mean the bounds of each range that is read, and not the time of a step"}
	}
	return preview
}

// Close implements backends.Backend.
func (p *pastBackend) Close() {
	p.ranged.client.ranges.close()
	p.ranged.Close()
	p.instant.Close()
}

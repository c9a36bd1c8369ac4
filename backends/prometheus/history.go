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
	byKey   map[string]*pastQuery
}

// pastQuery is what the earlier steps showed of one query.
type pastQuery struct {
	text           string
	fetches, bares refusals
	// lastSamples has the newest sample that each input has had.
	lastSamples map[int]time.Time
}

// OpenHistory implements backends.HistorySettings.
func (s *Settings) OpenHistory(env backends.Env, span backends.Span) backends.History {
	patient := *s
	patient.Timeout = max(s.Timeout, backends.Duration(historyTimeout))
	c := newClient(&patient, env)
	c.ranges = newRangeReader(c, span)
	return &pastBackend{ranged: newBackend(c), instant: newBackend(newClient(s, env)), byKey: map[string]*pastQuery{}}
}

func (p *pastBackend) of(q backends.Query) *pastQuery {
	key := q.Key()
	if p.byKey[key] == nil {
		p.byKey[key] = &pastQuery{text: q.String(), lastSamples: map[int]time.Time{}}
	}
	return p.byKey[key]
}

// Fetch implements backends.Backend.
func (p *pastBackend) Fetch(ctx context.Context, q backends.Query, options backends.FetchOptions) (backends.Reading, error) {
	past := p.of(q)
	if err := past.fetches.standing(options.At); err != nil {
		return backends.Reading{}, err
	}
	reading, err := p.ranged.Fetch(ctx, q, options)
	past.fetches.note(options.At, err)
	for i, input := range reading.Inputs {
		for _, samples := range input.Samples {
			if samples.Newest.After(past.lastSamples[i]) {
				past.lastSamples[i] = samples.Newest
			}
		}
	}
	return reading, err
}

// Bare implements backends.History.
func (p *pastBackend) Bare(ctx context.Context, q backends.Query, at time.Time) ([]backends.Series, error) {
	past := p.of(q)
	if err := past.bares.standing(at); err != nil {
		return nil, err
	}
	parsed, isParsed := q.(*query)
	rows, _, err := p.ranged.client.query(ctx, instantQuery{promQL: past.text, at: at, confined: isParsed && parsed.template.confined()})
	past.bares.note(at, err)
	series := make([]backends.Series, len(rows))
	for i, r := range rows {
		series[i] = backends.Series{Labels: r.labels, Value: r.value, Histogram: r.histogram}
	}
	return series, err
}

// Diagnose implements backends.Backend. It needs no call for an input whose samples an earlier step has
// seen, as that of a queue which often drains. An offset moves the times that a step reports.
func (p *pastBackend) Diagnose(ctx context.Context, q backends.Query, reading backends.Reading, input int) (backends.Diagnosis, error) {
	past := p.of(q)
	if last := past.lastSamples[input]; reading.AsOf.Sub(last) < lastSeenWindow && !strings.Contains(past.text, " offset ") {
		return backends.Diagnosis{Cause: backends.Lapsed, Last: last}, nil
	}
	return p.instant.Diagnose(ctx, q, reading, input)
}

// Preview implements backends.History.
func (p *pastBackend) Preview(q backends.Query) (preview backends.Preview) {
	if text := p.of(q).text; strings.Contains(text, "@ start()") || strings.Contains(text, "@ end()") {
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

// refusals is a run of steps at which the server refused a query. To spare it a call for each, a run is
// taken to last another eighth of the time that it has lasted so far.
type refusals struct {
	err        error
	from, last time.Time
}

// standing returns the refusal that still holds at a time, or nil.
func (r *refusals) standing(at time.Time) error {
	if at.Sub(r.last) > r.last.Sub(r.from)/8 {
		return nil
	}
	return r.err
}

func (r *refusals) note(at time.Time, err error) {
	switch {
	case err == nil || backends.AsError(err).Reason != backends.BadQuery:
		*r = refusals{}
	case r.err == nil:
		*r = refusals{err, at, at}
	default:
		r.err, r.last = err, at
	}
}

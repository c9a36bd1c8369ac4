package adapter

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/internal/gather"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// Past answers one request as of one past time after another, as Answer would have. It uses no cache
// and no clock, and records nothing. It is for one goroutine.
type Past struct {
	// Evaluation has the request's Definition and Query, or the Err that it gets at every time.
	Evaluation

	gatherer *gather.Gatherer
	// checked is what the adapter would have read at the latest time, and bare what one with no checks would.
	checked, bare pastReading
}

type pastReading struct {
	verdict.Case
	refused *backends.Error
}

// OpenHistory returns a span of a backend's past, which the caller closes, or nil if it keeps none.
func (e *Engine) OpenHistory(backend *config.Backend, span backends.Span) backends.History {
	if settings, ok := backend.Settings.(backends.HistorySettings); ok {
		return settings.OpenHistory(e.options.Env, span)
	}
	return nil
}

// Past finds and resolves what an HPA asks. A per-replica metric gives its total, since the replicas are
// the caller's.
func (e *Engine) Past(ctx context.Context, question autoscaler.Question) *Past {
	p := &Past{Evaluation: e.findQuestion(ctx, question), gatherer: gather.NewUnlimited()}
	switch {
	case p.Err != nil:
	case p.Definition == nil:
		p.Err = e.notConfigured(p.Request)
	default:
		p.Request.undivided = p.Definition.PerReplica != nil
		p.Query, p.Err = e.resolve(ctx, p.Definition, p.Request)
		unchecked := *p.Definition
		unchecked.Min, unchecked.Max = 0, config.MaxValue
		p.checked.Definition, p.bare.Definition = p.Definition, &unchecked
	}
	return p
}

// findQuestion is find for an object whose resource is known only by its kind. Without a cluster to ask,
// it tries each way in which a definition may name that.
func (e *Engine) findQuestion(ctx context.Context, question autoscaler.Question) Evaluation {
	plural, singular := meta.UnsafeGuessKindToResource(question.Kind.WithVersion(""))
	names := []schema.GroupResource{plural.GroupResource(), singular.GroupResource()}
	if e.options.Cluster == nil {
		names = append(names, schema.GroupResource{Resource: plural.Resource}, schema.GroupResource{Resource: singular.Resource})
	}
	found := make([]Evaluation, len(names))
	for i, name := range names {
		request, err := RequestOf(question, name)
		if err != nil {
			return Evaluation{Request: request, Err: backends.Errorf(backends.BadSelector, "correct it in the HPA", "%v", err)}
		}
		if found[i] = e.find(ctx, request); found[i].Definition != nil {
			return found[i]
		}
	}
	return found[0]
}

// Read moves on to a later time, and returns its reading. For a request about many objects, live picks
// from a reading those that existed. The error says that the history cannot be read.
func (p *Past) Read(ctx context.Context, history backends.History, at time.Time, live func(backends.Reading) []string) (backends.Reading, error) {
	if p.AskedAt = at; p.Err != nil {
		return backends.Reading{}, nil //nolint:nilerr // That is each poll's answer, and no failure to read.
	}
	// The server audits only a value that could lower a workload. Here that differs from poll to poll.
	request := gather.Request{Query: p.Query, Case: verdict.Case{Definition: p.Definition}, FetchOptions: backends.FetchOptions{At: at, Audit: true}}
	reading, _, err := p.gatherer.Read(ctx, history, request)
	p.checked.Reading = &reading
	switch {
	case p.Definition.ObjectLabel == "":
	case p.Request.Name != "":
		p.checked.Objects = []string{p.Request.Name}
	default:
		p.checked.Objects = live(reading)
	}
	if err := p.checked.note(err); err != nil {
		return backends.Reading{}, err
	}

	series, err := history.Bare(ctx, p.Query, at)
	for i := range series {
		series[i].Time = at
	}
	p.bare.Objects, p.bare.Reading = p.checked.Objects, &backends.Reading{AsOf: at, Series: series}
	if p.Definition.ZeroOnEmpty || p.Definition.ZeroOnNaN {
		p.bare.Reading.ZeroIf = &backends.Check{Always: true}
	}
	return reading, p.bare.note(err)
}

// note keeps a refusal as the outcome of this time, and returns any other error.
func (r *pastReading) note(err error) error {
	if r.refused = backends.AsError(err); err != nil && r.refused.Reason == backends.BadQuery {
		return nil
	}
	return err
}

// Poll is one HPA's request at the time that was read last.
type Poll struct {
	// Readers are as Engine.Readers would have found them, and Size as the workload's scale had it.
	Readers []autoscaler.Reader
	Size    autoscaler.Size
	// Unchecked asks for the answer of an adapter that serves whatever number the query gives.
	Unchecked bool
}

// Poller remembers since when one HPA's polls have been failing. The zero value has seen no failure.
type Poller struct{ failingSince time.Time }

// Answer returns what a poll would have got.
func (p *Past) Answer(poller *Poller, poll Poll) Evaluation {
	v, reading := p.Evaluation, p.checked
	if poll.Unchecked {
		reading = p.bare
	} else {
		reading.Readers = poll.Readers
	}
	if v.Err == nil {
		v.Err = reading.refused
	}
	if v.Err == nil {
		v.accept(reading.Judge())
	}
	if poll.Unchecked || !v.startsFallback() {
		*poller = Poller{}
		return v
	}
	if poller.failingSince.IsZero() {
		poller.failingSince = v.AskedAt
	}
	if v.AskedAt.Sub(poller.failingSince) >= time.Duration(v.Definition.Fallback.After) {
		reader, err := soleReader(v.Request, poll.Readers, nil)
		reader.Size = poll.Size
		v.applyFallback(reader, err)
	}
	return v
}

package prometheus

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

// What is remembered of a query is kept for memoryLife after its last fetch. It only saves calls and probes.
const (
	memoryLife                       = 10 * time.Minute
	maxRemembered, maxTeamRemembered = 100_000, 5000
)

type backend struct {
	client   *client
	memories *expiring.Table[memory]
	// failing has the failing targets that audits share.
	failing *expiring.Table[[]row]
	rules   *ruleList
	names   *nameList
	// refusedPattern is when the server last refused a regular expression on metric names, in Unix seconds.
	refusedPattern atomic.Int64
	// timesEnded is true once the server has behaved like VictoriaMetrics.
	timesEnded atomic.Bool
}

// memory is what one fetch of a query has found that the next should start with.
type memory struct {
	bySource []remembered
	// apart is true after a timeout, which the probes may have caused. Each then has a call of its own.
	apart bool
}

// Open implements backends.Settings.
func (s *Settings) Open(env backends.Env) backends.Backend { return newBackend(newClient(s, env)) }

func newBackend(c *client) *backend {
	return &backend{
		client: c, memories: expiring.NewTable[memory](maxRemembered, nil), failing: expiring.NewTable[[]row](maxSharedFailing, nil),
		rules: &ruleList{client: c}, names: newNameList(),
	}
}

// Close implements backends.Backend.
func (b *backend) Close() { b.client.transport.close() }

var errNotPromQL = backends.Errorf(backends.InvalidConfig, "name a backend of the metric's own kind", "the query is not PromQL")

// Fetch implements backends.Backend.
func (b *backend) Fetch(ctx context.Context, resolved backends.Query, options backends.FetchOptions) (backends.Reading, error) {
	if q, ok := resolved.(*verbatimQuery); ok {
		return q.fetch(ctx, b.client, options.At)
	}
	q, ok := resolved.(*query)
	if !ok {
		return backends.Reading{}, errNotPromQL
	}
	known, _ := b.memories.Get(q.key)
	f := b.newFetch(q, options, known)
	err := f.run(ctx)
	if isRefusal(err) && options.Audit && !f.exactNames {
		began := f.began
		f = b.newFetch(q, options, known)
		f.began, f.exactNames = began, true
		if err = f.run(ctx); err == nil {
			b.refusedPattern.Store(time.Now().Unix())
		}
	}
	if isRefusal(err) {
		err = f.blame(ctx, err)
	}
	b.remember(q, f, err)
	if err != nil {
		return backends.Reading{Sent: f.result.Sent}, err
	}
	if f.timesEnded || f.asOf.Sub(f.at) >= time.Second {
		b.timesEnded.Store(true)
	}
	return f.reading(), nil
}

func (b *backend) remember(q *query, f *fetch, err error) {
	next := memory{apart: err != nil && backends.AsError(err).Timeout}
	// Together, the calls could have timed out again.
	next.apart = next.apart || (f.apart && time.Since(f.began) > b.client.timeout/2)
	for _, s := range f.sources[:f.own] {
		next.bySource = append(next.bySource, s.remembered)
	}
	var share expiring.Share
	if tenant := q.template.tenant; tenant != nil {
		share = expiring.Share{Owner: tenant.Namespace, Limit: maxTeamRemembered}
	}
	b.memories.Set(q.key, share, memoryLife, next)
}

// isRefusal reports whether the server turned a call down for what it asked.
func isRefusal(err error) bool {
	failure := backends.AsError(err)
	return failure != nil && failure.Reason == backends.BadQuery && failure.Fix != fixTooLarge
}

// blame finds out whether the server refused the user's queries, or only the probes beside them.
func (f *fetch) blame(ctx context.Context, refusal error) error {
	for _, e := range f.expressions() {
		if _, _, err := f.send(ctx, asVector(e)); err != nil {
			return err
		}
	}
	return backends.Errorf(backends.BackendDenied,
		"allow timestamp() and count_over_time() on its selectors, or set prometheus.verbatim: true with a validIf that shows the data is fresh",
		"the server takes the query, but refused Plumbline's probe of the samples behind it: %s", backends.AsError(refusal).Seen)
}

package prometheus

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

const rangePath = "query_range"

// How many steps a range query covers. Many of an audit's queries are needed for a few steps only, so
// each starts with firstSteps. The next range has stepsPerUse for each use of the one before.
const (
	firstSteps, stepsPerUse = 16, 8
	// A query that is needed for busySteps in a row is read ahead. One that is not needed for idleSteps
	// starts short again.
	busySteps, idleSteps = 64, 480
	// mostSteps is below the 11,000 that Prometheus allows.
	mostSteps = 10_000
	// Older releases of Prometheus take time for timestamp() by the square of the range.
	mostTimestampSteps = 400
	// mostPoints keeps a reply well below backends.MaxResponseBytes.
	mostPoints = 400_000
	// A warning of the query engine does not say which step it is about, so it stands for up to warnedSteps.
	warnedSteps = 64
)

// rangeReader answers the instant queries of a span from range queries.
type rangeReader struct {
	client  *client
	span    backends.Span
	byQuery map[instantQuery]*rangeUse
	// metricsQL is nil until it is known whether the server speaks VictoriaMetrics' language.
	metricsQL *bool

	// Ranges that are read ahead outlive the query that started them, and end with life.
	life  context.Context
	stop  context.CancelFunc
	ahead sync.WaitGroup
}

// rangeUse is the latest range of one query.
type rangeUse struct {
	rangeResult
	// lastUse is the latest step that was asked for.
	lastUse, uses int
	// next gives the range that follows, if that is being read ahead.
	next chan rangeResult
}

type rangeResult struct {
	matrix
	said remarks
	// err is about the first step, and leaves the matrix empty.
	err error
	// first is the step of the span at which the range starts.
	first int
	// limit is the most steps that the next range may have. It falls with a failure and rises with a success.
	limit int
}

func (r rangeResult) end() int { return r.first + len(r.steps) }

func newRangeReader(c *client, span backends.Span) *rangeReader {
	r := &rangeReader{client: c, span: span, byQuery: map[instantQuery]*rangeUse{}}
	r.life, r.stop = context.WithCancel(context.Background())
	return r
}

func (r *rangeReader) close() {
	r.stop()
	r.ahead.Wait()
	clear(r.byQuery)
}

func (r *rangeReader) query(ctx context.Context, q instantQuery) ([]row, remarks, error) {
	step := min(max(int(q.at.Sub(r.span.Start).Round(r.span.Step)/r.span.Step), 0), r.span.Len()-1)
	q.at = time.Time{}
	use := r.byQuery[q]
	if use == nil || step < use.first || step >= use.end() {
		if err := r.learnLanguage(ctx); err != nil {
			return nil, remarks{}, err
		}
		maps.DeleteFunc(r.byQuery, func(_ instantQuery, old *rangeUse) bool { return step >= old.end() && step-old.lastUse > idleSteps })
		use = r.renew(ctx, q, step, cmp.Or(r.byQuery[q], &rangeUse{rangeResult: rangeResult{limit: mostSteps}}))
		r.byQuery[q] = use
	}
	if use.lastUse, use.uses = step, use.uses+1; use.err != nil {
		return nil, remarks{}, use.err
	}
	points := use.steps[step-use.first]
	rows := make([]row, len(points))
	for i, p := range points {
		rows[i] = row{labels: use.series[p.series], value: p.value, histogram: p.histogram}
	}
	return rows, use.said, nil
}

// renew returns a range that has a step. For a query that is needed at every step, it also starts to read
// the range after that, so that the server works while this one is replayed.
func (r *rangeReader) renew(ctx context.Context, q instantQuery, step int, old *rangeUse) *rangeUse {
	use := &rangeUse{}
	if old.next != nil {
		select {
		case use.rangeResult = <-old.next:
		case <-ctx.Done():
		}
	}
	if step < use.first || step >= use.end() {
		use.rangeResult = r.read(ctx, q, step, old.rangeResult, old.uses)
	}
	if latest := use.rangeResult; old.uses >= max(len(old.steps), busySteps) && latest.err == nil && latest.end() < r.span.Len() {
		next := make(chan rangeResult, 1)
		use.next = next
		r.ahead.Go(func() {
			// A failure leaves the range empty, so the step that needs it reads it again and reports why.
			var ahead rangeResult
			defer func() { next <- ahead }()
			defer backends.Recover(&ahead.err)
			ahead = r.read(r.life, q, latest.end(), latest, len(latest.steps))
		})
	}
	return use
}

// read gives the range that starts at a step, sized by the one before and its uses. It shortens a range
// that the server refuses or cannot finish, since the cause may be a limit, or the data at a later step.
func (r *rangeReader) read(ctx context.Context, q instantQuery, first int, before rangeResult, uses int) rangeResult {
	steps := min(max(uses*stepsPerUse, firstSteps), before.limit, r.span.Len()-first)
	if before.points > 0 {
		steps = min(steps, max(len(before.steps)*mostPoints/before.points, 1))
	}
	if strings.Contains(q.promQL, "timestamp(") && !*r.metricsQL {
		steps = min(steps, mostTimestampSteps)
	}
	for limit := before.limit; ; limit = steps {
		m, said, err := r.send(ctx, q, backends.Span{Start: r.span.Time(first), End: r.span.Time(first + steps - 1), Step: r.span.Step})
		if err == nil && said.gap != "" && !strings.Contains(said.gap, "PromQL warning") {
			err = backends.Errorf(backends.PartialResult, "check the server and the stores behind it", "%s", said.gap)
		}
		switch failure := backends.AsError(err); {
		case err == nil && (said.gap == "" || steps <= warnedSteps):
			return rangeResult{matrix: m, said: said, first: first, limit: min(2*limit, mostSteps)}
		case err != nil && (steps == 1 || ctx.Err() != nil || (failure.Reason != backends.BadQuery && !failure.Timeout)):
			return rangeResult{err: err, first: first, limit: limit}
		}
		steps = max(steps/4, 1)
	}
}

// send makes one range query, and waits out a server's rate limit a few times.
func (r *rangeReader) send(ctx context.Context, q instantQuery, span backends.Span) (matrix, remarks, error) {
	params := url.Values{"query": {q.promQL}, "start": {unixText(span.Start)}, "end": {unixText(span.End)}, "step": {inSeconds(span.Step)}}
	if q.lookback > 0 {
		params.Set("lookback_delta", inSeconds(q.lookback))
	}
	if *r.metricsQL {
		params.Set("query", withWindows(q.promQL, max(q.lookback, serverLookback)))
		params.Set("nocache", "1") // Otherwise it moves the steps to suit its cache.
	}
	ctx, cancel := context.WithTimeout(ctx, r.client.timeout)
	defer cancel()
	const longestPause = 16 * time.Second
	for pause := time.Second; ; pause *= 2 {
		m := matrix{span: span}
		said, err := r.client.negotiate(ctx, apiCall{operation: rangePath, path: rangePath, params: params, confined: q.confined},
			dataReader{read: m.read, finish: m.finish})
		if err == nil || backends.AsError(err).Reason != backends.BackendThrottled || pause > longestPause {
			return m, said, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return m, said, err
		}
	}
}

// learnLanguage tries an operator that only MetricsQL has.
func (r *rangeReader) learnLanguage(ctx context.Context) error {
	if r.metricsQL != nil {
		return nil
	}
	r.metricsQL = new(false)
	_, _, err := r.send(ctx, instantQuery{promQL: "vector(1) default vector(2)"}, backends.Span{Start: r.span.Start, End: r.span.Start, Step: r.span.Step})
	if failure := backends.AsError(err); err != nil && (failure.Unreachable || failure.Timeout) {
		r.metricsQL = nil
		return err
	}
	*r.metricsQL = err == nil
	return nil
}

// withWindows writes out the lookback of each instant selector, as MetricsQL allows. In a range query,
// VictoriaMetrics looks back only one step, so a silent series would seem to have ended.
func withWindows(text string, lookback time.Duration) string {
	e, err := promQL.ParseExpr(text)
	if err != nil {
		return text // It is a verbatim query.
	}
	return rewrite(e, func(node parser.Expr) parser.Expr {
		switch n := node.(type) {
		case *parser.MatrixSelector, *parser.SubqueryExpr:
			return n
		case *parser.VectorSelector:
			return over(n, lookback)
		}
		return nil
	}).String()
}

func unixText(at time.Time) string {
	return strconv.FormatFloat(float64(at.UnixMilli())/1000, 'f', 3, 64)
}

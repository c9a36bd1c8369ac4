package prometheus

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	jsoniter "github.com/json-iterator/go"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
	"github.com/plumbline/plumbline/backends/internal/inflight"
	"github.com/plumbline/plumbline/backends/internal/redact"
)

const defaultTimeout = 5 * time.Second

var errNoURL = backends.Errorf(backends.InvalidConfig, "correct its url", "the backend has no valid URL")

// client makes calls to the HTTP API. It uses client_golang's api.Client and not its v1.API, which
// discards isPartial and repeats a refused POST on every call.
type client struct {
	// base is nil if the settings are invalid.
	base      *url.URL
	address   string
	timeout   time.Duration
	transport *transport
	meter     backends.Meter
	redactor  *redact.Redactor
	// fixDenied is the advice when credentials fail.
	fixDenied string

	useGet   atomic.Bool
	onlyPost bool
	// unknownParameters has, by operation, the optional parameters that the server has refused.
	unknownParameters *expiring.Table[[]string]
	// ranges answers every query of a replay. It is nil otherwise.
	ranges *rangeReader
}

func newClient(s *Settings, env backends.Env) *client {
	c := &client{
		address:   s.Address(),
		timeout:   cmp.Or(time.Duration(s.Timeout), defaultTimeout),
		meter:     env.Meter,
		redactor:  new(redact.Redactor),
		fixDenied: s.fixDenied(),
		onlyPost:  strings.EqualFold(s.Method, http.MethodPost),

		unknownParameters: expiring.NewTable[[]string](maxOperations, nil),
	}
	c.useGet.Store(strings.EqualFold(s.Method, http.MethodGet))
	c.base, _ = s.base()
	c.transport = newTransport(s, env, c.redactor)
	return c
}

// apiCall is one request to the API.
type apiCall struct {
	operation string
	// path follows /api/v1/, and is escaped.
	path    string
	params  url.Values
	getOnly bool
	// optional is true for an API that many servers lack, so that its failure is no failure of the backend.
	optional bool
	// confined is true if the reader may not learn of all the server's series.
	confined bool
	// decode takes the data of a successful reply.
	decode func(json.RawMessage) error
}

// do returns what the reply says besides its data. Its error is a *backends.Error.
func (c *client) do(ctx context.Context, call apiCall) (remarks, error) {
	var data json.RawMessage
	return c.negotiate(ctx, call, dataReader{
		read:   func(in *jsoniter.Iterator) error { data = in.SkipAndReturnBytes(); return nil },
		finish: func() error { return call.decode(data) },
	})
}

// instantQuery is PromQL to evaluate at one time.
type instantQuery struct {
	promQL string
	// at is zero for the server's present, and lookback zero for the server's own.
	at       time.Time
	lookback time.Duration
	// confined is true if the reader may not learn of all the server's series.
	confined bool
}

// query returns the series of an instant vector, or a scalar as one row without labels.
func (c *client) query(ctx context.Context, q instantQuery) ([]row, remarks, error) {
	if c.ranges != nil {
		return c.ranges.query(ctx, q)
	}
	params := url.Values{"query": {q.promQL}}
	if !q.at.IsZero() {
		params.Set("time", unixText(q.at))
	}
	if q.lookback > 0 {
		params.Set("lookback_delta", inSeconds(q.lookback))
	}
	if q.lookback > serverLookback {
		params.Set("step", inSeconds(q.lookback)) // what VictoriaMetrics calls it
	}
	var result queryResult
	said, err := c.negotiate(ctx, apiCall{operation: "query", path: "query", params: params, confined: q.confined},
		dataReader{read: result.read, finish: result.finish})
	if err != nil {
		return nil, remarks{}, err
	}
	return result.rows, said, nil
}

// negotiate makes a call, and repeats it in another form for as long as the server refuses the form.
// A form that worked is kept for later calls.
func (c *client) negotiate(ctx context.Context, call apiCall, data dataReader) (remarks, error) {
	if c.base == nil {
		return remarks{}, errNoURL
	}
	first := requestForm{get: call.getOnly || c.useGet.Load()}
	first.without, _ = c.unknownParameters.Get(call.operation)
	for form := first; ; {
		said, next, err := c.attempt(ctx, call, form, data)
		if next != nil {
			form = *next
			continue
		}
		if err == nil && form.get != first.get {
			c.useGet.Store(true)
		}
		if err == nil && len(form.without) > len(first.without) {
			c.unknownParameters.Set(call.operation, expiring.Share{}, unknownParameterLife, form.without)
		}
		return said, err
	}
}

// attempt sends one request. If it fails in a way that another form might not, next is that form.
func (c *client) attempt(ctx context.Context, call apiCall, form requestForm, data dataReader) (said remarks, next *requestForm, err error) {
	if c.meter != nil {
		defer func(start time.Time) {
			var reason backends.Reason
			if err != nil && !call.optional {
				reason = backends.AsError(err).Reason
			}
			c.meter.Call(call.operation, time.Since(start), reason)
		}(time.Now())
	}
	c.rememberUnwatchedSecrets()

	request, err := c.newRequest(ctx, call, form)
	if err != nil {
		return remarks{}, nil, errNoURL
	}
	api, err := c.transport.client(ctx)
	if err == nil {
		err = c.transport.authorize(request)
	}
	if err != nil {
		return remarks{}, nil, c.credentialFailure(err)
	}
	// The reply counts as in flight until this context ends.
	var reached progress
	exchange, cancel := inflight.WithGrace(httptrace.WithClientTrace(ctx, reached.trace(c.redactor)), c.timeout)
	defer cancel()
	response, body, err := api.Do(exchange, request) //nolint:bodyclose // Do closes it.
	switch {
	case response != nil && response.StatusCode != http.StatusOK:
		return remarks{}, c.nextForm(form, response, body), c.statusFailure(response.StatusCode, body, call.confined)
	case err != nil:
		return remarks{}, nil, c.exchangeFailure(exchange, err, &reached)
	}
	said, err = c.decodeReply(body, data, call.confined)
	return said, nil, err
}

// rememberUnwatchedSecrets tells the redactor of what is sent outside the headers of a call.
func (c *client) rememberUnwatchedSecrets() {
	c.redactor.AddURL(c.base)
	c.transport.rememberSecrets()
}

// progress is how far a request got, which tells whose fault a failure is.
type progress struct{ dialled, connected atomic.Bool }

// trace also shows the redactor each header as it is written, after every RoundTripper has added its own.
func (p *progress) trace(redactor *redact.Redactor) *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		WroteHeaderField: redactor.AddHeader,
		GetConn:          func(string) { p.dialled.Store(true); p.connected.Store(false) },
		GotConn:          func(httptrace.GotConnInfo) { p.connected.Store(true) },
	}
}

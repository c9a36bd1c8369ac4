package prometheus

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/common/config"

	"github.com/plumbline/plumbline/backends"
)

const (
	defaultTimeout = 5 * time.Second
	maxErrorBytes  = 64 << 10
)

// client makes calls to the HTTP API. It stands in for client_golang's, which reads a body of any
// size, discards isPartial, and repeats a refused POST on every call.
type client struct {
	// base is nil if the settings are invalid.
	base      *url.URL
	address   string
	timeout   time.Duration
	transport *transport
	meter     backends.Meter
	censor    censor

	// defaults are the parameters that the URL leaves open.
	defaults url.Values
	useGet   atomic.Bool
	onlyPost bool
}

func newClient(s *Settings, env backends.Env) *client {
	c := &client{
		address:   s.Address(),
		timeout:   cmp.Or(time.Duration(s.Timeout), defaultTimeout),
		transport: newTransport(s, env),
		meter:     env.Meter,
		onlyPost:  strings.EqualFold(s.Method, http.MethodPost),
	}
	c.useGet.Store(strings.EqualFold(s.Method, http.MethodGet))
	c.base, _ = s.base()
	c.censor = newCensor(c.base, s)
	// Thanos and a VictoriaMetrics cluster answer from whichever stores are up, unless told not to.
	c.defaults = url.Values{"partial_response": {"false"}, "deny_partial_response": {"1"}, "timeout": {inSeconds(c.timeout)}}
	return c
}

func inSeconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) }

// apiCall is one request to the API.
type apiCall struct {
	operation string
	// path follows /api/v1/, and is escaped.
	path    string
	params  url.Values
	getOnly bool
	// confined is true if the reader may not learn of all the server's series.
	confined bool
	// decode takes the data of a successful reply.
	decode func(json.RawMessage) error
}

// do returns what the reply says besides its data. Its error is a *backends.Error.
func (c *client) do(ctx context.Context, call apiCall) (remarks, error) {
	if c.base == nil {
		return remarks{}, backends.Errorf(backends.InvalidConfig, "correct its url", "the backend has no valid URL")
	}
	method := http.MethodPost
	if call.getOnly || c.useGet.Load() {
		method = http.MethodGet
	}
	said, refused, err := c.attempt(ctx, method, call)
	if refused && !c.onlyPost {
		if said, _, err = c.attempt(ctx, http.MethodGet, call); err == nil {
			c.useGet.Store(true)
		}
	}
	return said, err
}

// attempt also reports whether a POST failed in a way that a GET might not.
func (c *client) attempt(ctx context.Context, method string, call apiCall) (said remarks, refused bool, err error) {
	if c.meter != nil {
		defer func(start time.Time) {
			var reason backends.Reason
			if err != nil {
				reason = backends.AsError(err).Reason
			}
			c.meter.Call(call.operation, time.Since(start), reason)
		}(time.Now())
	}
	httpClient, err := c.transport.client(ctx)
	if err != nil {
		return remarks{}, false, c.credentialFailure(err)
	}
	var reached progress
	request, err := c.newRequest(httptrace.WithClientTrace(ctx, reached.trace()), method, call)
	if err != nil {
		return remarks{}, false, c.exchangeFailure(ctx, err, &reached)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return remarks{}, false, c.exchangeFailure(ctx, err, &reached)
	}
	defer response.Body.Close()

	if status := response.StatusCode; status != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		// Following most redirects turns a POST into a GET without its parameters.
		refused = method == http.MethodPost && (response.Request.Method != method ||
			status == http.StatusForbidden || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented)
		return remarks{}, refused, c.statusFailure(status, body, call.confined)
	}
	if response.ContentLength > backends.MaxResponseBytes {
		return remarks{}, false, errTooManyBytes
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, backends.MaxResponseBytes+1))
	if err != nil {
		return remarks{}, false, c.exchangeFailure(ctx, err, &reached)
	}
	if len(body) > backends.MaxResponseBytes {
		return remarks{}, false, errTooManyBytes
	}
	said, err = c.open(body, call)
	return said, false, err
}

func (c *client) newRequest(ctx context.Context, method string, call apiCall) (*http.Request, error) {
	target := c.base.JoinPath("api/v1", call.path)
	params := maps.Clone(c.defaults)
	maps.Copy(params, call.params)
	// The URL has the last word, but not on what is asked: a server adds match[] values together.
	fixed := target.Query()
	for name := range fixed {
		if call.params.Has(name) && name != "lookback_delta" && name != "step" {
			fixed.Del(name)
		} else {
			params.Del(name)
		}
	}

	var body io.Reader
	if method == http.MethodGet {
		maps.Copy(fixed, params)
	} else {
		body = strings.NewReader(params.Encode())
	}
	target.RawQuery = fixed.Encode()
	request, err := http.NewRequestWithContext(ctx, method, target.String(), body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	if headers := c.transport.http.HTTPHeaders; headers == nil || !hasUserAgent(headers.Headers) {
		request.Header.Set("User-Agent", "plumbline")
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return request, nil
}

func hasUserAgent(headers map[string]config.Header) bool {
	for name := range headers {
		if strings.EqualFold(name, "User-Agent") {
			return true
		}
	}
	return false
}

// progress is how far a request got, which tells whose fault a failure is.
type progress struct{ dialled, connected atomic.Bool }

func (p *progress) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GetConn: func(string) { p.dialled.Store(true); p.connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { p.connected.Store(true) },
	}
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

func (c *client) query(ctx context.Context, q instantQuery) ([]row, remarks, error) {
	params, lookback := url.Values{"query": {q.promQL}}, q.lookback
	if !q.at.IsZero() {
		params.Set("time", strconv.FormatFloat(float64(q.at.UnixMilli())/1000, 'f', 3, 64))
	}
	if lookback > 0 {
		params.Set("lookback_delta", inSeconds(lookback))
	}
	if lookback > serverLookback {
		params.Set("step", inSeconds(lookback)) // what VictoriaMetrics calls it
	}
	var rows []row
	said, err := c.do(ctx, apiCall{operation: "query", path: "query", params: params, confined: q.confined,
		decode: func(data json.RawMessage) (err error) {
			rows, err = decodeVector(data)
			return err
		}})
	return rows, said, err
}

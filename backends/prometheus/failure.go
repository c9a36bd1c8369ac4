package prometheus

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/oauth2"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/internal/inflight"
)

const (
	fixServer  = "check the server and any proxy in front of it"
	fixAddress = "check that the backend's url leads to the query API, path prefix included"
	fixSlow    = "make the query cheaper, as with a recording rule, or raise the backend's timeout"
)

var (
	htmlTitle = regexp.MustCompile(`(?is)<title[^>]*>(.*?)</title>`)
	saysSlow  = regexp.MustCompile(`(?i)timed out|deadline exceeded|timeout exceeded`)
	// Thanos, Mimir and VictoriaMetrics report a store's failure as an error of the query. It is the
	// query's fault only if the store refused it, or met a limit.
	saysStoreFailed = regexp.MustCompile(`(?i)no (store ?APIs?|stores?) (available|matched)|proxy (Series|LabelNames|LabelValues)\(\)|` +
		`receive (series|any data) from|request failed with code 5\d\d|code = Unavailable|connection refused|no such host|` +
		`denyPartialResponse|too many unhealthy instances|empty ring|consistency check`)
	saysStoreRefused = regexp.MustCompile(`code = (InvalidArgument|ResourceExhausted)|request failed with code (400|422)|` +
		`limit \d+ violated|exceeded [\w ]+ limit`)

	// Only the engine's own remarks are sure to speak of nothing but the query and what it selected.
	// Others may name stores, and so their tenants.
	aboutOwnQuery = regexp.MustCompile(`^(PromQL (info|warning): |invalid parameter .query.: |\d+:\d+: parse error|` +
		`found duplicate series for the match group|multiple matches for labels|many-to-many matching|` +
		`vector cannot contain metrics with the same labelset|query processing would load too many samples|query timed out)`)
	// VictoriaMetrics starts by quoting the whole query and the time.
	preamble = regexp.MustCompile(`^error when executing query="(?:[^"\\]|\\.)*" for \([^)]*\): (cannot evaluate "(?:[^"\\]|\\.)*": |cannot execute "(?:[^"\\]|\\.)*": )*`)
)

// quote returns the first line of a server's words, without secrets or another team's data.
func (c *client) quote(said string, confined bool) string {
	said, _, _ = strings.Cut(strings.TrimSpace(said), "\n")
	said = preamble.ReplaceAllString(said, "")
	if confined && said != "" && !aboutOwnQuery.MatchString(said) {
		return "(its words are not shown to teams)"
	}
	return c.redactor.Quote(said)
}

// exchangeFailure explains a request that got no whole reply.
func (c *client) exchangeFailure(ctx context.Context, err error, reached *progress) *backends.Error {
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(context.Cause(ctx), err)
	}
	connected := reached.connected.Load()
	switch {
	case errors.Is(err, inflight.ErrTooLarge):
		return errTooManyBytes
	case errors.Is(context.Cause(ctx), context.Canceled):
		return backends.Errorf(backends.BackendUnavailable, "ask again", "the call to %s was cancelled", c.address)
	case !reached.dialled.Load() || strings.Contains(err.Error(), "error retrieving credentials"):
		return c.credentialFailure(err)
	case ctx.Err() != nil && inflight.Delayed(ctx):
		return inflight.ErrDelayed
	case connected && ctx.Err() != nil:
		failure := backends.Errorf(backends.BackendUnavailable, fixSlow, "%s did not answer within %s", c.address, backends.Duration(c.timeout))
		failure.Timeout = true
		return failure
	case connected:
		return backends.Errorf(backends.BackendUnavailable, fixServer, "the exchange with %s broke off: %s", c.address, c.redactor.Describe(err, c.timeout))
	}
	failure := backends.Errorf(backends.BackendUnavailable, "check the backend's url, that the server is running, and any network policy",
		"cannot connect to %s: %s", c.address, c.redactor.Describe(err, c.timeout))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		failure.Fix = "check the server's certificate, and ca_file and server_name under the backend's http.tls_config"
	}
	failure.Unreachable = true
	return failure
}

func (c *client) credentialFailure(err error) *backends.Error {
	if panicked, ok := errors.AsType[*backends.Error](err); ok {
		return panicked
	}
	// A secret's file may have changed since the call began.
	c.rememberUnwatchedSecrets()
	cause := c.redactor.Describe(err, c.timeout)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response != nil {
		cause = c.answered("the token server", refusal.Response.StatusCode, parseErrorReply(refusal.Body).text, false)
	}
	return backends.Errorf(backends.BackendDenied, c.fixDenied, "cannot prepare the credentials for %s: %s", c.address, cause)
}

// errorReply is what the body of an error says.
type errorReply struct {
	// kind is the query API's errorType.
	kind, text string
	html       bool
}

func parseErrorReply(body []byte) errorReply {
	var fields struct {
		ErrorType string `json:"errorType"`
		// Error is text in the query API and OAuth2, and an object at Google and Azure.
		Error       json.RawMessage `json:"error"`
		Description string          `json:"error_description"`
		// Message is how AWS and some gateways explain a refusal.
		Message string `json:"message"`
	}
	switch {
	case json.Unmarshal(body, &fields) == nil:
		var text string
		var object struct{ Message string }
		if json.Unmarshal(fields.Error, &text) != nil && json.Unmarshal(fields.Error, &object) == nil {
			text = object.Message
		}
		return errorReply{kind: fields.ErrorType, text: cmp.Or(fields.Description, text, fields.Message)}
	case isHTML(body):
		reply := errorReply{text: "an HTML page", html: true}
		if title := htmlTitle.FindSubmatch(body); title != nil {
			reply.text += " titled " + strings.ReplaceAll(string(title[1]), "\n", " ")
		}
		return reply
	}
	return errorReply{text: string(body)}
}

func (c *client) answered(who string, status int, said string, confined bool) string {
	seen := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", who, status, http.StatusText(status)))
	if shown := c.quote(said, confined); shown != "" && shown != http.StatusText(status) {
		seen += ": " + shown
	}
	return seen
}

// statusFailure explains a reply that is an error.
func (c *client) statusFailure(status int, body []byte, confined bool) *backends.Error {
	reply := parseErrorReply(body)
	said := preamble.ReplaceAllString(reply.text, "")
	failure := &backends.Error{Reason: backends.BackendUnavailable, Seen: c.answered(c.address, status, said, confined), Fix: fixServer}
	refusal := status == http.StatusBadRequest || status == http.StatusUnprocessableEntity || reply.kind == "bad_data" || reply.kind == "execution"
	unknown := unknownParameter.FindStringSubmatch(said)
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		failure.Reason, failure.Fix = backends.BackendDenied, c.fixDenied
	case status == http.StatusTooManyRequests:
		failure.Reason, failure.Fix = backends.BackendThrottled, "raise the server's limits, or raise cacheFor"
	case reply.kind == "timeout", status == http.StatusGatewayTimeout, status == http.StatusRequestTimeout,
		status != http.StatusBadRequest && saysSlow.MatchString(said):
		failure.Timeout, failure.Fix = true, "make the query cheaper, as with a recording rule, or raise the timeout that cut it short"
	case status == http.StatusRequestEntityTooLarge, status == http.StatusRequestURITooLong:
		failure.Reason, failure.Fix = backends.BadQuery, "shorten the query, or let the backend use POST"
	case status == http.StatusNotFound, status/100 == 3, refusal && (reply.html || strings.Contains(said, "HTTPS server")):
		failure.Fix = fixAddress
	case unknown != nil && c.base.Query().Has(unknown[1]):
		failure.Fix = "remove that parameter from the backend's url"
	case saysStoreFailed.MatchString(said) && !saysStoreRefused.MatchString(said) && !aboutOwnQuery.MatchString(said):
		failure.Fix = "check the stores behind the server: one is down, or none holds the query's external labels"
	case refusal:
		failure.Reason, failure.Fix = backends.BadQuery, "correct the query; the debug page shows it as sent"
	}
	return failure
}

// garbledFailure explains a success whose body is not the API's.
func (c *client) garbledFailure(body []byte) *backends.Error {
	body = bytes.TrimSpace(body)
	switch {
	case isHTML(body):
		return backends.Errorf(backends.BackendUnavailable, fixAddress+", and not to a login page", "%s answered with an HTML page", c.address)
	case len(body) == 0, body[0] == '{' && !json.Valid(body):
		return backends.Errorf(backends.BackendUnavailable, fixServer, "the reply of %s is cut off or damaged", c.address)
	}
	return backends.Errorf(backends.BackendUnavailable, fixAddress, "the reply of %s is not the query API's", c.address)
}

func isHTML(body []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(body, "\ufeff \t\r\n"), []byte("<"))
}

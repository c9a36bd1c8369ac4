package prometheus

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"syscall"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

const (
	fixServer  = "check the server and any proxy in front of it"
	fixAddress = "check that the backend's url leads to the query API, path prefix included"
	fixSlow    = "make the query cheaper, as with a recording rule, or raise the backend's timeout"
	fixDenied  = "check the credentials under the backend's http or sigv4"
)

var (
	htmlTitle = regexp.MustCompile(`(?is)<title[^>]*>(.*?)</title>`)
	saysSlow  = regexp.MustCompile(`(?i)timed out|deadline exceeded|timeout exceeded`)
	// Thanos and VictoriaMetrics report a missing store as an error of the query.
	saysStoreDown = regexp.MustCompile(`code = Unavailable|connection refused|denyPartialResponse`)
)

// exchangeFailure explains a request that got no whole reply.
func (c *client) exchangeFailure(ctx context.Context, err error, reached *progress) *backends.Error {
	connected := reached.connected.Load()
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return backends.Errorf(backends.BackendUnavailable, "ask again", "the call to %s was cancelled", c.address)
	case !reached.dialled.Load() || strings.Contains(err.Error(), "error retrieving credentials"):
		return c.credentialFailure(err)
	case connected && ctx.Err() != nil:
		failure := backends.Errorf(backends.BackendUnavailable, fixSlow, "%s did not answer within %s", c.address, backends.Duration(c.timeout))
		failure.Timeout = true
		return failure
	case connected:
		return backends.Errorf(backends.BackendUnavailable, fixServer, "the exchange with %s broke off: %s", c.address, c.networkCause(err))
	}
	failure := backends.Errorf(backends.BackendUnavailable, "check the backend's url, that the server is running, and any network policy",
		"cannot connect to %s: %s", c.address, c.networkCause(err))
	if badCertificate {
		failure.Fix = "check the server's certificate, and ca_file and server_name under the backend's http.tls_config"
	}
	failure.Unreachable = true
	return failure
}

func (c *client) credentialFailure(err error) *backends.Error {
	return backends.Errorf(backends.BackendDenied, fixDenied, "cannot prepare the credentials for %s: %s", c.address, c.networkCause(err))
}

// networkCause leaves out the URL, the addresses and whatever else changes or is secret.
func (c *client) networkCause(err error) string {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return "no such host"
		}
		return "the DNS lookup failed"
	}
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Sprintf("cannot read %s: %v", file.Path, file.Err)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("no response within %s", backends.Duration(c.timeout))
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused"
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "connection reset"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the connection closed early"
	}
	return c.censor.quote(err.Error(), false)
}

// statusFailure explains a reply that is an error.
func (c *client) statusFailure(status int, body []byte, confined bool) *backends.Error {
	var reply envelope
	said, html := string(body), isHTML(body)
	if json.Unmarshal(body, &reply) == nil {
		said = cmp.Or(reply.Error, reply.Message)
	} else if html {
		said = "an HTML page"
		if title := htmlTitle.FindSubmatch(body); title != nil {
			said += " titled " + message.Clip(string(title[1]), 1000)
		}
	}
	seen := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", c.address, status, http.StatusText(status)))
	if shown := c.censor.quote(said, confined); shown != "" && shown != http.StatusText(status) {
		seen += ": " + shown
	}

	failure := &backends.Error{Reason: backends.BackendUnavailable, Seen: seen, Fix: fixServer}
	refusal := status == http.StatusBadRequest || status == http.StatusUnprocessableEntity ||
		reply.ErrorType == "bad_data" || reply.ErrorType == "execution"
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		failure.Reason, failure.Fix = backends.BackendDenied, fixDenied
	case status == http.StatusTooManyRequests:
		failure.Reason, failure.Fix = backends.BackendThrottled, "raise the server's limits, or raise cacheFor"
	case reply.ErrorType == "timeout", status == http.StatusGatewayTimeout, status == http.StatusRequestTimeout,
		status != http.StatusBadRequest && saysSlow.MatchString(said):
		failure.Timeout, failure.Fix = true, "make the query cheaper, as with a recording rule, or raise the timeout that cut it short"
	case status == http.StatusRequestEntityTooLarge, status == http.StatusRequestURITooLong:
		failure.Reason, failure.Fix = backends.BadQuery, "shorten the query, or let the backend use POST"
	case status == http.StatusNotFound, status/100 == 3, refusal && (html || strings.Contains(said, "HTTPS server")):
		failure.Fix = fixAddress
	case refusal && !saysStoreDown.MatchString(said):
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

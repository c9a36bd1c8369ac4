package cloudwatch

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/internal/inflight"
)

// errEmptyReply stands for a success without a body, which the SDK would take for "no data".
var errEmptyReply = errors.New("the reply is empty")

// dialError is a failure to connect. The SDK would try again, and hide it behind a timeout.
type dialError struct{ cause error }

func (e *dialError) Error() string { return e.cause.Error() }

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func dialer(env backends.Env, timeout time.Duration) dialFunc {
	dial := env.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, &dialError{err}
		}
		return conn, nil
	}
}

// transport is the SDK's HTTP client for CloudWatch. It bounds replies, and reads the clock off them.
type transport struct {
	current atomic.Pointer[http.Transport]
	clock   *clock
	limiter *inflight.Limiter
}

// Do implements aws.HTTPClient. It follows no redirect.
func (t *transport) Do(request *http.Request) (*http.Response, error) {
	if request.Body != nil && request.Body != http.NoBody {
		// The SDK closes this body once the reply begins, and its WriteTo then fails. If net/http has
		// yet to see the body's end, it drops the connection in mid-reply. Plain Read ends cleanly.
		request.Body = struct{ io.ReadCloser }{request.Body}
	}
	sent := time.Now()
	response, err := t.current.Load().RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body := bufio.NewReader(t.limiter.Bound(request.Context(), response))
	if response.StatusCode < http.StatusMultipleChoices {
		if _, err := body.Peek(1); errors.Is(err, io.EOF) {
			_ = response.Body.Close()
			return nil, errEmptyReply
		}
		// A proxy's own page is dated by the proxy.
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil && response.Header.Get("Content-Type") == "application/cbor" {
			t.clock.observe(date, sent, time.Now())
		}
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return response, nil
}

func (t *transport) closeIdle() {
	if current := t.current.Load(); current != nil {
		current.CloseIdleConnections()
	}
}

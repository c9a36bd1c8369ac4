package prometheus

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"

	"github.com/plumbline/plumbline/backends"
)

// transport builds its HTTP client on first use, and again after each failure to: certificates and
// AWS credentials may arrive after the adapter starts.
type transport struct {
	http  config.HTTPClientConfig
	sigV4 *sigv4.SigV4Config
	dial  config.DialContextFunc

	// building is a lock that a caller can give up on.
	building chan struct{}
	built    atomic.Pointer[httpClients]
}

type httpClients struct {
	// plain owns the connections, and full adds what is wrapped around it.
	plain, full *http.Client
}

func newTransport(s *Settings, env backends.Env) *transport {
	return &transport{http: s.httpConfig(), sigV4: s.SigV4, dial: env.Dial, building: make(chan struct{}, 1)}
}

func (t *transport) client(ctx context.Context) (*http.Client, error) {
	if built := t.built.Load(); built != nil {
		return built.full, nil
	}
	select {
	case t.building <- struct{}{}:
		defer func() { <-t.building }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if built := t.built.Load(); built != nil {
		return built.full, nil
	}

	if err := t.http.Validate(); err != nil {
		return nil, err
	}
	// This keeps 1,000 idle connections per host, and re-reads secret files as they change.
	plain, err := config.NewClientFromConfig(t.http, "plumbline", config.WithDialContextFunc(t.dial))
	if err != nil {
		return nil, err
	}
	full := *plain
	full.Transport = replayable{plain.Transport}
	if t.http.OAuth2 != nil {
		full.Transport = &impatient{next: full.Transport, slots: make(chan struct{}, maxAbandoned)}
	}
	if t.sigV4 != nil {
		if full.Transport, err = sigv4.NewSigV4RoundTripper(t.sigV4, full.Transport, sigv4.WithContext(ctx)); err != nil {
			return nil, err
		}
	}
	t.built.Store(&httpClients{plain: plain, full: &full})
	return &full, nil
}

func (t *transport) close() {
	// The library's OAuth2 transport closes without its lock, racing with any fetch under way. Its
	// connections are left to the idle timeout.
	if built := t.built.Load(); built != nil && t.http.OAuth2 == nil {
		built.plain.CloseIdleConnections()
	}
}

// replayable lets net/http send a POST again when an idle connection turns out to be closed.
type replayable struct{ next http.RoundTripper }

func (r replayable) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	// A nil value is never sent, so this must come after any signing.
	request.Header["Idempotency-Key"] = nil
	return r.next.RoundTrip(request)
}

const maxAbandoned = 1024

// impatient returns when a request's context ends, which fetching an OAuth2 token does not.
type impatient struct {
	next http.RoundTripper
	// slots bounds the goroutines that a hanging token endpoint can hold.
	slots chan struct{}
}

func (i *impatient) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	select {
	case i.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var response *http.Response
	done := make(chan error)
	go func() {
		defer func() { <-i.slots }()
		var err error
		response, err = i.next.RoundTrip(request) //nolint:bodyclose // Whoever takes the response closes it.
		select {
		case done <- err:
		case <-ctx.Done():
			if err == nil {
				_ = response.Body.Close()
			}
		}
	}()
	select {
	case err := <-done:
		return response, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

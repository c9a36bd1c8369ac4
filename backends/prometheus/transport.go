package prometheus

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/api"
	"github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/internal/inflight"
	"github.com/plumbline/plumbline/backends/internal/redact"
)

// idleTimeout outlasts the time between two polls, but soon frees the connections that a burst has opened, each of which holds
// two goroutines and their buffers.
const idleTimeout = 20 * time.Second

// transport builds its API client on first use, and again after each failure to: certificates and
// AWS credentials may arrive after the adapter starts.
type transport struct {
	http     config.HTTPClientConfig
	sigV4    *sigv4.SigV4Config
	dial     config.DialContextFunc
	redactor *redact.Redactor
	// tokens is nil unless the backend signs in to Azure or Google.
	tokens  oauth2.TokenSource
	renewal singleflight.Group

	// building is a lock that a caller can give up on.
	building chan struct{}
	built    atomic.Pointer[builtClient]
}

type builtClient struct {
	api api.Client
	// connections is the innermost client, which owns them.
	connections *http.Client
}

func newTransport(s *Settings, env backends.Env, redactor *redact.Redactor) *transport {
	if env.Dial == nil {
		env.Dial = new(net.Dialer).DialContext
	}
	return &transport{
		http: s.httpConfig(), sigV4: s.SigV4, dial: env.Dial, redactor: redactor,
		tokens: s.tokenSource(env, redactor), building: make(chan struct{}, 1),
	}
}

func (t *transport) client(ctx context.Context) (api.Client, error) {
	if built := t.built.Load(); built != nil {
		return built.api, nil
	}
	select {
	case t.building <- struct{}{}:
		defer func() { <-t.building }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if built := t.built.Load(); built != nil {
		return built.api, nil
	}

	settings := t.http // Validate changes it.
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	// This keeps 1,000 idle connections per host, and re-reads secret files as they change. HTTP/2 is
	// off, since it would buffer 4 MiB of each reply that waits for its turn to be read.
	inner, err := config.NewClientFromConfig(settings, "plumbline", config.WithDialContextFunc(t.connect),
		config.WithHTTP2Disabled(), config.WithIdleConnTimeout(idleTimeout))
	if err != nil {
		return nil, err
	}
	outer := *inner
	outer.Transport = replayable{inner.Transport}
	if settings.OAuth2 != nil {
		outer.Transport = &cancellable{next: outer.Transport, slots: make(chan struct{}, maxAbandoned)}
	}
	if t.sigV4 != nil {
		if outer.Transport, err = sigv4.NewSigV4RoundTripper(t.sigV4, outer.Transport, sigv4.WithContext(t.redactor.Watch(ctx))); err != nil {
			return nil, err
		}
	}
	outer.Transport = bounded{next: outer.Transport, limiter: inflight.NewLimiter()}
	// Each request has its whole URL, so the client needs no address.
	client, err := api.NewClient(api.Config{Client: &outer})
	if err != nil {
		return nil, err
	}
	t.built.Store(&builtClient{api: client, connections: inner})
	return client, nil
}

// connect gives a deadline to the connections that the library opens by itself, to an OAuth2 server.
// It sets none, so one hung sign-in would hold up every later call.
func (t *transport) connect(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := t.dial(ctx, network, address)
	if forCall := httptrace.ContextClientTrace(ctx) != nil; err == nil && !forCall {
		_ = conn.SetDeadline(time.Now().Add(signInTimeout)) // It fails only if the connection is closed.
	}
	return conn, err
}

// authorize adds the token of a cloud's identity. It is no RoundTripper, which would add the token
// to a redirect to another host too.
func (t *transport) authorize(request *http.Request) error {
	if t.tokens == nil {
		return nil
	}
	token := func() (_ any, err error) {
		defer backends.Recover(&err)
		return t.tokens.Token()
	}
	select {
	case result := <-t.renewal.DoChan("", token):
		if result.Err == nil {
			result.Val.(*oauth2.Token).SetAuthHeader(request)
		}
		return result.Err
	case <-request.Context().Done():
		return request.Context().Err()
	}
}

// rememberSecrets tells the redactor what the HTTP library sends to proxies and OAuth2 servers, on
// requests of its own that cannot be watched.
func (t *transport) rememberSecrets() {
	t.rememberProxy(t.http.ProxyConfig)
	o := t.http.OAuth2
	if o == nil {
		return
	}
	t.rememberProxy(o.ProxyConfig)
	secret := string(o.ClientSecret)
	if o.ClientSecretFile != "" {
		// If the file cannot be read, the library reports it.
		secret, _ = config.NewFileSecret(o.ClientSecretFile).Fetch(context.Background())
	}
	// RFC 6749, section 2.3.1: both are escaped before basic authentication encodes them.
	t.redactor.AddLogin(url.QueryEscape(o.ClientID), url.QueryEscape(secret))
	if address, err := url.Parse(o.TokenURL); err == nil {
		t.redactor.AddURL(address)
	}
	for _, value := range o.EndpointParams {
		t.redactor.Add(value)
	}
}

func (t *transport) rememberProxy(proxy config.ProxyConfig) {
	t.redactor.AddURL(proxy.ProxyURL.URL)
	for name, values := range proxy.GetProxyConnectHeader() {
		t.redactor.AddHeader(name, values)
	}
}

func (t *transport) close() {
	// The library's OAuth2 transport closes without its lock, racing with any fetch under way. Its
	// connections are left to the idle timeout.
	if built := t.built.Load(); built != nil && t.http.OAuth2 == nil {
		built.connections.CloseIdleConnections()
	}
}

// bounded limits the bodies that api.Client reads whole. Of an error, only the start is read.
type bounded struct {
	next    http.RoundTripper
	limiter *inflight.Limiter
}

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusOK:
		response.Body = b.limiter.Bound(request.Context(), response)
	default:
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(response.Body, inflight.FreeBytes), response.Body}
	}
	return response, nil
}

// replayable lets net/http send a POST again when an idle connection turns out to be closed.
type replayable struct{ next http.RoundTripper }

func (r replayable) RoundTrip(request *http.Request) (*http.Response, error) {
	// A nil value is never sent, so this must come after any signing. No request is used twice, so it needs no copy.
	request.Header["Idempotency-Key"] = nil
	return r.next.RoundTrip(request)
}

const maxAbandoned = 1024

// cancellable returns when a request's context ends, which fetching an OAuth2 token does not.
type cancellable struct {
	next http.RoundTripper
	// slots bounds the goroutines that a hanging token endpoint can hold.
	slots chan struct{}
}

func (c *cancellable) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	select {
	case c.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var response *http.Response
	done := make(chan error)
	go func() {
		defer func() { <-c.slots }()
		err := func() (err error) {
			defer backends.Recover(&err)
			response, err = c.next.RoundTrip(request) //nolint:bodyclose // Whoever takes the response closes it.
			return err
		}()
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

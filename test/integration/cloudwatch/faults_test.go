package cloudwatch_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/memnet"
)

var (
	backlog = cloudwatch.Spec{Metric: cloudwatch.Metric{
		Namespace: visible.Namespace, MetricName: visible.Name, Dimensions: backends.Labels{{Name: "QueueName", Value: "orders"}}, Stat: "Maximum", Unit: "Count",
	}}
	search = cloudwatch.Spec{Expression: searchQueues}
)

// open returns a backend without an engine before it.
func open(tb testing.TB, handler http.Handler, env backends.Env) backends.Backend {
	cwsim.Setenv(tb, memnet.URL)
	if env.Dial == nil {
		env.Dial = memnet.Serve(tb, handler).Dial
	}
	backend := new(cloudwatch.Settings).Open(env)
	tb.Cleanup(backend.Close)
	return backend
}

func resolve(tb testing.TB, spec cloudwatch.Spec, opts backends.Options) backends.Query {
	tb.Helper()
	template, problems := cloudwatch.Compile(spec, nil, opts)
	if problems != nil {
		tb.Fatal(problems)
	}
	query, err := template.Resolve(backends.Request{Namespace: "shop", Namespaces: []string{"shop", "shop-eu"}})
	if err != nil {
		tb.Fatal(err)
	}
	return query
}

func replying(status int, contentType string, body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = w.Write(body)
	}
}

func replyingCBOR(status int, reply any) http.HandlerFunc {
	body, _ := cbor.Marshal(reply)
	return replying(status, "application/cbor", body)
}

func failing(faults cwsim.Faults) http.Handler {
	sim := cwsim.New()
	sim.SetFaults(faults)
	return sim
}

func TestFailuresNameTheirCause(t *testing.T) {
	type object = map[string]any
	page := []byte("<html><body>Please sign in</body></html>")
	crowd := make([]object, backends.MaxSeries+1)
	for i := range crowd {
		crowd[i] = object{"Id": "expression", "StatusCode": "Complete"}
	}
	for _, c := range []struct {
		name                 string
		handler              http.Handler
		dial                 func(context.Context, string, string) (net.Conn, error)
		only                 *cloudwatch.Spec
		reason               backends.Reason
		mention              string
		timeout, unreachable bool
	}{
		{name: "throttled", handler: failing(cwsim.Faults{Throttled: true}), reason: backends.BackendThrottled, mention: "GetMetricData"},
		{name: "denied", handler: failing(cwsim.Faults{Denied: texts(cwsim.GetMetricData)}), reason: backends.BackendDenied, mention: "allow cloudwatch:GetMetricData"},
		{name: "expired credentials", handler: failing(cwsim.Faults{ExpiredCredentials: true}), reason: backends.BackendDenied, mention: "ExpiredToken"},
		{name: "an internal error", handler: failing(cwsim.Faults{Unavailable: true}), reason: backends.BackendUnavailable, mention: "InternalFailure"},
		{name: "a hang", handler: failing(cwsim.Faults{Latency: time.Hour}), reason: backends.BackendUnavailable, mention: "within 5s", timeout: true},
		{name: "a proxy's page", handler: replying(http.StatusOK, "text/html", page), reason: backends.BackendUnavailable, mention: "cannot be decoded"},
		{name: "a proxy's error", handler: replying(http.StatusBadGateway, "text/html", page), reason: backends.BackendUnavailable, mention: "HTTP 502"},
		{name: "a proxy's refusal", handler: replying(http.StatusForbidden, "text/html", page), reason: backends.BackendDenied, mention: "HTTP 403"},
		{name: "a proxy's rate limit", handler: replying(http.StatusTooManyRequests, "text/html", page), reason: backends.BackendThrottled},
		{name: "an empty success", handler: replying(http.StatusOK, "application/cbor", nil), reason: backends.BackendUnavailable, mention: "empty"},
		{name: "a reset", handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), reason: backends.BackendUnavailable, mention: "was cut"},
		{name: "a body cut off", reason: backends.BackendUnavailable, mention: "was cut", handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = w.Write([]byte{0xbf})
		})},
		{name: "a body that stalls", reason: backends.BackendUnavailable, timeout: true, handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write(bytes.Repeat([]byte{0xbf}, 1<<13))
			<-r.Context().Done()
		})},
		{name: "too many bytes", only: &backlog, handler: replying(http.StatusOK, "application/cbor", make([]byte, backends.MaxResponseBytes+1)), reason: backends.BadQuery, mention: "32 MiB"},
		{name: "too many series", only: &search, handler: replyingCBOR(http.StatusOK, object{"MetricDataResults": crowd}), reason: backends.BadQuery, mention: "20000 series"},
		{
			name: "values without times", reason: backends.BackendUnavailable, mention: "without times",
			handler: replyingCBOR(http.StatusOK, object{"MetricDataResults": []object{{"Id": "m0", "StatusCode": "Complete", "Values": []float64{1}}}}),
		},
		{
			name: "a refusal that quotes the request", reason: backends.BackendDenied,
			handler: replyingCBOR(http.StatusForbidden, object{"__type": "SignatureDoesNotMatch", "message": "x-amz-security-token:SECRET"}),
		},
		{
			name: "a refusal with a request id", reason: backends.BackendUnavailable, mention: "(ServiceUnavailable: Try later)",
			handler: replyingCBOR(http.StatusServiceUnavailable, object{"__type": "ServiceUnavailable", "message": "Try\nlater (Request ID: SECRET-1)"}),
		},
		{
			name: "a slow upload, which is no fault of the query", reason: backends.BackendUnavailable, mention: "RequestTimeoutException",
			handler: replyingCBOR(http.StatusBadRequest, object{"__type": "RequestTimeoutException"}),
		},
		{
			name: "a refused connection", reason: backends.BackendUnavailable, mention: "connection refused", unreachable: true,
			dial: func(context.Context, string, string) (net.Conn, error) {
				return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
			},
		},
		{
			name: "a connection that never opens", reason: backends.BackendUnavailable, mention: "timed out", unreachable: true,
			dial: func(ctx context.Context, _, _ string) (net.Conn, error) { <-ctx.Done(); return nil, ctx.Err() },
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, spec := range []*cloudwatch.Spec{&backlog, &search} {
				if c.only != nil && c.only != spec {
					continue
				}
				synctest.Test(t, func(t *testing.T) {
					began := time.Now()
					_, err := open(t, c.handler, backends.Env{Dial: c.dial}).Fetch(t.Context(), resolve(t, *spec, backends.Options{}), backends.FetchOptions{})
					got, ok := errors.AsType[*backends.Error](err)
					if !ok {
						t.Fatalf("got %v, want %s", err, c.reason)
					}
					if got.Reason != c.reason || !strings.Contains(got.Error(), c.mention) || strings.Contains(got.Error(), "SECRET") {
						t.Errorf("got %v, want %s with %q", got, c.reason, c.mention)
					}
					if got.Timeout != c.timeout || got.Unreachable != c.unreachable || time.Since(began) > 5*time.Second {
						t.Errorf("got %#v after %v", got, time.Since(began))
					}
				})
			}
		})
	}
}

func TestMissingResultIsNotEmptiness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reading, err := open(t, replyingCBOR(http.StatusOK, struct{}{}), backends.Env{}).Fetch(t.Context(), resolve(t, backlog, backends.Options{}), backends.FetchOptions{})
		if err != nil || !strings.Contains(reading.Partial, "no result") {
			t.Errorf("got %+v, %v", reading, err)
		}
	})
}

// tally is a backends.Meter.
type tally struct {
	mu     sync.Mutex
	calls  map[backends.Reason]int
	billed int
}

func (m *tally) Call(_ string, _ time.Duration, reason backends.Reason) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls[reason]++
}

func (m *tally) Billed(reads int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.billed += reads
}

func TestThrottlingIsBackedOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim, meter := cwsim.New(), &tally{calls: map[backends.Reason]int{}}
		sim.Generate(visible, cwsim.Constant(30))
		backend, query := open(t, sim, backends.Env{Meter: meter}), resolve(t, backlog, backends.Options{})

		sim.SetFaults(cwsim.Faults{ThrottleNext: 2})
		if _, err := backend.Fetch(t.Context(), query, backends.FetchOptions{}); err != nil {
			t.Errorf("a short throttling gave %v", err)
		}
		sim.SetFaults(cwsim.Faults{Throttled: true})
		for range 120 {
			if _, err := backend.Fetch(t.Context(), query, backends.FetchOptions{}); err == nil || backends.AsError(err).Reason != backends.BackendThrottled {
				t.Fatalf("got %v", err)
			}
			time.Sleep(time.Second)
		}
		if sim.Calls() > 20 {
			t.Errorf("%d calls for 120 fetches while throttled", sim.Calls())
		}
		sim.SetFaults(cwsim.Faults{})
		time.Sleep(30 * time.Second)
		if _, err := backend.Fetch(t.Context(), resolve(t, backlog, backends.Options{}), backends.FetchOptions{}); err != nil {
			t.Errorf("after the throttling: %v", err)
		}
		if meter.calls[""] != 2 || meter.calls[backends.BackendThrottled] != sim.Calls()-2 || meter.billed != sim.Billed() {
			t.Errorf("metered %v and %d reads, but CloudWatch saw %d calls and %d reads", meter.calls, meter.billed, sim.Calls(), sim.Billed())
		}
	})
}

func TestFetchOutlastsClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := cwsim.New()
		sim.Generate(visible, cwsim.Constant(30))
		sim.SetFaults(cwsim.Faults{Latency: time.Second})
		backend := open(t, sim, backends.Env{})
		time.AfterFunc(time.Second/2, backend.Close)
		for range 2 {
			if reading, err := backend.Fetch(t.Context(), resolve(t, backlog, backends.Options{}), backends.FetchOptions{}); err != nil || len(reading.Series) != 1 {
				t.Errorf("got %+v, %v", reading, err)
			}
		}
	})
}

func TestDiagnosisShowsATeamOnlyItsOwn(t *testing.T) {
	team := backends.Options{Tenant: &backends.Tenant{Namespace: "shop", Dimensions: backends.Labels{{Name: "QueueName", Value: "<<namespace>>-*"}}}}
	for name, c := range map[string]struct{ namespace, metric, mention string }{
		"near values":       {"AWS/SQS", visible.Name, "shop-orders"},
		"near names":        {"AWS/SQS", "ApproximateNumberOfMessages", visible.Name},
		"another's name":    {"AWS/SQS", "secretname", ""},
		"near namespaces":   {"Secret", "Depth", ""},
		"another namespace": {"secretspace", "Depth", ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim, foreign := cwsim.New(), with(visible, "QueueName", "SECRET-order")
				for _, m := range []cwsim.Metric{
					with(visible, "QueueName", "shop-orders"), with(visible, "QueueName", "shop-eu-SECRET-order"), foreign, with(foreign, "SECRETKey", "1"),
					named(foreign, "ApproximateNumberOfMessagesSECRET"), named(foreign, "SECRETName"), {Namespace: "SECRETSpace", Name: "Depth"},
				} {
					sim.Generate(m, cwsim.Constant(1))
				}
				spec := backlog
				spec.Namespace, spec.MetricName, spec.Dimensions = c.namespace, c.metric, backends.Labels{{Name: "QueueName", Value: "shop-order"}}
				backend := open(t, sim, backends.Env{})
				// The administrator asks first, so that everything is cached.
				for _, opts := range []backends.Options{{}, team} {
					query := resolve(t, spec, opts)
					reading, err := backend.Fetch(t.Context(), query, backends.FetchOptions{})
					if err != nil {
						t.Fatal(err)
					}
					found, err := backend.Diagnose(t.Context(), query, reading, 0)
					if err != nil {
						t.Fatal(err)
					}
					said := found.Seen + found.Fix
					if strings.Contains(said, "SECRET") != (opts.Tenant == nil) || !strings.Contains(said, c.mention) {
						t.Errorf("team %t was told %q", opts.Tenant != nil, said)
					}
				}
			})
		})
	}
}

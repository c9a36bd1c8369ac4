package prometheus_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/memnet"
	"github.com/plumbline/plumbline/test/promtest"
)

const vectorStart = `{"status":"success","data":{"resultType":"vector","result":[`

var gauge = scenario.Case{Query: `sum(x)`}

func answers(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// begins sends the start of a reply, and then leaves the connection to rest.
func begins(rest func(http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		_, _ = io.WriteString(w, vectorStart)
		_ = http.NewResponseController(w).Flush()
		rest(w, r)
	}
}

func apiError(kind, message string) string {
	return fmt.Sprintf(`{"status":"error","errorType":%q,"error":%q}`, kind, message)
}

func TestFaultsNameTheirCause(t *testing.T) {
	const page = "<!DOCTYPE html><html><head><title>Bad gateway</title></head><body><script>x</script></body></html>"
	tests := []struct {
		name    string
		handler http.HandlerFunc
		want    backends.Reason
		says    string
		timeout bool
	}{
		{"a refused query", answers(400, apiError("bad_data", "unknown function")), backends.BadQuery, "unknown function", false},
		{"a failed evaluation", answers(422, apiError("execution", "too many samples")), backends.BadQuery, "too many samples", false},
		{"a store that is down is not the query's fault", answers(422, apiError("execution", "rpc error: code = Unavailable")), backends.BackendUnavailable, "rpc error", false},
		{"no credentials", answers(401, "no org id"), backends.BackendDenied, "no org id", false},
		{"expired credentials", answers(403, `{"message":"The security token is expired"}`), backends.BackendDenied, "token is expired", false},
		{"an echo of the URL", answers(401, "denied: /api/v1/query?key=hunter22 for hunter22"), backends.BackendDenied, "denied", false},
		{"throttling", answers(429, "slow down"), backends.BackendThrottled, "slow down", false},
		{"the server's timeout", answers(503, apiError("timeout", "query timed out in expression evaluation")), backends.BackendUnavailable, "query timed out", true},
		{"a server still starting", answers(503, "Service Unavailable"), backends.BackendUnavailable, "503", false},
		{"a wrong path", answers(404, "404 page not found"), backends.BackendUnavailable, "path prefix", false},
		{"a proxy's error page", answers(502, page), backends.BackendUnavailable, "an HTML page titled Bad gateway;", false},
		{"a login page", answers(200, page), backends.BackendUnavailable, "login page", false},
		{"an error with status 200", answers(200, apiError("bad_data", "nope")), backends.BadQuery, "nope", false},
		{"an empty body", answers(200, ""), backends.BackendUnavailable, "cut off", false},
		{"a success without data", answers(200, `{"status":"success"}`), backends.BackendUnavailable, "not the query API's", false},
		{"another API's JSON", answers(200, `{"ok":true}`), backends.BackendUnavailable, "not the query API's", false},
		{"a sample without a value", answers(200, vectorStart+`{"metric":{}}]}}`), backends.BackendUnavailable, "not the query API's", false},
		{"an empty result that was never evaluated", answers(200, vectorStart+`]}}`), backends.BackendUnavailable, "lacks a series", false},
		{"JSON that ends early", answers(200, vectorStart), backends.BackendUnavailable, "cut off", false},
		{"a connection closed before the reply", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, backends.BackendUnavailable, "broke off", false},
		{"a connection closed within it", begins(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), backends.BackendUnavailable, "closed early", false},
		{"a hang", func(_ http.ResponseWriter, r *http.Request) { _ = r.ParseForm(); <-r.Context().Done() }, backends.BackendUnavailable, "within 5s", true},
		{"a body that trickles", begins(func(w http.ResponseWriter, r *http.Request) {
			for {
				select {
				case <-r.Context().Done():
					return
				case <-time.After(time.Second):
					_, _ = io.WriteString(w, " ")
					_ = http.NewResponseController(w).Flush()
				}
			}
		}), backends.BackendUnavailable, "within 5s", true},
		{"a body without end", begins(func(w http.ResponseWriter, _ *http.Request) {
			for spaces := []byte(strings.Repeat(" ", 1<<20)); ; {
				if _, err := w.Write(spaces); err != nil {
					return
				}
			}
		}), backends.BadQuery, "larger than 32 MiB", false},
		{"too many series", answers(200, vectorStart+strings.Repeat(`{"metric":{},"value":[1,"1"]},`, backends.MaxSeries)+`{"metric":{},"value":[1,"1"]}]}}`),
			backends.BadQuery, "more than 20000 series", false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				backend := connectWith(t, prometheus.Settings{URL: "http://me:hunter22@127.0.0.1:1?key=hunter22"}, tt.handler)
				_, err := backend.Fetch(t.Context(), gauge.Resolve(t), backends.FetchOptions{})
				got := backends.AsError(err)
				if got == nil || got.Reason != tt.want || !strings.Contains(got.Error(), tt.says) || strings.Contains(got.Error(), "hunter22") {
					t.Fatalf("got %v, want %s saying %q, and no secret", err, tt.want, tt.says)
				}
				if got.Timeout != tt.timeout || got.Unreachable {
					t.Errorf("Timeout is %t and Unreachable %t, want %t and false", got.Timeout, got.Unreachable, tt.timeout)
				}
			})
		})
	}
}

func TestUnreachable(t *testing.T) {
	type dial = func(context.Context, string, string) (net.Conn, error)
	tests := []struct {
		name string
		dial func(*testing.T) dial
		says string
	}{
		{"a refused connection", func(t *testing.T) dial {
			server := memnet.Serve(t, http.NotFoundHandler())
			server.Close()
			return server.Dial
		}, "connection refused"},
		{"an unknown host", func(*testing.T) dial {
			return func(context.Context, string, string) (net.Conn, error) { return nil, &net.DNSError{IsNotFound: true} }
		}, "no such host"},
		{"dropped packets", func(t *testing.T) dial {
			return func(context.Context, string, string) (net.Conn, error) { <-t.Context().Done(); return nil, io.EOF }
		}, "no response within 5s"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				backend := (&prometheus.Settings{URL: memnet.URL}).Open(backends.Env{Dial: tt.dial(t)})
				defer backend.Close()
				_, err := backend.Fetch(t.Context(), gauge.Resolve(t), backends.FetchOptions{})
				if got := backends.AsError(err); got == nil || !got.Unreachable || got.Timeout || !strings.Contains(got.Error(), tt.says) {
					t.Errorf("got %#v, want Unreachable saying %q", got, tt.says)
				}
			})
		})
	}
}

func TestRemarks(t *testing.T) {
	const info = `PromQL info: metric might not be a counter`
	store := promtest.Behavior{Warnings: []string{`no answer from store {tenant="bank"}`}}
	tests := []struct {
		behavior promtest.Behavior
		scenario.Case
	}{
		{store, scenario.Case{Name: "a warning means missing data", Query: `x`, Want: "PartialResult", Says: "no answer from store"}},
		{store, scenario.Case{Name: "and is never a zero", Query: `absent_metric`, ZeroIf: `x`, Want: "PartialResult"}},
		{store, scenario.Case{Name: "a team is not told whose", Query: `x`, Team: true, Want: "PartialResult", Hides: "bank"}},
		{promtest.Behavior{Status: 500, Body: `store {tenant="bank"} failed`},
			scenario.Case{Name: "nor by an error", Query: `x`, Team: true, Want: "BackendUnavailable", Says: "500", Hides: "bank"}},
		{promtest.Behavior{Partial: true}, scenario.Case{Name: "isPartial", Query: `x`, Want: "PartialResult", Says: "isPartial"}},
		{promtest.Behavior{Warnings: []string{info}}, scenario.Case{Name: "an old server's info is advice", Query: `x`, Want: "5", Says: info}},
		{promtest.Behavior{}, scenario.Case{Name: "the engine's info is advice", Query: `rate(x[2m])`, Want: "0", Says: info, Hides: "(1:"}},
		{promtest.Behavior{}, scenario.Case{Name: "probes add none", Query: `delta(x[2m])`, Want: "0", Hides: "PromQL"}},
		{promtest.Behavior{}, scenario.Case{Name: "a native histogram is no number", Query: `h`, Want: "NotANumber", Says: "histogram"}},
		{promtest.Behavior{}, scenario.Case{Name: "its quantile is", Query: `histogram_quantile(0.5, sum(rate(h[2m])))`, Want: "1"}},
		{promtest.Behavior{}, scenario.Case{Name: "infinity is not", Query: `x / 0`, Want: "NotANumber"}},
	}
	for _, tt := range tests {
		withServer(t, tt.Name, func(t *testing.T, prom *promtest.Server) {
			prom.SetGauge(`x{namespace="shop"}`, 5)
			prom.Histogram(`h`, promtest.Span{})
			prom.Behave(tt.behavior)
			tt.Check(t, connect(t, prom), prom.Now(), prom.Calls)
		})
	}
}

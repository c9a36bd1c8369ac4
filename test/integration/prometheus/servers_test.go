package prometheus_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/memnet"
	"github.com/plumbline/plumbline/test/promtest"
)

func googleError(status int, message string) http.HandlerFunc {
	body, _ := json.MarshalIndent(map[string]any{"error": map[string]any{"code": status, "message": message, "status": "INVALID_ARGUMENT"}}, "", "  ")
	return answers(status, string(body))
}

// google stands in for Google's managed Prometheus, which refuses each parameter that it does not know.
type google struct {
	next http.Handler
	// namesOne makes a refusal name only the first such parameter.
	namesOne bool
	refusals atomic.Int32
}

func (g *google) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	known := []string{"start", "end", "match[]"}
	if strings.HasSuffix(r.URL.Path, "/query") {
		known = []string{"query", "time", "timeout"}
	}
	_ = r.ParseForm()
	var complaints []string
	for _, name := range slices.Sorted(maps.Keys(r.Form)) {
		if !slices.Contains(known, name) && (!g.namesOne || complaints == nil) {
			complaints = append(complaints, fmt.Sprintf("Invalid JSON payload received. Unknown name %q: Cannot bind query parameter.", name))
		}
	}
	if complaints == nil {
		g.next.ServeHTTP(w, r)
		return
	}
	g.refusals.Add(1)
	googleError(http.StatusBadRequest, strings.Join(complaints, "\n"))(w, r)
}

func TestGoogleNeedsNoSetting(t *testing.T) {
	for name, namesOne := range map[string]bool{"a refusal names every unknown parameter": false, "a refusal names the first": true} {
		withServer(t, name, func(t *testing.T, prom *promtest.Server) {
			prom.SetGauge(`x`, 5)
			server := &google{next: prom, namesOne: namesOne}
			backend := connect(t, server)
			expect(t, gauge, backend, "5", "")
			expect(t, scenario.Case{Query: `sum(x)`, MaxAge: 10 * time.Minute}, backend, "5", "")
			learned := server.refusals.Load()
			expect(t, gauge, backend, "5", "")
			if again := server.refusals.Load() - learned; learned == 0 || again > 0 {
				t.Errorf("%d calls were refused at first and %d later, want some and none", learned, again)
			}
		})
	}

	withServer(t, "a value that has stopped is still found out", func(t *testing.T, prom *promtest.Server) {
		prom.Gauge(`x`, 5, promtest.Span{To: 3 * time.Minute})
		expect(t, gauge, connect(t, &google{next: prom}), "Stale", "")
	})

	withServer(t, "names are listed", func(t *testing.T, prom *promtest.Server) {
		prom.SetGauge(`x{pod="a"}`, 5)
		index := (&prometheus.Settings{URL: memnet.URL}).OpenIndex(backends.Env{Dial: memnet.Serve(t, &google{next: prom}).Dial})
		defer index.Close()
		if got, err := index.MetricNames(t.Context(), `{pod!=""}`, prom.Now().Add(-time.Minute)); err != nil || !slices.Equal(got, []string{"x"}) {
			t.Errorf("got %q, %v", got, err)
		}
	})

	withServer(t, "a parameter of the URL is the user's to remove", func(t *testing.T, prom *promtest.Server) {
		for _, parameter := range []string{"dedup", "partial_response"} {
			backend := connectWith(t, prometheus.Settings{URL: memnet.URL + "?" + parameter + "=false"}, &google{next: prom})
			expect(t, gauge, backend, "BackendUnavailable", "remove that parameter from the backend's url")
		}
	})
}

func TestPartialAnswersStayRefused(t *testing.T) {
	told := func(t *testing.T, seen *recorder) {
		t.Helper()
		if form := seen.last().Form; form.Get("partial_response") != "false" || form.Get("deny_partial_response") != "1" {
			t.Errorf("the server was sent %v", form)
		}
	}
	// first answers that many calls in the server's place.
	first := func(calls int32, instead, next http.Handler) http.HandlerFunc {
		var count atomic.Int32
		return func(w http.ResponseWriter, r *http.Request) {
			if count.Add(1) <= calls {
				instead.ServeHTTP(w, r)
			} else {
				next.ServeHTTP(w, r)
			}
		}
	}
	for _, tt := range []struct {
		name    string
		refusal http.Handler
		calls   int32
	}{
		{"after a gateway's error in Google's form", googleError(http.StatusBadRequest, "try again"), 1},
		{"after an error that quotes the request", answers(http.StatusBadRequest, "cannot serve /query?partial_response=false&deny_partial_response=1"), 1},
		{"after a refused query that holds Google's words", answers(http.StatusBadRequest, apiError("bad_data", `Unknown name "partial_response"`)), 2},
	} {
		withServer(t, tt.name, func(t *testing.T, prom *promtest.Server) {
			prom.SetGauge(`x`, 5)
			seen := &recorder{next: prom}
			backend := connect(t, first(tt.calls, tt.refusal, seen))
			gauge.Ask(t, backend)
			expect(t, gauge, backend, "5", "")
			told(t, seen)
		})
	}

	withServer(t, "once Thanos has taken Google's place behind a proxy", func(t *testing.T, prom *promtest.Server) {
		prom.SetGauge(`x`, 5)
		seen := &recorder{next: prom}
		backend := connect(t, first(2, &google{next: prom}, seen))
		expect(t, gauge, backend, "5", "")
		time.Sleep(11 * time.Minute)
		expect(t, gauge, backend, "5", "")
		told(t, seen)
	})
}

func TestWhoseFaultAnErrorIs(t *testing.T) {
	thanos := func(cause string) http.Handler {
		return answers(http.StatusUnprocessableEntity, apiError("execution", "expanding series: proxy Series(): rpc error: "+cause))
	}
	tests := []struct {
		name         string
		handler      http.Handler
		answer, says string
	}{
		{"Thanos has no store", answers(422, apiError("execution", "No StoreAPIs available")), "BackendUnavailable", "No StoreAPIs available; check the stores"},
		{"Thanos has none for the query", thanos("code = Aborted desc = No StoreAPIs matched for this query"), "BackendUnavailable", "external labels"},
		{"a sidecar's Prometheus is down", thanos("code = Unknown desc = request failed with code 503 Service Unavailable"), "BackendUnavailable", "code 503"},
		{"a store cannot read its bucket", thanos("code = Aborted desc = fetch series for block: preload chunks: EOF"), "BackendUnavailable", "check the stores"},
		{"a store's limit is the query's fault", thanos("code = ResourceExhausted desc = exceeded series limit: limit 100 violated"), "BadQuery", "limit 100"},
		{"Mimir has lost its ingesters", answers(422, apiError("execution", "expanding series: too many unhealthy instances in the ring")), "BackendUnavailable", "check the stores"},
		{"a label's value does not make an outage", answers(422, apiError("execution", `found duplicate series for the match group {cause="connection refused"}`)), "BadQuery", "duplicate"},
		{"nor does a query that VictoriaMetrics quotes",
			answers(422, apiError("422", `error when executing query="x{cause=\"connection refused\"}" for (time=1, step=2): unknown func "f"`)), "BadQuery", "unknown func"},
		{"Google refuses a query", googleError(400, "=~ is an unsupported matchtype for the __name__ label"), "BadQuery", "400 Bad Request: =~ is an unsupported matchtype"},
		{"Google denies", googleError(403, "Permission monitoring.timeSeries.list denied"), "BackendDenied", "timeSeries.list denied"},
		{"Google throttles", googleError(429, "Quota exceeded"), "BackendThrottled", "Quota exceeded"},
		{"Azure denies", answers(403, `{"error":{"code":"Forbidden","message":"No access to the workspace"}}`), "BackendDenied", "No access to the workspace"},
	}
	for _, tt := range tests {
		withServer(t, tt.name, func(t *testing.T, _ *promtest.Server) { expect(t, gauge, connect(t, tt.handler), tt.answer, tt.says) })
	}
}

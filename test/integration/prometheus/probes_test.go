package prometheus_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
)

// refusing turns down every query that holds a text.
func refusing(prom http.Handler, text, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.FormValue("query"), text) {
			w.WriteHeader(http.StatusUnprocessableEntity)
			_, _ = w.Write([]byte(`{"status":"error","errorType":"execution","error":"` + message + `"}`))
			return
		}
		prom.ServeHTTP(w, r)
	}
}

func TestServersThatRefuseProbes(t *testing.T) {
	withServer(t, "a refused probe is not blamed on the query", func(t *testing.T, prom *promtest.Server) {
		prom.SetGauge(`x`, 5)
		got := expect(t, gauge, connect(t, refusing(prom, "timestamp(", "x is aggregated")), "BackendDenied", "refused Plumbline's probe")
		if !strings.Contains(got.Said, "verbatim") || strings.Contains(got.Said, "correct the query") {
			t.Errorf("the advice is wrong: %s", got.Said)
		}
	})

	withServer(t, "a refused query is", func(t *testing.T, prom *promtest.Server) {
		expect(t, gauge, connect(t, refusing(prom, "sum(x)", "too many samples")), "BadQuery", "too many samples")
	})

	withServer(t, "without patterns for names, an exporter's own signal is found by its prefix", func(t *testing.T, prom *promtest.Server) {
		prom.SetGauge(`up{job="db",instance="a"}`, 1)
		prom.SetGauge(`pg_up{job="db",instance="a"}`, 0)
		prom.SetGauge(`pg_jobs{job="db",instance="a"}`, 0)
		backend := connect(t, refusing(prom, "__name__=~", "unsupported matchop for the __name__ label"))
		expect(t, scenario.Case{Query: `sum(pg_jobs)`}, backend, "PartialResult", "pg_up == 0")
		prom.SetGauge(`x`, 5)
		before := prom.Calls()
		if expect(t, gauge, backend, "5", ""); prom.Calls() != before+1 {
			t.Errorf("the next audit took %d calls", prom.Calls()-before)
		}
	})

	withServer(t, "a query that only its probes make too slow recovers", func(t *testing.T, prom *promtest.Server) {
		prom.SetGauge(`x`, 5)
		backend := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// Each read of x takes 1.5 s, and the timeout is 5 s.
			query := r.FormValue("query")
			select {
			case <-time.After(1500 * time.Millisecond * time.Duration(strings.Count(query, "(x")+strings.Count(query, " x)"))):
				prom.ServeHTTP(w, r)
			case <-r.Context().Done():
			}
		}))
		expect(t, gauge, backend, "BackendUnavailable", "within 5s")
		for range 12 {
			time.Sleep(promtest.Interval)
			prom.SetGauge(`x`, 5)
			if got := gauge.Ask(t, backend); got.Answer != "5" {
				t.Fatalf("got %s: %s", got.Answer, got.Said)
			}
		}
	})
}

package prometheus_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
)

var idleErrors = scenario.Case{Query: `sum(rate(requests_total{code="500"}[5m]))`, ZeroIf: `requests_total`}

// denyingDiagnosis refuses every call but a fetch's own, while denied is true.
func denyingDiagnosis(prom http.Handler, denied *atomic.Bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if denied.Load() && !strings.Contains(r.FormValue("query"), "vector(time())") {
			http.Error(w, "not allowed", http.StatusUnauthorized)
			return
		}
		prom.ServeHTTP(w, r)
	}
}

func TestDiagnosisOverTime(t *testing.T) {
	withServer(t, "an idle metric is zero at every poll, and only its audits take a second call", func(t *testing.T, prom *promtest.Server) {
		prom.SetCounter(`requests_total{code="200"}`, 8)
		backend := connect(t, prom)
		const polls = 120
		for range polls {
			expect(t, idleErrors, backend, "0", "")
			time.Sleep(15 * time.Second)
		}
		if prom.Calls() > polls*3/2 {
			t.Errorf("%d polls took %d calls", polls, prom.Calls())
		}
	})

	withServer(t, "errors fade to zero without a gap once their pod is replaced", func(t *testing.T, prom *promtest.Server) {
		prom.SetCounter(`requests_total{code="200"}`, 8)
		prom.SetCounter(`requests_total{code="500"}`, 2)
		backend := connect(t, prom)
		time.Sleep(5 * time.Second)
		prom.MarkStale(`requests_total{code="500"}`, 0)
		for range 60 {
			if got := idleErrors.Ask(t, backend); got.Time.IsZero() {
				t.Fatalf("at %v: %s", prom.Now(), got.Said)
			}
			time.Sleep(7 * time.Second)
		}
		expect(t, idleErrors, backend, "0", "")
	})

	withServer(t, "a stopped gauge has one message for as long as it is stale", func(t *testing.T, prom *promtest.Server) {
		prom.Gauge(`x`, 5, promtest.Span{To: 130 * time.Second})
		backend := connect(t, prom)
		first := expect(t, gauge, backend, "Stale", "1999-12-31T23:57:50Z")
		for range 30 {
			time.Sleep(time.Minute)
			expect(t, gauge, backend, "Stale", first.Said)
		}
	})

	withServer(t, "a series that ended long ago is dated by its last sample", func(t *testing.T, prom *promtest.Server) {
		prom.Gauge(`x`, 5, promtest.Span{To: 57 * time.Minute})
		prom.MarkStale(`x`, 57*time.Minute-promtest.Interval)
		expect(t, gauge, connect(t, prom), "Stale", "1999-12-31T23:03:00Z")
	})

	withServer(t, "a failed diagnosis names its cause, and is no zero until one succeeds", func(t *testing.T, prom *promtest.Server) {
		prom.SetCounter(`requests_total{code="200"}`, 8)
		var denied atomic.Bool
		denied.Store(true)
		backend := connect(t, denyingDiagnosis(prom, &denied))
		expect(t, idleErrors, backend, "NoData", "401 Unauthorized: not allowed")
		denied.Store(false)
		time.Sleep(time.Minute)
		expect(t, idleErrors, backend, "0", "")
		// From here on, the earlier diagnosis stands in.
		denied.Store(true)
		for range 30 {
			time.Sleep(time.Minute)
			expect(t, idleErrors, backend, "0", "")
		}
	})

	withServer(t, "what was found is forgotten once the metric appears", func(t *testing.T, prom *promtest.Server) {
		backend := connect(t, prom)
		expect(t, gauge, backend, "NoData", "no metric of that name")
		prom.Write(`x`, promtest.Sample{Value: 5})
		expect(t, gauge, backend, "5", "")
		time.Sleep(6 * time.Minute)
		expect(t, gauge, backend, "Stale", "last seen")
	})

	withServer(t, "a team's flood of empty results is limited, and costs nobody else", func(t *testing.T, prom *promtest.Server) {
		backend := connect(t, prom)
		for i := range 50 {
			expect(t, scenario.Case{Query: fmt.Sprint("missing_", i), Team: true}, backend, "NoData", "no metric of that name")
		}
		late := scenario.Case{Query: "late", Team: true}
		expect(t, late, backend, "NoData", "too many")
		expect(t, gauge, backend, "NoData", "no metric of that name")
		time.Sleep(time.Second)
		expect(t, late, backend, "NoData", "no metric of that name")
	})
}

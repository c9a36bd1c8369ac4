package prometheus_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
)

func TestManyPods(t *testing.T) {
	withServer(t, "1,500 are read by a query that names none", func(t *testing.T, prom *promtest.Server) {
		c := scenario.ManyPods(1500)
		load(prom, c.Data)
		c.Check(t, connect(t, prom), prom.Now(), prom.Calls)
		if sent := prom.LastQuery(); len(sent) > 1024 || strings.Contains(sent, "shop-") {
			t.Errorf("the query is %s", sent)
		}
	})
}

// A witness shows in the query as a matcher on i.
const witnessed = `i="`

func TestShortcutsKeepTheRules(t *testing.T) {
	count := scenario.Case{Query: `count(fleet_total)`}
	loadFleet := func(prom *promtest.Server) {
		load(prom, scenario.Fleet(2000))
		prom.Gauge(`fleet_total{i="stopped"}`, 1, promtest.Span{To: 3 * time.Minute})
	}
	poll := func(t *testing.T, prom *promtest.Server, backend backends.Backend, want string, calls int) string {
		t.Helper()
		before := prom.Calls()
		sent := expect(t, count, backend, want, "").Reading.Sent
		if n := prom.Calls() - before; n != calls {
			t.Fatalf("the fetch took %d calls, want %d", n, calls)
		}
		return sent
	}

	withServer(t, "lookback_delta replaces the rewriting only while it is honored", func(t *testing.T, prom *promtest.Server) {
		loadFleet(prom)
		backend := connect(t, prom)
		poll(t, prom, backend, "2000", 1)
		poll(t, prom, backend, "2000", 1)
		if sent := poll(t, prom, backend, "2000", 1); !strings.HasPrefix(sent, count.Query+" or ") || !strings.Contains(sent, witnessed) {
			t.Errorf("the third query takes no shortcut: %s", sent)
		}
		prom.Behave(promtest.Behavior{IgnoreLookbackDelta: true})
		poll(t, prom, backend, "2000", 2)
		poll(t, prom, backend, "2000", 1)
		poll(t, prom, backend, "2000", 1)
	})

	withServer(t, "a witness that ends is replaced, and a source that stops is stale", func(t *testing.T, prom *promtest.Server) {
		loadFleet(prom)
		time.Sleep(10 * time.Second)
		prom.Write(`fleet_total{i="newest"}`, promtest.Sample{Value: 1})
		backend := connect(t, prom)
		poll(t, prom, backend, "2001", 1)
		time.Sleep(10 * time.Second)
		prom.MarkStale(`fleet_total{i="newest"}`, 0)
		poll(t, prom, backend, "2000", 2)
		poll(t, prom, backend, "2000", 1)
		time.Sleep(2 * time.Minute)
		poll(t, prom, backend, "Stale", 2)
		poll(t, prom, backend, "Stale", 1)
	})

	withServer(t, "a server that refuses negative offsets is not asked again", func(t *testing.T, prom *promtest.Server) {
		loadFleet(prom)
		refusals := 0
		backend := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.FormValue("query"), "offset -") {
				refusals++
				answers(http.StatusBadRequest, apiError("bad_data", "negative offset is disabled"))(w, r)
				return
			}
			prom.ServeHTTP(w, r)
		}))
		for range 3 {
			poll(t, prom, backend, "2000", 1)
		}
		if refusals != 1 {
			t.Errorf("it was asked %d times", refusals)
		}
	})

	withServer(t, "a query that only its probes make too slow recovers", func(t *testing.T, prom *promtest.Server) {
		loadFleet(prom)
		backend := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.FormValue("query"), "count(last_over_time(fleet_total[5m]))") {
				<-r.Context().Done()
				return
			}
			prom.ServeHTTP(w, r)
		}))
		expect(t, count, backend, "BackendUnavailable", "within 5s")
		poll(t, prom, backend, "2000", 2)
		poll(t, prom, backend, "2000", 1)
	})
}

package adapter_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/debug"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

func visit(r *rig.Rig, method, url string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	debug.Handler(r.Engine).ServeHTTP(response, httptest.NewRequest(method, url, nil))
	return response
}

func body(r *rig.Rig, path string) string {
	return visit(r, http.MethodGet, "http://localhost:8080"+path).Body.String()
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func TestQueriesListsWhatWasAskedAndWhatWasNot(t *testing.T) {
	inShop(t, func(t *testing.T, r *rig.Rig) {
		r.External("queue-depth", "queue=orders")
		r.External("queue-depth", "queue=nope")
		for filter, want := range map[string][]string{
			"": {
				"Queue-Depth shop queue=nope NoData", "broken InvalidConfig", "Queue-Depth shop queue=orders",
				"errors", "errors-or-zero", "memory", "payroll-depth", "rps",
			},
			"?metric=queue-DEPTH":                  {"Queue-Depth shop queue=nope NoData", "Queue-Depth shop queue=orders"},
			"?metric=queue-depth&namespace=bank":   {"Queue-Depth"},
			"?metric=payroll-depth&namespace=shop": nil,
		} {
			var got []string
			for _, item := range decode[debug.Report](t, body(r, "/debug/queries"+filter)).Items {
				got = append(got, strings.Join(strings.Fields(fmt.Sprintln(item.Metric, item.Namespace, item.Selector, item.Reason)), " "))
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s: got %q, want %q", filter, got, want)
			}
		}
	})
}

func TestQueriesKeepsItsFieldNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := &smallCluster{}
		in.addHPA("web", "1")
		r := openShop(t, adapter.Options{Cluster: in})
		r.External("queue-depth", "queue=orders")
		r.External("queue-depth", "queue=nope")
		type fields = map[string]json.RawMessage
		report := decode[struct {
			Config fields   `json:"config"`
			Items  []fields `json:"items"`
		}](t, body(r, "/debug/queries?metric=queue-depth"))
		for i, want := range []string{
			"askedAt backend failingSince failures fetchedAt fix history hpas message metric namespace query reason selector sent source warnings",
			"ageSeconds askedAt backend fetchedAt history hpas metric namespace query sampleTime selector sent series seriesCount source value warnings",
		} {
			if got := strings.Join(slices.Sorted(maps.Keys(report.Items[i])), " "); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		healthy := report.Items[1]
		if string(healthy["value"]) != "42.5" || !strings.Contains(string(healthy["query"]), `queue=\"orders\"`) || report.Config["backends"] == nil {
			t.Errorf("got %s", report)
		}
	})
}

func TestErrorsAreGapsInTheSparkline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.Start(t, `  - {name: level, prometheus: {query: level}}`)
		for _, level := range []float64{0, 10, math.NaN(), 5, 5} {
			r.Prometheus.SetGauge("level", level)
			time.Sleep(rig.Period)
			r.External("level", "")
		}
		const want = `<path class="line" d="M0.0 20.0h0L30.0 0.0M90.0 10.0h0L120.0 10.0"/><path class="errors" d="M60.0 20.0v3"/>`
		if page := body(r, "/"); !strings.Contains(page, want) {
			t.Errorf("no %s in %s", want, page)
		}
	})
}

func TestPageShowsTextAsTextAndNoSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, adapter.Options{})
		r.Load(`apiVersion: plumbline/v1
backends:
  - name: prom
    prometheus:
      url: "` + rig.PrometheusURL + `?token=hunter2"
      http: {basic_auth: {username: me, password: hunter2}}
metrics:
  - {name: level, prometheus: {query: 'level{note="<script>x</script>"}'}}
  - {name: down, prometheus: {query: down}}`)
		r.Prometheus.SetGauge(`level{note="<script>x</script>"}`, 1)
		r.External("level", "")
		r.External("<script>y", "")
		r.Prometheus.Behave(promtest.Behavior{Status: 500, Body: "<script>z</script>"})
		r.External("down", "")
		page := body(r, "/") + body(r, `/?q="><script>&metric="><script>`)
		if strings.Contains(page, "<script>") || !strings.Contains(page, "&lt;script&gt;x") {
			t.Errorf("text is not escaped in %s", page)
		}
		if all := page + body(r, "/debug/queries"); strings.Contains(all, "hunter2") {
			t.Errorf("a secret is shown in %s", all)
		}
	})
}

func TestPageIsReadOnlyAndForLoopbackOnly(t *testing.T) {
	inShop(t, func(t *testing.T, r *rig.Rig) {
		for request, want := range map[string]int{
			"GET http://localhost/": 200, "GET http://127.0.0.1:9/debug/queries": 200, "GET http://[::1]:9/style.css": 200, "GET http://[::1]/": 200,
			"GET http://example.test/": 403, "GET http://localhost.example.test/debug/queries": 403, "GET http://127.0.0.1.example.test:9/": 403,
			"POST http://localhost/": 405, "DELETE http://localhost/debug/queries": 405, "GET http://localhost/debug/pprof/": 404,
		} {
			method, url, _ := strings.Cut(request, " ")
			if got := visit(r, method, url).Code; got != want {
				t.Errorf("%s: got %d, want %d", request, got, want)
			}
		}
		for _, address := range []string{"0.0.0.0:0", "[::]:0", "example.test:0", "8080"} {
			if server, err := debug.Listen(address, r.Engine); err == nil {
				t.Errorf("it listens at %s", address)
				server.Close()
			}
		}
	})
}

func manyMetrics(count int) string {
	var metrics strings.Builder
	for i := range count {
		fmt.Fprintf(&metrics, "  - {name: m%04d, prometheus: {query: level + %d}}\n", i, i)
	}
	return metrics.String()
}

func TestPageSearchesAndPaginates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.Start(t, manyMetrics(250))
		r.External("m0200", "") // It fails, so it comes first.
		name := regexp.MustCompile(`class="name">(m\d+)`)
		for path, want := range map[string]string{
			"/": "100 from m0200", "/?page=2": "100 from m0099", "/?page=99": "50 from m0199", "/?page=x": "100 from m0200",
			"/?q=M024": "10 from m0240", "/?q=shop+nodata": "1 from m0200", "/?q=nothing+like+it": "",
		} {
			got := ""
			if rows := name.FindAllStringSubmatch(body(r, path), -1); len(rows) > 0 {
				got = fmt.Sprint(len(rows), " from ", rows[0][1])
			}
			if got != want {
				t.Errorf("%s: got %q, want %q", path, got, want)
			}
		}
	})
}

func BenchmarkPageOf5000Queries(b *testing.B) {
	const count = 5000
	r := rig.Start(b, manyMetrics(count))
	r.Prometheus.SetGauge("level", 1)
	for i := range count {
		r.External(fmt.Sprintf("m%04d", i), "")
	}
	for b.Loop() {
		b.SetBytes(int64(len(body(r, "/?q=level"))))
	}
}

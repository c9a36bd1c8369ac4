//go:build e2e

package prometheus_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/testbed"
)

// BenchmarkAgeChecks times a fetch over 100,000 series and the bare query, in turns. It reports the
// ratio of their medians for a steady poll, and for an audit.
//
//	go test -tags e2e -run '^$' -bench AgeChecks -benchtime 15x ./test/e2e/prometheus
func BenchmarkAgeChecks(b *testing.B) {
	fleet := scenario.Fleet(100_000)
	b.Run("Prometheus", func(b *testing.B) {
		db, now := testbed.StartPrometheus(b), time.Now()
		write(b, db, now, fleet)
		compareCosts(b, db.URL, now)
	})
	b.Run("embedded", func(b *testing.B) {
		prom := promtest.Start(b)
		for _, series := range fleet {
			prom.Write(series.Name, series.Samples(prom.Now())...)
		}
		server := httptest.NewServer(prom)
		defer server.Close()
		compareCosts(b, server.URL, time.Now())
	})
}

func compareCosts(b *testing.B, base string, written time.Time) {
	// Evaluating at one fixed time keeps the data fresh, however long the run takes.
	at := strconv.FormatInt(written.Unix()+1, 10)
	settings := prometheus.Settings{URL: base + "?time=" + at, Timeout: backends.Duration(time.Minute)}
	for _, query := range []struct{ name, text string }{{"rate", `sum(rate(fleet_total[2m]))`}, {"instant", `sum(fleet_total)`}} {
		b.Run(query.name, func(b *testing.B) {
			resolved := scenario.Case{Query: query.text}.Resolve(b)
			backend := settings.Open(backends.Env{})
			defer backend.Close()
			fetch := func(options backends.FetchOptions) {
				if reading, err := backend.Fetch(b.Context(), resolved, options); err != nil || len(reading.Series) != 1 {
					b.Fatal(err, reading.Series)
				}
			}
			fetch(backends.FetchOptions{})

			var bare, audit, steady timings
			for b.Loop() {
				bare.add(func() { askBare(b, base, url.Values{"query": {query.text}, "time": {at}}) })
				steady.add(func() { fetch(backends.FetchOptions{}) })
			}
			// These come last, or their garbage would slow the bare query and flatter the ratio.
			for range 3 {
				audit.add(func() { fetch(backends.FetchOptions{Audit: true}) })
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(bare.median()*1000, "bare-ms")
			b.ReportMetric(audit.median()/bare.median(), "audit/bare")
			b.ReportMetric(steady.median()/bare.median(), "steady/bare")
		})
	}
}

func askBare(b *testing.B, base string, params url.Values) {
	response, err := http.PostForm(base+"/api/v1/query", params)
	testbed.Must(b, err)
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		b.Fatalf("%s: %v", body, err)
	}
}

// timings are in seconds.
type timings []float64

func (t *timings) add(run func()) {
	start := time.Now()
	run()
	*t = append(*t, time.Since(start).Seconds())
}

func (t *timings) median() float64 { return slices.Sorted(slices.Values(*t))[len(*t)/2] }

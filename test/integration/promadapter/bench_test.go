package promadapter_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
)

// BenchmarkDiscovery finds 2,000 names with the catch-all rules, on a server that lists them at once.
func BenchmarkDiscovery(b *testing.B) {
	names := make([]string, 2000)
	for i := range names {
		names[i] = fmt.Sprintf(`"application_metric_%d"`, i)
	}
	listed := `{"status":"success","data":[` + strings.Join(names, ",") + `]}`
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for range b.N {
		b.StopTimer()
		s := prepare(b, defaultFlags)
		s.intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, "/labels") {
				fmt.Fprint(w, `{"status":"success","data":["instance","job","namespace","node","pod","service"]}`)
			} else {
				fmt.Fprint(w, listed)
			}
			return true
		})
		before := heap()
		b.StartTimer()
		s.load(catchAll)
		s.source.Discover(b.Context())
		b.StopTimer()
		b.ReportMetric(float64(len(s.store.Catalog().Definitions())), "metrics")
		b.ReportMetric((heap()-before)/(1<<20), "MiB-kept")
	}
}

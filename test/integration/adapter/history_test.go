package adapter_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/debug"
	"github.com/plumbline/plumbline/test/rig"
)

func TestAnEditKeepsTheRowsAndTheirHistory(t *testing.T) {
	const before = "  - {name: m, prometheus: {query: level}}\n"
	for _, row := range []struct {
		name, after string
		// The rows are given as each one's metric and the length of its history.
		atOnce, afterPolls string
	}{
		{"of an edited query", rig.Backends + "  - {name: m, prometheus: {query: level * 2}}\n", "new:1 m:1", "new:2 m:2"},
		{"of an edited backend", strings.Replace(rig.Backends, `"}`, `", timeout: 4s}`, 1) + before, "new:1 m:1", "new:2 m:2"},
		{"of a request that now finds its metric", rig.Backends + before + "  - {name: new, prometheus: {query: level}}\n", "new:1 m:1 new:0", "m:2 new:2"},
		{"but not of a removed metric", rig.Backends, "new:1", "m:1 new:2"},
	} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rig.Start(t, before)
				r.Prometheus.SetGauge("level", 1)
				poll := func() {
					r.External("m", "")
					r.External("new", "")
					time.Sleep(rig.Period)
				}
				rows := func() string {
					var rows []string
					for _, item := range decode[debug.Report](t, body(r, "/debug/queries")).Items {
						rows = append(rows, fmt.Sprint(item.Metric, ":", len(item.History)))
					}
					return strings.Join(rows, " ")
				}
				poll()
				r.Load(row.after)
				if synctest.Wait(); rows() != row.atOnce {
					t.Errorf("at once: %q", rows())
				}
				if poll(); rows() != row.afterPolls {
					t.Errorf("after the next polls: %q", rows())
				}
			})
		})
	}
}

// fullHistory returns a rig with a row for each of count requests, each with 40 answers.
func fullHistory(t *testing.T, count int) *rig.Rig {
	t.Cleanup(klog.CaptureState().Restore)
	klog.SetLogger(klog.Logger{})
	r := rig.Start(t, `  - {name: m, prometheus: {query: "rate()"}}`)
	for range 40 {
		for i := range count {
			r.Engine.Answer(t.Context(), adapter.Request{Namespace: fmt.Sprint("team-", i), Metric: "m"})
		}
		time.Sleep(rig.Period)
	}
	return r
}

// discardingWriter takes a reply without keeping it, and calls onWrite for each part.
type discardingWriter struct {
	*httptest.ResponseRecorder
	onWrite func(size int)
}

func (s discardingWriter) Write(part []byte) (int, error) {
	s.onWrite(len(part))
	return len(part), nil
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestQueriesIsStreamedAndHoldsUpNoPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fullHistory(t, 2000)
		before, held, total := liveHeap(), 0, 0
		reader := discardingWriter{httptest.NewRecorder(), func(size int) {
			if total == 0 {
				held = liveHeap() - before
			}
			total += size
			r.External("m", "") // This would never return if the report held a lock that polls need.
		}}
		debug.Queries(r.Engine).ServeHTTP(reader, httptest.NewRequest(http.MethodGet, debug.QueriesPath, nil))
		if total < 4<<20 || held > total/4 {
			t.Errorf("a report of %d bytes held %d at once", total, held)
		}
	})
}

func BenchmarkQueries(b *testing.B) {
	defer klog.CaptureState().Restore()
	klog.SetLogger(klog.Logger{})
	for _, count := range []int{2000, 20_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			r := rig.Start(b, `  - {name: m, prometheus: {query: "level"}}`)
			r.Prometheus.SetGauge("level", 1)
			// A change of reason always makes a point, so this fills the histories without waiting.
			for round := range 40 {
				r.Define(`  - {name: m, cacheFor: 1m, prometheus: {query: "` + []string{"rate()", "level"}[round%2] + `"}}`)
				for i := range count {
					r.Engine.Answer(b.Context(), adapter.Request{Namespace: fmt.Sprint("team-", i), Metric: "m"})
				}
			}
			b.ReportAllocs()
			for b.Loop() {
				debug.Queries(r.Engine).ServeHTTP(discardingWriter{httptest.NewRecorder(), func(int) {}}, httptest.NewRequest(http.MethodGet, debug.QueriesPath, nil))
			}
		})
	}
}

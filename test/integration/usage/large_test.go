package usage_test

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/test/promtest"
)

// fill adds pods, spread over namespaces. They are old enough for each probe of an audit to find them.
func (s *setup) fill(pods, namespaces int, containers ...string) {
	for i := range pods {
		pod := fmt.Sprintf("team-%04d/web-%x", i%namespaces, i)
		s.addPod(pod, containers...)
		for _, container := range containers {
			s.use(labelsOf(pod+"/"+container), 0.5, float64(i), promtest.Span{From: 11 * time.Minute, Every: time.Minute})
		}
	}
}

func TestFiveThousandPodsTakeAFewQueries(t *testing.T) {
	for _, row := range []struct {
		name                      string
		pods, namespaces, queries int
		containers                []string
	}{
		{"in 250 namespaces", 5000, 250, 4, []string{"app"}},
		{"a namespace too large for one reply is split", 1001, 1, 4, []string{"a", "b", "c", "d"}},
		{"so are more namespaces than fit in a query", 400, 400, 6, []string{"app"}},
	} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := start(t, "", adapter.Options{})
				s.fill(row.pods, row.namespaces, row.containers...)
				answer, err := s.Read(t.Context(), allPods)
				if err != nil || len(answer.Items) != row.pods || s.Engine.CacheEntries() != row.queries {
					t.Fatalf("%d pods from %d queries, and %v", len(answer.Items), s.Engine.CacheEntries(), err)
				}
				for _, item := range answer.Items {
					if name := fmt.Sprintf("web-%x", int(item.Amounts[0].Memory)); name != item.Name {
						t.Fatalf("%s has the memory of %s", item.Name, name)
					}
				}
				if calls := s.prom.Calls(); calls > 2*row.queries {
					t.Errorf("%d calls for %d queries and their audits", calls, row.queries)
				}
			})
		})
	}
}

// The time and the allocations of a fetch include those of the embedded Prometheus.
func BenchmarkListOf5000Pods(b *testing.B) {
	for name, options := range map[string]adapter.Options{"fetched": {Once: true}, "cached": {}} {
		b.Run(name, func(b *testing.B) {
			s := start(b, "resourceRules: {cacheFor: 2m}", options)
			s.fill(5000, 250, "app", "proxy")
			list := func() {
				if answer, err := s.Read(b.Context(), allPods); len(answer.Items) != 5000 {
					b.Fatalf("%d pods, and %v", len(answer.Items), err)
				}
			}
			before := liveHeap()
			list()
			held, calls := liveHeap()-before, s.prom.Calls()
			b.ReportAllocs()
			began := cpuTime(b)
			for b.Loop() {
				list()
			}
			b.ReportMetric(float64((cpuTime(b)-began).Milliseconds())/float64(b.N), "cpu-ms/op")
			b.ReportMetric(float64(s.prom.Calls()-calls)/float64(b.N), "calls/op")
			b.ReportMetric(held/(1<<20), "MiB-held")
		})
	}
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func cpuTime(b *testing.B) time.Duration {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		b.Fatal(err)
	}
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

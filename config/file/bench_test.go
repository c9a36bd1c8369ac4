package file

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// The items of a file's metrics, each with its number.
const (
	prometheusItem = `- {name: m%[1]d, prometheus: {query: 'sum(queue_messages{namespace="<<namespace>>", queue="q%[1]d"})'}}` + "\n"
	cloudWatchItem = `- name: queue-%[1]d
  cloudwatch: {namespace: AWS/SQS, metricName: Visible, dimensions: {QueueName: q%[1]d}, stat: Maximum, unit: Count}
`
)

// largeFile writes a file of count items, dated an hour back, and returns its path.
func largeFile(t testing.TB, item string, count int) string {
	t.Helper()
	var text strings.Builder
	text.WriteString("backends:\n- {name: prom, prometheus: {url: 'http://prom'}}\n- {name: aws, cloudwatch: {region: eu-west-1}}\nmetrics:\n")
	for i := range count {
		fmt.Fprintf(&text, item, i)
	}
	path, anHourAgo := filepath.Join(t.TempDir(), "config.yaml"), time.Now().Add(-time.Hour)
	writeFile(t, path, text.String())
	if err := os.Chtimes(path, anHourAgo, anHourAgo); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustOpen(t testing.TB, path string) *Source {
	t.Helper()
	source := New(path, config.NewStore())
	if err := source.Load(); err != nil || len(source.store.Catalog().Problems()) > 0 {
		t.Fatal(err, source.store.Catalog().Problems())
	}
	source.store.Catalog().Definitions() // The server asks for them, and the catalog then keeps the list.
	return source
}

// heapBytes includes garbage that has not been collected yet.
func heapBytes() float64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

func liveBytes() float64 {
	runtime.GC()
	runtime.GC() // A pool's content outlives one collection.
	return heapBytes()
}

// peakBytes returns the largest heap that it sees until ctx ends.
func peakBytes(ctx context.Context) (peak float64) {
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		peak = max(peak, heapBytes())
	}
	return peak
}

// BenchmarkLoad reports the heap that a metric keeps, how much of that is its backend's template, and
// the most that the heap grows by while the file loads.
func BenchmarkLoad(b *testing.B) {
	for _, kind := range []struct{ name, item string }{{"prometheus", prometheusItem}, {"cloudwatch", cloudWatchItem}} {
		for _, count := range []int{3000, 30_000} {
			b.Run(fmt.Sprint(kind.name, "/", count), func(b *testing.B) {
				path := largeFile(b, kind.item, count)
				templates := make([]backends.Template, count)
				before, peak := liveBytes(), make(chan float64, 1)
				ctx, stop := context.WithCancel(b.Context())
				go func() { peak <- peakBytes(ctx) }()
				b.ReportAllocs()
				for b.Loop() {
					mustOpen(b, path)
				}
				stop()
				b.ReportMetric((<-peak-before)/float64(count), "peak-B/metric")
				source := mustOpen(b, path)
				b.ReportMetric((liveBytes()-before)/float64(count), "kept-B/metric")
				for i, def := range source.store.Catalog().Definitions() {
					templates[i] = def.Template
				}
				b.ReportMetric((liveBytes()-before)/float64(count), "template-B/metric")
				runtime.KeepAlive(templates)
			})
		}
	}
}

package config

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // A pool's content outlives one collection.
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestSizeCoversWhatAMetricKeeps(t *testing.T) {
	repeat := func(count int, format string) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	promQL := func(query string) string { return "prometheus: {query: '" + query + "'}" }
	const queue = "namespace: AWS/SQS, metricName: M, stat: Sum, "
	for name, keys := range map[string]string{
		"an ordinary query":       promQL(`sum(queue{namespace="<<namespace>>"})`),
		"as deep as allowed":      promQL("x" + strings.Repeat("+(1"+strings.Repeat("+1", 200)+")", 10)),
		"regular expressions":     promQL("x{" + repeat(400, `a=~"a.%d",`) + "}"),
		"placeholders":            promQL("x{" + repeat(400, `a="<<k%d>>",`) + "}"),
		"faulty placeholders":     promQL("x{" + repeat(150, `a=~"[<<k%d>>]",`) + "}"),
		"many warnings":           promQL("x" + repeat(90, "+a%d_total")),
		"filters":                 "prometheus: {query: x, filters: [" + repeat(400, "k%d,") + "]}",
		"unknown keys":            repeat(25, "k%d: 1, ") + promQL("x"),
		"a CloudWatch metric":     "cloudwatch: {" + queue + "dimensions: {QueueName: a}}",
		"many dimensions":         "cloudwatch: {" + queue + "dimensions: {" + repeat(30, "d%d: <<k>>,") + "}}",
		"a long expression":       "cloudwatch: {expression: a" + strings.Repeat("+a", 500) + ", inputs: {a: {" + queue + "dimensions: {}}}}",
		"inputs that say nothing": "cloudwatch: {expression: a, inputs: {" + repeat(100, "a%d: {},") + "}}",
		"a few faulty inputs":     "cloudwatch: {expression: a, inputs: {" + repeat(7, "a%d: {},") + "}}",
	} {
		t.Run(name, func(t *testing.T) {
			const count = 40
			text := "metrics:\n"
			for i := range count {
				text += fmt.Sprintf("- {name: m%d, %s}\n", i, keys)
			}
			store := storeWith(t, `backends: [{name: p, prometheus: {url: "http://p"}, tenants: {namespaces: [shop]}}, {name: c, cloudwatch: {}, tenants: {namespaces: [shop]}}]`)
			store.Set("teams", "", teamContent(t, "shop", text))
			size, with := store.Catalog().parts[partKey{"teams", ""}].Metrics[0].Size(), liveHeap()
			store.Set("teams", "", Content{})
			if kept := (with - liveHeap()) / count; kept > size {
				t.Errorf("a metric keeps %d bytes, and its size is %d", kept, size)
			}
			runtime.KeepAlive(store)
		})
	}
}

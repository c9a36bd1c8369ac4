package cloudwatch_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

// byMinute gives each sample the minute of its hour, so that a value shows which period was read.
func byMinute(at time.Time) (float64, bool) { return float64(at.Minute()), true }

func TestPeriods(t *testing.T) {
	counting := func(w world) { w.Generate(requests, byMinute) }
	falling := func(w world) {
		w.Generate(requests, func(at time.Time) (float64, bool) { return float64(60 - at.Minute()), true })
	}
	check(t, []scenario{
		{name: "an average is read from the period that ended last", publish: func(w world) { w.Generate(memory, byMinute) }, metric: block(memoryKeys), value: 59},
		{name: "so is a sum that rises", publish: counting, metric: block(requestsKeys), value: 59},
		{name: "one that falls is read from its newest settled period", publish: falling, metric: block(requestsKeys), value: 60 - 56},
		{name: "delay says which that is", publish: falling, metric: block(requestsKeys + ", delay: 10m"), value: 60 - 49},
		{name: "delay moves an average back", publish: func(w world) { w.Generate(memory, byMinute) }, metric: block(memoryKeys + ", delay: 10m"), value: 49},
		{name: "a delay of zero is not the default", publish: falling, metric: block(requestsKeys + ", delay: 0s"), value: 60 - 59},
		{name: "long periods lie on the clock and are whole", publish: counting, metric: block(requestsKeys + ", period: 5m"), value: 55 + 56 + 57 + 58 + 59},
		{name: "a period of a day works", publish: func(w world) { w.steady(requests, 1) }, metric: block(requestsKeys + ", period: 1d"), value: 1440},
		{name: "a late publisher is served within maxAge", publish: func(w world) { w.until(memory, 4*time.Minute, 7) }, metric: block(memoryKeys), value: 7},
		{name: "a longer maxAge serves an older datapoint", publish: func(w world) { w.until(memory, 50*time.Minute, 7) }, metric: block(memoryKeys) + ", maxAge: 1h", value: 7},
		{
			name: "a datapoint in the future is not read", metric: block(memoryKeys), value: 7,
			publish: func(w world) { w.steady(memory, 7); w.Put(memory, w.Now().Add(time.Hour), 99) },
		},
		{
			name: "a high-resolution period is read", metric: block(memoryKeys + ", period: 10s"), value: 24.5,
			publish: func(w world) {
				fine := memory
				fine.HighResolution = true
				w.Generate(fine, func(at time.Time) (float64, bool) { return float64(at.Second()), true })
			},
		},
		{
			name: "a publisher that just stopped is stale", publish: func(w world) { w.until(memory, 7*time.Minute, 7) },
			metric: block(memoryKeys), reason: backends.Stale, mentions: texts("since 2000-01-01T11:54:00Z"),
		},
		{
			name: "a publisher that stopped days ago is stale", publish: func(w world) { w.until(memory, 9*day, 7) },
			metric: block(memoryKeys), reason: backends.Stale, mentions: texts("since 1999-12-23T12:01:00Z"),
		},
		{
			name: "a publisher that stopped a month ago has left no data", publish: func(w world) { w.until(memory, 30*day, 7) },
			metric: block(memoryKeys), reason: backends.NoData, mentions: texts("two weeks"),
		},
		{name: "a negative value is refused", publish: func(w world) { w.steady(memory, -1) }, metric: block(memoryKeys), reason: backends.OutOfRange},
		{name: "NaN is refused", publish: func(w world) { w.steady(memory, math.NaN()) }, metric: block(memoryKeys), reason: backends.NotANumber},
		{
			name: "a selector fills a dimension", publish: func(w world) { w.steady(visible, 1); w.steady(with(visible, "QueueName", "shop-mail"), 2) },
			metric: block(strings.Replace(visibleKeys, "orders", `"<<namespace>>-<<queue>>"`, 1)), selector: "queue=mail", value: 2,
		},
	})
}

func TestStatistics(t *testing.T) {
	publish := func(w world) {
		for value := range 100 {
			w.Put(memory, w.ago(2*time.Minute), float64(value+1))
		}
	}
	var scenarios []scenario
	for stat, value := range map[string]float64{
		"sum": 5050, "SAMPLECOUNT": 100, "average": 50.5, "Minimum": 1, "maximum": 100, "P99": 99, "p99.9": 100, "iqm": 50.5,
		"TM90": 45.5, "tc90": 90, "ts10": 55, "wm50": 37.75, "tm(10%:20%)": 15.5, "TC(:30)": 30, "pr(:25)": 25,
	} {
		scenarios = append(scenarios, scenario{name: stat, publish: publish, metric: block(strings.Replace(memoryKeys, "Average", `"`+stat+`"`, 1)), value: value})
	}
	check(t, append(scenarios, scenario{
		name: "a percentile that CloudWatch cannot compute is not idleness", publish: func(w world) { w.steady(memory, -1) },
		metric: block(strings.Replace(memoryKeys, "Average", "p99", 1)) + ifAlways, reason: backends.NotANumber, mentions: texts("no p99"),
	}))
}

func TestMistakesAreNamed(t *testing.T) {
	publish := func(w world) {
		w.steady(memory, 61)
		w.steady(with(memory, "PodName", "cart"), 30)
		w.steady(cwsim.Metric{Namespace: memory.Namespace, Name: memory.Name, Unit: "Percent", Dimensions: dims{"ClusterName": "prod"}}, 40)
	}
	changed := func(old, wrong string) string { return block(strings.Replace(memoryKeys, old, wrong, 1)) }
	const published = `{ClusterName="prod", Namespace="default", PodName="shop"}`
	mistakes := []scenario{
		{name: "another namespace", metric: changed("ContainerInsights", "Custom/ContainerInsights"), reason: backends.NoData, mentions: texts("but ContainerInsights pod_memory_utilization" + published)},
		{name: "a namespace in another case", metric: changed("ContainerInsights", "containerinsights"), reason: backends.NoData, mentions: texts("but ContainerInsights", "letter case")},
		{name: "a name in another case", metric: changed("pod_memory", "Pod_Memory"), reason: backends.NoData, mentions: texts("but ContainerInsights pod_memory_utilization", "letter case")},
		{name: "another unit", metric: changed("Percent", "Count"), reason: backends.UnitMismatch, mentions: texts("published in Percent, not in Count")},
		{name: "a dimension left out", metric: changed("ClusterName: prod, ", ""), reason: backends.DimensionMismatch, mentions: texts("dimensions " + published)},
		{name: "a dimension too many", metric: changed("PodName: shop", "PodName: shop, Service: shop"), reason: backends.DimensionMismatch, mentions: texts("dimensions " + published)},
		{name: "a misspelt dimension", metric: changed("PodName", "Pod"), reason: backends.DimensionMismatch, mentions: texts(published)},
		{name: "no dimensions", metric: changed("ClusterName: prod, Namespace: default, PodName: shop", ""), reason: backends.DimensionMismatch, mentions: texts(`{ClusterName="prod"}`)},
		{name: "a value in another case", metric: changed("prod", "Prod"), reason: backends.DimensionMismatch, mentions: texts(published, "letter case")},
	}
	for _, mistake := range mistakes {
		mistake.name, mistake.metric = mistake.name+" is not covered by zeroIf", mistake.metric+ifAlways
		mistakes = append(mistakes, mistake)
	}
	const proved = ", onEmpty: zero, zeroIf: {" + memoryKeys + "}"
	mistakes = append(mistakes,
		scenario{name: "a misspelt value", metric: changed("shop", "shpo"), reason: backends.DimensionMismatch, mentions: texts("the nearest that do are " + published)},
		scenario{name: "a slip in a long value is not covered by a zeroIf metric", metric: changed("default", "defaukt") + proved, reason: backends.DimensionMismatch, mentions: texts("the nearest that do are " + published)},
		scenario{name: "nor is one in the name", metric: changed("utilization", "utilisation") + proved, reason: backends.NoData, mentions: texts("similar names: pod_memory_utilization")},
		scenario{name: "a sibling is idle", metric: changed("shop", "till") + proved, value: 0},
	)
	for i := range mistakes {
		mistakes[i].publish = publish
	}
	denied := func(operation string) func(world) {
		return func(w world) { publish(w); w.SetFaults(cwsim.Faults{Denied: []string{operation}}) }
	}
	check(t, append(mistakes,
		scenario{
			name: "several units, and none stated", publish: func(w world) { publish(w); w.steady(inUnit(memory, "Bytes"), 1) },
			metric: changed(", unit: Percent", ""), reason: backends.UnitMismatch, mentions: texts("several units (Bytes, Percent)"),
		},
		scenario{name: "several units, and one stated", publish: func(w world) { w.steady(inUnit(memory, "Bytes"), 1); publish(w) }, metric: block(memoryKeys), value: 61},
		scenario{
			name: "a wrong unit on a metric that stopped days ago", publish: func(w world) { w.until(memory, 3*day, 0) },
			metric: changed("Percent", "Count") + ifLastWasZero, reason: backends.UnitMismatch, mentions: texts("Percent"),
		},
		scenario{
			name: "a dimension left out, among more metrics than a listing holds",
			publish: func(w world) {
				for i := range 30 {
					w.steady(with(memory, "PodName", fmt.Sprint("pod-", i)), 1)
				}
				publish(w)
				w.SetFaults(cwsim.Faults{PageSize: 3})
			},
			metric: changed("ClusterName: prod, ", "") + ifAlways, reason: backends.DimensionMismatch, mentions: texts(published),
		},
		scenario{
			name: "a misspelt dimension, behind namesakes of other namespaces and the rest of its own",
			publish: func(w world) {
				for i := range 30 {
					w.steady(cwsim.Metric{Namespace: fmt.Sprint("Other", i), Name: memory.Name}, 1)
					w.steady(named(memory, fmt.Sprint("other_", i)), 1)
				}
				publish(w)
				w.SetFaults(cwsim.Faults{PageSize: 3})
			},
			metric: changed("PodName", "Pod") + ifAlways, reason: backends.DimensionMismatch, mentions: texts(published),
		},
		scenario{name: "without ListMetrics", publish: denied(cwsim.ListMetrics), metric: changed("PodName", "Pod") + ifAlways, reason: backends.NoData, mentions: texts("allow cloudwatch:ListMetrics")},
		scenario{name: "without GetMetricStatistics", publish: denied(cwsim.GetMetricStatistics), metric: changed("Percent", "Count") + ifAlways, reason: backends.NoData, mentions: texts("allow cloudwatch:GetMetricStatistics")},
	))
}

func TestReplyIsComplete(t *testing.T) {
	faulty := func(faults cwsim.Faults) func(world) {
		return func(w world) { w.Generate(memory, byMinute); w.SetFaults(faults) }
	}
	metric := block(memoryKeys) + ifAlways
	check(t, []scenario{
		{name: "pages are joined", publish: faulty(cwsim.Faults{PageSize: 2}), metric: metric, value: 59},
		{name: "PartialData", publish: faulty(cwsim.Faults{Status: "PartialData"}), metric: metric, reason: backends.PartialResult, mentions: texts("PartialData")},
		{name: "a status of the future", publish: faulty(cwsim.Faults{Status: "Sampled"}), metric: metric, reason: backends.PartialResult, mentions: texts("Sampled")},
		{name: "InternalError", publish: faulty(cwsim.Faults{Status: "InternalError"}), metric: metric, reason: backends.BackendUnavailable},
		{name: "Forbidden", publish: faulty(cwsim.Faults{Status: "Forbidden"}), metric: metric, reason: backends.BackendDenied},
		{name: "a message on the result", publish: faulty(cwsim.Faults{Message: "MaxQueryResultsExceeded"}), metric: metric, reason: backends.PartialResult, mentions: texts("MaxQueryResultsExceeded")},
		{name: "a message on the call", publish: faulty(cwsim.Faults{CallMessage: "MaxMetricsExceeded"}), metric: metric, reason: backends.PartialResult, mentions: texts("MaxMetricsExceeded")},
		{name: "too many pages", publish: faulty(cwsim.Faults{PageSize: 1}), metric: metric + ", maxAge: 2h", reason: backends.BadQuery, mentions: texts("100 pages")},
	})
}

func TestHealthyMetricIsNeverDiagnosed(t *testing.T) {
	run(t, func(w world) {
		w.steady(requests, 61)
		w.Define(entry("m", block(requestsKeys)))
		got := w.poll(10*time.Minute, nil)
		rig.WantValue(w.t, got, 61)
		if value, _ := got.Value(); !value.Time.Equal(w.Now().Truncate(time.Minute)) {
			w.t.Errorf("the sample's time is %v at %v, want the end of its period", value.Time, w.Now())
		}
		if others := w.Calls() - w.Calls(cwsim.GetMetricData); others != 0 || w.Billed() != 11 {
			w.t.Errorf("%d other calls and %d billed reads, want 0 and 11", others, w.Billed())
		}
	})
}

func TestShortPeriodOnStandardMetricWarns(t *testing.T) {
	for _, highResolution := range []bool{false, true} {
		run(t, func(w world) {
			published := memory
			published.HighResolution = highResolution
			w.steady(published, 61)
			w.Define(entry("m", block(memoryKeys+", period: 10s")))
			got := w.External("m", "")
			rig.WantValue(w.t, got, 61)
			if warned := slices.ContainsFunc(got.Result.Reading.Warnings, func(s string) bool { return strings.Contains(s, "once a minute") }); warned == highResolution {
				w.t.Errorf("high resolution %t: warnings %q", highResolution, got.Result.Reading.Warnings)
			}
		})
	}
}

func TestCloudWatchClockDecides(t *testing.T) {
	for _, offset := range []time.Duration{-3 * time.Hour, -7 * time.Minute, -40 * time.Second, 50 * time.Second, 7 * time.Minute, 3 * time.Hour} {
		t.Run(offset.String(), func(t *testing.T) {
			run(t, func(w world) {
				w.Generate(memory, byMinute)
				w.Define(entry("m", block(memoryKeys+", delay: 1m")+", cacheFor: 0s"))
				for _, offset := range []time.Duration{offset, 0, -offset} {
					w.SetClockOffset(offset)
					rig.WantValue(w.t, w.External("m", ""), float64(w.ago(2*time.Minute).Minute()))
				}
			})
		})
	}
}

package cloudwatch_test

import (
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

func TestZeroIfAnotherMetric(t *testing.T) {
	metric := block(failuresKeys) + ifRequests
	spike := func(m cwsim.Metric, ago time.Duration) func(world) {
		return func(w world) { w.steady(requests, 1000); w.Put(m, w.ago(ago), 900) }
	}
	check(t, []scenario{
		{name: "a spike five minutes ago, with requests since, is 0", publish: spike(failures, 5*time.Minute), metric: metric, value: 0},
		{name: "a spike in the newest settled period is served", publish: spike(failures, 4*time.Minute), metric: metric, value: 900},
		{name: "a first spike whose period has not ended is still 0", publish: spike(failures, 0), metric: metric, value: 0},
		{name: "no error ever is 0", publish: func(w world) { w.steady(requests, 1000) }, metric: metric, value: 0},
		{name: "errors only on another load balancer are 0", publish: spike(with(failures, "LoadBalancer", "app/cart/2"), time.Hour), metric: metric, value: 0},
		{
			name: "the same name in an unrelated namespace is no mistake", metric: metric, value: 0,
			publish: spike(cwsim.Metric{Namespace: "Other", Name: failures.Name, Dimensions: dims{"Host": "a"}}, time.Hour),
		},
		{
			name: "a spike newer than a lagging zeroIf metric is served", metric: metric, value: 900,
			publish: func(w world) { w.until(requests, 4*time.Minute, 1000); w.Put(failures, w.ago(2*time.Minute), 900) },
		},
		{name: "a zeroIf metric with a longer period covers the periods within it", publish: spike(failures, 9*time.Minute), metric: block(failuresKeys) + ", onEmpty: zero, zeroIf: {metricName: RequestCount, period: 2m}", value: 0},
		{
			name: "a spike five minutes ago, with the load balancer silent, is an error", publish: func(w world) { w.Put(failures, w.ago(5*time.Minute), 900) },
			metric: metric, reason: backends.Stale, mentions: texts("proof failed", "RequestCount has no datapoint"),
		},
		{
			name: "a load balancer that went silent is an error", publish: func(w world) { w.until(requests, 10*time.Minute, 1000); w.until(failures, 10*time.Minute, 900) },
			metric: metric, reason: backends.Stale, mentions: texts("proof failed"),
		},
		{
			name: "other values with a failed proof are a mismatch", publish: func(w world) { w.steady(with(failures, "LoadBalancer", "app/shop/2"), 1) },
			metric: metric, reason: backends.DimensionMismatch, mentions: texts("proof failed", "app/shop/2"),
		},
		{name: "a wrong unit is an error", publish: spike(inUnit(failures, "None"), 3*time.Minute), metric: metric, reason: backends.UnitMismatch, mentions: texts("published in None")},
		{name: "a missing dimension is an error", publish: spike(with(failures, "TargetGroup", "tg"), time.Hour), metric: metric, reason: backends.DimensionMismatch, mentions: texts("TargetGroup")},
		{
			name: "a zeroIf metric that inherits a wrong unit says so", publish: func(w world) { w.steady(inUnit(requests, "None"), 1000) },
			metric: metric, reason: backends.NoData, mentions: texts("proof failed", "RequestCount", "published in None"),
		},
		{
			name: "a partial zeroIf metric proves nothing", metric: metric, reason: backends.PartialResult, mentions: texts("zeroIf"),
			publish: func(w world) {
				w.steady(requests, 1000)
				w.SetFaults(cwsim.Faults{Status: "PartialData", Only: requests.Name})
			},
		},
		{
			name: "a partial zeroIf metric does not spoil a current value", metric: metric, value: 3,
			publish: func(w world) {
				w.steady(failures, 3)
				w.SetFaults(cwsim.Faults{Status: "PartialData", Only: requests.Name})
			},
		},
	})
}

func TestZeroIfKeywords(t *testing.T) {
	metric := block(visibleKeys) + ifLastWasZero
	check(t, []scenario{
		{name: "a queue that went idle at 0 two days ago is 0", publish: func(w world) { w.until(visible, 2*day, 0) }, metric: metric, value: 0},
		{name: "a queue that went idle at 0 ten minutes ago is 0", publish: func(w world) { w.until(visible, 10*time.Minute, 0) }, metric: metric, value: 0},
		{
			name: "a queue that drained in its last hour is 0", metric: metric, value: 0,
			publish: func(w world) {
				w.Put(visible, w.ago(2*day+2*time.Minute), 50)
				w.Put(visible, w.ago(2*day+time.Minute), 0)
			},
		},
		{name: "a queue with messages is served", publish: func(w world) { w.steady(visible, 12) }, metric: metric, value: 12},
		{name: "a backlog whose publisher died is stale", publish: func(w world) { w.until(visible, 2*day, 50_000) }, metric: metric, reason: backends.Stale, mentions: texts("last datapoint was 50000")},
		{name: "a backlog whose publisher just died is stale", publish: func(w world) { w.until(visible, 8*time.Minute, 50_000) }, metric: metric, reason: backends.Stale},
		{
			name: "a queue whose publisher has since added a dimension is not idle", metric: metric, reason: backends.DimensionMismatch, mentions: texts(`Shard="1"`),
			publish: func(w world) { w.until(visible, day, 0); w.steady(with(visible, "Shard", "1"), 50_000) },
		},
		{
			name: "a queue that went idle under each of its dimension sets is 0", metric: metric, value: 0,
			publish: func(w world) {
				w.until(visible, day, 0)
				w.until(with(visible, "Shard", "1"), day, 0)
				w.steady(with(with(visible, "QueueName", "mail"), "Shard", "1"), 5)
			},
		},
		{
			name: "a queue that wakes under each of its dimension sets is 0 until that settles", metric: metric, value: 0,
			publish: func(w world) {
				w.until(visible, day, 0)
				w.Put(visible, w.Now(), 5)
				w.Put(with(visible, "Shard", "1"), w.Now(), 5)
			},
		},
		{
			name: "a queue that went idle is 0 without ListMetrics", metric: metric, value: 0,
			publish: func(w world) { w.until(visible, day, 0); w.SetFaults(cwsim.Faults{Denied: texts(cwsim.ListMetrics)}) },
		},
		{name: "a zero older than two weeks proves nothing", publish: func(w world) { w.until(visible, 15*day, 0) }, metric: metric, reason: backends.NoData, mentions: texts("proof failed")},
		{name: "always covers a metric that never existed", publish: func(world) {}, metric: block(visibleKeys) + ifAlways, value: 0},
		{name: "always covers a dead publisher", publish: func(w world) { w.until(visible, day, 50_000) }, metric: block(visibleKeys) + ifAlways, value: 0},
		{name: "always does not cover a failure", publish: func(w world) { w.SetFaults(cwsim.Faults{Unavailable: true}) }, metric: block(visibleKeys) + ifAlways, reason: backends.BackendUnavailable},
	})
}

func TestIdleQueueWakes(t *testing.T) {
	for _, c := range []struct {
		name   string
		wake   func(w world)
		within time.Duration
		reason backends.Reason
	}{
		{"in another unit", func(w world) { w.Put(inUnit(visible, "None"), w.Now(), 70) }, 2 * time.Minute, backends.UnitMismatch},
		{"with a datapoint that arrives late", func(w world) { w.Put(visible, w.ago(15*time.Minute), 70) }, 2 * time.Minute, backends.Stale},
		{"with a datapoint that is back-filled by hours", func(w world) { w.Put(visible, w.ago(5*time.Hour), 70) }, 62 * time.Minute, backends.Stale},
		{"and dies while nobody asks", func(w world) { time.Sleep(time.Hour); w.Put(visible, w.Now(), 70); time.Sleep(3 * time.Hour) }, rig.Period, backends.Stale},
		{"and dies while CloudWatch is down", func(w world) {
			w.SetFaults(cwsim.Faults{Unavailable: true})
			w.Put(visible, w.Now(), 70)
			w.poll(20*time.Minute, nil)
			w.SetFaults(cwsim.Faults{})
		}, 2 * time.Minute, backends.Stale},
	} {
		t.Run(c.name, func(t *testing.T) {
			run(t, func(w world) {
				w.until(visible, 2*day, 0)
				w.Define(entry("m", block(visibleKeys)+ifLastWasZero))
				rig.WantValue(w.t, w.poll(3*time.Minute, nil), 0)
				c.wake(w)
				rig.WantError(w.t, w.poll(c.within, nil), c.reason)
				w.poll(15*time.Minute, func(got adapter.Evaluation) { rig.WantError(w.t, got, c.reason) })

				w.Generate(visible, cwsim.Between(w.Now(), w.Now().Add(day), 12))
				rig.WantValue(w.t, w.poll(2*time.Minute, nil), 12)
			})
		})
	}
}

func TestHighResolutionMetricGoesIdle(t *testing.T) {
	for name, c := range map[string]struct {
		stat        string
		first, last float64
		ago         time.Duration
	}{
		"at 0, after a busy start of its last minute": {"Maximum", 5, 0, 2 * time.Minute},
		"at 5 long ago, after a 0 in the same minute": {"Minimum", 0, 5, day},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w world) {
				fine := visible
				fine.HighResolution = true
				w.Put(fine, w.ago(c.ago+20*time.Second), c.first)
				w.Put(fine, w.ago(c.ago), c.last)
				w.Define(entry("m", block(strings.Replace(visibleKeys, "Maximum", c.stat, 1)+", period: 10s")+ifLastWasZero+", cacheFor: 1m"))
				if got := w.poll(70*time.Minute, nil); c.last == 0 {
					rig.WantValue(w.t, got, 0)
				} else {
					rig.WantError(w.t, got, backends.Stale)
				}
			})
		})
	}
}

func TestUnitChangesUnderAZeroIfMetric(t *testing.T) {
	run(t, func(w world) {
		w.steady(requests, 1000)
		w.Put(failures, w.ago(5*time.Minute), 900)
		w.Define(entry("m", block(failuresKeys)+ifRequests))
		rig.WantValue(w.t, w.External("m", ""), 0)
		w.Put(inUnit(failures, "None"), w.ago(time.Minute), 5)
		rig.WantError(w.t, w.poll(45*time.Second, nil), backends.UnitMismatch, "None")
	})
}

func TestDimensionMistakeShowsOnceDataAppears(t *testing.T) {
	run(t, func(w world) {
		w.Define(entry("m", block(failuresKeys)+ifAlways))
		rig.WantValue(w.t, w.External("m", ""), 0)
		w.steady(with(failures, "TargetGroup", "tg"), 5)
		rig.WantError(w.t, w.poll(7*time.Minute, nil), backends.DimensionMismatch)
	})
}

func TestZeroOfAMetricThatNeverExistedWarns(t *testing.T) {
	for _, existed := range []bool{false, true} {
		run(t, func(w world) {
			if w.steady(requests, 1000); existed {
				w.Put(failures, w.ago(day), 1)
			}
			w.Define(entry("m", block(failuresKeys)+ifRequests))
			got := w.External("m", "")
			if rig.WantValue(w.t, got, 0); strings.Contains(strings.Join(got.Warnings(), ""), "may hide a mistake") == existed {
				w.t.Errorf("existed is %t, and the warnings are %q", existed, got.Warnings())
			}
		})
	}
}

func TestProvedZeroOutlastsFailingDiagnosis(t *testing.T) {
	run(t, func(w world) {
		w.steady(requests, 1000)
		w.Define(entry("m", block(failuresKeys)+ifRequests))
		rig.WantValue(w.t, w.External("m", ""), 0)
		w.SetFaults(cwsim.Faults{Denied: []string{cwsim.ListMetrics}})
		w.poll(time.Hour, func(got adapter.Evaluation) { rig.WantValue(w.t, got, 0) })
		rig.WantError(w.t, w.poll(10*time.Minute, nil), backends.NoData, "cloudwatch:ListMetrics")
	})
}

func TestSparseCountFollowsEachPeriod(t *testing.T) {
	sparse := func(at time.Time) (float64, bool) {
		return float64(at.Minute() + 1), at.Minute()%11 < 2 || at.Minute()%11 == 3
	}
	for name, keys := range map[string]string{"with a unit": failuresKeys, "without": strings.TrimSuffix(failuresKeys, ", unit: Count")} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w world) {
				w.steady(requests, 1000)
				w.Generate(failures, sparse)
				w.Define(entry("m", block(keys)+ifRequests))
				w.poll(30*time.Minute, func(got adapter.Evaluation) {
					// With no HPA, that is the highest since the newest settled period.
					var want float64
					for ago := range 4 {
						if value, published := sparse(w.ago(time.Duration(ago+1) * time.Minute)); published {
							want = max(want, value)
						}
					}
					if w.Now().Second() > 5 { // on the minute, the refresh is still under way
						rig.WantValue(w.t, got, want)
					}
				})
			})
		})
	}
}

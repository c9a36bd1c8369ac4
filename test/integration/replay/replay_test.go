package replay_test

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/adapter/tools/replay"
	"github.com/plumbline/plumbline/adapter/tools/report"
)

const (
	sumOfGauges = `  - {name: load, prometheus: {query: 'sum(work)'}}`
	sumOfRates  = `  - {name: load, prometheus: {query: 'sum(rate(work_total[2m]))'}}`
	perPod      = `  - {name: load, object: {resource: pods, label: pod}, prometheus: {query: 'sum by (pod) (work{namespace="<<namespace>>"})'}}`
)

// halfDown has four targets that share a load. Two of them are down from minute 10 to minute 30.
func halfDown(load func(float64) float64) func(*history) {
	return func(h *history) {
		for i := range 4 {
			up := levels(1, 10, float64(i%2), 30, 1)
			h.gauge(fmt.Sprintf(`up{job="web", instance="%d"}`, i), up)
			h.counter(fmt.Sprintf(`work_total{job="web", instance="%d"}`, i), func(minute float64) float64 {
				if up(minute) == 0 {
					return ended
				}
				return load(minute) / 4
			})
		}
	}
}

func work(level func(float64) float64) func(*history) {
	return func(h *history) { h.gauge("work", level) }
}

func TestSizes(t *testing.T) {
	pods := hpa(`maxReplicas: 20, metrics: [{type: Pods, pods: {metric: {name: load}, target: {type: AverageValue, averageValue: 10}}}]`)
	byValue := hpa(`maxReplicas: 20, metrics: [{type: External, external: {metric: {name: load}, target: {type: Value, value: 10}}}]`)
	for _, row := range []struct {
		name, metrics, hpa string
		write              func(*history)
		start              *int32
		// bare is empty if it is as sizes, and outcomes if it is of no interest.
		sizes, bare, outcomes, note string
	}{
		{name: "it starts at what the first value asks for, and follows the load",
			metrics: sumOfGauges, hpa: onLoad, write: work(levels(30, 10, 160, 20, 50)), sizes: "3 6 12 16 5", outcomes: "exact", note: "If load is a backlog"},
		{name: "or at the size that is given",
			metrics: sumOfGauges, hpa: onLoad, write: work(levels(30)), start: new(int32(9)), sizes: "9 3"},
		{name: "a history that begins late starts at its first value",
			metrics: sumOfGauges, hpa: onLoad, write: work(levels(silent, 10, 70)), sizes: "7", outcomes: "NoData exact"},
		{name: "a verbatim query is replayed too",
			metrics: `  - {name: load, prometheus: {query: 'sum(work)', verbatim: true}}`, hpa: onLoad, write: work(levels(30, 10, 50)), sizes: "3 5"},
		{name: "policies pace it",
			metrics: sumOfGauges, write: work(levels(20, 5, 80, 15, 10)), sizes: "2 5 8 4 2 1",
			hpa: hpa(`maxReplicas: 20, metrics: [` + external("LOAD", "10") + `], behavior: {scaleUp: {policies: [{type: Pods, value: 3, periodSeconds: 60}]},
 scaleDown: {policies: [{type: Percent, value: 50, periodSeconds: 120}]}}`)},
		{name: "it scales to zero and back",
			metrics: sumOfGauges, write: work(levels(20, 5, 0, 20, 5)), sizes: "2 0 1",
			hpa: hpa(`minReplicas: 0, maxReplicas: 20, metrics: [` + external("load", "10") + `]`)},
		{name: "targets that are down hold it, where the bare query halves it",
			metrics: sumOfRates, hpa: onLoad, write: halfDown(levels(78)), sizes: "8", bare: "8 7 6 4 5 6 8", outcomes: "exact bound PartialResult exact"},
		{name: "a lower bound still raises it",
			metrics: sumOfRates, hpa: onLoad, write: halfDown(levels(38, 15, 1000)), sizes: "4 8 16 20", bare: "-"},
		{name: "a fallback lifts it after its delay",
			metrics: `  - {name: load, prometheus: {query: 'sum(work)'}, fallback: {after: 3m, replicas: 4}}`, hpa: onLoad,
			write: work(levels(20, 10, silent, 25, 20)), sizes: "2 4 2", bare: "2", outcomes: "exact Stale fallback Stale exact"},
		{name: "but not if two HPAs read the metric",
			metrics: `  - {name: load, prometheus: {query: 'sum(work)'}, fallback: {replicas: 4}}`, hpa: onLoad + strings.ReplaceAll(onLoad, "web", "api"),
			write: work(levels(20, 10, silent)), sizes: "2", note: "read alike by web, api"},
		{name: "two versions of one HPA are not two readers",
			metrics: `  - {name: load, prometheus: {query: 'sum(work)'}, fallback: {replicas: 4}}`, hpa: onLoad + onLoad,
			write: work(levels(20, 10, silent)), sizes: "2 4", bare: "2"},
		{name: "a failing metric lets another raise it, and not lower it",
			metrics: sumOfGauges, write: work(levels(20, 5, 40, 10, 10)), sizes: "2 4", note: "typo has no value in the whole span: NotConfigured",
			hpa: hpa(`maxReplicas: 20, metrics: [` + external("load", "10") + `, ` + external("typo", "10") + `]`)},
		{name: "CPU is named and left out",
			metrics: sumOfGauges, write: work(levels(40, 10, 10)), sizes: "4 1", note: "cpu cannot be replayed",
			hpa: hpa(`maxReplicas: 20, metrics: [` + external("load", "10") + `, {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]`)},
		{name: "an overflow shrinks only the bare query's workload",
			metrics: `  - {name: load, object: {resource: ingresses}, prometheus: {query: 'sum(work)'}}`, write: work(levels(10, 10, 3e10)), sizes: "10 20", bare: "10 1",
			hpa: hpa(`maxReplicas: 20, metrics: [{type: Object, object: {metric: {name: load}, target: {type: AverageValue, averageValue: 1},
 describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop}}}]`)},
		{name: "the bare query is 0 where the metric says that empty is zero",
			metrics: `  - {name: load, prometheus: {query: 'sum(work)'}, onEmpty: zero, zeroIf: 'alive == 1'}`, hpa: onLoad,
			write: func(h *history) { h.gauge("work", levels(50, 10, ended)); h.gauge("alive", levels(1, 10, ended)) }, sizes: "5", bare: "5 1"},
		{name: "a query that was refused for a while held it for that while",
			metrics: `  - {name: load, prometheus: {query: 'sum(work * on () group_left weight)'}}`, hpa: onLoad, sizes: "5 2", outcomes: "exact BadQuery exact",
			write: func(h *history) {
				h.gauge("work", levels(50, 15, 20))
				h.gauge(`weight{copy="a"}`, levels(1))
				h.gauge(`weight{copy="b"}`, levels(silent, 10, 1, 20, ended))
			}},
		{name: "pods share the load of those that really ran, and no sibling's",
			metrics: perPod, hpa: pods, sizes: "6 12 3", note: "rescaled to the replayed pods",
			write: func(h *history) {
				h.gauge(`work{namespace="shop", pod="web-7d9f8b6c5d-x2k4p"}`, levels(29, 10, 39, 20, 29))
				h.gauge(`work{namespace="shop", pod="web-7d9f8b6c5d-b7n5q"}`, levels(29, 10, 39, 20, ended))
				h.gauge(`work{namespace="shop", pod="web-7d9f8b6c5d-m4j8z"}`, levels(silent, 10, 39, 20, ended))
				h.gauge(`work{namespace="shop", pod="web-api-5c6b7d8f9c-r2t6w"}`, levels(500))
			}},
		{name: "a Value target is rescaled by the replicas that really ran",
			metrics: sumOfGauges, hpa: byValue, sizes: "6 3", note: "rescaled from the replicas that really ran",
			write: func(h *history) {
				h.gauge("work", levels(30, 10, 15, 20, 7.5))
				h.gauge(`kube_deployment_spec_replicas{namespace="shop", deployment="web"}`, levels(2, 10, 4))
			}},
		{name: "also where the HPA writes its kind in lower case",
			metrics: sumOfGauges, hpa: strings.Replace(byValue, "Deployment", "deployment", 1), sizes: "6", note: "rescaled from the replicas that really ran",
			write: func(h *history) {
				h.gauge("work", levels(30))
				h.gauge(`kube_deployment_spec_replicas{namespace="shop", deployment="web"}`, levels(2))
			}},
		{name: "and compounds, with a note, where those are unknown",
			metrics: sumOfGauges, hpa: byValue, write: work(levels(20)), sizes: "4 8 16 20", note: "each sync multiplies the size again"},
	} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHistory(t, 40*time.Minute, row.metrics)
				row.write(h)
				h.options.Replicas = row.start
				got := h.replay(row.hpa)
				if row.bare == "" {
					row.bare = row.sizes
				}
				if sizes := got.changes(replicas); sizes != row.sizes {
					t.Errorf("the sizes are %q, want %q. %s", sizes, row.sizes, got.Error)
				}
				if sizes := got.changes(bareReplicas); sizes != row.bare && row.bare != "-" {
					t.Errorf("the bare query's are %q, want %q", sizes, row.bare)
				}
				if outcomes := got.changes(outcome); outcomes != row.outcomes && row.outcomes != "" {
					t.Errorf("the outcomes are %q, want %q", outcomes, row.outcomes)
				}
				if !strings.Contains(strings.Join(got.Notes, "\n"), row.note) {
					t.Errorf("no note says %q: %q", row.note, got.Notes)
				}
			})
		})
	}
}

func TestSummaryAndTargets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHistory(t, time.Hour, `  - {name: load, prometheus: {query: 'sum(work)'}, min: 5}`)
		h.gauge("work", levels(100, 15, 300, 30, 100, 45, 1))
		h.gauge(`kube_deployment_spec_replicas{namespace="shop", deployment="web"}`, levels(7))
		h.options.DownscaleStabilization, h.options.Targets = 0, []replay.Target{{Metric: "load", Value: resource.MustParse("25")}}
		got := h.replay(onLoad)

		want := summary{ReplicaHours: 12.5, PeakReplicas: 20, SecondsAtMaxReplicas: 900, SecondsShort: 900, DirectionChanges: 1, SecondsHeld: map[string]float64{"OutOfRange": 900}}
		if !reflect.DeepEqual(got.Summary, want) {
			t.Errorf("the summary is %+v, want %+v", got.Summary, want)
		}
		if dips := got.Bare.Dips; got.Bare.HoldReplicaHours != 2.25 || len(dips) != 1 || dips[0].Replicas != 10 || dips[0].BareReplicas != 1 || dips[0].Reason != "OutOfRange" {
			t.Errorf("the bare query: %+v", got.Bare)
		}
		if len(got.Targets) != 1 || got.Targets[0].Change != "load=25" || got.Targets[0].Summary.PeakReplicas != 12 || got.Targets[0].Summary.SecondsShort != 15 {
			t.Errorf("the other target: %+v", got.Targets)
		}
		if s := got.Suggestions; len(s) != 1 || s[0].Change != "maxReplicas 30" || s[0].Summary.SecondsShort != 15 {
			t.Errorf("the suggestions: %+v", s)
		}
		if first := got.Steps[0]; len(got.Steps) != 241 || !first.Time.Equal(h.options.Span.Start) || *first.RealReplicas != 7 || *first.Metrics[0].Value != 100 {
			t.Errorf("%d steps, from %+v", len(got.Steps), first)
		}
	})
}

func TestOnlyFlappingGetsALongerWindow(t *testing.T) {
	for everyMinutes, want := range map[float64]string{12: "15m window", 25: "30m window", 80: ""} {
		synctest.Test(t, func(t *testing.T) {
			h := newHistory(t, 6*time.Hour, sumOfGauges)
			h.gauge("work", func(minute float64) float64 { return levels(80, 2, 20)(math.Mod(minute, everyMinutes)) })
			got, change := h.replay(onLoad), ""
			for _, s := range got.Suggestions {
				if change += s.Change; s.Summary.DirectionChanges != 0 || s.Summary.ReplicaHours != 48 {
					t.Errorf("its effect is %+v", s.Summary)
				}
			}
			if change != want {
				t.Errorf("a burst every %v minutes gets %q, want %q", everyMinutes, change, want)
			}
		})
	}
}

func TestAnHPAWithOnlyUnknownMetricsFails(t *testing.T) {
	h := newHistory(t, time.Hour, `  - {name: other, prometheus: {query: 'sum(work)'}}`)
	if err := h.run(onLoad).Err(); err == nil {
		t.Error("there is no error")
	}
}

func TestReportsForPeople(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHistory(t, 40*time.Minute, sumOfRates)
		halfDown(levels(78))(h)
		r := h.run(onLoad + hpa(`maxReplicas: 3, metrics: [`+external("<script>\x1b[2J", "1")+`]`))
		var text, page strings.Builder
		if err := report.Text.Write(&text, r); err != nil {
			t.Fatal(err)
		}
		if err := r.WriteHTML(&page); err != nil {
			t.Fatal(err)
		}
		for _, output := range []string{text.String(), page.String()} {
			for _, want := range []string{
				"shop/web", "load, against a target of 10 per pod", "bare query", "PartialResult for 2", "web/0", "4 in place of 8 replicas", "late samples",
			} {
				if !strings.Contains(strings.Join(strings.Fields(output), " "), want) {
					t.Errorf("%q is not in\n%s", want, output)
				}
			}
		}
		if strings.Contains(text.String(), "\x1b") || strings.Contains(page.String(), "<script") {
			t.Error("a metric's name did not stay text")
		}
	})
}

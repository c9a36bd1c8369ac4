package adapter_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/tools/check"
	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/test/rig"
)

func TestCheck(t *testing.T) {
	for _, row := range []struct {
		name    string
		options check.Options
		ok      bool
		want    []string
	}{
		{"offline, only mistakes fail", check.Options{}, false, []string{"", "", "", "", "InvalidConfig", "", ""}},
		{"live, whatever needs no guess is tried", check.Options{Live: true}, false, []string{
			"try it with --metric Queue-Depth --namespace NAMESPACE --selector queue=VALUE", "NoData", "0", "61.5", "InvalidConfig", "7042.5",
			"try it with --metric rps --namespace NAMESPACE",
		}},
		{"a namespace tries what it may read", check.Options{Live: true, Namespace: "shop"}, false, []string{
			"try it with --metric Queue-Depth --selector queue=VALUE", "NoData", "0", "61.5", "InvalidConfig", "3",
		}},
		{"one metric, as an HPA asks", check.Options{Live: true, Metric: "queue-depth", Namespace: "shop", Selector: rig.Selector(t, "queue=orders")}, true, []string{"42.5"}},
		{"and fails as for an HPA", check.Options{Live: true, Metric: "queue-depth", Namespace: "shop"}, false, []string{"BadSelector"}},
		{"one object", check.Options{Live: true, Metric: "rps", Namespace: "shop", Object: "web-9"}, false, []string{"NoData"}},
		{"an unknown name fails", check.Options{Metric: "memroy"}, false, []string{"NotConfigured"}},
	} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := openShop(t, adapter.Options{Once: true})
				var steps atomic.Int64
				row.options.Progress = func(int, int) { steps.Add(1) }
				result := check.Run(t.Context(), r.Engine, row.options)
				var got []string
				for _, m := range result.Metrics {
					outcome := cmp.Or(m.Skipped, string(m.Reason))
					if m.Value != nil {
						outcome = message.Number(*m.Value)
					}
					got = append(got, outcome)
				}
				if result.OK != row.ok || !slices.Equal(got, row.want) {
					t.Errorf("got %v, %q; want %v, %q", result.OK, got, row.ok, row.want)
				}
				if calls := r.Prometheus.Calls() + r.CloudWatch.Calls(); !row.options.Live && calls > 0 {
					t.Errorf("%d backend calls offline", calls)
				}
				if row.options.Live && int(steps.Load()) != len(got) {
					t.Errorf("%d steps of progress for %d metrics", steps.Load(), len(got))
				}
			})
		})
	}
}

func TestCheckPrintsATable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := openShop(t, adapter.Options{Once: true})
		var out strings.Builder
		if err := report.Text.Write(&out, check.Run(t.Context(), r.Engine, check.Options{Live: true})); err != nil {
			t.Fatal(err)
		}
		var lines []string
		for line := range strings.Lines(out.String()) {
			if lines = append(lines, strings.Join(strings.Fields(line), " ")); len(line) > report.Width+1 || strings.Contains(line, "\x1b") {
				t.Errorf("too wide, or coloured: %q", line)
			}
		}
		for _, want := range []string{
			"METRIC BACKEND VALUE AGE VERDICT", "errors prom - - NoData", "errors-or-zero prom 0 0s ok, proved zero", "memory aws 61.5 0s ok",
			fmt.Sprintf("FAILED: %d metrics, 2 failing, 2 skipped, 1 error, 1 warning", strings.Count(shop, "- name:")),
		} {
			if !slices.Contains(lines, want) {
				t.Errorf("no %q in\n%s", want, &out)
			}
		}
	})
}

func TestAPodsMetricWithoutObjectLabelNamesThatKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.Start(t, "  - {name: busy, object: {resource: pods}, prometheus: {query: busy}}\n  - {name: plain, prometheus: {query: busy}}")
		r.Prometheus.SetGauge(`busy{pod="a"}`, 1)
		r.Prometheus.SetGauge(`busy{pod="b"}`, 2)
		for _, name := range []string{"busy", "plain"} {
			got := r.Engine.Answer(t.Context(), adapter.Request{Namespace: rig.Namespace, Metric: name, Resource: "pods"})
			if got.Err == nil || !strings.Contains(got.Err.Error(), "object.label") {
				t.Errorf("an HPA that asks for %s gets %v", name, got.Err)
			}
		}
		if got := check.Run(t.Context(), r.Engine, check.Options{Live: true, Metric: "busy"}); !strings.Contains(fmt.Sprintf("%+v", got), "object.label") {
			t.Errorf("check --live reports %+v", got)
		}
	})
}

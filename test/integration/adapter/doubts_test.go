package adapter_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/debug"
	"github.com/plumbline/plumbline/adapter/server"
	"github.com/plumbline/plumbline/adapter/tools/check"
	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

func wantMentions(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

// halfDown has a load of 200 on each of two targets, one of which has failed its scrapes for a while.
func halfDown(r *rig.Rig) {
	r.Define(`  - {name: load, prometheus: {query: 'sum(load{job="shop"})'}}`)
	r.Prometheus.SetGauge(`load{job="shop", instance="a"}`, 200)
	r.Prometheus.SetGauge(`up{job="shop", instance="a"}`, 1)
	r.Prometheus.Gauge(`load{job="shop", instance="b"}`, 200, promtest.Span{To: 3 * time.Minute})
	r.Prometheus.MarkStale(`load{job="shop", instance="b"}`, 3*time.Minute-promtest.Interval)
	r.Prometheus.SetGauge(`up{job="shop", instance="b"}`, 0)
}

func TestADoubtShowsWhetherItsBoundIsServedOrWithheld(t *testing.T) {
	const missing = "1 of 2 targets of load{job=\"shop\"} are down (shop/b)"
	for _, row := range []struct {
		reason   string
		replicas int32
	}{{"AtLeast", 1}, {"PartialResult", 4}} {
		t.Run(row.reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in, served := &smallCluster{}, row.reason == "AtLeast"
				in.addHPA("web", "100").Size = autoscaler.Size{Replicas: row.replicas, Existing: row.replicas}
				r, scrape := watchedShop(t, in)
				halfDown(r)

				list, err := server.Provider{Engine: r.Engine}.GetExternalMetric(t.Context(), rig.Namespace, labels.Everything(), provider.ExternalMetricInfo{Metric: "load"})
				if served != (err == nil) || (served && list.Items[0].MetricLabels[adapter.AtLeastLabel] != "true") {
					t.Fatalf("got %+v, %v", list, err)
				}
				wantMentions(t, "the own metrics", scrape(),
					`plumbline_answers_total{metric="load",reason="`+row.reason+`",resource="",scope=""} 1`,
					`plumbline_metric_doubted{doubt="TargetsDown",hpa_namespace="shop",metric="load",resource="",scope=""} 1`)

				answer := r.External("load", "")
				wantMentions(t, "what the caller is told", fmt.Sprint(err, r.Engine.Cautions(t.Context(), answer)), row.reason+": "+missing)
				item := debug.ItemOf(answer)
				if wantMentions(t, "the item", strings.Join(item.Doubts, ""), missing); item.AtLeast != served {
					t.Errorf("atLeast is %t", item.AtLeast)
				}
			})
		})
	}
	t.Run("check --live", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := rig.New(t, adapter.Options{Once: true})
			halfDown(r)
			var out strings.Builder
			if err := report.Text.Write(&out, check.Run(t.Context(), r.Engine, check.Options{Live: true})); err != nil {
				t.Fatal(err)
			}
			wantMentions(t, "the report", out.String(), "PartialResult", missing, "at least 200", "FAILED")
		})
	})
}

// A large workload always has a few new pods, which must raise no alert.
func TestAFewDoubtedPodsAreMarkedButAreNoIncompleteAnswer(t *testing.T) {
	for young, incomplete := range map[int]bool{1: false, 5: true} {
		synctest.Test(t, func(t *testing.T) {
			in := &smallCluster{}
			in.addHPA("web", "10").Type = autoscaler.Pods
			r, scrape := watchedShop(t, in)
			r.Define(`  - {name: rps, object: {resource: pods, label: pod}, prometheus: {query: 'sum by (pod) (rate(hits_total{namespace="<<namespace>>"}[5m]))'}}`)
			for i := range 20 {
				span := promtest.Span{}
				if in.objects = append(in.objects, fmt.Sprintf("web-%02d", i)); i < young {
					span.From = time.Minute
				}
				r.Prometheus.Counter(fmt.Sprintf(`hits_total{namespace="shop", pod=%q}`, in.objects[i]), 100, span)
			}
			list, err := server.Provider{Engine: r.Engine}.GetMetricBySelector(t.Context(), rig.Namespace, labels.Everything(),
				provider.CustomMetricInfo{GroupResource: schema.GroupResource{Resource: "pods"}, Metric: "rps"}, labels.Everything())
			if err != nil {
				t.Fatal(err)
			}
			for i, item := range list.Items {
				if marked := item.Metric.Selector != nil && item.Metric.Selector.MatchLabels[adapter.AtLeastLabel] == "true"; marked != (i < young) {
					t.Errorf("%s is marked as a lower bound: %t", item.DescribedObject.Name, marked)
				}
			}
			if got := strings.Contains(scrape(), "plumbline_metric_doubted{"); got != incomplete {
				t.Errorf("with %d new pods of 20, the metric counts as doubted: %t", young, got)
			}
		})
	}
}

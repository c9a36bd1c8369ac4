package adapter_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/server"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

func TestAnItemCarriesItsSamplesTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.Start(t, `  - {name: level, prometheus: {query: sum(level)}}`)
		r.Prometheus.Gauge("level", 0.125, promtest.Span{To: 40 * time.Second})
		list, err := server.Provider{Engine: r.Engine}.GetExternalMetric(t.Context(), "shop", labels.Everything(), provider.ExternalMetricInfo{Metric: "level"})
		if err != nil {
			t.Fatal(err)
		}
		if item := list.Items[0]; len(list.Items) != 1 || item.Value.String() != "125m" || time.Since(item.Timestamp.Time) != 40*time.Second {
			t.Errorf("got %+v", list.Items)
		}
	})
}

func TestAnErrorIsAPlainStatusWithoutRetryAfter(t *testing.T) {
	inShop(t, func(t *testing.T, r *rig.Rig) {
		r.Prometheus.Behave(promtest.Behavior{Status: 429})
		for metric, want := range map[string]struct {
			code   int32
			reason string
		}{
			"unknown": {404, "NotConfigured"}, "queue-depth": {400, "BadSelector"}, "broken": {500, "InvalidConfig"}, "errors": {503, "BackendThrottled"},
		} {
			_, err := server.Provider{Engine: r.Engine}.GetExternalMetric(t.Context(), "shop", labels.Everything(), provider.ExternalMetricInfo{Metric: metric})
			status, ok := err.(*apierrors.StatusError) //nolint:errorlint // The API server does not unwrap either.
			if !ok {
				t.Fatalf("%s: got %#v", metric, err)
			}
			if got := status.Status(); got.Code != want.code || got.Details != nil || !strings.HasPrefix(got.Message, want.reason+": ") {
				t.Errorf("%s: got %+v", metric, got)
			}
		}
	})
}

func TestANamespaceObjectIsReadAsThatNamespace(t *testing.T) {
	inShop(t, func(t *testing.T, r *rig.Rig) {
		item, err := server.Provider{Engine: r.Engine}.GetMetricByName(t.Context(), types.NamespacedName{Name: "bank"},
			provider.CustomMetricInfo{GroupResource: schema.GroupResource{Resource: "namespaces"}, Metric: "queue-depth"}, rig.Selector(t, "queue=orders"))
		if err != nil {
			t.Fatal(err)
		}
		if o := item.DescribedObject; item.Value.String() != "7k" || o.APIVersion != "v1" || o.Kind != "Namespace" || o.Name != "bank" ||
			item.Metric.Selector.MatchLabels["queue"] != "orders" {
			t.Errorf("got %+v", item)
		}
	})
}

func TestAFallbackIsLabelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := &smallCluster{}
		in.addHPA("web", "10")
		r := rig.New(t, adapter.Options{Cluster: in})
		r.Define(`  - {name: m, prometheus: {query: "rate()"}, fallback: {replicas: 5}}`)
		api := server.Provider{Engine: r.Engine}
		list, err := api.GetExternalMetric(t.Context(), "shop", labels.Everything(), provider.ExternalMetricInfo{Metric: "m"})
		if err != nil || list.Items[0].MetricLabels["plumbline/fallback"] != "true" {
			t.Errorf("external: got %+v, %v", list, err)
		}
		item, err := api.GetMetricByName(t.Context(), types.NamespacedName{Name: "shop"},
			provider.CustomMetricInfo{GroupResource: schema.GroupResource{Resource: "namespaces"}, Metric: "m"}, labels.Everything())
		if err != nil || item.Metric.Selector.MatchLabels["plumbline/fallback"] != "true" {
			t.Errorf("custom: got %+v, %v", item, err)
		}
	})
}

func TestDiscovery(t *testing.T) {
	inShop(t, func(t *testing.T, r *rig.Rig) {
		api := server.Provider{Engine: r.Engine}
		want := func(names ...string) {
			t.Helper()
			var got []string
			for _, info := range api.ListAllExternalMetrics() {
				got = append(got, info.Metric)
			}
			for _, info := range api.ListAllMetrics() {
				got = append(got, info.String())
			}
			if !slices.Equal(got, names) {
				t.Errorf("got %q, want %q", got, names)
			}
		}
		want("Queue-Depth", "errors", "errors-or-zero", "memory",
			"namespaces/Queue-Depth", "namespaces/errors", "namespaces/errors-or-zero", "namespaces/memory", "pods/rps(namespaced)")
		r.Define("")
		want("plumbline", "namespaces/plumbline")
		if calls := r.Prometheus.Calls() + r.CloudWatch.Calls(); calls != 0 {
			t.Errorf("discovery made %d backend calls", calls)
		}
	})
}

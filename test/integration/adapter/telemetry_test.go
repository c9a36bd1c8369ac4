package adapter_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/telemetry"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

func watchedShop(t *testing.T, in adapter.Cluster) (r *rig.Rig, scrape func() string) {
	own, registry := telemetry.New(), prometheus.NewPedanticRegistry()
	r = openShop(t, adapter.Options{Observer: own, Cluster: in})
	own.Register(registry, r.Engine, "v1.2.3")
	return r, func() string {
		synctest.Wait()
		response := httptest.NewRecorder()
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
		if response.Code != http.StatusOK {
			t.Fatal(response.Body)
		}
		return response.Body.String()
	}
}

func TestOwnMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := &smallCluster{}
		in.addHPA("web", "1")
		r, scrape := watchedShop(t, in)
		r.Define(shop + `
  - {name: level, prometheus: {query: level}}
  - {name: lifted, prometheus: {query: "rate()"}, fallback: {replicas: 5}}`)
		r.Prometheus.Gauge("level", 9, promtest.Span{To: 40 * time.Second})
		for _, metric := range []string{"level", "level", "memory", "broken", "lifted", "unknown"} {
			r.External(metric, "")
		}
		r.Store.Fail("config.yaml", os.ErrNotExist)
		time.Sleep(time.Second)
		text := scrape()
		for _, want := range []string{
			`plumbline_metric_value{metric="level",resource="",scope=""} 9`,
			`plumbline_metric_sample_age_seconds{metric="level",resource="",scope=""} 40`,
			`plumbline_answers_total{metric="level",reason="OK",resource="",scope=""} 2`,
			`plumbline_answers_total{metric="lifted",reason="Fallback",resource="",scope=""} 1`,
			`plumbline_answers_total{metric="",reason="NotConfigured",resource="",scope=""} 1`,
			`plumbline_metric_failing{hpa_namespace="shop",metric="broken",reason="InvalidConfig",resource="",scope=""} 1`,
			`plumbline_metric_fallback{hpa_namespace="shop",metric="lifted",resource="",scope="",state="lifting"} 1`,
			`plumbline_cache_lookups_total{result="hit"} 1`,
			`plumbline_backend_calls_total{backend="aws",operation="GetMetricData",reason="OK"} 1`,
			`plumbline_backend_call_duration_seconds_count{backend="aws",operation="GetMetricData"} 1`,
			`plumbline_backend_billed_reads_total{backend="aws"} 1`,
			`plumbline_config_last_reload_successful{source="config.yaml"} 0`,
			`plumbline_config_problems{source="config.yaml"} 2`,
			`plumbline_build_info{version="v1.2.3"} 1`,
		} {
			if !strings.Contains(text, want+"\n") {
				t.Errorf("no %s in\n%s", want, text)
			}
		}
		if strings.Contains(text, `plumbline_metric_value{metric="lifted"`) {
			t.Error("the fallback is reported as a real value")
		}
		if r.Define(shop); strings.Contains(scrape(), `"level"`) {
			t.Error("a removed metric is still reported")
		}
	})
}

func TestCallersCannotInflateCardinality(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, scrape := watchedShop(t, nil)
		poll := func(from, to int) int {
			for i := from; i < to; i++ {
				r.External(fmt.Sprint("unknown-", i), "")
				r.External("memory", fmt.Sprint("key", i, "=v"))
				r.Engine.Answer(t.Context(), adapter.Request{Namespace: fmt.Sprint("ns", i), Metric: "memory"})
			}
			return strings.Count(scrape(), "\n")
		}
		if few, many := poll(0, 2), poll(2, 1000); few != many {
			t.Errorf("%d lines grew to %d", few, many)
		}
	})
}

func TestCountersStartAtZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, scrape := watchedShop(t, nil)
		text := scrape()
		for _, want := range []string{
			`plumbline_answers_total{metric="errors",reason="OK",resource="",scope=""} 0`,
			`plumbline_answers_total{metric="errors",reason="BackendUnavailable",resource="",scope=""} 0`,
			`plumbline_answers_total{metric="",reason="NotConfigured",resource="",scope=""} 0`,
			`plumbline_backend_calls_total{backend="prom",operation="query",reason="BackendUnavailable"} 0`,
			`plumbline_backend_calls_total{backend="aws",operation="GetMetricData",reason="BackendThrottled"} 0`,
			`plumbline_backend_billed_reads_total{backend="aws"} 0`,
			`plumbline_cache_lookups_total{result="full"} 0`,
		} {
			if !strings.Contains(text, want+"\n") {
				t.Errorf("no %s before the first poll", want)
			}
		}
	})
}

func TestOnlySoManyNamespacesAreNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := &smallCluster{}
		in.addHPA("web", "1")
		r, scrape := watchedShop(t, in)
		for i := range 600 {
			r.Engine.Answer(t.Context(), adapter.Request{Namespace: fmt.Sprint("ns", i), Metric: "broken"})
		}
		text := scrape()
		const rest = `plumbline_metric_failing{hpa_namespace="",metric="broken",reason="InvalidConfig",resource="",scope=""} 100`
		if named := strings.Count(text, `hpa_namespace="ns`); named != 500 || !strings.Contains(text, rest) {
			t.Errorf("%d namespaces are named; want 500, and %s", named, rest)
		}
		if text != scrape() {
			t.Error("another scrape names others")
		}
	})
}

func TestAChangeOfStateIsLoggedOnce(t *testing.T) {
	var log bytes.Buffer
	defer klog.CaptureState().Restore()
	klog.LogToStderr(false)
	klog.SetOutput(&log)
	inShop(t, func(_ *testing.T, r *rig.Rig) {
		for _, status := range []int{0, 0, 503, 503, 503, 0, 0} {
			r.Prometheus.Behave(promtest.Behavior{Status: status})
			time.Sleep(rig.Period)
			r.External("queue-depth", "queue=orders")
		}
	})
	klog.Flush()
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	if len(lines) != 2 || !strings.Contains(lines[0], "BackendUnavailable") || !strings.Contains(lines[1], "served again") {
		t.Errorf("got %s", &log)
	}
}

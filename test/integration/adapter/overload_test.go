package adapter_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/telemetry"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

func TestAMetricThatHangsFailsOnlyItsOwnRequests(t *testing.T) {
	for _, row := range []struct {
		name      string
		selectors int
		// after is when the healthy metric is first asked for.
		after time.Duration
	}{
		{"under five selectors, once they have timed out", 5, 6 * time.Second},
		{"under more selectors than may be fetched at once", 300, 100 * time.Millisecond},
	} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rig.Start(t, `
  - {name: hangs, prometheus: {query: 'sum(endless{shard="<<shard>>"})'}}
  - {name: healthy, prometheus: {query: level}}`)
				r.Prometheus.SetGauge("level", 7)
				r.Prometheus.Behave(promtest.Behavior{Delay: 300 * time.Millisecond})
				r.Interpose(func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
					if strings.Contains(request.FormValue("query"), "endless") {
						<-request.Context().Done()
						return
					}
					backend.ServeHTTP(w, request)
				})
				var polls sync.WaitGroup
				for shard := range row.selectors {
					polls.Go(func() {
						if got := r.External("hangs", fmt.Sprint("shard=", shard)); got.Reason() != backends.BackendUnavailable && got.Reason() != backends.BackendThrottled {
							t.Errorf("the metric that hangs gave %v", got.Err)
						}
					})
				}
				time.Sleep(row.after)
				rig.WantValue(t, r.External("healthy", ""), 7)
				polls.Wait()
			})
		})
	}
}

// panicking is telemetry with a bug, in code that each call to a backend runs.
type panicking struct {
	*telemetry.Telemetry
	armed *atomic.Bool
}

func (p panicking) Meter(*config.Backend) backends.Meter { return p }
func (panicking) Billed(int)                             {}

func (p panicking) Call(string, time.Duration, backends.Reason) {
	if p.armed.Load() {
		panic("a value for the log only")
	}
}

func TestAPanicInAFetchFailsOnlyThatRequest(t *testing.T) {
	for _, row := range []struct {
		backend, metric, selector string
		value                     float64
	}{
		{"prom", "queue-depth", "queue=orders", 42.5},
		{"aws", "memory", "", 61.5},
	} {
		t.Run(row.backend, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				defer klog.CaptureState().Restore()
				logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true)))
				klog.SetLogger(logger)
				own, registry := panicking{telemetry.New(), new(atomic.Bool)}, prometheus.NewRegistry()
				r := openShop(t, adapter.Options{Observer: own})
				own.Register(registry, r.Engine, "")

				own.armed.Store(true)
				got := r.External(row.metric, row.selector)
				rig.WantError(t, got, backends.BackendUnavailable, "panicked", "log")
				if log := logger.GetSink().(ktesting.Underlier).GetBuffer().String(); !strings.Contains(log, "for the log only") ||
					!strings.Contains(log, "overload_test.go") || strings.Contains(got.Err.Error(), "for the log only") {
					t.Errorf("the message is %q, and the log has\n%s", got.Err, log)
				}
				counted := httptest.NewRecorder()
				promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(counted, httptest.NewRequest(http.MethodGet, "/", nil))
				if want := fmt.Sprintf("plumbline_backend_panics_total{backend=%q} 1\n", row.backend); !strings.Contains(counted.Body.String(), want) {
					t.Errorf("no %sin\n%s", want, counted.Body)
				}

				own.armed.Store(false)
				time.Sleep(rig.Period)
				rig.WantValue(t, r.External(row.metric, row.selector), row.value)
			})
		})
	}
}

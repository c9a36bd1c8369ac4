// Package rig runs the adapter's engine in process, over the embedded Prometheus and the CloudWatch
// simulator. Nothing in it opens a socket, so it works inside testing/synctest.
package rig

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/memnet"
	"github.com/plumbline/plumbline/test/promtest"
)

const (
	prometheusAddress = "127.0.0.1:9090"
	cloudWatchURL     = memnet.URL
)

// PrometheusURL reaches a rig's Prometheus. Any other address reaches its CloudWatch.
const PrometheusURL = "http://" + prometheusAddress

// Backends starts a configuration. Entries of metrics may follow it, indented by two spaces.
const Backends = `apiVersion: plumbline/v1
backends:
  - name: prom
    prometheus: {url: "` + PrometheusURL + `"}
  - name: aws
    cloudwatch: {region: ` + cwsim.Region + `, endpoint: "` + cloudWatchURL + `"}
metrics:
`

// Namespace is the one that External asks from.
const Namespace = "shop"

// Period is the HPA controller's.
const Period = 15 * time.Second

// Rig is an engine with both backends behind it.
type Rig struct {
	Prometheus *promtest.Server
	CloudWatch *cwsim.Sim
	Store      *config.Store
	Engine     *adapter.Engine

	tb     testing.TB
	file   *file.Source
	middle atomic.Pointer[Middle]
}

// Middle stands between the adapter and a backend, as a proxy or a bad network would.
type Middle func(w http.ResponseWriter, request *http.Request, backend http.Handler)

// New returns a rig with an empty catalog. The Env of the options is replaced.
func New(tb testing.TB, options adapter.Options) *Rig {
	tb.Helper()
	cwsim.Setenv(tb, cloudWatchURL)
	r := &Rig{Prometheus: promtest.Start(tb), CloudWatch: cwsim.New(), Store: config.NewStore(), tb: tb}
	r.file = file.New("config.yaml", r.Store)
	prometheus, cloudWatch := memnet.Serve(tb, r.front(r.Prometheus)), memnet.Serve(tb, r.front(r.CloudWatch))
	options.Env = backends.Env{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == prometheusAddress {
			return prometheus.Dial(ctx, network, address)
		}
		return cloudWatch.Dial(ctx, network, address)
	}}
	r.Engine = adapter.New(r.Store, options)
	tb.Cleanup(r.Engine.Close)
	return r
}

// Interpose sends the calls to both backends through middle, or straight to them if it is nil.
func (r *Rig) Interpose(middle Middle) { r.middle.Store(&middle) }

func (r *Rig) front(backend http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if middle := r.middle.Load(); middle != nil && *middle != nil {
			(*middle)(w, request, backend)
			return
		}
		backend.ServeHTTP(w, request)
	})
}

// Start returns a rig that serves these entries of metrics.
func Start(tb testing.TB, metrics string) *Rig {
	tb.Helper()
	r := New(tb, adapter.Options{})
	r.Define(metrics)
	return r
}

// Define replaces the configuration by Backends and these entries of metrics.
func (r *Rig) Define(metrics string) {
	r.tb.Helper()
	r.Load(Backends + metrics)
}

// Load replaces the configuration by a whole file.
func (r *Rig) Load(text string) {
	r.tb.Helper()
	if err := r.file.LoadBytes([]byte(text)); err != nil {
		r.tb.Fatal(err)
	}
}

// External polls an external metric.
func (r *Rig) External(metric, selector string) adapter.Evaluation {
	r.tb.Helper()
	return r.Engine.Answer(r.tb.Context(), adapter.Request{Namespace: Namespace, Metric: metric, Selector: Selector(r.tb, selector)})
}

// Selector parses a selector.
func Selector(tb testing.TB, text string) labels.Selector {
	tb.Helper()
	selector, err := labels.Parse(text)
	if err != nil {
		tb.Fatal(err)
	}
	return selector
}

// WantValue checks that an answer is a real value, as the API would write it.
func WantValue(tb testing.TB, got adapter.Evaluation, want float64) {
	tb.Helper()
	if got.Err != nil {
		tb.Errorf("%s: got %v, want %v", got.Request.Metric, got.Err, want)
		return
	}
	value, _ := got.Value()
	if served := adapter.Quantity(value.Number); !served.Equal(adapter.Quantity(want)) {
		tb.Errorf("%s: got %v, want %v", got.Request.Metric, value.Number, want)
	}
}

// WantError checks that an answer is no number, but an error that mentions each of some texts.
func WantError(tb testing.TB, got adapter.Evaluation, reason backends.Reason, mentions ...string) {
	tb.Helper()
	if value, served := got.Value(); served {
		tb.Errorf("%s: got %v, want %s", got.Request.Metric, value.Number, reason)
		return
	}
	if got.Reason() != reason {
		tb.Errorf("%s: got %v, want %s", got.Request.Metric, got.Err, reason)
		return
	}
	for _, text := range mentions {
		if !strings.Contains(got.Err.Error(), text) {
			tb.Errorf("%s: %q does not mention %q", got.Request.Metric, got.Err, text)
		}
	}
}

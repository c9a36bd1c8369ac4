// Package faults_test breaks things in a seeded order, and holds the adapter to one invariant: every
// number served was true within maxAge, and every error names its cause.
package faults_test

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

var seeds = flag.Uint64("seeds", 2, "how many orders of faults to try")

// Each sample's value is its own time, so a number tells when it was true. A sum that lost a term,
// or a zero in place of nothing, is decades old.
const metrics = `
  - {name: prom-sum, prometheus: {query: sum(tick) / 2}, maxAge: 1m}
  - {name: prom-zero, prometheus: {query: 'max(tick{part="a"})'}, maxAge: 1m, onEmpty: zero, zeroIf: tick}
  - name: aws-single
    cloudwatch: &a {namespace: App, metricName: A, dimensions: {}, stat: Maximum, unit: Count}
    maxAge: 2m
    onEmpty: zero
    zeroIf: {metricName: B}
  - name: aws-sum
    cloudwatch: {expression: (a + b) / 2, delay: 1m, inputs: {a: *a, b: {<<: *a, metricName: B}}}
    maxAge: 2m
`

// oldest is maxAge, plus for CloudWatch the period that it counts from the end of, and a minute to arrive.
var oldest = map[string]time.Duration{
	"prom-sum": time.Minute, "prom-zero": time.Minute, "aws-single": 4 * time.Minute, "aws-sum": 4 * time.Minute,
}

// settle is how long a fault, or its end, may take to show in every answer.
const settle = 5 * time.Minute

type fault struct {
	name  string
	start func(*world)
	// prom and aws are the reasons that the fault must give. Empty means that it does no harm.
	prom, aws backends.Reason
	// mention is in the message.
	mention string
}

func through(middle rig.Middle) func(*world) { return func(w *world) { w.Interpose(middle) } }

// reply has the backend answer, and sends its headers on.
func reply(w http.ResponseWriter, request *http.Request, backend http.Handler) []byte {
	recorded := httptest.NewRecorder()
	backend.ServeHTTP(recorded, request)
	maps.Copy(w.Header(), recorded.Header())
	return recorded.Body.Bytes()
}

func page(status int) rig.Middle {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(status)
		fmt.Fprint(w, "<html><head><title>Sign in</title></head><body><h1>Sign in</h1></body></html>")
	}
}

func drip(pause time.Duration) rig.Middle {
	return func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
		body := reply(w, request, backend)
		for piece := range slices.Chunk(body, len(body)/4+1) {
			_, _ = w.Write(piece)
			_ = http.NewResponseController(w).Flush()
			select {
			case <-time.After(pause):
			case <-request.Context().Done():
				return
			}
		}
	}
}

func cut(declareLength bool) rig.Middle {
	return func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
		body := reply(w, request, backend)
		w.Header().Del("Content-Length")
		if declareLength {
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		}
		_, _ = w.Write(body[:len(body)*2/3])
	}
}

// jump moves the backends' clocks against the adapter's, by up to 40 steps.
func jump(step time.Duration) func(*world) {
	return func(w *world) {
		w.offset += time.Duration(1+w.random.IntN(40)) * step
		w.mend()
	}
}

const unavailable = backends.BackendUnavailable

var faults = []fault{
	{"a hang", through(func(_ http.ResponseWriter, request *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, request.Body)
		<-request.Context().Done()
	}), unavailable, unavailable, "5s"},
	{"a reset", through(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }), unavailable, unavailable, ""},
	{"a body that is slow but in time", through(drip(300 * time.Millisecond)), "", "", ""},
	{"a body that is too slow", through(drip(4 * time.Second)), unavailable, unavailable, "5s"},
	{"a body cut short", through(cut(true)), unavailable, unavailable, ""},
	{"a body cut short by a proxy that hides it", through(cut(false)), unavailable, unavailable, ""},
	{"an empty 200", through(func(http.ResponseWriter, *http.Request, http.Handler) {}), unavailable, unavailable, ""},
	{"a login page", through(page(http.StatusOK)), unavailable, unavailable, ""},
	{"a proxy's error page", through(page(http.StatusBadGateway)), unavailable, unavailable, "502"},
	{"throttling", func(w *world) {
		w.behave(promtest.Behavior{Status: http.StatusTooManyRequests}, cwsim.Faults{Throttled: true})
	}, backends.BackendThrottled, backends.BackendThrottled, ""},
	{"expired credentials", func(w *world) {
		w.behave(promtest.Behavior{Status: http.StatusUnauthorized}, cwsim.Faults{ExpiredCredentials: true})
	}, backends.BackendDenied, backends.BackendDenied, ""},
	{"partial answers", func(w *world) {
		w.behave(promtest.Behavior{Warnings: []string{"store gone"}}, cwsim.Faults{Status: "PartialData"})
	}, backends.PartialResult, backends.PartialResult, ""},
	{"dead publishers", (*world).stopPublishing, backends.Stale, backends.Stale, ""},
	{"a clock that jumps ahead", jump(time.Minute), "", "", ""},
	{"a clock that jumps back", jump(-time.Minute), "", "", ""},
}

type world struct {
	*rig.Rig
	t      *testing.T
	random *rand.Rand
	// offset is how far the backends' clocks are ahead of the adapter's.
	offset time.Duration
	// diedAt is when CloudWatch's publisher stopped, in seconds on its clock, or zero.
	diedAt atomic.Int64
}

var parts = []string{`tick{part="a"}`, `tick{part="b"}`}

func (w *world) behave(prom promtest.Behavior, aws cwsim.Faults) {
	prom.ClockOffset = w.offset
	w.Prometheus.Behave(prom)
	w.CloudWatch.SetClockOffset(w.offset)
	w.CloudWatch.SetFaults(aws)
}

func (w *world) stopPublishing() {
	for _, series := range parts {
		w.Prometheus.Stop(series)
	}
	w.diedAt.Store(w.CloudWatch.Now().Unix())
}

func (w *world) mend() {
	w.Interpose(nil)
	w.behave(promtest.Behavior{}, cwsim.Faults{})
	w.diedAt.Store(0)
	for _, series := range parts {
		w.Prometheus.Scrape(series, func(at time.Time) float64 { return float64(at.Unix()) })
	}
}

// live polls every metric for a while, with reloads in between. Each answer may still show one of
// the earlier faults, but the last must show the present one.
func (w *world) live(present fault, earlier fault, offsetBefore time.Duration) {
	for end := time.Now().Add(settle); ; {
		time.Sleep(rig.Period + time.Duration(w.random.Int64N(int64(time.Second))))
		if w.random.IntN(4) == 0 {
			go w.Define(metrics + fmt.Sprintf("  - {name: other-%d, prometheus: {query: tick}}", w.random.Int()))
		}
		last := time.Now().After(end)
		for _, metric := range slices.Sorted(maps.Keys(oldest)) {
			got, want := w.External(metric, ""), present.reasonFor(metric)
			switch {
			case last && got.Reason() != want, got.Err != nil && got.Reason() != want && got.Reason() != earlier.reasonFor(metric):
				w.t.Errorf("%s, %s: got %v, want reason %q", present.name, metric, got.Err, want)
			case got.Err == nil:
				w.checkTrue(present, got, offsetBefore)
			case last && !strings.Contains(got.Err.Error(), present.mention), got.Err.Seen == "", got.Err.Fix == "":
				w.t.Errorf("%s, %s: %q lacks its cause or its fix", present.name, metric, got.Err)
			}
		}
		if last {
			return
		}
	}
}

func (f fault) reasonFor(metric string) backends.Reason {
	if strings.HasPrefix(metric, "prom") {
		return f.prom
	}
	return f.aws
}

// checkTrue accepts a number that is fresh on the backends' clock as it is, or as it was before a jump.
func (w *world) checkTrue(present fault, got adapter.Evaluation, offsetBefore time.Duration) {
	value, _ := got.Value()
	age := time.Since(time.Unix(int64(value.Number), 0))
	for _, offset := range []time.Duration{w.offset, offsetBefore} {
		if age+offset >= 0 && age+offset <= oldest[got.Request.Metric]+time.Second {
			return
		}
	}
	w.t.Errorf("%s, %s: served %v, which was true %v ago", present.name, got.Request.Metric, value.Number, age+w.offset)
}

func TestEveryNumberWasTrueAndEveryErrorNamesItsCause(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{Rig: rig.Start(t, metrics), t: t, random: rand.New(rand.NewPCG(seed, 0))}
				w.offset = time.Duration(w.random.IntN(7200)-3600) * time.Second
				for _, name := range []string{"A", "B"} {
					w.CloudWatch.Generate(cwsim.Metric{Namespace: "App", Name: name, Unit: "Count"}, func(at time.Time) (float64, bool) {
						diedAt := w.diedAt.Load()
						return float64(at.Unix()), diedAt == 0 || at.Unix() <= diedAt
					})
				}
				w.mend()
				health := fault{name: "health"}
				w.live(health, health, w.offset)
				for _, i := range w.random.Perm(len(faults)) {
					before := w.offset
					faults[i].start(w)
					w.live(faults[i], health, before)
					w.mend()
					w.live(fault{name: "after " + faults[i].name}, faults[i], w.offset)
				}
			})
		})
	}
}

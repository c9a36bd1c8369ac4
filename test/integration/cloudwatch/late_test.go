package cloudwatch_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

// The first samples of a period arrive as it ends, and the last ones 100 s later.
const onTime, late = time.Minute, 160 * time.Second

// perPod is the target of every workload.
const perPod = 1000

// workload is a cluster with one HPA, which has an AverageValue target and no stabilization window.
type workload struct {
	adapter.Cluster
	mu       sync.Mutex
	replicas int32
}

func (l *workload) reader() autoscaler.Reader {
	l.mu.Lock()
	defer l.mu.Unlock()
	return autoscaler.Reader{
		Type: autoscaler.External, Target: perPod, MaxReplicas: 100, Tolerance: autoscaler.Tolerance{Down: 0.1, Up: 0.1},
		Size: autoscaler.Size{Replicas: l.replicas, Existing: l.replicas, Ready: l.replicas},
	}
}

func (l *workload) Readers(context.Context, autoscaler.Question) ([]autoscaler.Reader, error) {
	return []autoscaler.Reader{l.reader()}, nil
}

// follow scales the workload by the metric m for some time, and returns its least and greatest size.
func (l *workload) follow(w world, d time.Duration) (least, most int32) {
	least, most = l.replicas, l.replicas
	w.poll(d, func(got adapter.Evaluation) {
		if value, served := got.Value(); served {
			size := max(l.reader().Asks(value.Number), 1)
			l.mu.Lock()
			defer l.mu.Unlock()
			l.replicas, least, most = size, min(least, size), max(most, size)
		} else if got.Reason() != backends.PartialResult {
			w.t.Errorf("at %v: %v", w.Now(), got.Err)
		}
	})
	return least, most
}

func runWorkload(t *testing.T, replicas int32, test func(world, *workload)) {
	t.Helper()
	l := &workload{replicas: replicas}
	runWith(t, adapter.Options{Cluster: l}, func(w world) { test(w, l) })
}

func halves(m cwsim.Metric, first, second float64) func(world) {
	return func(w world) {
		w.GenerateLate(m, onTime, cwsim.Constant(first))
		w.GenerateLate(m, late, cwsim.Constant(second))
	}
}

// Each of these is 6,000 once all of it has arrived.
var lateMetrics = []scenario{
	{name: "a sum whose second half is late", publish: halves(requests, 3000, 3000), metric: block(requestsKeys)},
	{name: "a maximum that is late", publish: halves(visible, 3000, 6000), metric: block(visibleKeys)},
	{
		name: "a count that is later than its zeroIf metric", metric: block(failuresKeys) + ifRequests,
		publish: func(w world) { w.steady(requests, 9000); w.GenerateLate(failures, late, cwsim.Constant(6000)) },
	},
	{
		name: "an average that is later than its zeroIf metric", metric: block(strings.Replace(failuresKeys, "Sum", "Average", 1)) + ifRequests,
		publish: func(w world) { w.steady(requests, 9000); w.GenerateLate(failures, late, cwsim.Constant(6000)) },
	},
	{
		name: "a sum of inputs, one of them late", metric: over("m1 + m2", visibleKeys, inFlightKeys),
		publish: func(w world) { w.steady(visible, 1000); w.GenerateLate(inFlight, late, cwsim.Constant(5000)) },
	},
	{
		name: "a product", metric: over("2 * m1 + m2", requestsKeys, visibleKeys),
		publish: func(w world) { halves(requests, 1000, 1500)(w); w.steady(visible, 1000) },
	},
	{
		name: "a search, with one series late", metric: expression(searchQueues) + ", reduce: sum",
		publish: func(w world) { w.steady(visible, 1000); halves(queue(1), 2000, 5000)(w) },
	},
	{
		name: "a summed search, with one series late", metric: expression("SUM(" + searchQueues + ")"),
		publish: func(w world) { w.steady(visible, 1000); w.GenerateLate(queue(1), late, cwsim.Constant(5000)) },
	},
}

func TestLateData(t *testing.T) {
	for _, s := range lateMetrics {
		t.Run(s.name+" is served whole where no HPA is known", func(t *testing.T) {
			run(t, func(w world) {
				s.publish(w)
				w.Define(entry("m", s.metric))
				w.poll(6*time.Minute, func(got adapter.Evaluation) { rig.WantValue(w.t, got, 6000) })
			})
		})
		for name, from := range map[string]int32{" lowers no workload": 6, " still raises one": 1, " still lowers one that is too large": 20} {
			t.Run(s.name+name, func(t *testing.T) {
				runWorkload(t, from, func(w world, l *workload) {
					s.publish(w)
					w.Define(entry("m", s.metric))
					if least, most := l.follow(w, 6*time.Minute); l.replicas != 6 || least != min(from, 6) || most != max(from, 6) {
						w.t.Errorf("from %d replicas: between %d and %d, and %d at the end, want 6", from, least, most, l.replicas)
					}
				})
			})
		}
	}
}

// stepAt has one value before a time, and another from then on.
func stepAt(at time.Time, before, after float64) cwsim.Generator {
	return func(t time.Time) (float64, bool) {
		if t.Before(at) {
			return before, true
		}
		return after, true
	}
}

func TestRiseCountsAtOnceAndFallOnceSettled(t *testing.T) {
	type size struct {
		after    time.Duration
		replicas int32
	}
	// The load changes at 12:01, so its first period ends 90 s into the test, and is settled 3 m later.
	for name, c := range map[string]struct {
		metric string
		to     float64
		sizes  []size
	}{
		"a rise":                      {block(requestsKeys), 9000, []size{{75 * time.Second, 4}, {30 * time.Second, 9}}},
		"a fall":                      {block(requestsKeys), 1000, []size{{255 * time.Second, 4}, {30 * time.Second, 1}}},
		"a fall under a short maxAge": {block(requestsKeys) + ", maxAge: 1m", 1000, []size{{255 * time.Second, 4}, {30 * time.Second, 1}}},
		"a fall without a delay":      {block(requestsKeys + ", delay: 0s"), 1000, []size{{75 * time.Second, 4}, {30 * time.Second, 1}}},
		"a rise in a plain sum":       {over("SUM([m1, m2])", requestsKeys, failuresKeys+ifAlways), 9000, []size{{75 * time.Second, 4}, {30 * time.Second, 9}}},
		"a rise in other math waits":  {over("m1 - m2", requestsKeys, failuresKeys+ifAlways), 9000, []size{{255 * time.Second, 4}, {30 * time.Second, 9}}},
	} {
		t.Run(name, func(t *testing.T) {
			runWorkload(t, 4, func(w world, l *workload) {
				w.Generate(requests, stepAt(w.Now().Add(30*time.Second), 4000, c.to))
				w.Define(entry("m", c.metric+", cacheFor: 0s"))
				for _, want := range c.sizes {
					if l.follow(w, want.after); l.replicas != want.replicas {
						w.t.Errorf("%d replicas at %v, want %d", l.replicas, w.Now(), want.replicas)
					}
				}
			})
		})
	}
}

func TestOldPeakRaisesNoWorkload(t *testing.T) {
	runWorkload(t, 4, func(w world, l *workload) {
		w.Generate(requests, stepAt(w.ago(2*time.Minute), 50_000, 1000))
		w.Define(entry("m", block(requestsKeys)))
		rig.WantValue(w.t, w.External("m", ""), 4*perPod)
		if _, most := l.follow(w, 4*time.Minute); most != 4 || l.replicas != 1 {
			w.t.Errorf("up to %d replicas, and %d at the end, want 4 and 1", most, l.replicas)
		}
	})
}

func TestMetricThatHasJustBegunIsALowerBound(t *testing.T) {
	for replicas, reason := range map[int32]backends.Reason{2: "", 8: backends.PartialResult} {
		runWorkload(t, replicas, func(w world, _ *workload) {
			w.Put(requests, w.ago(time.Minute), 3000)
			w.Define(entry("m", block(requestsKeys)))
			got := w.External("m", "")
			if got.Reason() != reason || len(got.Doubts) != 1 {
				w.t.Errorf("at %d replicas: %v with the doubts %v, want %q", replicas, got.Err, got.Doubts, reason)
			}
			rig.WantValue(w.t, w.poll(3*time.Minute, nil), 3000)
		})
	}
}

func TestQueueThatWakesIsServedAtOnce(t *testing.T) {
	runWorkload(t, 2, func(w world, _ *workload) {
		w.until(visible, 2*day, 0)
		w.until(inFlight, 2*day, 0)
		w.Define(entry("m", over("m1 + m2", visibleKeys+ifLastWasZero, inFlightKeys+ifLastWasZero)))
		rig.WantValue(w.t, w.External("m", ""), 0)
		w.Generate(visible, cwsim.Between(w.ago(time.Minute), w.Now().Add(day), 70))
		w.poll(time.Minute, nil)
		w.poll(6*time.Minute, func(got adapter.Evaluation) { rig.WantValue(w.t, got, 70) })
	})
}

// The true load of a minute is known, and any part of it may arrive up to three minutes after its end.
func TestNoWorkloadShrinksOnLateData(t *testing.T) {
	for seed := range uint64(12) {
		runWorkload(t, 1, func(w world, l *workload) {
			random, start := rand.New(rand.NewPCG(seed, 0)), w.ago(time.Hour).Truncate(time.Minute)
			loads, lateShares := make([]float64, 200), make([]float64, 200)
			for i := range loads {
				if loads[i], lateShares[i] = 1000+random.Float64()*20_000, random.Float64(); i%8 != 0 {
					loads[i] = loads[i-1]
				}
			}
			minute := func(at time.Time) int { return max(int(at.Sub(start)/time.Minute), 0) }
			w.GenerateLate(requests, onTime, func(at time.Time) (float64, bool) { return loads[minute(at)] * (1 - lateShares[minute(at)]), true })
			w.GenerateLate(requests, onTime+time.Duration(random.IntN(180))*time.Second, func(at time.Time) (float64, bool) {
				return loads[minute(at)] * lateShares[minute(at)], true
			})
			w.Define(entry("m", block(requestsKeys)))
			falls := 0
			for range 40 * time.Minute / rig.Period {
				before := l.replicas
				l.follow(w, rig.Period)
				// The lower of the last few minutes' loads, since a rise may not have arrived at all yet.
				needed := min(loads[minute(w.ago(time.Minute))], loads[minute(w.ago(5*time.Minute))]) / perPod
				if l.replicas < before {
					if falls++; float64(l.replicas) < needed*0.999 {
						w.t.Errorf("seed %d: %d replicas became %d at %v, although %.1f are needed", seed, before, l.replicas, w.Now(), needed)
					}
				}
			}
			if falls == 0 {
				w.t.Errorf("seed %d: the workload never shrank", seed)
			}
		})
	}
}

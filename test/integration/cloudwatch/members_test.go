package cloudwatch_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

var (
	sumOfQueues = expression("SUM(" + searchQueues + ")")
	sumOfCounts = expression("SUM(" + strings.Replace(searchQueues, "'Maximum'", "'Sum'", 1) + ")")
)

// lastOfFourStops publishes 2,000 on each of four queues, until the last one stops now.
func lastOfFourStops(w world) {
	for i := range 3 {
		w.steady(queue(i), 2000)
	}
	w.until(queue(3), 0, 2000)
}

// A deleted queue looks like a silent one, so both hold a workload for a bounded time.
func TestASilentSeriesOfASearchHoldsAWorkloadForAWhile(t *testing.T) {
	for name, metric := range map[string]string{
		"summed by CloudWatch":          sumOfQueues,
		"a steady count":                sumOfCounts,
		"summed by reduce":              expression(searchQueues) + ", reduce: sum",
		"summed by the HPA":             expression(searchQueues) + ", reduce: each",
		"inside other math":             expression("2 * SUM(REMOVE_EMPTY(" + searchQueues + ")) / 2"),
		"filled with zeros":             expression("SUM(FILL(" + searchQueues + ", 0))"),
		"filled with zeros, and reduce": expression("FILL("+searchQueues+", 0)") + ", reduce: sum",
		"beside an input":               block(fmt.Sprintf("expression: %q, inputs: {m1: {%s}}", "m1 + SUM("+searchQueues+")", inFlightKeys)),
		"grouped by Metrics Insights":   expression(selectQueues) + ", reduce: sum",
	} {
		t.Run(name, func(t *testing.T) {
			runWorkload(t, 8, func(w world, l *workload) {
				lastOfFourStops(w)
				w.steady(inFlight, 0)
				w.Define(entry("m", metric))
				if least, _ := l.follow(w, 18*time.Minute); least != 8 {
					w.t.Errorf("it shrank to %d replicas", least)
				}
				rig.WantError(w.t, w.External("m", ""), backends.PartialResult, "1 of 4 series", queue(3).Dimensions["QueueName"], "at least 6000")
				if l.follow(w, 3*time.Minute); l.replicas != 6 {
					w.t.Errorf("%d replicas at the end, want 6", l.replicas)
				}
				rig.WantValue(w.t, w.External("m", ""), 6000)
			})
		})
	}
}

func TestASearchWithASilentSeriesStillRaisesAWorkload(t *testing.T) {
	runWorkload(t, 8, func(w world, l *workload) {
		lastOfFourStops(w)
		w.Generate(queue(0), stepAt(w.Now().Add(6*time.Minute), 2000, 8000))
		w.Define(entry("m", sumOfQueues))
		if least, _ := l.follow(w, 9*time.Minute); least != 8 || l.replicas != 12 {
			w.t.Errorf("down to %d replicas, and %d at the end, want 8 and 12", least, l.replicas)
		}
		if got := w.External("m", ""); len(got.Doubts) != 1 {
			w.t.Errorf("got the doubts %v", got.Doubts)
		}
	})
}

func TestASeriesThatComesBackEndsTheDoubt(t *testing.T) {
	runWorkload(t, 8, func(w world, l *workload) {
		lastOfFourStops(w)
		w.Define(entry("m", sumOfQueues))
		l.follow(w, 6*time.Minute)
		w.Generate(queue(3), cwsim.Between(w.Now(), w.Now().Add(day), 0))
		if l.follow(w, 6*time.Minute); l.replicas != 6 {
			w.t.Errorf("%d replicas, want 6", l.replicas)
		}
	})
}

func TestHealthySearchesAreNeverDoubted(t *testing.T) {
	three := func(w world) {
		for i := range 3 {
			w.steady(queue(i), 2000)
		}
	}
	for _, s := range []scenario{
		{name: "counts that are published only when they are not 0", metric: sumOfCounts, publish: func(w world) {
			w.steady(visible, 1)
			for i := range 4 {
				w.Generate(queue(i), func(at time.Time) (float64, bool) {
					return 2000, rand.New(rand.NewPCG(uint64(i), uint64(at.Unix()))).IntN(4) < i
				})
			}
		}},
		{name: "a long burst of errors that ends, under a zeroIf metric", metric: sumOfCounts + ", onEmpty: zero, zeroIf: {" + requestsKeys + "}",
			publish: func(w world) { lastOfFourStops(w); w.steady(requests, 9) }},
		{name: "a queue that is drained, and then deleted or idle", metric: sumOfQueues, publish: func(w world) {
			three(w)
			w.until(queue(3), 0, 0)
			w.Put(queue(3), w.ago(2*time.Minute), 2000)
		}},
		{name: "a small queue that is deleted", metric: sumOfQueues, publish: func(w world) { three(w); w.until(queue(3), 0, 500) }},
		{name: "a queue that another replaces", metric: sumOfQueues, publish: func(w world) {
			lastOfFourStops(w)
			w.Generate(queue(4), cwsim.Between(w.ago(2*time.Minute), w.Now().Add(day), 2000))
		}},
		{name: "a queue that is late, but within the delay", metric: sumOfQueues,
			publish: func(w world) { three(w); w.GenerateLate(queue(3), 4*time.Minute, cwsim.Constant(2000)) }},
		{name: "a queue that is later still, whose last value reduce keeps", metric: expression(searchQueues) + ", reduce: sum",
			publish: func(w world) { three(w); w.GenerateLate(queue(3), 5*time.Minute, cwsim.Constant(2000)) }},
		{name: "any silence, under a minCoverage of 0", metric: sumOfQueues + ", minCoverage: 0", publish: lastOfFourStops},
	} {
		t.Run(s.name, func(t *testing.T) {
			run(t, func(w world) {
				s.publish(w)
				w.Define(entry("m", s.metric))
				w.poll(22*time.Minute, func(got adapter.Evaluation) {
					if got.Err != nil || len(got.Doubts) > 0 {
						w.t.Errorf("at %v: %v, with the doubts %v", w.Now(), got.Err, got.Doubts)
					}
				})
			})
		})
	}
}

// Each pod publishes its part of the load, so each step down ends some series.
func TestAWorkloadWhosePodsAreTheSeriesShrinksInSteps(t *testing.T) {
	runWorkload(t, 8, func(w world, l *workload) {
		w.Define(entry("m", sumOfCounts))
		publish := func(at time.Time, load float64) {
			for pod := range l.replicas {
				w.Put(queue(int(pod)), at, load/float64(l.replicas))
			}
		}
		for ago := time.Hour; ago > 0; ago -= time.Minute {
			publish(w.ago(ago), 8000)
		}
		for _, load := range []float64{6000, 4000, 2000} {
			for range 6 {
				publish(w.Now(), load)
				l.follow(w, time.Minute)
			}
			if want := int32(load / perPod); l.replicas != want {
				w.t.Fatalf("%d replicas at %v, want %d", l.replicas, w.Now(), want)
			}
		}
	})
}

func TestASearchIsBilledOnceForEachSeriesAndMinute(t *testing.T) {
	run(t, func(w world) {
		lastOfFourStops(w)
		w.Define(entry("m", sumOfQueues))
		if w.poll(10*time.Minute, nil); w.Billed() > 4*11 {
			w.t.Errorf("%d billed reads", w.Billed())
		}
	})
}

// Package incomplete_test runs a workload, its monitoring and its HPA for simulated hours, with
// churn and faults in a seeded order. The simulation knows the true load, and holds each of the
// adapter's answers against it.
package incomplete_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/klog/v2"
)

var seeds = flag.Uint64("seeds", 6, "how many histories to try")

// setup is what stays the same during a run.
type setup struct {
	// rateRange is the range of a rate, or 0 for a gauge.
	rateRange time.Duration
	// perPod is a Pods metric, and not an External one.
	perPod bool
	// markers is whether stale markers reach the server.
	markers bool
}

func (s setup) String() string {
	words := []string{"External", "gauge", "without markers"}
	if s.perPod {
		words[0] = "Pods"
	}
	if s.rateRange > 0 {
		words[1] = fmt.Sprintf("rate of %.0fm", s.rateRange.Minutes())
	}
	if s.markers {
		words[2] = "with markers"
	}
	return strings.Join(words, " ")
}

// tally counts the polls of some runs.
type tally struct {
	polls, scaleDowns int
	// tooLow made the HPA ask for less than both its size and what the true load needs.
	tooLow []string
	// holds kept the HPA from asking for less, although the true load needs less. The false ones
	// have no passing cause, such as the failed scrapes of a pod that terminates.
	holds      int
	falseHolds []string
}

// setups are in an order in which the first six have each pair of traits.
var setups = []setup{
	{0, false, true}, {2 * time.Minute, false, false}, {2 * time.Minute, true, true},
	{0, true, false}, {5 * time.Minute, false, true}, {5 * time.Minute, true, false},
	{0, false, false}, {2 * time.Minute, false, true}, {2 * time.Minute, true, false},
	{0, true, true}, {5 * time.Minute, false, false}, {5 * time.Minute, true, true},
}

func TestMain(m *testing.M) {
	klog.SetLogger(klog.New(nil)) // Each failure of a metric would be logged.
	m.Run()
}

// runAll makes a run for each seed, with the setups in turn, and has check look at each run's tally.
func runAll(t *testing.T, options options, check func(*testing.T, tally)) (sum tally) {
	for seed := range *seeds {
		s := setups[seed%uint64(len(setups))]
		t.Run(fmt.Sprintf("seed %d, %s", seed, s), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := newWorld(t, s, options, seed).run()
				check(t, got)
				sum.polls, sum.scaleDowns, sum.holds = sum.polls+got.polls, sum.scaleDowns+got.scaleDowns, sum.holds+got.holds
				sum.tooLow, sum.falseHolds = append(sum.tooLow, got.tooLow...), append(sum.falseHolds, got.falseHolds...)
			})
		})
	}
	return sum
}

func wantNone(t *testing.T, what string, polls []string) {
	t.Helper()
	if len(polls) > 0 {
		t.Errorf("%d %s, first:\n%s", len(polls), what, strings.Join(polls[:min(3, len(polls))], "\n"))
	}
}

func TestNoValueLowersAWorkloadBelowItsTrueLoad(t *testing.T) {
	sum := runAll(t, options{faults: true}, func(t *testing.T, got tally) {
		wantNone(t, "values were too low", got.tooLow)
	})
	t.Logf("with faults: %d polls, %d scale-downs, %d values too low", sum.polls, sum.scaleDowns, len(sum.tooLow))
}

func TestChurnAloneCausesNoFalseHold(t *testing.T) {
	sum := runAll(t, options{}, func(t *testing.T, got tally) {
		wantNone(t, "values were too low", got.tooLow)
		wantNone(t, "holds were false", got.falseHolds)
		if got.scaleDowns == 0 {
			t.Error("the workload never shrank")
		}
	})
	t.Logf("with churn alone: %d polls, %d scale-downs, %d passing holds, %d false holds",
		sum.polls, sum.scaleDowns, sum.holds-len(sum.falseHolds), len(sum.falseHolds))
}

// This shows that the faults bite, and that the simulation sees it.
func TestTheFaultsLowerAWorkloadThatAcceptsAnyCoverage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := newWorld(t, setup{markers: true}, options{faults: true, keys: "minCoverage: 0"}, 0).run()
		if len(got.tooLow) == 0 {
			t.Errorf("none of %d values was too low", got.polls)
		}
	})
}

package incomplete_test

import (
	"fmt"
	"math"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

// truth is one second of the true load: a pod's share for a Pods metric, else the total.
//
// Pods are scraped in turn, so while their shares shift, even a faultless sum of gauges strays
// from the load. Low and high then span both.
type truth struct{ low, high float64 }

func (w *world) recordTruth() {
	now := truth{w.load, w.load}
	switch {
	case w.perPod:
		share := w.load / float64(w.fleet.want)
		now = truth{share, share}
	case w.rateRange == 0:
		var sum float64
		for _, p := range w.fleet.pods {
			sum += p.reported
		}
		now = truth{min(w.load, sum), max(w.load, sum)}
	}
	w.truth = append(w.truth, now)
}

// trueLoad spans the totals that an answer may stand for: those of maxAge, and of the range before it.
func (w *world) trueLoad() truth {
	span := truth{low: math.Inf(1)}
	for _, second := range w.truth[len(w.truth)-int((maxAge+w.rateRange).Seconds()):] {
		span = truth{min(span.low, second.low), max(span.high, second.high)}
	}
	if w.perPod {
		pods := float64(w.fleet.want)
		return truth{span.low * pods, span.high * pods}
	}
	return span
}

// poll is one sync of the HPA, with its answer held against the truth.
func (w *world) poll() {
	request := adapter.Request{Namespace: rig.Namespace, Metric: "load"}
	if w.perPod {
		request.Resource = "pods"
		w.hpa.setPods(w.fleet.running())
	}
	answer := w.Engine.Answer(w.t.Context(), request)
	load, size := w.trueLoad(), w.hpa.size()
	asks, said := size, fmt.Sprint(answer.Err)
	if value, served := answer.Value(); served {
		asks = w.hpa.asks(answer)
		said = fmt.Sprintf("%.1f from %d items, which asks for %d %v", value.Number, len(answer.Values), asks, answer.Warnings())
		w.hpa.follow(asks)
	}
	seen := fmt.Sprintf("%s: at %d replicas and a load of %.0f to %.0f, the answer is %s", time.Since(w.began), size, load.low, load.high, said)

	// A rate is an estimate, and the HPA has its tolerance, so a hold counts only where the load is well below the size.
	const margin = 1.25
	w.tally.polls++
	switch {
	case asks < size && asks < sizeFor(minCoverage*load.low):
		w.tally.tooLow = append(w.tally.tooLow, seen)
	case asks >= size && sizeFor(margin*load.high) < size:
		if w.tally.holds++; !w.unsettled() {
			w.tally.falseHolds = append(w.tally.falseHolds, seen)
		}
	}

	if now := w.hpa.size(); now != size {
		w.tell("the workload goes from %d to %d", size, now)
		if now < size {
			w.tally.scaleDowns++
		}
		if w.ownPods {
			w.fleet.want = int(now)
		}
	}
}

func sizeFor(load float64) int32 { return int32(math.Ceil(load / target)) }

// unsettled reports whether pods have come or gone so lately that the samples cannot yet tell churn from a fault.
func (w *world) unsettled() bool {
	// A pod that ends is dropped within two scrapes, and one that starts has a rate after two.
	toEnd := w.monitoring.lag + 2*promtest.Interval + rig.Period
	toStart := toEnd
	if !w.markers {
		toEnd += maxAge // Its last samples, and a failed scrape, look current until then.
	}
	if w.perPod {
		toStart += w.rateRange // Nothing else covers the time before a pod's first sample.
	}
	return time.Since(w.fleet.lastEnd) <= toEnd || time.Since(w.fleet.lastStart) <= toStart
}

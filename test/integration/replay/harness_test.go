// Package replay_test replays histories that are written to the embedded Prometheus and the CloudWatch
// simulator. The end-to-end tests compare a replay with a real HPA.
package replay_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/value"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/replay"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config/manifest"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

// In place of a value, ended is a stale marker, and silent no sample at all.
var ended, silent = math.Float64frombits(value.StaleNaN), math.Inf(-1)

// history is a rig whose past is written by the minute, counted from the start of the replay.
type history struct {
	*rig.Rig
	t       testing.TB
	options replay.Options
}

func newHistory(t testing.TB, length time.Duration, metrics string) *history {
	return &history{Rig: rig.Start(t, metrics), t: t, options: replay.Options{
		Span:                   backends.Span{Start: time.Now().Add(-length), End: time.Now(), Step: autoscaler.DefaultSyncPeriod},
		DownscaleStabilization: autoscaler.DefaultDownscaleStabilization, Tolerance: autoscaler.DefaultTolerance,
		Announce: func(string) {}, Progress: func(int, int) {},
	}}
}

// levels is a value that changes at some minutes: levels(1, 10, 5) is 1, and 5 from minute 10.
func levels(first float64, changes ...float64) func(minute float64) float64 {
	return func(minute float64) float64 {
		level := first
		for i := 0; i < len(changes) && minute >= changes[i]; i += 2 {
			level = changes[i+1]
		}
		return level
	}
}

// gauge has samples from an hour before the start.
func (h *history) gauge(series string, level func(minute float64) float64) {
	length := time.Since(h.options.Span.Start)
	var samples []promtest.Sample
	for _, age := range (promtest.Span{From: length + time.Hour}).Ages() {
		if value := level((length - age).Minutes()); value != silent {
			samples = append(samples, promtest.Sample{Age: age, Value: value})
		}
	}
	h.Prometheus.Write(series, samples...)
}

func (h *history) counter(series string, perSecond func(minute float64) float64) {
	total := 0.0
	h.gauge(series, func(minute float64) float64 {
		rate := perSecond(minute)
		if !(rate >= 0) {
			return rate
		}
		total += rate * promtest.Interval.Seconds()
		return total
	})
}

// hpa is named web, like its Deployment. The spec is the rest of a YAML mapping.
func hpa(spec string) string {
	return fmt.Sprintf("---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: shop},\n"+
		" spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, %s}}\n", spec)
}

func external(name, target string) string {
	return fmt.Sprintf("{type: External, external: {metric: {name: %q}, target: {type: AverageValue, averageValue: %q}}}", name, target)
}

// onLoad scales to at most 20 replicas, each of which takes 10 of the metric named load.
var onLoad = hpa("maxReplicas: 20, metrics: [" + external("load", "10") + "]")

func (h *history) run(manifests string) *replay.Report {
	h.t.Helper()
	hpas, err := manifest.HPAs("hpa.yaml", []byte(manifests))
	if err != nil {
		h.t.Fatal(err)
	}
	report, err := replay.Run(h.t.Context(), h.Engine, hpas, h.options)
	if err != nil {
		h.t.Fatal(err)
	}
	return report
}

// replay returns the first HPA, as a program would read it.
func (h *history) replay(manifests string) result {
	h.t.Helper()
	var text bytes.Buffer
	var report struct{ HPAs []result }
	if err := h.run(manifests).WriteJSON(&text); err != nil {
		h.t.Fatal(err)
	}
	if err := json.Unmarshal(text.Bytes(), &report); err != nil {
		h.t.Fatal(err)
	}
	return report.HPAs[0]
}

type result struct {
	Namespace, Name, Error string
	Summary                summary
	Bare                   struct {
		HoldReplicaHours float64
		Dips             []struct {
			Replicas, BareReplicas int
			Reason, Message        string
		}
	}
	Targets, Suggestions []struct {
		Change, Advice string
		Summary        summary
	}
	Notes []string
	Steps []step
}

type summary struct {
	ReplicaHours, SecondsAtMaxReplicas, SecondsShort float64
	PeakReplicas, DirectionChanges                   int
	SecondsHeld                                      map[string]float64
}

type step struct {
	Time                   time.Time
	Replicas, BareReplicas int
	RealReplicas           *int
	Metrics                []struct {
		Name, Reason      string
		Value             *float64
		AtLeast, Fallback bool
	}
}

// changes lists what a step gives, leaving out repetitions.
func (r result) changes(of func(step) any) string {
	words := make([]string, len(r.Steps))
	for i, s := range r.Steps {
		words[i] = fmt.Sprint(of(s))
	}
	return strings.Join(slices.Compact(words), " ")
}

func replicas(s step) any     { return s.Replicas }
func bareReplicas(s step) any { return s.BareReplicas }

// outcome is that of the first metric.
func outcome(s step) any {
	switch m := s.Metrics[0]; {
	case m.Value == nil:
		return m.Reason
	case m.Fallback:
		return "fallback"
	case m.AtLeast:
		return "bound"
	}
	return "exact"
}

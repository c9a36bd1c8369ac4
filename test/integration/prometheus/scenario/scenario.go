// Package scenario states the rules of age, completeness and zero as cases that every Prometheus-compatible
// server must pass, judged by the adapter's own verdict.
package scenario

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/value"

	"github.com/plumbline/plumbline/test/promtest"
)

// Namespace is where every request comes from.
const Namespace = "shop"

// Case is some data, a metric, and the answer. In its texts, § starts a metric's name, and stands
// for a prefix that no other case has.
type Case struct {
	Name string
	Data []Series

	Query, ValidIf string
	Verbatim       bool
	// ZeroIf also sets onEmpty: zero and onNaN: zero.
	ZeroIf string
	MaxAge time.Duration
	// Pods makes it a metric per pod, asked for these.
	Pods []string
	// Team makes it a team's metric, confined by the label namespace.
	Team bool

	// Want is a number, a reason, or for Pods one of those for each, as in "a=1 b=Stale".
	Want string
	// OnVictoriaMetrics takes the place of Want there. It does not show the last 30 s, and its rate()
	// divides by the time that has samples.
	OnVictoriaMetrics string
	// Says is in the message or the warnings, and Hides is in neither.
	Says, Hides string
	// Age is that of the sample behind a number, if it is not zero.
	Age time.Duration
	// Replicas is the size of a workload whose HPA reads the metric with an average target of 100, if
	// there is one. A lower bound that is served then reads as in ">=5".
	Replicas int32
}

// Series is a gauge or a counter, sampled over a span.
type Series struct {
	Name             string
	Start, PerSecond float64
	// FromNow adds the Unix time at which the series is written to each value.
	FromNow bool
	Span    promtest.Span
	Pauses  []Pause
	// Marked is true if a stale marker follows the last sample.
	Marked bool
}

// Pause is a gap in a series, from the older age to the newer. If it is Marked, its scrapes failed.
type Pause struct {
	From, To time.Duration
	Marked   bool
}

// Samples lists the series' samples, oldest first.
func (s Series) Samples(now time.Time) []promtest.Sample {
	if s.FromNow {
		s.Start += float64(now.Unix())
	}
	ages := s.Span.Ages()
	var samples []promtest.Sample
	for _, age := range ages {
		sample := promtest.Sample{Age: age, Value: s.Start + s.PerSecond*(ages[0]-age).Seconds()}
		if i := slices.IndexFunc(s.Pauses, func(p Pause) bool { return age <= p.From && age > p.To }); i >= 0 {
			if !s.Pauses[i].Marked {
				continue
			}
			sample.Value = math.Float64frombits(value.StaleNaN)
		}
		samples = append(samples, sample)
	}
	if s.Marked {
		samples = append(samples, promtest.Sample{Age: s.Span.To - promtest.Interval, Value: math.Float64frombits(value.StaleNaN)})
	}
	return samples
}

// All returns every case, with its prefix in place.
func All() []Case {
	all := slices.Concat(ageCases(), zeroCases(), operandCases(), diagnosisCases(), podCases(), teamCases(),
		targetCases(), silenceCases(), rangeCases(), outageCases(), evidenceCases(), repairCases(), sourceCases(), verbatimCases())
	for i := range all {
		c := &all[i]
		texts := []*string{&c.Query, &c.ValidIf, &c.ZeroIf, &c.Says, &c.Hides}
		c.Data = slices.Clone(c.Data)
		for j := range c.Data {
			texts = append(texts, &c.Data[j].Name)
		}
		for _, text := range texts {
			*text = strings.ReplaceAll(*text, "§", fmt.Sprintf("c%03d_", i))
		}
	}
	return all
}

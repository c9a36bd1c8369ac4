package promtest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
)

// Interval is the time between samples, unless a Span says otherwise.
const Interval = 15 * time.Second

// history is how far back a series starts, unless a Span says otherwise.
const history = 15 * time.Minute

// Sample is a value of some age.
type Sample struct {
	Age   time.Duration
	Value float64
}

// Span places samples by age. The zero value is the last 15 minutes, up to now.
type Span struct {
	// From is the age that no sample exceeds. Zero means 15 minutes more than To.
	From time.Duration
	// To is the age of the newest sample.
	To time.Duration
	// Every is zero for Interval.
	Every time.Duration
}

// Ages lists the ages of the samples, oldest first.
func (s Span) Ages() []time.Duration {
	var ages []time.Duration
	for age := s.To; age <= cmp.Or(s.From, s.To+history); age += cmp.Or(s.Every, Interval) {
		ages = append(ages, age)
	}
	slices.Reverse(ages)
	return ages
}

// Write stores samples, in any order. They replace whatever the series had from the oldest of them
// to the newest. The same holds for Gauge, Counter, Histogram and MarkStale.
func (s *Server) Write(series string, samples ...Sample) {
	now := s.Now()
	points := make([]point, len(samples))
	for i, sample := range samples {
		points[i] = point{at: now.Add(-sample.Age).UnixMilli(), value: sample.Value}
	}
	s.store.write(parseSeries(series), points)
}

// Gauge writes a constant. Nothing follows the span, so the series ages as time passes.
func (s *Server) Gauge(series string, value float64, span Span) {
	s.fill(series, span, func(time.Duration) point { return point{value: value} })
}

// Counter writes a counter that starts at 0 and grows steadily.
func (s *Server) Counter(series string, perSecond float64, span Span) {
	s.fill(series, span, func(elapsed time.Duration) point { return point{value: perSecond * elapsed.Seconds()} })
}

// Histogram writes a native histogram that gains, each second, one observation between 0.5 and 1
// and one between 1 and 2.
func (s *Server) Histogram(series string, span Span) {
	s.fill(series, span, func(elapsed time.Duration) point {
		n := elapsed.Seconds() + 1
		return point{histogram: &histogram.FloatHistogram{
			Count: 2 * n, Sum: 2.25 * n, PositiveSpans: []histogram.Span{{Length: 2}}, PositiveBuckets: []float64{n, n},
		}}
	})
}

// MarkStale ends a series as a failed scrape does, with a stale marker of this age.
func (s *Server) MarkStale(series string, age time.Duration) {
	s.Stop(series)
	s.Write(series, Sample{Age: age, Value: math.Float64frombits(value.StaleNaN)})
}

func (s *Server) fill(series string, span Span, sample func(elapsed time.Duration) point) {
	now, ages := s.Now(), span.Ages()
	points := make([]point, len(ages))
	for i, age := range ages {
		points[i] = sample(ages[0] - age)
		points[i].at = now.Add(-age).UnixMilli()
	}
	s.store.write(parseSeries(series), points)
}

func parseSeries(series string) labels.Labels {
	parsed, err := promQL.ParseMetric(series)
	if err != nil {
		panic(fmt.Sprintf("promtest: %q is not a series: %v", series, err))
	}
	return parsed
}

// Erase drops every sample, as a restart without persistent storage does.
func (s *Server) Erase() {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.store.discard()
	if err := s.store.open(); err != nil {
		panic(fmt.Sprintf("promtest: opening new storage: %v", err))
	}
}

package cwsim

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"
)

// Metric is what a publisher says about its samples.
type Metric struct {
	Namespace, Name string
	Dimensions      map[string]string
	// Unit is None if empty.
	Unit string
	// Region is empty for a metric that every region has.
	Region string
	// Account is the package's Account if empty.
	Account string
	// HighResolution keeps the seconds of a sample's time, which are otherwise dropped.
	HighResolution bool
}

// Generator gives the sample at a time, or false if there is none. It is asked about the past, in
// any order and concurrently, and must not call the simulator's Put or Generate.
type Generator func(at time.Time) (float64, bool)

// Constant has always had one value.
func Constant(value float64) Generator {
	return func(time.Time) (float64, bool) { return value, true }
}

// Between has the value from one time until, and without, another.
func Between(from, until time.Time, value float64) Generator {
	return func(at time.Time) (float64, bool) { return value, !at.Before(from) && at.Before(until) }
}

// Put publishes samples. Those of one period are aggregated, not replaced.
func (s *Sim) Put(m Metric, at time.Time, values ...float64) {
	s.data.Lock()
	defer s.data.Unlock()
	stored := s.find(m)
	at = at.Truncate(stored.step())
	for _, value := range values {
		stored.samples = slices.Insert(stored.samples, stored.from(at.Add(1)), sample{at.Unix(), value})
	}
}

// Generate gives a metric a sample at each minute up to the present, or each second at high
// resolution, beside any that were Put. They take no memory. It replaces an earlier generator.
func (s *Sim) Generate(m Metric, generator Generator) { s.GenerateLate(m, 0, generator) }

// GenerateLate is Generate for samples that arrive some time after their own, as those of a slow
// publisher do. They add to those of every other lag, so a period goes on filling after its end.
func (s *Sim) GenerateLate(m Metric, lag time.Duration, generator Generator) {
	s.data.Lock()
	defer s.data.Unlock()
	s.find(m).generators[lag] = generator
}

type sample struct {
	unix  int64
	value float64
}

// series is a metric in one unit.
type series struct {
	Metric
	dimensions []dimension
	samples    []sample
	// generators are by lag.
	generators map[time.Duration]Generator
}

func identity(namespace, name string, dimensions []dimension) string {
	parts := make([]string, len(dimensions))
	for i, d := range dimensions {
		parts[i] = d.Name + "\x00" + d.Value
	}
	slices.Sort(parts)
	return namespace + "\x00" + name + "\x00" + strings.Join(parts, "\x00")
}

func (s *Sim) find(m Metric) *series {
	m.Unit, m.Account, m.Dimensions = cmp.Or(m.Unit, "None"), cmp.Or(m.Account, Account), maps.Clone(m.Dimensions)
	created := &series{Metric: m, generators: map[time.Duration]Generator{}}
	for _, name := range slices.Sorted(maps.Keys(m.Dimensions)) {
		created.dimensions = append(created.dimensions, dimension{name, m.Dimensions[name]})
	}
	key := identity(m.Namespace, m.Name, created.dimensions)
	for _, known := range s.series[key] {
		if known.Unit == m.Unit && known.Account == m.Account && known.Region == m.Region {
			return known
		}
	}
	s.series[key], s.ordered = append(s.series[key], created), append(s.ordered, created)
	return created
}

func (s *series) in(region, account string) bool {
	return (s.Region == "" || s.Region == region) && s.Account == account
}

func (s *series) step() time.Duration {
	if s.HighResolution {
		return time.Second
	}
	return time.Minute
}

// from returns the index of the first sample that is not before a time.
func (s *series) from(at time.Time) int {
	return sort.Search(len(s.samples), func(i int) bool { return !time.Unix(s.samples[i].unix, 0).Before(at) })
}

// span is the time range of a call. Its end is exclusive.
type span struct{ start, end, now time.Time }

func (s *series) within(r span) func(func(sample) bool) {
	return func(yield func(sample) bool) {
		for _, stored := range s.samples[s.from(r.start):s.from(r.end)] {
			if !yield(stored) {
				return
			}
		}
		for lag, generator := range s.generators {
			for at := r.start.Add(s.step() - 1).Truncate(s.step()); at.Before(r.end) && !at.Add(lag).After(r.now); at = at.Add(s.step()) {
				if value, ok := generator(at); ok && !yield(sample{at.Unix(), value}) {
					return
				}
			}
		}
	}
}

// activeWithin reports whether there is a sample no older than age.
func (s *series) activeWithin(now time.Time, age time.Duration) bool {
	for range s.within(span{now.Add(-age), now.Add(2 * time.Hour), now}) {
		return true
	}
	return false
}

// buckets groups the samples by period, counted from the start of the range and not from the clock.
func buckets(r span, period int64, sources ...*series) map[int64][]float64 {
	grouped, start := map[int64][]float64{}, r.start.Unix()
	for _, source := range sources {
		for s := range source.within(r) {
			at := s.unix - (s.unix-start)%period
			grouped[at] = append(grouped[at], s.value)
		}
	}
	return grouped
}

// points maps the start of each period to its value.
type points map[int64]float64

func aggregate(r span, period int64, stat statistic, sources ...*series) points {
	result := points{}
	for at, values := range buckets(r, period, sources...) {
		if value, ok := stat(values); ok {
			result[at] = value
		}
	}
	return result
}

package verdict_test

import (
	"fmt"
	"math"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// choices builds a case that keeps to the backends' contract. Each byte makes one choice, and 0 makes
// the healthy one, as does the lack of a byte.
type choices []byte

func (c *choices) below(n int) int {
	if len(*c) == 0 {
		return 0
	}
	next := int((*c)[0])
	*c = (*c)[1:]
	return next % n
}

func (c *choices) often() bool  { return c.below(2) == 1 }
func (c *choices) rarely() bool { return c.below(8) == 7 }

func pick[T any](c *choices, options ...T) T { return options[c.below(len(options))] }

// number is one that a backend may give for a sample.
func (c *choices) number() float64 {
	if c.rarely() {
		return pick(c, -1, math.NaN(), math.Inf(1), math.Inf(-1), math.SmallestNonzeroFloat64, 1e-310, math.MaxFloat64, config.MaxValue)
	}
	return pick(c, 100, 0, 1, 0.004, 437, 5000, 3e11)
}

func (c *choices) moment() time.Time {
	return now.Add(-pick(c, 10*time.Second, 0, time.Minute, 2*time.Minute, 10*time.Minute))
}

func (c *choices) judgedCase() verdict.Case {
	d := &config.Definition{
		MaxAge: pick(c, 2*time.Minute, 5*time.Minute), MinCoverage: pick(c, 0.9, 0.9, 1, 0.5, 0), Min: pick(c, 0.0, 0, 0, 1), Max: pick(c, config.MaxValue, config.MaxValue, 1000),
		Reduce: pick(c, config.Sum, "", config.Each, config.Avg, config.Min, config.Max), ZeroOnEmpty: c.often(), ZeroOnNaN: c.rarely(),
	}
	k := verdict.Case{Definition: d, Reading: &backends.Reading{AsOf: now, Audited: true}, Held: pick(c, 0, 0, 5*time.Second, time.Minute)}
	objects, kind := []string{""}, autoscaler.External
	if c.often() {
		d.Resource, d.ObjectLabel, objects, kind = "pods", "pod", []string{"a", "b"}, autoscaler.Pods
		k.Objects = pick(c, objects, nil, []string{"a"}, []string{"a", "b", "c"})
	}
	for range c.below(3) {
		size := pick[int32](c, 1, 0, 4, 1000)
		k.Readers = append(k.Readers, autoscaler.Reader{
			Type: kind, TargetType: pick(c, autoscalingv2.AverageValueMetricType, autoscalingv2.ValueMetricType), Target: pick(c, 100, 0.001, 1e9),
			MaxReplicas: 1000, Size: autoscaler.Size{Replicas: size, Ready: size},
		})
	}
	if len(k.Readers) == 0 && c.rarely() {
		k.RecentPeak = new(50.0)
	}
	if c.below(3) == 2 {
		c.periods(k.Reading, objects)
	} else {
		c.instant(k.Reading, objects)
	}
	return k
}

func (c *choices) name(i int) string {
	return fmt.Sprint("input", i, pick(c, "", "", "{"+strings.Repeat("é", 100)+"}"))
}

func (c *choices) diagnosis() *backends.Diagnosis {
	if c.rarely() {
		return nil
	}
	return &backends.Diagnosis{Cause: backends.Cause((1 + c.below(10)) % 10), Seen: pick(c, "seen", strings.Repeat("s", 600)), Fix: "fix"}
}

func podLabels(object string) backends.Labels { return backends.Labels{{Name: "pod", Value: object}} }

func (c *choices) instant(r *backends.Reading, objects []string) {
	r.Shape = c.shape(r, objects, backends.InValue, 3)
	for _, object := range objects {
		for range pick(c, 1, 1, 0, 2) {
			r.Series = append(r.Series, backends.Series{Labels: podLabels(object), Value: c.number(), Histogram: c.below(64) == 63})
		}
	}
	switch c.below(4) {
	case 1:
		r.ZeroIf = &backends.Check{Always: true}
	case 2:
		r.ZeroIf = &backends.Check{Text: "up == 1", Returned: !c.rarely(), Objects: pick(c, nil, map[string]bool{"a": true}), Shape: c.shape(r, objects, backends.InCheck, 1)}
	}
	if c.rarely() {
		r.Inputs[0].Within = []int{len(r.Inputs) - 1}[:min(len(r.Inputs)-1, 1)]
	}
	if c.rarely() {
		rule := c.shape(r, objects, backends.InRule, 1)
		r.Inputs[0].Rule = &rule
	}
}

// shape adds the inputs that it selects to the reading. The first call adds at least one.
func (c *choices) shape(r *backends.Reading, objects []string, role backends.Role, depth int) backends.Node {
	op := backends.Select
	if depth > 0 && c.often() {
		op = backends.Apply + backends.Op(c.below(int(backends.Or-backends.Apply)+1))
	}
	switch {
	case op == backends.Select && len(r.Inputs) > 0 && c.below(4) == 3:
		return backends.Node{Op: backends.Constant, Zero: c.often()}
	case op == backends.Select:
		r.Inputs = append(r.Inputs, c.input(len(r.Inputs), objects, role))
		return read(len(r.Inputs) - 1)
	}
	n := backends.Node{Op: op, Exclusive: op == backends.Or && c.often(), Args: []backends.Node{c.shape(r, objects, role, depth-1)}}
	if op >= backends.Add {
		n.Args = append(n.Args, c.shape(r, objects, role, depth-1))
	}
	return n
}

func (c *choices) input(i int, objects []string, role backends.Role) backends.Input {
	in := backends.Input{Name: c.name(i), Role: role, Ranged: c.often(), Samples: map[string]backends.Samples{}, PerObject: objects[0] != "" && !c.rarely()}
	if in.Ranged {
		in.Function, in.Range = "rate", 2*time.Minute
	}
	if !in.PerObject {
		objects = []string{""}
	}
	live := 0
	for _, object := range objects {
		in.Samples[object] = c.samples(in.Ranged)
		live += in.Samples[object].Live + in.Samples[object].Old
	}
	if live == 0 {
		in.Diagnosis = c.diagnosis()
	}
	return in
}

func (c *choices) samples(ranged bool) backends.Samples {
	s := backends.Samples{Live: pick(c, 4, 1, 12, 40, 0)}
	if s.Targets, s.Silent.Reporting = s.Live, s.Live; s.Live > 0 {
		s.Newest, s.Load = c.moment(), c.number()
	} else if ranged && c.often() {
		s.InRange, s.Ended = 1, c.moment()
	}
	for c.rarely() && len(s.Down) < 5 {
		s.Down, s.LoadAtFailure = append(s.Down, backends.Target{Name: c.name(len(s.Down)), Signal: pick(c, "up", "pg_up"), Load: c.number()}), c.number()
	}
	if c.rarely() {
		series := 1 + c.below(3)
		s.Old = c.below(series + 1)
		s.Silent.Series, s.Silent.Replaced, s.Silent.Gauges = series, c.below(series+1), c.below(2)
		s.Silent.Lost, s.Silent.Load = float64(series)*pick(c, 1, 0.1), math.Abs(c.number())
	}
	if c.rarely() {
		s.JustEnded, s.Appeared, s.FirstScrape, s.Pushed = c.below(2), c.below(2), c.rarely(), pick(c, time.Time{}, c.moment())
	}
	if ranged && c.rarely() {
		s.Outage = &backends.Outage{Function: "avg_over_time", Range: time.Hour, Up: c.number(), Down: pick(c, 1.0, 40), Load: c.number(), LostLoad: c.number()}
	}
	if ranged && s.Live > 0 {
		short := pick(c, 0, 0, 1, s.Live)
		s.Fill = &backends.Fill{
			Accumulates: true, Started: !c.rarely(), Usable: s.Live, Expected: 8 * s.Live, Held: 8*s.Live - short*c.below(8),
			Full: s.Live - short, Short: short, Uneven: pick(c, 0, 0.1),
		}
		if c.rarely() {
			s.Fill.Usable, s.Fill.Thin, s.Fill.ThinLoad = s.Live-1, 1, c.number()
		}
		if short > 0 && c.often() {
			s.Fill.Slopes = &backends.Slopes{OverRange: c.number(), Latest: c.number(), Fitted: c.number(), OfShort: c.number()}
		}
	}
	return s
}

// points are runs of finite values and of gaps, over the past half hour.
func (c *choices) points() (points backends.Points) {
	for back := 0; back < 30; {
		length, value, isGap := pick(c, 30, 1, 2, 5, 12), c.number(), c.below(3) == 2
		for ; length > 0 && back < 30; length, back = length-1, back+1 {
			if !isGap && !math.IsNaN(value) && !math.IsInf(value, 0) {
				points = append(points, backends.Point{End: now.Unix() - 60*int64(back), Value: value, Added: value * pick(c, 0, 0, 0, 0.5)})
			}
		}
	}
	return points
}

func (c *choices) periods(r *backends.Reading, objects []string) {
	r.AsOf, r.Delay = now.Add(30*time.Second), time.Minute
	p := &backends.Periods{Length: time.Minute, Settling: 3 * time.Minute, Grows: c.often(), Additive: c.often(), Searched: c.often(), Compared: c.often()}
	r.Periods = p
	add := func(role backends.Role) *backends.InputPeriods {
		in := backends.Input{Name: c.name(len(r.Inputs)), Role: role, Periods: &backends.InputPeriods{Metric: "m", Length: time.Minute, Counts: c.often(), Points: c.points()}}
		if len(in.Periods.Points) == 0 {
			in.Diagnosis = c.diagnosis()
		}
		r.Inputs = append(r.Inputs, in)
		return in.Periods
	}
	proof := func() *backends.PeriodProof {
		if keyword := pick(c, "none", "none", "", backends.Always, backends.LastWasZero); keyword == "" {
			add(backends.InCheck)
			return &backends.PeriodProof{Input: len(r.Inputs) - 1}
		} else if keyword != "none" {
			return &backends.PeriodProof{Keyword: keyword}
		}
		return nil
	}
	for i := range 1 + c.below(2) {
		in := add(backends.InValue)
		if !p.Searched && c.often() {
			in.ID, in.ZeroIf = fmt.Sprint("m", i), proof()
		}
		for member := 0; p.Searched && member < 4 && c.often(); member++ {
			in.Members = append(in.Members, backends.Timeline{Labels: podLabels(objects[member%len(objects)]), Points: c.points()})
		}
	}
	p.ZeroIf = proof()
	for _, object := range objects {
		points := r.Inputs[0].Periods.Points
		if c.often() {
			points = c.points()
		}
		p.Results = append(p.Results, backends.Timeline{Labels: podLabels(object), Points: points})
	}
}

package verdict_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// down leaves some targets up. Each has a load of 100.
func down(failing, up int) func(*backends.Samples) {
	return func(s *backends.Samples) {
		s.Targets, s.Load = up, 100*float64(up)
		for i := range failing {
			s.Down = append(s.Down, backends.Target{Name: fmt.Sprint("t", i), Signal: "up", Load: 100})
		}
	}
}

// hpa adds an HPA whose workload has this size, and whose target is 100 for each pod.
func hpa(replicas int32) change {
	return func(c *verdict.Case) {
		c.Readers = append(c.Readers, autoscaler.Reader{Type: autoscaler.External, Target: 100, MaxReplicas: 10, Size: autoscaler.Size{Replicas: replicas, Ready: replicas}})
	}
}

func podsHPA(c *verdict.Case) { hpa(2)(c); c.Readers[0].Type = autoscaler.Pods }

func valueTarget(ready int32) change {
	return func(c *verdict.Case) {
		c.Readers[0].TargetType, c.Readers[0].Ready = autoscalingv2.ValueMetricType, ready
	}
}

func TestLowerBounds(t *testing.T) {
	peak := func(number float64) change { return func(c *verdict.Case) { c.RecentPeak = &number } }
	run(t, []row{
		{"one that would scale down is withheld", changes{value(437), hpa(8)}, "PartialResult: 2 of 4 targets of x are down (t0, t1), and the value is at least 430, which could scale"},
		{"one that keeps the size is served", changes{value(800), hpa(8)}, ">=800"},
		{"so is one that raises it", changes{value(2000), hpa(8)}, ">=2000"},
		{"every HPA must agree", changes{value(800), hpa(2), hpa(9)}, "PartialResult:"},
		{"with no HPA it is withheld", changes{value(1e6)}, "PartialResult:"},
		{"a Value target counts ready pods", changes{value(150), hpa(8), valueTarget(4)}, "PartialResult:"},
		{"and may raise them", changes{value(150), hpa(8), valueTarget(8)}, ">=150"},
		{"where HPAs are unknown, recent values stand in", changes{value(500), peak(400)}, ">=500"},
		{"and withhold what is below them", changes{value(300), peak(400)}, "PartialResult:"},
		{"at least 0 is an error, even at no replicas", changes{value(0), hpa(0)}, "PartialResult: 2 of 4 targets"},
		{"but any more wakes a workload", changes{value(1), hpa(0)}, ">=1"},
		{"the least of several series may be 0", changes{value(0), value(9), reduce(config.Min), hpa(8)}, "PartialResult: 2 of 4 targets of x are down (t0, t1), and the value is at least 0,"},
	}, facts(down(2, 2)))
	run(t, []row{
		{"a value that would overflow is cut down", changes{value(1e12), hpa(8), valueTarget(8)}, ">=1.07374182e+10"},
		{"but not where the controller clamps it", changes{value(1e12), hpa(8)}, "1e+12"},
	})
}

func TestCoverage(t *testing.T) {
	silent := func(s backends.Silence) change { return facts(func(samples *backends.Samples) { samples.Silent = s }) }
	fill := func(f backends.Fill) change {
		f.Accumulates, f.Usable = true, max(f.Usable, 1)
		return facts(func(s *backends.Samples) { s.Fill = &f })
	}
	coverage := func(share float64) change { return func(c *verdict.Case) { c.Definition.MinCoverage = share } }
	run(t, []row{
		{"one target of ten may be down", changes{facts(down(1, 9))}, "500"},
		{"one of nine may not", changes{facts(down(1, 8))}, ">=500"},
		{"a target weighs what it last reported", changes{facts(down(1, 19)), facts(func(s *backends.Samples) { s.Down[0].Load = 300 })}, ">=500"},
		{"or as much as the others", changes{facts(down(1, 3)), facts(func(s *backends.Samples) { s.Down[0].Load = 0 })}, ">=500"},
		{"an infinite load leaves it to their count", changes{facts(down(2, 2)), facts(func(s *backends.Samples) { s.Load = math.Inf(1) })}, ">=500"},
		{"minCoverage sets the share", changes{facts(down(2, 2)), coverage(0.5)}, "500"},
		{"and 0 accepts any", changes{facts(down(99, 1)), coverage(0)}, "500"},

		{"silent series are missed", changes{silent(backends.Silence{Series: 2, Lost: 2, Reporting: 2})}, ">=500"},
		{"unless they have been replaced", changes{silent(backends.Silence{Series: 2, Lost: 2, Replaced: 2, Reporting: 2})}, "500"},
		{"or a range has lost little of them", changes{silent(backends.Silence{Series: 2, Lost: 0.2, Reporting: 2})}, "500"},

		{"a full range is exact", changes{fill(backends.Fill{Started: true, Held: 80, Expected: 80, Full: 4})}, "500"},
		{"so is one with a sample less of some series", changes{fill(backends.Fill{Started: true, Held: 10, Expected: 12, Full: 2, Short: 2})}, "500"},
		{"one that no series began is not", changes{fill(backends.Fill{Held: 8, Expected: 8, Full: 4})}, ">=500"},
		{"nor one with too few samples", changes{fill(backends.Fill{Started: true, Held: 44, Expected: 80, Full: 2, Short: 2})}, ">=500"},
		{"unless the rate is as high as its slopes, as after a scale-up",
			changes{fill(backends.Fill{Started: true, Held: 44, Expected: 80, Full: 2, Short: 2, Slopes: &backends.Slopes{OverRange: 500, Latest: 500, OfShort: 200}})}, "500"},
		{"a short series weighs by its slope",
			changes{fill(backends.Fill{Started: true, Held: 382, Expected: 400, Full: 19, Short: 1, Slopes: &backends.Slopes{OverRange: 500, Latest: 900, OfShort: 400}})}, ">=500"},
		{"a burst in whole series is no gap",
			changes{fill(backends.Fill{Started: true, Held: 382, Expected: 400, Full: 19, Short: 1, Slopes: &backends.Slopes{OverRange: 500, Latest: 900, OfShort: 1}})}, "500"},
		{"a lull does not hide a gap that all series share",
			changes{fill(backends.Fill{Held: 16, Expected: 16, Full: 4, Slopes: &backends.Slopes{OverRange: 500, Latest: 10, Fitted: 2000}})}, ">=500"},
		{"nor does a slope that is NaN", changes{fill(backends.Fill{Held: 8, Expected: 80, Slopes: &backends.Slopes{OverRange: 500, Latest: math.NaN()}})}, ">=500"},
		{"series with too few samples for a rate are missed", changes{fill(backends.Fill{Usable: 1, Thin: 3})}, ">=500"},

		{"a few silent series pass", changes{silent(backends.Silence{Series: 1, Lost: 1, Reporting: 11})}, "500"},
		{"but they add to a target that is down", changes{silent(backends.Silence{Series: 1, Lost: 1, Reporting: 11}), facts(down(1, 11))}, ">=500"},
		{"and so does a short range", changes{fill(backends.Fill{Started: true, Held: 91, Expected: 100, Short: 1}), facts(down(1, 11))}, ">=500"},
		{"two gaps that are small even together pass", changes{silent(backends.Silence{Series: 1, Lost: 1, Reporting: 29}), facts(down(1, 29))}, "500"},
		{"the silent series of a target that is down count once",
			changes{silent(backends.Silence{Series: 1, Lost: 1, Reporting: 11}), facts(down(1, 11)), facts(func(s *backends.Samples) { s.Down[0].Silent = 1 })}, "500"},
		{"a silent series adds to the short range of another",
			changes{silent(backends.Silence{Series: 1, Lost: 1, Reporting: 11}), fill(backends.Fill{Started: true, Held: 91, Expected: 100, Short: 1})}, ">=500"},
		{"but series that are all overdue count once",
			changes{silent(backends.Silence{Series: 12, Lost: 1}), fill(backends.Fill{Started: true, Held: 91, Expected: 100, Short: 1})}, "500"},
	}, value(500), hpa(1))
}

// shape makes the query "x OP y".
func shape(op backends.Op, y backends.Samples) change {
	return func(c *verdict.Case) {
		c.Reading.Shape = backends.Node{Op: op, Args: []backends.Node{c.Reading.Shape, read(len(c.Reading.Inputs))}, Exclusive: true}
		c.Reading.Inputs = append(c.Reading.Inputs, input("y", y))
		c.Reading.Inputs[len(c.Reading.Inputs)-1].Diagnosis = &backends.Diagnosis{Cause: backends.Lapsed}
	}
}

func TestOperators(t *testing.T) {
	doubted, gone, silent := healthy(), backends.Samples{}, backends.Samples{Old: 1}
	down(2, 2)(&doubted)
	doubt := facts(down(2, 2))
	orZero := func(c *verdict.Case) {
		c.Reading.Shape = backends.Node{Op: backends.Or, Exclusive: true, Args: []backends.Node{c.Reading.Shape, {Op: backends.Constant, Zero: true}}}
	}
	lost := func(c *verdict.Case) { empty(backends.Lapsed)(c); facts(down(4, 0))(c) }
	recorded := func(source backends.Samples) change {
		return func(c *verdict.Case) {
			c.Reading.Inputs[0].Rule = new(read(1))
			c.Reading.Inputs = append(c.Reading.Inputs, input("raw", source))
			c.Reading.Inputs[1].Role = backends.InRule
		}
	}
	run(t, []row{
		{"a doubt in a term is one in the sum", changes{value(500), shape(backends.Add, doubted)}, ">=500"},
		{"and in a product", changes{value(500), shape(backends.Multiply, doubted)}, ">=500"},
		{"and in what is filtered by it", changes{value(500), shape(backends.Filter, doubted)}, ">=500"},
		{"a doubt in a dividend is a bound", changes{value(500), doubt, shape(backends.Divide, healthy())}, ">=500"},
		{"in a divisor it is an error", changes{value(500), shape(backends.Divide, doubted)}, "PartialResult: what is divided by is incomplete"},
		{"and in a subtrahend", changes{value(500), shape(backends.Subtract, doubted)}, "PartialResult: what is subtracted is incomplete"},
		{"unless both sides share it", changes{value(500), doubt, shape(backends.Divide, doubted)}, ">=500"},

		{"under or, the left side gives the value and its doubts", changes{value(500), shape(backends.Or, doubted)}, "500"},
		{"the right side does if the left is empty", changes{value(500), lost, shape(backends.Or, healthy())}, "500"},
		{"a default does not", changes{value(0), lost, orZero}, "Stale: 4 of 4 targets"},
		{"a doubted zero adds to other terms", changes{value(500), lost, orZero, shape(backends.Add, healthy())}, ">=500"},
		{"a default for what has ended is exact", changes{value(500), empty(backends.Lapsed), orZero, shape(backends.Add, healthy())}, "500"},

		{"what unless looks for may be gone", changes{value(500), shape(backends.Unless, gone)}, "500"},
		{"but not silent", changes{value(500), shape(backends.Unless, silent)}, "Stale: y has no sample"},
		{"a missing term erases a live one", changes{shape(backends.Add, gone), onEmpty, proved}, "NoData: y has no current sample but x has"},
		{"so does a missing lookup", changes{shape(backends.Join, gone), onEmpty, proved}, "NoData: y has no current sample but x has"},
		{"an idle dividend is zero whatever its divisor", changes{empty(backends.Absent), shape(backends.Divide, gone), onEmpty, proved}, "0"},

		{"a rule passes on the doubts of its inputs", changes{value(500), recorded(doubted)}, ">=500"},
		{"and their silence", changes{value(500), recorded(silent)}, ">=500"},
		{"a rule whose inputs are on another server is taken as it is", changes{value(500), recorded(gone)}, "500"},
	}, hpa(1))
}

func TestWhenToAudit(t *testing.T) {
	audited := newCase(value(400)).Reading
	for _, r := range []struct {
		name    string
		changes changes
		age     time.Duration
		want    bool
	}{
		{"a clean audit stands", changes{value(400), hpa(8)}, 59 * time.Second, false},
		{"for a minute", changes{value(400), hpa(8)}, time.Minute, true},
		{"while the value falls by 5%", changes{value(380), hpa(8)}, 0, false},
		{"and no more", changes{value(379), hpa(8)}, 0, true},
		{"none is needed while the value lowers no workload", changes{value(300), hpa(3)}, time.Hour, false},
		{"unless its samples are old", changes{value(300), hpa(3), aged(time.Hour)}, 0, true},
		{"or series have gone", changes{value(400), hpa(3), facts(func(s *backends.Samples) { s.Live-- })}, 0, true},
	} {
		t.Run(r.name, func(t *testing.T) {
			c, earlier := newCase(r.changes...), *audited
			c.Reading.Audited, earlier.AsOf = false, now.Add(-r.age)
			carried := verdict.CarryAudit(&earlier, c.Reading)
			if got := !carried || c.NeedsAudit(); got != r.want {
				t.Errorf("an audit is needed: %t", got)
			}
		})
	}
}

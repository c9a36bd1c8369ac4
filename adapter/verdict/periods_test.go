package verdict

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// gap is a minute without a datapoint.
var gap = math.Inf(-1)

var lastMinute = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// minutes makes points of values, from the minute that ended last backwards. The fourth is the newest
// settled one.
func minutes(values ...float64) (points backends.Points) {
	for i, value := range values {
		if value != gap {
			points = append(points, backends.Point{End: lastMinute.Unix() - 60*int64(i), Value: value})
		}
	}
	return points
}

func periodInput(points backends.Points) backends.Input {
	return backends.Input{Name: "Errors", Periods: &backends.InputPeriods{Metric: "Errors", Length: time.Minute, Counts: true, Points: points}}
}

// growing is the case of one count.
func growing(points backends.Points, changes ...func(*Case)) Case {
	c := Case{
		Definition: &config.Definition{MaxAge: 5 * time.Minute, Max: config.MaxValue},
		Reading: &backends.Reading{
			AsOf: lastMinute.Add(30 * time.Second), Delay: time.Minute, Audited: true, Inputs: []backends.Input{periodInput(points)},
			Periods: &backends.Periods{Length: time.Minute, Settling: 3 * time.Minute, Grows: true, Results: []backends.Timeline{{Points: points}}},
		},
	}
	for _, change := range changes {
		change(&c)
	}
	return c
}

// sized adds an HPA whose pods take 100 each.
func sized(replicas int32) func(*Case) {
	return func(c *Case) {
		c.Readers = append(c.Readers, autoscaler.Reader{Type: autoscaler.External, Target: 100, Size: autoscaler.Size{Replicas: replicas}})
	}
}

// grewBy says how much each of the newest points has grown since the fetch before.
func grewBy(added ...float64) func(*Case) {
	return func(c *Case) {
		c.Reading.Periods.Compared = true
		for i, a := range added {
			c.Reading.Periods.Results[0].Points[i].Added = a
		}
	}
}

func zeroIfRequests(points backends.Points) func(*Case) {
	return func(c *Case) {
		in := periodInput(points)
		in.Role, in.Periods.Metric = backends.InCheck, "Requests"
		c.Definition.ZeroOnEmpty, c.Reading.Periods.ZeroIf = true, &backends.PeriodProof{Input: len(c.Reading.Inputs)}
		c.Reading.Inputs = append(c.Reading.Inputs, in)
	}
}

func zeroIfKeyword(keyword string) func(*Case) {
	return func(c *Case) {
		c.Definition.ZeroOnEmpty, c.Reading.Periods.ZeroIf = true, &backends.PeriodProof{Keyword: keyword}
	}
}

func leftAt(value float64) func(*Case) {
	return func(c *Case) {
		c.Reading.Inputs[0].Periods.Last = backends.Point{End: lastMinute.Add(-24 * time.Hour).Unix(), Value: value}
	}
}

func foundToBe(cause backends.Cause) func(*Case) {
	return func(c *Case) { c.Reading.Inputs[0].Diagnosis = &backends.Diagnosis{Cause: cause} }
}

// searches makes the case that of an expression over searches with these datapoints.
func searches(all ...backends.Points) func(*Case) {
	return func(c *Case) {
		c.Reading.Periods.Searched, c.Reading.Inputs = true, nil
		for _, points := range all {
			in := periodInput(points)
			in.Diagnosis = &backends.Diagnosis{Cause: backends.Lapsed}
			c.Reading.Inputs = append(c.Reading.Inputs, in)
		}
	}
}

// members makes the case that of the sum of one search, whose series have these datapoints.
func members(counts bool, all ...backends.Points) func(*Case) {
	return func(c *Case) {
		in, sums := c.Reading.Inputs[0].Periods, make([]float64, 40)
		for i, points := range all {
			in.Members = append(in.Members, backends.Timeline{Labels: backends.Labels{{Name: "label", Value: fmt.Sprint("queue-", i)}}, Points: points})
			for _, p := range points {
				sums[(lastMinute.Unix()-p.End)/60] += p.Value
			}
		}
		in.Counts, in.Points, c.Definition.MinCoverage = counts, minutes(sums...), 0.9
		c.Reading.Periods.Searched, c.Reading.Periods.Results = true, []backends.Timeline{{Points: in.Points}}
	}
}

// runs makes points of pairs of a value and its number of minutes, from the minute that ended last backwards.
func runs(pairs ...float64) backends.Points {
	var values []float64
	for pair := range slices.Chunk(pairs, 2) {
		values = append(values, slices.Repeat(pair[:1], int(pair[1]))...)
	}
	return minutes(values...)
}

// perPod gives the case a series for each of some pods, and an HPA with a target of 100 for each.
func perPod(all ...backends.Points) func(*Case) {
	return func(c *Case) {
		c.Definition.ObjectLabel, c.Reading.Periods.Searched, c.Reading.Periods.Results = "pod", true, nil
		for i, points := range all {
			c.Reading.Periods.Results = append(c.Reading.Periods.Results, backends.Timeline{Labels: backends.Labels{{Name: "pod", Value: fmt.Sprint("web-", i)}}, Points: points})
		}
		c.Readers = []autoscaler.Reader{{Type: autoscaler.Pods, Target: 100, Size: autoscaler.Size{Replicas: 2, Ready: 2}}}
	}
}

func TestPeriods(t *testing.T) {
	busy := minutes(9, 9, 9, 9, 9, 9, 9, 9)
	const level, count = false, true
	steady, stopped := runs(300, 30), runs(gap, 5, 100, 20)
	valueTarget := func(c *Case) {
		c.Readers = []autoscaler.Reader{{Type: autoscaler.External, TargetType: "Value", Target: 100, MaxReplicas: 50, Size: autoscaler.Size{Replicas: 4, Ready: 4}}}
	}
	final := func(c *Case) { c.Reading.Periods.Grows, c.Reading.Delay = false, 3*time.Minute }
	for _, row := range []struct {
		name string
		c    Case
		// want is the values, or the reason. A lower bound has a + after it.
		want string
	}{
		{"a rise counts at once", growing(minutes(900, 400, 400, 400), sized(4)), "900"},
		{"the newest period is served while it lowers nothing", growing(minutes(400, 900, 900, 900), sized(4)), "400"},
		{"a fall waits for the highest period since the settled one", growing(minutes(100, 200, 350, 300, 900), sized(4)), "350"},
		{"a fall that has settled counts", growing(minutes(100, 100, 100, 100, 900), sized(4)), "100"},
		{"an old peak only keeps the size", growing(minutes(100, 900, 900, 900), sized(4)), "400"},
		{"under a Value target that is the target", growing(minutes(50, 900, 900, 900), valueTarget), "100"},
		{"the largest of several workloads is kept", growing(minutes(100, 900, 900, 900), sized(2), sized(6)), "600"},
		{"without an HPA the highest is served", growing(minutes(100, 900, 200, 200, 5000)), "900"},
		{"a period that has just grown is a rise", growing(minutes(300, 300, 600, 600), sized(3), grewBy(0, 0, 300)), "600"},
		{"also in several steps", growing(minutes(50, 300, 600, 600), sized(1), grewBy(0, 250, 300)), "600"},
		{"an old peak that a straggler adds to is none", growing(minutes(100, 100, 910, 900), sized(4), grewBy(0, 0, 10)), "400"},
		{"the newest period with data stands for those without", growing(minutes(gap, gap, 900, 400), sized(4)), "900"},
		{"a period that is still below min raises no error", growing(minutes(1, 400, 400, 400), sized(4), func(c *Case) { c.Definition.Min = 50 }), "400"},
		{"one that has settled there does", growing(minutes(400, 400, 400, 1), func(c *Case) { c.Definition.Min = 50 }), "OutOfRange"},
		{"a metric that has just begun may raise", growing(minutes(500), sized(4)), "500+"},
		{"but not lower", growing(minutes(100), sized(4)), "PartialResult"},
		{"and its first 0 says nothing", growing(minutes(0)), "NoData"},
		{"settling is no age", growing(minutes(400, 400, 400, 400), func(c *Case) { c.Definition.MaxAge = time.Minute }), "400"},
		{"silence is noticed without waiting for it to settle", growing(minutes(gap, gap, gap, gap, gap, gap, 400)), "Stale"},
		{"time in the cache is age", growing(minutes(400, 400, 400, 400), func(c *Case) { c.Held = 6 * time.Minute }), "Stale"},
		{"other math is served from its settled period", growing(minutes(gap, gap, gap, 300, 900), final, sized(4)), "300"},

		{"a settled gap is 0 where the zeroIf metric has the period", growing(minutes(gap, gap, gap, gap, 900), zeroIfRequests(busy), sized(4)), "0"},
		{"an unsettled gap is not", growing(minutes(gap, gap, gap, 300), zeroIfRequests(busy), sized(4)), "300"},
		{"a spike that was seen before raises no more", growing(minutes(gap, gap, 900), zeroIfRequests(busy), sized(4), grewBy()), "400"},
		{"a count that has just arrived late does", growing(minutes(gap, gap, 900), zeroIfRequests(busy), sized(4), grewBy(900)), "900"},
		{"a zeroIf metric that has only just begun proves nothing", growing(nil, foundToBe(backends.Absent), zeroIfRequests(minutes(9, 9))), "NoData"},
		{"an old count is not served while its zeroIf metric is silent", growing(minutes(gap, gap, gap, gap, 900), zeroIfRequests(nil)), "Stale"},
		{"a sibling is idle", growing(nil, foundToBe(backends.OtherValues), zeroIfRequests(busy)), "0"},
		{"and a mismatch without a proof", growing(nil, foundToBe(backends.OtherValues)), "DimensionMismatch"},
		{"a slip is not", growing(nil, foundToBe(backends.NearValue), zeroIfRequests(busy)), "DimensionMismatch"},
		{"always takes that risk", growing(nil, foundToBe(backends.NearValue), zeroIfKeyword(backends.Always)), "0"},
		{"no proof covers a mistake", growing(nil, foundToBe(backends.OtherUnit), zeroIfKeyword(backends.Always)), "UnitMismatch"},
		{"nor what has not been looked into", growing(nil, zeroIfKeyword(backends.Always)), "NoData"},
		{"lastWasZero holds after a 0", growing(nil, leftAt(0), zeroIfKeyword(backends.LastWasZero)), "0"},
		{"and not after a backlog", growing(nil, leftAt(700), zeroIfKeyword(backends.LastWasZero)), "Stale"},
		{"a queue that wakes is exact", growing(minutes(70), leftAt(0), zeroIfKeyword(backends.LastWasZero), sized(4)), "70"},

		{"each search needs data of its own", growing(busy, searches(busy, nil)), "Stale"},
		{"always does not cover one that stopped beside another", growing(busy, searches(busy, nil), zeroIfKeyword(backends.Always)), "Stale"},
		{"a zeroIf metric does", growing(busy, searches(busy, nil), zeroIfRequests(busy)), "9"},

		{"a member that stops makes a search a lower bound", growing(nil, members(level, steady, stopped), sized(2)), "300+"},
		{"which lowers no workload", growing(nil, members(level, steady, stopped), sized(4)), "PartialResult"},
		{"and says nothing if it is 0", growing(nil, members(level, runs(0, 30), stopped), sized(0)), "PartialResult"},
		{"it is missed for 15 minutes", growing(nil, members(level, steady, runs(gap, 18, 100, 10))), "PartialResult"},
		{"and no longer", growing(nil, members(level, steady, runs(gap, 19, 100, 10))), "300"},
		{"one that ended at 0 is idle", growing(nil, members(level, steady, runs(gap, 5, 0, 1, 100, 20))), "300"},
		{"a last period that was cut short does not hide one", growing(nil, members(count, steady, runs(gap, 5, 1, 1, 100, 20))), "PartialResult"},
		{"nor does a rise of the others", growing(nil, members(level, runs(400, 5, 300, 25), stopped), sized(8)), "PartialResult"},
		{"unless the rest are as many as the pods", growing(nil, members(level, runs(40, 5, 30, 25), runs(gap, 5, 10, 20)), sized(1)), "40"},
		{"which does not excuse load that is lost", growing(nil, members(level, runs(30, 30), runs(gap, 5, 10, 20)), sized(1)), "30+"},
		{"a tenth of the load may be missing", growing(nil, members(level, runs(900, 30), stopped)), "900"},
		{"small members add up", growing(nil, members(level, runs(1100, 30), stopped, runs(gap, 9, 100, 20))), "PartialResult"},
		{"a level that comes and goes is still missed", growing(nil, members(level, steady, runs(gap, 5, 100, 1, gap, 2, 100, 20))), "PartialResult"},
		{"a count with a gap is sparse", growing(nil, members(count, steady, runs(gap, 5, 100, 12, gap, 1, 100, 9))), "300"},
		{"a short burst is too", growing(nil, members(count, steady, runs(gap, 5, 100, 9))), "300"},
		{"a new member replaces one", growing(nil, members(level, steady, stopped, runs(100, 6))), "400"},
		{"but only with as much load", growing(nil, members(level, steady, stopped, runs(1, 6))), "PartialResult"},
		{"one new member does not replace three", growing(nil, members(level, stopped, stopped, stopped, runs(100, 5))), "PartialResult"},
		{"unless it has their load", growing(nil, members(level, stopped, stopped, stopped, runs(300, 5))), "300"},
		{"three do, although the load has fallen", growing(nil, members(level, stopped, stopped, stopped, runs(50, 5), runs(50, 5), runs(50, 5))), "150"},
		{"a zeroIf metric proves a member idle", growing(nil, members(count, steady, stopped), zeroIfRequests(busy)), "300"},
		{"but not while it is silent itself", growing(nil, members(count, steady, stopped), zeroIfRequests(nil)), "PartialResult"},

		{"pods rise at once", growing(busy, perPod(minutes(300, 50, 50, 50), minutes(100, 50, 50, 50))), "300 100"},
		{"their old peaks keep the mean at the target", growing(busy, perPod(minutes(10, 300, 300, 300), minutes(10, 100, 100, 100))), "150 50"},
		{"a new pod is left out of a fall", growing(busy, perPod(minutes(50, 50, 50, 50), minutes(10))), "50"},
	} {
		t.Run(row.name, func(t *testing.T) {
			v := row.c.Judge()
			var got []string
			for _, value := range v.Values {
				if got = append(got, fmt.Sprint(value.Number)); value.AtLeast() {
					got[len(got)-1] += "+"
				}
			}
			if v.Err != nil {
				got = append(got, string(v.Err.Reason))
			}
			if strings.Join(got, " ") != row.want {
				t.Errorf("got %v (%v), want %s", got, v.Err, row.want)
			}
		})
	}
}

package verdict_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// now is the backend's present, which has nothing to do with this machine's.
var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// A change turns a healthy, ordinary case into the one that a row is about.
type change func(*verdict.Case)

type changes = []change

// row is a case and its verdict: the values, with ">=" before a lower bound, or the start of an error.
type row struct {
	name    string
	changes changes
	want    string
}

// newCase starts from an audited reading of one healthy input, x, with no series in its result.
func newCase(changes ...change) verdict.Case {
	c := verdict.Case{
		Definition: &config.Definition{Max: config.MaxValue, MaxAge: 2 * time.Minute, MinCoverage: 0.9},
		Reading:    &backends.Reading{AsOf: now, Audited: true, Shape: read(0), Inputs: []backends.Input{input("x", healthy())}},
	}
	for _, apply := range changes {
		apply(&c)
	}
	return c
}

func healthy() backends.Samples {
	return backends.Samples{Newest: now.Add(-10 * time.Second), Live: 4, Audit: backends.Audit{Targets: 4, Load: 400, Silent: backends.Silence{Reporting: 4}}}
}

func input(name string, samples backends.Samples) backends.Input {
	return backends.Input{Name: name, Samples: map[string]backends.Samples{"": samples}}
}

func read(index int) backends.Node { return backends.Node{Op: backends.Select, Input: index} }

// facts edits the samples of x.
func facts(edit func(*backends.Samples)) change {
	return func(c *verdict.Case) {
		samples := c.Reading.Inputs[0].Samples[""]
		edit(&samples)
		c.Reading.Inputs[0].Samples[""] = samples
	}
}

func aged(age time.Duration) change {
	return facts(func(s *backends.Samples) { s.Newest = now.Add(-age) })
}

// empty leaves x without series, and gives it a diagnosis.
func empty(cause backends.Cause) change {
	return func(c *verdict.Case) {
		c.Reading.Inputs[0] = backends.Input{Name: "x", Samples: map[string]backends.Samples{}, Diagnosis: &backends.Diagnosis{Cause: cause, Seen: "seen", Fix: "fix"}}
	}
}

func series(pod string, value float64) change {
	return func(c *verdict.Case) {
		labels := backends.Labels{{Name: "job", Value: "shop"}}
		if pod != "" {
			labels = append(labels, backends.Label{Name: "pod", Value: pod})
		}
		c.Reading.Series = append(c.Reading.Series, backends.Series{Labels: labels, Value: value})
	}
}

func value(number float64) change { return series("", number) }

func reduce(how config.Reduce) change { return func(c *verdict.Case) { c.Definition.Reduce = how } }

func between(least, most float64) change {
	return func(c *verdict.Case) { c.Definition.Min, c.Definition.Max = least, most }
}

func held(d time.Duration) change { return func(c *verdict.Case) { c.Held = d } }

func onEmpty(c *verdict.Case) { c.Definition.ZeroOnEmpty = true }
func onNaN(c *verdict.Case)   { c.Definition.ZeroOnNaN = true }

// proved adds a zeroIf that holds by a sample of a minute ago.
func proved(c *verdict.Case) {
	up := input("up", backends.Samples{Newest: now.Add(-time.Minute), Live: 1})
	up.Role = backends.InCheck
	c.Reading.ZeroIf = &backends.Check{Text: "up == 1", Returned: true, Shape: read(len(c.Reading.Inputs))}
	c.Reading.Inputs = append(c.Reading.Inputs, up)
}

func refuted(c *verdict.Case) { proved(c); c.Reading.ZeroIf.Returned = false }

func run(t *testing.T, rows []row, common ...change) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			v := newCase(append(common[:len(common):len(common)], r.changes...)...).Judge()
			var texts []string
			for _, value := range v.Values {
				number := fmt.Sprint(value.Number)
				if value.AtLeast() {
					number = ">=" + number
				}
				texts = append(texts, strings.TrimSpace(value.Object+" "+number))
			}
			got := strings.Join(texts, ", ")
			if v.Err != nil && (got != "" || !strings.Contains(r.want, ":") || !strings.HasPrefix(v.Err.Error(), r.want)) || v.Err == nil && got != r.want {
				t.Errorf("got %q, %v; want %s", got, v.Err, r.want)
			}
		})
	}
}

func TestNumbers(t *testing.T) {
	two := func(c *verdict.Case) { series("a", 1)(c); series("b", 4)(c) }
	run(t, []row{
		{"a fresh number is served", changes{value(0.25)}, "0.25"},
		{"a real zero needs no proof", changes{value(0)}, "0"},
		{"a sample of exactly maxAge is fresh", changes{value(5), aged(2 * time.Minute)}, "5"},
		{"a sample from the future is fresh", changes{value(5), aged(-time.Second)}, "5"},
		{"an older one is stale", changes{value(5), aged(121 * time.Second)}, "Stale: x has no sample within maxAge (2m), and was last seen at 2030-01-01T11:57:59Z"},
		{"time in the cache counts", changes{value(5), aged(time.Minute), held(61 * time.Second)}, "Stale:"},
		{"a series that must have its own time is stale without one", changes{value(5), func(c *verdict.Case) { c.Reading.Shape = backends.Node{} }}, "Stale:"},

		{"NaN is no number", changes{value(math.NaN())}, "NotANumber: the value is NaN"},
		{"nor is infinity, even with onNaN", changes{value(math.Inf(1)), onNaN, proved}, "NotANumber: the value is +Inf"},
		{"nor is a histogram", changes{value(0), func(c *verdict.Case) { c.Reading.Series[0].Histogram = true }}, "NotANumber: the value is a histogram"},
		{"a proved NaN is zero", changes{value(math.NaN()), onNaN, proved}, "0"},
		{"onEmpty does not cover NaN", changes{value(math.NaN()), onEmpty, proved}, "NotANumber:"},
		{"an unproved NaN says so", changes{value(math.NaN()), onNaN, refuted}, "NotANumber: the value is NaN, and the zeroIf proof failed: up == 1 returned nothing"},
		{"an old NaN is stale, proof or not", changes{value(math.NaN()), aged(time.Hour), onNaN, proved}, "Stale:"},

		{"negative is refused", changes{value(-1e-12)}, "OutOfRange: the value is negative, which would send an HPA to its maxReplicas; if that is expected, clamp it in the query, as with clamp_min"},
		{"what overflows the HPA is refused", changes{value(9.3e15)}, "OutOfRange: the value is above 9.2e+15"},
		{"the bounds are inclusive", changes{two, reduce(config.Max), between(1, 4)}, "4"},
		{"below min", changes{value(0.5), between(1, 4)}, "OutOfRange: the value is below min (1)"},
		{"one series out of range fails the sum", changes{two, reduce(config.Sum), between(2, 9)}, `OutOfRange: the value of {job="shop", pod="a"} is below min`},
		{"so does the total", changes{two, reduce(config.Sum), between(0, 4)}, "OutOfRange: the total is above max (4)"},
		{"also when the HPA does the adding", changes{two, reduce(config.Each), between(0, 4)}, "OutOfRange: the total"},

		{"several series need reduce", changes{two}, "AmbiguousSeries: the result has several series, which differ in pod;"},
		{"sum", changes{two, reduce(config.Sum)}, "5"},
		{"min", changes{two, reduce(config.Min)}, "1"},
		{"avg", changes{two, reduce(config.Avg)}, "2.5"},
		{"each", changes{two, reduce(config.Each)}, "1, 4"},
		{"a mean does not vanish", changes{series("a", 5e-324), series("b", 0), series("c", 0), reduce(config.Avg)}, "5e-324"},
		{"max does not hide a NaN", changes{two, series("c", math.NaN()), reduce(config.Max)}, "NotANumber:"},
	})
}

func TestZero(t *testing.T) {
	run(t, []row{
		{"empty is an error that names the remedy", changes{empty(backends.Absent)}, "NoData: seen; fix (if it is empty while idle, set onEmpty: zero with a zeroIf"},
		{"proved empty is zero", changes{empty(backends.Absent), onEmpty, proved}, "0"},
		{"so is an input that had data earlier", changes{empty(backends.Lapsed), onEmpty, proved}, "0"},
		{"a proof alone is not consent", changes{empty(backends.Absent), onNaN, proved}, "NoData:"},
		{"a failed proof leaves the error", changes{empty(backends.Absent), onEmpty, refuted}, "NoData: seen, and the zeroIf proof failed: up == 1 returned nothing; fix"},
		{"a proof ages in the cache", changes{empty(backends.Absent), onEmpty, proved, held(61 * time.Second)}, "NoData: seen, and the zeroIf proof failed: up has no sample within maxAge"},
		{"a proved zero is held to min", changes{empty(backends.Absent), onEmpty, proved, between(1, 4)}, "OutOfRange:"},
	})
	run(t, []row{
		{"no diagnosis, no zero", changes{empty(0), func(c *verdict.Case) { c.Reading.Inputs[0].Diagnosis = nil }}, "NoData: x matches nothing, and it is not yet known why"},
		{"a failed diagnosis", changes{empty(backends.Undiagnosed)}, "NoData: seen; fix"},
		{"a repair", changes{empty(backends.OtherName)}, "NoData: seen; fix"},
		{"other labels", changes{empty(backends.OtherDimensions)}, "DimensionMismatch: seen; fix"},
		{"another unit", changes{empty(backends.OtherUnit)}, "UnitMismatch: seen; fix"},
		{"a partial reply", changes{empty(backends.Absent), func(c *verdict.Case) { c.Reading.Partial = "seen" }}, "PartialResult: seen"},
		{"a failed guard", changes{empty(backends.Absent), func(c *verdict.Case) { c.Reading.ValidIf = &backends.Check{} }}, "GuardFailed:"},
		{"a target that is down", changes{empty(backends.Lapsed), facts(down(1, 0))}, "Stale: 1 of 1 targets of x are down"},
		{"a gauge that has just ended", changes{empty(backends.Lapsed), facts(func(s *backends.Samples) { s.JustEnded = 1 })}, "NoData: a series of x has just ended"},
		{"a gauge that went silent above 0", changes{empty(backends.Lapsed), facts(func(s *backends.Samples) { s.Silent.Gauges = 1 })}, "Stale:"},
		{"but not one that went silent at 0", changes{empty(backends.Lapsed), facts(func(s *backends.Samples) { s.Silent.Series = 1 })}, "0"},
	}, onEmpty, proved)
}

func TestObjects(t *testing.T) {
	pods := func(c *verdict.Case) { c.Definition.ObjectLabel, c.Objects = "pod", []string{"a", "b"} }
	// b gives pod b samples of its own.
	b := func(edit func(*backends.Samples)) change {
		return func(c *verdict.Case) {
			own := healthy()
			edit(&own)
			c.Reading.Inputs[0].PerObject, c.Reading.Inputs[0].Samples = true, map[string]backends.Samples{"a": healthy(), "b": own}
		}
	}
	stopped := b(func(s *backends.Samples) { s.Live, s.Old, s.Silent.Load = 0, 1, 5 })
	run(t, []row{
		{"each object gets its value", changes{series("a", 1), series("b", 2)}, "a 1, b 2"},
		{"other objects are ignored", changes{series("a", 1), series("gone", 1000), series("odd", math.NaN())}, "a 1"},
		{"a stale object is left out", changes{series("a", 1), series("b", 2), stopped}, "a 1"},
		{"so is a NaN", changes{series("a", 1), series("b", math.NaN())}, "a 1"},
		{"so is one out of range", changes{series("a", 1), series("b", -2)}, "a 1"},
		{"reduce works per object", changes{series("a", 1), series("a", 2), series("b", 5), reduce(config.Sum)}, "a 3, b 5"},
		{"without it, the query is at fault", changes{series("a", 1), series("a", 2), series("b", 5)}, "AmbiguousSeries:"},
		{"a general proof covers every object", changes{series("a", 1), onEmpty, proved}, "a 1, b 0"},
		{"a labelled proof covers its own", changes{empty(backends.Absent), onEmpty, proved, func(c *verdict.Case) { c.Reading.ZeroIf.Objects = map[string]bool{"b": true} }}, "b 0"},
		{"no proof covers a silent object", changes{series("a", 1), stopped, onEmpty, proved}, "a 1"},
		{"a sum that overflows the HPA is refused", changes{series("a", 5e15), series("b", 5e15)}, "OutOfRange: the sum over all objects is above 9.2e+15"},
		{"but max is for each object", changes{series("a", 3), series("b", 3), between(0, 4)}, "a 3, b 3"},
		{"none left is an error", changes{series("other", 1)}, "NoData: no selected object has a usable value: for a, the result has series, but none with this pod"},
		{"which tells the most specific cause", changes{series("other", 1), stopped}, "Stale: no selected object has a usable value: for b, x has no sample"},
		{"a result without the label is never zero", changes{value(1), onEmpty, proved}, "DimensionMismatch: the result lacks the label pod, which names each object: it has only job"},
		{"a reading that names no object is no object's zero", changes{empty(backends.Absent), onEmpty, proved, func(c *verdict.Case) { c.Objects = nil }}, "NoData: the result is empty, so it names no object"},

		{"a doubted pod is left out", changes{series("a", 90), series("b", 50), b(down(2, 2)), podsHPA}, "a 90"},
		{"unless the mean is above the target", changes{series("a", 160), series("b", 50), b(down(2, 2)), podsHPA}, "a 160, b >=50"},
		{"with none left, the bound is withheld", changes{series("a", 50), series("b", 50), facts(down(2, 2)), podsHPA}, "PartialResult: 2 of 4 targets"},
	}, pods)
}

func TestTimeIsThatOfTheInputThatLagsMost(t *testing.T) {
	c := newCase(value(1), aged(100*time.Second), held(5*time.Second), shape(backends.Add, healthy()))
	if v := c.Judge(); v.Err != nil || !v.Values[0].Time.Equal(now.Add(-100*time.Second)) {
		t.Errorf("got %+v", v)
	}
	if got := c.FreshFor(); got != 15*time.Second {
		t.Errorf("fresh for %v, want 15s", got)
	}
}

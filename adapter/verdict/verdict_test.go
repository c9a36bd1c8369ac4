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

func trial(changes ...change) verdict.Case {
	c := verdict.Case{
		Definition: &config.Definition{Max: config.MaxValue, MaxAge: 2 * time.Minute, ObjectLabel: "pod"},
		Reading:    backends.Reading{AsOf: now},
	}
	for _, apply := range changes {
		apply(&c)
	}
	return c
}

func aged(pod string, value float64, age time.Duration) change {
	return func(c *verdict.Case) {
		labels := backends.Labels{{Name: "job", Value: "shop"}}
		if pod != "" {
			labels = append(labels, backends.Label{Name: "pod", Value: pod})
		}
		c.Reading.Series = append(c.Reading.Series, backends.Series{Labels: labels, Value: value, Time: now.Add(-age)})
	}
}

func series(pod string, value float64) change { return aged(pod, value, 10*time.Second) }

func finding(cause backends.Cause) change {
	return func(c *verdict.Case) { c.Reading.Finding = &backends.Finding{Cause: cause, Seen: "seen", Fix: "fix"} }
}

func reduce(how config.Reduce) change { return func(c *verdict.Case) { c.Definition.Reduce = how } }

func between(least, most float64) change {
	return func(c *verdict.Case) { c.Definition.Min, c.Definition.Max = least, most }
}

func held(d time.Duration) change { return func(c *verdict.Case) { c.Held = d } }

func onEmpty(c *verdict.Case) { c.Definition.ZeroOnEmpty = true }
func onNaN(c *verdict.Case)   { c.Definition.ZeroOnNaN = true }
func proved(c *verdict.Case) {
	c.Reading.Proof = &backends.Proof{Holds: true, Time: now.Add(-time.Minute)}
}
func refuted(c *verdict.Case) { c.Reading.Proof = &backends.Proof{Seen: "up is gone"} }

func provedFor(pod string) change {
	return func(c *verdict.Case) {
		c.Reading.Proof = &backends.Proof{Holds: true, Time: now, Objects: map[string]time.Time{pod: now}}
	}
}

// check compares with the values, or with the start of an error.
func check(t *testing.T, values []verdict.Value, err *backends.Error, want string) {
	t.Helper()
	var texts []string
	for _, v := range values {
		texts = append(texts, strings.TrimPrefix(fmt.Sprintf("%s=%v", v.Object, v.Number), "="))
	}
	got := strings.Join(texts, " ")
	if err != nil && (got != "" || !strings.Contains(want, ":") || !strings.HasPrefix(err.Error(), want)) || err == nil && got != want {
		t.Errorf("got %q, %v; want %s", got, err, want)
	}
}

func TestWhole(t *testing.T) {
	type changes = []change
	two := func(c *verdict.Case) { series("a", 1)(c); series("b", 4)(c) }
	for _, row := range []struct {
		name    string
		changes changes
		want    string
	}{
		{"a fresh number is served", changes{series("", 0.25)}, "0.25"},
		{"a real zero needs no proof", changes{series("", 0)}, "0"},
		{"a sample of exactly maxAge is fresh", changes{aged("", 5, 2*time.Minute)}, "5"},
		{"a sample from the future is fresh", changes{aged("", 5, -time.Second)}, "5"},
		{"an older one is stale", changes{aged("", 5, 121*time.Second)}, "Stale: the value rests on a sample from 2030-01-01T11:57:59Z, older than maxAge (2m)"},
		{"time in the cache counts", changes{aged("", 5, time.Minute), held(61 * time.Second)}, "Stale:"},
		{"a sample without a time is stale", changes{series("", 5), func(c *verdict.Case) { c.Reading.Series[0].Time = time.Time{} }}, "Stale:"},

		{"NaN is no number", changes{series("", math.NaN())}, "NotANumber: the value is NaN"},
		{"nor is infinity, even with onNaN", changes{series("", math.Inf(1)), onNaN, proved}, "NotANumber: the value is +Inf"},
		{"nor is a histogram", changes{series("", 0), func(c *verdict.Case) { c.Reading.Series[0].Histogram = true }}, "NotANumber: the value is a histogram"},
		{"a proved NaN is zero", changes{series("", math.NaN()), onNaN, proved}, "0"},
		{"onEmpty does not cover NaN", changes{series("", math.NaN()), onEmpty, proved}, "NotANumber:"},
		{"an unproved NaN says so", changes{series("", math.NaN()), onNaN, refuted}, "NotANumber: the value is NaN, and the zeroIf proof failed: up is gone"},
		{"an old NaN is stale, proof or not", changes{aged("", math.NaN(), time.Hour), onNaN, proved}, "Stale:"},

		{"negative is refused", changes{series("", -1e-12)}, "OutOfRange: the value is negative, which would send an HPA to its maxReplicas; if that is expected, clamp it in the query, as with clamp_min"},
		{"what overflows the HPA is refused", changes{series("", 9.3e15)}, "OutOfRange: the value is above 9.2e+15"},
		{"the bounds are inclusive", changes{series("a", 1), series("b", 4), reduce(config.Max), between(1, 4)}, "4"},
		{"below min", changes{series("", 0.5), between(1, 4)}, "OutOfRange: the value is below min (1)"},
		{"one series out of range fails the sum", changes{two, reduce(config.Sum), between(2, 9)}, `OutOfRange: the value of {job="shop", pod="a"} is below min`},
		{"so does the total", changes{two, reduce(config.Sum), between(0, 4)}, "OutOfRange: the total is above max (4)"},
		{"also when the HPA does the adding", changes{two, reduce(config.Each), between(0, 4)}, "OutOfRange: the total"},

		{"several series need reduce", changes{two}, "AmbiguousSeries: the result has several series, which differ in pod;"},
		{"sum", changes{two, reduce(config.Sum)}, "5"},
		{"min", changes{two, reduce(config.Min)}, "1"},
		{"avg", changes{two, reduce(config.Avg)}, "2.5"},
		{"each", changes{two, reduce(config.Each)}, "1 4"},
		{"a mean does not vanish", changes{series("a", 5e-324), series("b", 0), series("c", 0), reduce(config.Avg)}, "5e-324"},
		{"max does not hide a NaN", changes{two, series("c", math.NaN()), reduce(config.Max)}, "NotANumber:"},

		{"empty is an error that names the remedy", changes{finding(backends.Absent)}, "NoData: seen; fix (if it is empty while idle, set onEmpty: zero with a zeroIf"},
		{"empty without a diagnosis is never zero", changes{onEmpty, proved}, "NoData:"},
		{"proved empty is zero", changes{finding(backends.Absent), onEmpty, proved}, "0"},
		{"so is proved silence", changes{finding(backends.Lapsed), onEmpty, proved}, "0"},
		{"a proof alone is not consent", changes{finding(backends.Absent), onNaN, proved}, "NoData:"},
		{"a failed proof leaves the error", changes{finding(backends.Lapsed), onEmpty, refuted}, "Stale: seen, and the zeroIf proof failed: up is gone; fix"},
		{"a proof ages in the cache", changes{finding(backends.Absent), onEmpty, proved, held(61 * time.Second)}, "NoData: seen, and the zeroIf proof failed: its samples are older"},
		{"a proved zero is held to min", changes{finding(backends.Absent), onEmpty, proved, between(1, 4)}, "OutOfRange:"},
	} {
		t.Run(row.name, func(t *testing.T) {
			values, err := trial(row.changes...).Whole()
			check(t, values, err, row.want)
		})
	}
}

func TestNoProofCoversAMistake(t *testing.T) {
	for cause, want := range map[backends.Cause]backends.Reason{
		backends.Undiagnosed: backends.NoData, backends.TooFewSamples: backends.NoData, backends.OtherName: backends.NoData,
		backends.Quiet: backends.Stale, backends.OtherDimensions: backends.DimensionMismatch, backends.OtherUnit: backends.UnitMismatch,
		backends.Incomplete: backends.PartialResult, backends.Unguarded: backends.GuardFailed, backends.NotNumeric: backends.NotANumber,
	} {
		for _, c := range []verdict.Case{trial(finding(cause), onEmpty, proved), trial(finding(cause), onEmpty, proved, series("a", 1))} {
			values, err := c.Whole()
			check(t, values, err, string(want)+": seen; fix")
			values, _, err = c.Objects([]string{"a"})
			check(t, values, err, string(want)+": seen; fix")
		}
	}
}

func TestObjects(t *testing.T) {
	type changes = []change
	quiet := func(c *verdict.Case) {
		c.Reading.ByObject = map[string]backends.Finding{"b": {Cause: backends.Quiet, Seen: "it stopped", Fix: "fix"}}
	}
	for _, row := range []struct {
		name    string
		changes changes
		want    string
	}{
		{"each object gets its value", changes{series("a", 1), series("b", 2)}, "a=1 b=2"},
		{"other objects are ignored", changes{series("a", 1), series("gone", 1000), series("odd", math.NaN())}, "a=1"},
		{"a stale object is left out", changes{series("a", 1), aged("b", 2, time.Hour)}, "a=1"},
		{"so is a NaN", changes{series("a", 1), series("b", math.NaN())}, "a=1"},
		{"so is one out of range", changes{series("a", 1), series("b", -2)}, "a=1"},
		{"reduce works per object", changes{series("a", 1), series("a", 2), series("b", 5), reduce(config.Sum)}, "a=3 b=5"},
		{"without it, the query is at fault", changes{series("a", 1), series("a", 2), series("b", 5)}, "AmbiguousSeries:"},
		{"a general proof covers every object", changes{series("a", 1), onEmpty, proved}, "a=1 b=0"},
		{"a labelled proof covers its own", changes{finding(backends.Absent), onEmpty, provedFor("b")}, "b=0"},
		{"no proof covers a quiet object", changes{series("a", 1), quiet, onEmpty, proved}, "a=1"},
		{"a sum that overflows the HPA is refused", changes{series("a", 5e15), series("b", 5e15)}, "OutOfRange: the sum over all objects is above 9.2e+15"},
		{"but max is for each object", changes{series("a", 3), series("b", 3), between(0, 4)}, "a=3 b=3"},
		{"none left is an error", changes{series("other", 1)}, "NoData: no selected object has a usable value: for a, the result has series, but none with this pod"},
		{"which tells the most specific cause", changes{series("other", 1), quiet}, "Stale: no selected object has a usable value: for b, it stopped"},
		{"a result without the label is never zero", changes{series("", 1), onEmpty, proved}, "DimensionMismatch: the result lacks the label pod, which names each object: it has only job"},
	} {
		t.Run(row.name, func(t *testing.T) {
			values, omitted, err := trial(row.changes...).Objects([]string{"a", "b"})
			check(t, values, err, row.want)
			if err == nil && len(values)+len(omitted) != 2 {
				t.Errorf("%d values and %d omissions for 2 objects", len(values), len(omitted))
			}
		})
	}
}

func TestTimeIsTheOldestSample(t *testing.T) {
	c := trial(aged("a", 1, time.Second), aged("b", 1, 100*time.Second), reduce(config.Sum), held(5*time.Second))
	values, err := c.Whole()
	if err != nil || !values[0].Time.Equal(now.Add(-100*time.Second)) {
		t.Errorf("got %v, %v", values, err)
	}
	if got := c.FreshFor(); got != 15*time.Second {
		t.Errorf("fresh for %v, want 15s", got)
	}
}

// Package scenario states the rules of age and of zero as cases that every Prometheus-compatible
// server must pass, judged by the adapter's own verdict.
package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/value"

	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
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
	// ZeroIf also sets onEmpty: zero and onNaN: zero.
	ZeroIf string
	MaxAge time.Duration
	// Pods makes it a metric per pod, asked for these.
	Pods []string
	// Team makes it a team's metric, confined by the label namespace.
	Team bool

	// Want is a number, a reason, or for Pods one of those for each, as in "a=1 b=Stale".
	Want string
	// Says is in the message or the warnings, and Hides is in neither.
	Says, Hides string
	// Age is that of the sample behind a number, if it is not zero. LaterAge is that only from the
	// second poll on.
	Age, LaterAge time.Duration
	// Diagnosed is true if the first fetch may take more than one call.
	Diagnosed bool
}

// Series is a gauge or a counter, sampled over a span.
type Series struct {
	Name             string
	Start, PerSecond float64
	Span             promtest.Span
	// Marked is true if a stale marker follows the last sample.
	Marked bool
}

// Samples lists the series' samples, oldest first.
func (s Series) Samples() []promtest.Sample {
	ages := s.Span.Ages()
	var samples []promtest.Sample
	for _, age := range ages {
		samples = append(samples, promtest.Sample{Age: age, Value: s.Start + s.PerSecond*(ages[0]-age).Seconds()})
	}
	if s.Marked {
		samples = append(samples, promtest.Sample{Age: s.Span.To - promtest.Interval, Value: math.Float64frombits(value.StaleNaN)})
	}
	return samples
}

// All returns every case, with its prefix in place.
func All() []Case {
	all := slices.Concat(ageCases(), zeroCases(), operandCases(), diagnosisCases(), podCases(), teamCases())
	for i := range all {
		c := &all[i]
		texts := []*string{&c.Query, &c.ValidIf, &c.ZeroIf, &c.Says, &c.Hides}
		for j := range c.Data {
			texts = append(texts, &c.Data[j].Name)
		}
		for _, text := range texts {
			*text = strings.ReplaceAll(*text, "§", fmt.Sprintf("c%03d_", i))
		}
	}
	return all
}

// Resolve compiles the case's metric and resolves it.
func (c Case) Resolve(tb testing.TB) backends.Query {
	tb.Helper()
	opts := backends.Options{MaxAge: c.MaxAge}
	if c.Pods != nil {
		opts.ObjectLabel = "pod"
	}
	if c.Team {
		opts.Tenant = &backends.Tenant{Namespace: Namespace, Label: "namespace"}
	}
	template, flaws := prometheus.Compile(prometheus.Spec{Query: c.Query, ValidIf: c.ValidIf}, c.ZeroIf, opts)
	if len(flaws) > 0 {
		tb.Fatalf("compiling %s: %v", c.Query, flaws)
	}
	query, err := template.Resolve(backends.Request{Namespace: Namespace})
	if err != nil {
		tb.Fatal(err)
	}
	return query
}

// Outcome is the adapter's answer to a case.
type Outcome struct {
	// Answer has the form of Case.Want.
	Answer string
	// Said is every message and warning.
	Said    string
	Time    time.Time
	Reading backends.Reading
}

// Ask fetches the case's metric and judges it.
func (c Case) Ask(tb testing.TB, backend backends.Backend) Outcome {
	tb.Helper()
	reading, err := backend.Fetch(tb.Context(), c.Resolve(tb), backends.FetchOptions{})
	if err != nil {
		return Outcome{Answer: string(backends.AsError(err).Reason), Said: err.Error()}
	}
	judged := verdict.Case{Reading: reading, Definition: &config.Definition{
		Max: config.MaxValue, MaxAge: cmp.Or(c.MaxAge, 2*time.Minute), ZeroOnEmpty: c.ZeroIf != "", ZeroOnNaN: c.ZeroIf != "",
	}}
	var values []verdict.Value
	var omissions []verdict.Omission
	var failure *backends.Error
	if c.Pods == nil {
		values, failure = judged.Whole()
	} else {
		judged.Definition.ObjectLabel = "pod"
		values, omissions, failure = judged.Objects(c.Pods)
	}
	outcome := Outcome{Said: strings.Join(reading.Warnings, "\n"), Reading: reading}
	if failure != nil {
		outcome.Answer, outcome.Said = string(failure.Reason), outcome.Said+failure.Error()
		return outcome
	}

	answers := map[string]string{}
	for _, v := range values {
		answers[v.Object], outcome.Time = fmt.Sprintf("%.4g", v.Number), v.Time
	}
	for _, o := range omissions {
		answers[o.Object], outcome.Said = string(o.Err.Reason), outcome.Said+o.Err.Error()
	}
	var parts []string
	for _, object := range slices.Sorted(maps.Keys(answers)) {
		parts = append(parts, strings.TrimPrefix(object+"="+answers[object], "="))
	}
	outcome.Answer = strings.Join(parts, " ")
	return outcome
}

// Check asks twice, since a second poll must cost one call and say the same. The data's ages count
// from written, and calls counts the server's.
func (c Case) Check(t *testing.T, backend backends.Backend, written time.Time, calls func() int) {
	t.Helper()
	before := calls()
	got := c.Ask(t, backend)
	if got.Answer != c.Want || !strings.Contains(got.Said, c.Says) || (c.Hides != "" && strings.Contains(got.Said, c.Hides)) {
		t.Fatalf("got %s, want %s, saying %q and not %q\nsaid: %s\nsent: %s", got.Answer, c.Want, c.Says, c.Hides, got.Said, got.Reading.Sent)
	}
	if want := written.Add(-c.Age); c.Age != 0 && got.Time.Sub(want).Abs() > time.Millisecond {
		t.Errorf("the sample's time is %v, want %v", got.Time, want)
	}
	if n := calls() - before; n != 1 && !c.Diagnosed {
		t.Errorf("the first fetch took %d calls, want 1", n)
	}
	before = calls()
	again := c.Ask(t, backend)
	if age := cmp.Or(c.LaterAge, c.Age); age != 0 && again.Time.Sub(written.Add(-age)).Abs() > time.Millisecond {
		t.Errorf("on the second fetch the sample's time is %v, want %v", again.Time, written.Add(-age))
	}
	if again.Answer != got.Answer || again.Said != got.Said {
		t.Errorf("the second fetch gave %s (%s), the first %s (%s)", again.Answer, again.Said, got.Answer, got.Said)
	}
	if n := calls() - before; n != 1 {
		t.Errorf("the second fetch took %d calls, want 1", n)
	}
}

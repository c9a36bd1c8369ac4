package verdict_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
)

// randomChoices gives the same at each call.
func randomChoices(n int) [][]byte {
	const each = 200
	all := make([]byte, n*each)
	_, _ = rand.NewChaCha8([32]byte{}).Read(all)
	return slices.Collect(slices.Chunk(all, each))
}

func FuzzJudge(f *testing.F) {
	f.Add([]byte{})
	for _, seed := range randomChoices(30) {
		f.Add(seed)
	}
	f.Fuzz(checkJudge)
}

// As seeds, so many cases would use up a short run of the fuzzer.
func TestJudgeOnRandomCases(t *testing.T) {
	for _, data := range randomChoices(2000) {
		if checkJudge(t, data); t.Failed() {
			t.Fatalf("the choices were %x", data)
		}
	}
}

func checkJudge(t *testing.T, data []byte) {
	build := func() verdict.Case { return new(choices(data)).judgedCase() }
	c := build()
	v := c.Judge()
	checkValues(t, c, v)
	checkMessages(t, v)

	// The engine asks these of the same reading, which all its polls share.
	c.NeedsAudit()
	c.Doubted()
	c.ToDiagnose()
	if c.FreshFor() < 0 {
		t.Errorf("the reading is fresh for %s", c.FreshFor())
	}
	for _, again := range []verdict.Verdict{c.Judge(), build().Judge()} {
		if !reflect.DeepEqual(v, again) {
			t.Errorf("the verdict was %+v, and then %+v", v, again)
		}
	}
	checkMoreDoubt(t, build, v)
}

// checkMoreDoubt requires that no further doubt makes a value exact which was not.
func checkMoreDoubt(t *testing.T, build func() verdict.Case, v verdict.Verdict) {
	t.Helper()
	c := build()
	// One object can spoil the answer for all, until a doubt leaves it out.
	if c.Definition.ObjectLabel != "" && v.Err != nil && (v.Err.Reason == backends.AmbiguousSeries || v.Err.Reason == backends.OutOfRange) {
		return
	}
	// A divisor's or a subtrahend's doubt is no error once the other side shares it, and may then not matter.
	if strings.Contains(fmt.Sprint(v.Err, v.Omitted), " is incomplete: ") {
		return
	}
	for i, in := range c.Reading.Inputs {
		// Checks are not audited. And a series that has just stopped would show that a suspected selector is spelt right.
		suspected := in.Diagnosis != nil && in.Diagnosis.Cause != backends.Absent && in.Diagnosis.Cause != backends.Lapsed
		if in.Role == backends.InCheck || suspected || (in.Diagnosis == nil && in.For("a").Live+in.For("b").Live == 0) {
			continue
		}
		for name, worsen := range moreDoubt {
			worse := build()
			for object, s := range worse.Reading.Inputs[i].Samples {
				// Gaps that add up make one doubt. A larger gap changes its kind, which an operator may pass over.
				if len(c.Reading.Inputs) == 1 || len(s.Down)+s.Silent.Series == 0 {
					worsen(&s)
				}
				worse.Reading.Inputs[i].Samples[object] = s
			}
			for _, object := range exactObjects(worse.Judge()) {
				if !slices.Contains(exactObjects(v), object) {
					t.Errorf("%q becomes exact once input %d has %s; the verdict was %+v", object, i, name, v)
				}
			}
		}
	}
}

var moreDoubt = map[string]func(*backends.Samples){
	"another target down": func(s *backends.Samples) {
		s.Down = append(s.Down, backends.Target{Name: "another", Signal: "up"})
	},
	"another silent series": func(s *backends.Samples) { s.Silent.Series, s.Silent.Lost = s.Silent.Series+1, s.Silent.Lost+1 },
	"a silent gauge":        func(s *backends.Samples) { s.Silent.Gauges++ },
	"a series just gone":    func(s *backends.Samples) { s.JustEnded++ },
	"only one scrape":       func(s *backends.Samples) { s.FirstScrape = true },
	"a range that starts late": func(s *backends.Samples) {
		if s.Fill != nil {
			s.Fill.Started = false
		}
	},
}

func exactObjects(v verdict.Verdict) (objects []string) {
	for _, value := range v.Values {
		if !value.AtLeast() {
			objects = append(objects, value.Object)
		}
	}
	return objects
}

func checkValues(t *testing.T, c verdict.Case, v verdict.Verdict) {
	t.Helper()
	if (v.Err == nil) == (len(v.Values) == 0) {
		t.Fatalf("got both or neither of %v and %v", v.Values, v.Err)
	}
	for _, value := range v.Values {
		if !(value.Number >= 0 && value.Number <= c.Definition.Max) {
			t.Errorf("%v is served", value.Number)
		}
		if age := c.Age(value.Time); age > c.Definition.MaxAge {
			t.Errorf("a value is served at the age of %s", age)
		}
	}
	if v.Err != nil || !slices.ContainsFunc(v.Doubts, func(d verdict.Doubt) bool { return d.Kind != verdict.Overflow }) || !verdict.Total(v.Values).AtLeast() {
		return
	}
	if total := verdict.Total(v.Values).Number; c.Definition.ObjectLabel == "" &&
		(len(c.Readers) == 0 && c.RecentPeak == nil || slices.ContainsFunc(c.Readers, func(r autoscaler.Reader) bool { return r.Lowers(total) })) {
		t.Errorf("the lower bound %v is served to %+v", total, c.Readers)
	}
}

func checkMessages(t *testing.T, v verdict.Verdict) {
	t.Helper()
	failures := []*backends.Error{v.Err}
	for _, omission := range v.Omitted {
		failures = append(failures, omission.Err)
	}
	for _, failure := range failures {
		if failure == nil {
			continue
		}
		text := failure.Error()
		if len(text) >= 600 || failure.Seen == "" || failure.Fix == "" || !slices.Contains(backends.Reasons(), failure.Reason) ||
			strings.Contains(text, "%!") || strings.Contains(text, "at least NaN") || strings.Contains(text, "\n") {
			t.Errorf("%q is no fit message", text)
		}
	}
	for _, doubt := range v.Doubts {
		if doubt.Seen == "" || doubt.Fix == "" || strings.Contains(fmt.Sprint(doubt), "%!") {
			t.Errorf("%q is no fit doubt", doubt)
		}
	}
}

package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
)

// answer adds an answer for each letter, a step apart: a value for a dot, else a failure, with A for the first reason.
func answer(h *History[int], answers string, step time.Duration) *Record[int] {
	for i, letter := range answers {
		point := Point{Time: time.Unix(0, 0).Add(time.Duration(i) * step)}
		var failure *backends.Error
		if letter != '.' {
			point.Reason = backends.Reasons()[letter-'A']
			failure = &backends.Error{Reason: point.Reason}
		}
		h.Add("request", expiring.Share{}, i, point, failure)
	}
	return h.Records()[0]
}

func TestAdd(t *testing.T) {
	for _, row := range []struct {
		name, answers string
		step          time.Duration
		points        int
		// failures has the reason of each run, and the seconds of its first and last answer.
		failures string
	}{
		{"each poll is a point", "...", 10 * time.Second, 3, ""},
		{"an eager caller adds few", "..........", time.Second, 2, ""},
		{"but a change of reason always counts", ".A.B", time.Second, 4, "A1-1 B3-3"},
		{"a run of failures is one failure", ".AAA.", 10 * time.Second, 5, "A10-30"},
		{"another reason starts another", "AABB", 10 * time.Second, 4, "A0-10 B20-30"},
		{"successes push no failure out", "A" + strings.Repeat(".", 500), 10 * time.Second, 40, "A0-0"},
		{"later failures do", "ABCDEF", 10 * time.Second, 6, "B10-10 C20-20 D30-30 E40-40 F50-50"},
	} {
		t.Run(row.name, func(t *testing.T) {
			record := answer(New[int](1, time.Hour), row.answers, row.step)
			var runs []string
			for _, f := range record.Failures {
				runs = append(runs, fmt.Sprintf("%c%d-%d", 'A'+slices.Index(backends.Reasons(), f.Err.Reason), f.First.Unix(), f.Last.Unix()))
			}
			if got := strings.Join(runs, " "); got != row.failures || len(record.Points()) != row.points || record.Latest != len(row.answers)-1 {
				t.Errorf("failures %q, %d points, latest %d", got, len(record.Points()), record.Latest)
			}
		})
	}
}

func TestARecordThatWasHandedOutNeverChanges(t *testing.T) {
	h := New[int](1, time.Hour)
	record := answer(h, strings.Repeat(".A", 30), time.Minute)
	before := fmt.Sprint(*record)
	if answer(h, "AAB.", time.Hour); fmt.Sprint(*record) != before {
		t.Errorf("%s became %v", before, *record)
	}
}

func TestAPointIsKeptWhole(t *testing.T) {
	for _, reason := range append(backends.Reasons(), "") {
		point := Point{Time: time.Unix(4_000_000_000, 0), Value: 0.1, Reason: reason, AtLeast: reason == ""}
		if got := point.pack().unpack(); got != point {
			t.Errorf("%+v came back as %+v", point, got)
		}
	}
}

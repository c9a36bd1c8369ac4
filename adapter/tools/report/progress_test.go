package report

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgress(t *testing.T) {
	for _, row := range []struct {
		name        string
		terminal    bool
		first, each time.Duration
		want        string
	}{
		{"a short run is silent", true, 0, time.Millisecond, ""},
		{"a file gets a line now and then", false, 0, time.Second, "2 of 4 done\n4 of 4 done\n"},
		{"a terminal gets one line, erased at the end", true, 0, time.Second, "\r2 of 4 done\r3 of 4 done\r4 of 4 done\r\x1b[K"},
		{"which is redrawn ten times a second at most", true, time.Minute, 50 * time.Millisecond, "\r1 of 4 done\r3 of 4 done\r\x1b[K"},
	} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out strings.Builder
				progress := NewProgress(&out)
				progress.terminal = row.terminal
				time.Sleep(row.first)
				for done := range 4 {
					time.Sleep(row.each)
					progress.Step(done+1, 4)
				}
				if progress.Clear(); out.String() != row.want {
					t.Errorf("got %q, want %q", &out, row.want)
				}
			})
		})
	}
}

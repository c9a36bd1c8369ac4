package replay_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/test/cwsim"
)

func TestCloudWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHistory(t, 2*time.Hour, `  - {name: load, cloudwatch: {namespace: Shop, metricName: Requests, dimensions: {}, stat: Sum, unit: Count}}`)
		load := levels(20, 20, 80, 40, silent, 60, 80, 90, 30)
		h.CloudWatch.Generate(cwsim.Metric{Namespace: "Shop", Name: "Requests", Unit: "Count"}, func(at time.Time) (float64, bool) {
			value := load(at.Sub(h.options.Span.Start).Minutes())
			return value, value != silent
		})
		var announced string
		h.options.Announce = func(text string) {
			if announced += text; h.CloudWatch.Calls() > 0 {
				t.Errorf("%q comes after a read", text)
			}
		}
		got := h.replay(onLoad)
		if sizes, outcomes := got.changes(replicas), got.changes(outcome); sizes != "2 4 8 3" || outcomes != "exact Stale bound exact" {
			t.Errorf("sizes %q, outcomes %q, error %q", sizes, outcomes, got.Error)
		}
		if !strings.Contains(announced, "1 billed read") || h.CloudWatch.Billed() != 1 {
			t.Errorf("%d billed reads, after announcing %q", h.CloudWatch.Billed(), announced)
		}
	})
}

package prometheus_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
)

func TestScenarios(t *testing.T) {
	for name, behavior := range map[string]promtest.Behavior{
		"Prometheus 3": {},
		"no lookback_delta, no label APIs, and a wrong clock": {IgnoreLookbackDelta: true, NoLabelAPIs: true, ClockOffset: -3 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			for _, c := range scenario.All() {
				withServer(t, c.Name, func(t *testing.T, prom *promtest.Server) {
					prom.Behave(behavior)
					load(prom, c.Data)
					c.Check(t, connect(t, prom), prom.Now(), prom.Calls)
				})
			}
		})
	}
}

// Twenty containers' latest samples are 45 s old, which lowers their rates by an eighth. One more is the row's.
func TestCAdvisorsAllowanceExcusesNoGapInASum(t *testing.T) {
	const every = 30 * time.Second
	for _, row := range []struct {
		name      string
		late      time.Duration
		perSecond float64
		since     time.Duration
		want      string
	}{
		{"late samples are healthy", 45 * time.Second, 1, 0, "18.5"},
		{"also beside a container that is new", 45 * time.Second, 1, 3 * time.Minute, "18.25"},
		{"but a large one that is back after a gap is missed", 0, 50, 3 * time.Minute, "PartialResult"},
	} {
		withServer(t, row.name, func(t *testing.T, prom *promtest.Server) {
			for i := range 20 {
				prom.Counter(fmt.Sprintf(`container_cpu_total{i="%d"}`, i), 1, promtest.Span{To: row.late, Every: every})
			}
			prom.Counter(`container_cpu_total`, row.perSecond, promtest.Span{From: row.since, Every: every})
			expect(t, scenario.Case{Query: `sum(rate(container_cpu_total[4m]))`}, connect(t, prom), row.want, "")
		})
	}
}

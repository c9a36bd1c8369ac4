package prometheus_test

import (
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

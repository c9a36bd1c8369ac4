package prometheus_test

import (
	"strings"
	"testing"

	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
)

func TestManyPods(t *testing.T) {
	withServer(t, "1,500 are read by a query that names none", func(t *testing.T, prom *promtest.Server) {
		c := scenario.ManyPods(1500)
		load(prom, c.Data)
		c.Check(t, connect(t, prom), prom.Now(), prom.Calls)
		if sent := c.Ask(t, connect(t, prom)).Reading.Sent; len(sent) > 2048 || strings.Contains(sent, "shop-") {
			t.Errorf("the query is %s", sent)
		}
	})
}

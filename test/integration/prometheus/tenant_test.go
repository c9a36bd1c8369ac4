package prometheus_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
)

// TestEveryCallOfATeamIsConfined makes each scenario a team's, so that every kind of probe is sent.
func TestEveryCallOfATeamIsConfined(t *testing.T) {
	for _, c := range scenario.All() {
		if c.Verbatim {
			continue // No team may have such a metric.
		}
		withServer(t, c.Name, func(t *testing.T, prom *promtest.Server) {
			for _, series := range c.Data {
				if !strings.Contains(series.Name, "namespace=") {
					name, labels, _ := strings.Cut(strings.TrimSuffix(series.Name, "}"), "{")
					series.Name = name + `{namespace="shop",` + labels + "}"
				}
				load(prom, []scenario.Series{series})
			}
			c.Team = true
			c.Ask(t, connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !strings.HasSuffix(r.URL.Path, "/rules") {
					wantConfined(t, r.FormValue("query"))
				}
				prom.ServeHTTP(w, r)
			})))
		})
	}
}

func wantConfined(t *testing.T, query string) {
	t.Helper()
	e, err := parser.NewParser(parser.Options{}).ParseExpr(query)
	if err != nil {
		t.Errorf("%q is no query: %v", query, err)
		return
	}
	for _, matchers := range parser.ExtractSelectors(e) {
		if !strings.Contains(fmt.Sprint(matchers), `namespace="shop"`) {
			t.Errorf("%v in %s is not confined", matchers, e)
		}
	}
}

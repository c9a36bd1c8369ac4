package prometheus

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

var shopsTemplate = template{tenant: &backends.Tenant{Namespace: "shop", Label: "namespace"}}

func TestEverySelectorIsConfined(t *testing.T) {
	for name, query := range map[string]string{
		"in a range and a subquery":      `max_over_time(rate(x[1m])[5m:] offset 1h)`,
		"in an aggregation's parameter":  `topk(scalar(k), -(x))`,
		"on both sides of an operator":   `x / on (pod) group_left y unless z`,
		"beside the team's own matcher":  `x{namespace=~"bank|shop"}`,
		"without the name of any metric": `{pod="a"}`,
	} {
		t.Run(name, func(t *testing.T) {
			e, err := promQL.ParseExpr(query)
			if err != nil {
				t.Fatal(err)
			}
			if err := shopsTemplate.confineAll(e); err != nil {
				t.Fatal(err)
			}
			for _, matchers := range parser.ExtractSelectors(e) {
				if !strings.Contains(fmt.Sprint(matchers), `namespace="shop"`) {
					t.Errorf("%v in %s is not confined", matchers, e)
				}
			}
		})
	}
}

func TestWhatCannotBeConfinedIsRefused(t *testing.T) {
	x := &parser.VectorSelector{Name: "x"}
	for name, e := range map[string]parser.Expr{
		"a function that picks its own series": call("info", x),
		"a kind of node that is not known":     call("abs", &parser.StepInvariantExpr{Expr: x}),
	} {
		t.Run(name, func(t *testing.T) {
			if err := shopsTemplate.confineAll(e); err == nil {
				t.Error("it was accepted")
			}
			if err := new(template).confineAll(e); err != nil {
				t.Errorf("the administrator was refused too: %v", err)
			}
		})
	}
}

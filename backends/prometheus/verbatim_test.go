package prometheus

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

func TestVerbatimQueryAsSent(t *testing.T) {
	orders := backends.Requirement{Key: "queue", Operator: backends.Equals, Values: []string{"orders.eu"}}
	several := backends.Requirement{Key: "queue", Operator: backends.In, Values: []string{"a.b", "c"}}
	tests := []struct {
		name     string
		spec     Spec
		tenant   *backends.Tenant
		selector []backends.Requirement
		want     string
	}{
		{name: "text that is no PromQL stays as it is", spec: Spec{Query: "rate( x ) default 0 # it's idle"}, want: "rate( x ) default 0 # it's idle"},
		{name: "a placeholder is filled, in any kind of quotes", spec: Spec{Query: "x{a = '<<queue>>', b!=`<<namespace>>-x`, c='it\\'s'} keep_metric_names"},
			selector: []backends.Requirement{orders}, want: `x{a = "orders.eu", b!="shop-x", c='it\'s'} keep_metric_names`},
		{name: "in a regular expression its values match only themselves", spec: Spec{Query: `x{q=~"<<queue>>\\d", r!~"<<queue>>"}`},
			selector: []backends.Requirement{several}, want: `x{q=~"(?:a\\.b|c)\\d", r!~"(?:a\\.b|c)"}`},
		{name: "a comment is no string, and holds no placeholder", spec: Spec{Query: "x{q= # it's \"<<other>>\n\"<<queue>>\"}"},
			selector: []backends.Requirement{orders}, want: "x{q= # it's \"<<other>>\n\"orders.eu\"}"},
		{name: "an escaped quote in a name opens no string", spec: Spec{Query: `a\"b{q="<<queue>>"}`}, selector: []backends.Requirement{orders}, want: `a\"b{q="orders.eu"}`},
		{name: "a guard may use the selector", spec: Spec{Query: `x`, ValidIf: `up{q="<<queue>>"}`}, selector: []backends.Requirement{orders}, want: "x"},

		{name: "no requirement is dropped", spec: Spec{Query: `x`}, selector: []backends.Requirement{orders}, want: "BadSelector: the selector has"},
		{name: "a placeholder needs its value", spec: Spec{Query: `x{q="<<queue>>"}`}, want: "BadSelector: the selector has no value"},
		{name: "not outside a string", spec: Spec{Query: `x > <<limit>>`}, want: "[query] " + placeholderRule},
		{name: "not in a function's string, which may be a pattern", spec: Spec{Query: `label_match(x, "q", "<<queue>>")`}, want: `[query] "<<queue>>" holds <<`},
		{name: "not in a string that WITH names", spec: Spec{Query: `WITH (q = "<<queue>>") x{q=~q}`}, want: `[query] "<<queue>>" holds <<`},
		{name: "not in a string that is appended", spec: Spec{Query: `x{q=~"[" + "<<queue>>]"}`}, want: `[query] "<<queue>>]" holds <<`},
		{name: "not in a character class", spec: Spec{Query: `x{q=~"[<<queue>>]"}`}, want: "[query] in \"[<<queue>>]\" a placeholder is inside brackets"},
		{name: "not after a string that dialects end differently", spec: Spec{Query: "x{a=`\\`, q=\"<<queue>>\"}"}, want: "[query] the string that starts at byte 5 does not end"},
		{name: "a malformed placeholder, in a guard", spec: Spec{Query: `x`, ValidIf: `x{q="<<queue>"}`}, want: `[validIf] "<<queue>" holds a malformed placeholder`},
		{name: "no query", spec: Spec{Query: " "}, want: "[query] a query is required"},
		{name: "too long a query", spec: Spec{Query: strings.Repeat("x", maxQueryBytes+1)}, want: "[query] the query takes 16385 bytes"},
		{name: "no filters", spec: Spec{Query: `x`, Filters: []string{"code"}}, want: "[filters] no matcher can be added"},
		{name: "not for a team", spec: Spec{Query: `x`}, tenant: &backends.Tenant{Namespace: "shop", Label: "namespace"}, want: "[verbatim] a team's query must be PromQL"},
		{name: "not even one that is not confined", spec: Spec{Query: `x`}, tenant: &backends.Tenant{Namespace: "shop"}, want: "[verbatim] a team's query must be PromQL"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			tt.spec.Verbatim = true
			var got string
			if template, problems := Compile(tt.spec, "", backends.Options{Tenant: tt.tenant}); len(problems) > 0 {
				got = fmt.Sprintf("%s %s", problems[0].Path, problems[0].Message)
			} else if query, err := template.Resolve(backends.Request{Namespace: "shop", Selector: tt.selector}); err != nil {
				got = err.Error()
			} else if got = query.String(); got != tt.want {
				t.Fatalf("sent %s, want %s", got, tt.want)
			}
			if !strings.HasPrefix(got, tt.want) {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}

func TestVerbatimValuesStayText(t *testing.T) {
	template, _ := Compile(Spec{Query: "x{a=\"<<name>>\", b=`<<name>>`, c=~'<<name>>'}", Verbatim: true}, "", backends.Options{})
	for _, name := range []string{`"} or y{a="`, `\`, "`", `'`, "a\n#", `.*`, `<<namespace>>`, "ü"} {
		query, err := template.Resolve(backends.Request{Namespace: "shop", Name: name})
		if err != nil {
			t.Fatal(err)
		}
		parsed, _ := promQL.ParseExpr(query.String())
		selector, ok := parsed.(*parser.VectorSelector)
		if !ok || len(selector.LabelMatchers) != 4 {
			t.Fatalf("%q gave %s", name, query)
		}
		for _, m := range selector.LabelMatchers {
			if m.Name != nameLabel && (!m.Matches(name) || m.Matches("other")) {
				t.Errorf("for %q, %s does not match it alone", name, m)
			}
		}
	}
}

func TestVerbatimIsNamespacedIfEachPairOfBracesIs(t *testing.T) {
	for query, want := range map[string]bool{
		`a{namespace="<<namespace>>"} / b{job="x", ns="<<namespace>>"}`: true,
		`a{namespace="<<namespace>>"} / b{job="x"}`:                     false,
		`a{namespace!="<<namespace>>"}`:                                 false,
		`a`:                                                             false,
	} {
		if template, _ := Compile(Spec{Query: query, Verbatim: true}, "", backends.Options{}); template.Traits().Namespaced != want {
			t.Errorf("%s: want %t", query, want)
		}
	}
}

func TestVerbatimKeysDifferWhereReadingsMay(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range []struct{ validIf, zeroIf, objectLabel, namespace string }{
		{namespace: "shop"}, {namespace: "bank"}, {"up", "", "", "shop"}, {"", "up", "", "shop"}, {"", "always", "", "shop"}, {"", "up", "pod", "shop"},
	} {
		template, _ := Compile(Spec{Query: `x{n="<<namespace>>"}`, ValidIf: c.validIf, Verbatim: true}, c.zeroIf, backends.Options{ObjectLabel: c.objectLabel})
		query, _ := template.Resolve(backends.Request{Namespace: c.namespace})
		if seen[query.Key()] {
			t.Errorf("%+v has the key of another query", c)
		}
		seen[query.Key()] = true
	}
}

func TestOtherDialectsAreToldOfVerbatim(t *testing.T) {
	for tenant, want := range map[*backends.Tenant]string{nil: "prometheus.verbatim: true", {Namespace: "shop"}: "only the administrator's metrics"} {
		if _, problems := Compile(Spec{Query: `rate(x) default 0`}, "", backends.Options{Tenant: tenant}); !strings.Contains(fmt.Sprint(problems), want) {
			t.Errorf("got %v, want %q", problems, want)
		}
	}
}

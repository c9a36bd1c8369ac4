package prometheus

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
)

var team = &backends.Tenant{Namespace: "shop", Label: "namespace"}

func mustCompile(tb testing.TB, spec Spec, zeroIf string, opts backends.Options) backends.Template {
	tb.Helper()
	template, problems := Compile(spec, zeroIf, opts)
	if len(problems) > 0 {
		tb.Fatalf("compiling %q: %v", spec.Query, problems)
	}
	return template
}

func TestProblems(t *testing.T) {
	tests := []struct {
		name   string
		spec   Spec
		zeroIf string
		tenant *backends.Tenant
		want   string
	}{
		{name: "no query", want: "[query] a query is required"},
		{name: "a syntax error has the parser's words", spec: Spec{Query: "rate()"}, want: `[query] 1:1: parse error: expected 1 argument(s) in call to "rate", got 0`},
		{name: "a placeholder as a range", spec: Spec{Query: "rate(x[<<window>>])"}, want: "only inside a matcher's quoted value"},
		{name: "a placeholder as a metric's name", spec: Spec{Query: "sum(<<metric>>)"}, want: "only inside a matcher's quoted value"},
		{name: "a placeholder without quotes", spec: Spec{Query: "x{a=<<a>>}"}, want: "only inside a matcher's quoted value"},
		{name: "a placeholder in a function's string", spec: Spec{Query: `label_replace(x, "a", "<<a>>", "", "")`}, want: "<<a>> is in"},
		{name: "a placeholder as a label's name", spec: Spec{Query: `x{"<<a>>"="b"}`}, want: "<<a>> is in"},
		{name: "a placeholder in a grouping", spec: Spec{Query: `sum by ("<<a>>") (x)`}, want: "<<a>> is in"},
		{name: "a placeholder left open", spec: Spec{Query: `x{a="<<a>"}`}, want: "malformed placeholder"},
		{name: "a placeholder in a character class", spec: Spec{Query: `x{a=~"[<<a>>]"}`}, want: "inside brackets or an escape"},
		{name: "a placeholder after a backslash", spec: Spec{Query: `x{a=~"\\<<a>>"}`}, want: "inside brackets or an escape"},
		{name: "a range of no fixed length", spec: Spec{Query: `rate(x[step()])`}, want: "fixed length"},
		{name: "a query past the size limit", spec: Spec{Query: "x" + strings.Repeat("+1", maxQueryBytes)}, want: "the limit is 16384"},
		{name: "too many selectors", spec: Spec{Query: "x" + strings.Repeat("+x", maxSelectors)}, want: "101 selectors"},
		{name: "a filter that is no key", spec: Spec{Query: "x", Filters: []string{"method, code"}}, want: "[filters]"},
		{name: "a faulty validIf", spec: Spec{Query: "x", ValidIf: "up =="}, want: "[validIf] 1:6: parse error"},
		{name: "a validIf that cannot be empty", spec: Spec{Query: "x", ValidIf: "scalar(up)"}, want: "[validIf] this query gives a scalar"},
		{name: "lastWasZero", spec: Spec{Query: "x"}, zeroIf: backends.LastWasZero, want: "[zeroIf] lastWasZero is for CloudWatch"},
		{name: "a zeroIf without samples", spec: Spec{Query: "x"}, zeroIf: "vector(1)", want: "[zeroIf] this query reads no fresh sample"},
		{name: "all problems at once", spec: Spec{Query: "sum(", ValidIf: "sum("}, zeroIf: "sum(", want: "[zeroIf]"},
		{name: "info() in a team's query", spec: Spec{Query: "info(x)"}, tenant: team, want: "[query] info() picks its own series"},
		{name: "info() in a team's guard", spec: Spec{Query: "x", ValidIf: "info(x)"}, tenant: team, want: "[validIf] info()"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			template, problems := Compile(tt.spec, tt.zeroIf, backends.Options{Tenant: tt.tenant})
			if got := listed(problems); template != nil || !strings.Contains(got, tt.want) {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}

func TestWarnings(t *testing.T) {
	tests := []struct{ name, query, zeroIf, label, want string }{
		{name: "a raw counter", query: "sum(requests_total)", want: "looks like a counter"},
		{name: "an average of a counter", query: "avg_over_time(requests_total[5m])", want: "looks like a counter"},
		{name: "a counter's rate is fine", query: "sum(rate(requests_total[2m]))"},
		{name: "so is counting its series", query: "count(requests_total)"},
		{name: "and a backlog of two counters", query: "sum(enqueued_total) - sum(dequeued_total)"},
		{name: "and a recording rule", query: "job:rate5m:requests_total"},
		{name: "or vector(0)", query: "sum(x) or vector(0)", want: "hides outages"},
		{name: "or on() vector(0)", query: "x or on () (vector(0))", want: "hides outages"},
		{name: "or another metric is fine", query: "x or y"},
		{name: "zeroIf: always", query: "x", zeroIf: backends.Always, want: "proves nothing"},
		{name: "zeroIf: up", query: "x", zeroIf: `up{job="a"}`, want: "add == 1"},
		{name: "zeroIf: up == 1 is fine", query: "x", zeroIf: `up{job="a"} == 1`},
		{name: "a guard with bool", query: "x", zeroIf: `up == bool 1`, want: "leave bool out"},
		{name: "a range", query: "x[5m]", want: "NotANumber"},
		{name: "the object's label summed away", query: "sum(x)", label: "pod", want: "drops the label pod"},
		{name: "the object's label kept is fine", query: "sum by (pod) (x) / scalar(y)", label: "pod"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := mustCompile(t, Spec{Query: tt.query}, tt.zeroIf, backends.Options{ObjectLabel: tt.label}).Traits().Warnings
			if (tt.want == "") != (len(got) == 0) || !strings.Contains(strings.Join(got, "\n"), tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestNamespaced(t *testing.T) {
	const own = `x{namespace="<<namespace>>"}`
	tests := []struct {
		name, query, zeroIf string
		tenant              *backends.Tenant
		want                bool
	}{
		{name: "every selector has it", query: own + ` / y{ns=~"<<namespace>>-.*"}`, want: true},
		{name: "one selector lacks it", query: own + ` / y`},
		{name: "a negative matcher", query: `x{namespace!="<<namespace>>"}`},
		{name: "a regex with another way out", query: `x{namespace=~"<<namespace>>|bank"}`},
		{name: "a proof per object lacks it", query: own, zeroIf: `up == 1`},
		{name: "a proof for all objects needs none", query: own, zeroIf: `sum(up) > 0`, want: true},
		{name: "a tenant's label", query: `x`, tenant: team, want: true},
		{name: "a tenant without a label", query: `x`, tenant: &backends.Tenant{Namespace: "shop"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			traits := mustCompile(t, Spec{Query: tt.query}, tt.zeroIf, backends.Options{ObjectLabel: "pod", Tenant: tt.tenant}).Traits()
			if traits.Namespaced != tt.want {
				t.Errorf("got %t, want %t", traits.Namespaced, tt.want)
			}
		})
	}
}

func TestTraits(t *testing.T) {
	spec := Spec{Query: "sum(x{a=\"<<a>>\", b=\"<<a>>\"}) # not <<this>>\r\n", ValidIf: `y{c="<<c>>"}`}
	traits := mustCompile(t, spec, `z{d="<<namespace>>"}`, backends.Options{}).Traits()
	if want := []string{"a", "c", "namespace"}; !slices.Equal(traits.Placeholders, want) {
		t.Errorf("placeholders are %q, want %q", traits.Placeholders, want)
	}
	if traits.MaxAge != 2*time.Minute || traits.CacheFor != 5*time.Second {
		t.Errorf("the defaults are %v and %v, want 2m and 5s", traits.MaxAge, traits.CacheFor)
	}
}

// listed writes each problem with its path.
func listed(problems []backends.Problem) (text string) {
	for _, problem := range problems {
		text += fmt.Sprintln(problem.Path, problem.Message)
	}
	return "[" + text + "]"
}

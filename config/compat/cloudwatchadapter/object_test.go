package cloudwatchadapter

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

func read(t *testing.T, text string) Metric {
	t.Helper()
	roots, problem := strictyaml.Parse([]byte(text), config.TeamLimits)
	if problem != nil {
		t.Fatal(problem)
	}
	return Read(roots[0])
}

// helper is a query for a metric of the same name, which returns no data.
func helper(id string) string {
	return fmt.Sprintf(`{id: %s, returnData: false, metricStat: {metric: {namespace: App, metricName: %[1]s}, period: 60, stat: Sum}}`, id)
}

func TestWhichQueryIsServed(t *testing.T) {
	ab := helper("a") + ", " + helper("b")
	tests := []struct{ name, queries, want string }{
		{"a lone metric", `{id: a, metricStat: {metric: {metricName: Depth}}}`, "Depth []"},
		{"math, with the metrics that it uses", ab + `, {id: e, expression: a + 1}`, "a + 1 [a]"},
		{"the first that returns data", `{id: a, metricStat: {metric: {metricName: Depth}}}, {id: e, expression: a * 2}`, "Depth []"},
		{"an expression wins over its own metricStat", ab + `, {id: e, expression: b, metricStat: {stat: Sum}}`, "b [b]"},
		{"an inner expression keeps its precedence", ab + `, {id: s, returnData: false, expression: a + b}, {id: e, expression: s * s}`, "(a + b) * (a + b) [a b]"},
		{"METRICS takes every metric", ab + `, {id: e, expression: SUM(METRICS())}`, "SUM(METRICS()) [a b]"},
		{"an id in a string or a number is none", helper("a") + `, {id: e3, returnData: false, expression: a}, {id: e, expression: "SUM(SEARCH('e3', 'Sum')) * 1e3"}`, "SUM(SEARCH('e3', 'Sum')) * 1e3 []"},
		{"nor is one in Metrics Insights", ab + `, {id: e, expression: SELECT MAX(a) FROM App}`, "SELECT MAX(a) FROM App []"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			m := read(t, "queries: ["+test.queries+"]")
			if got := fmt.Sprint(m.Query.MetricName+m.Query.Expression, " ", slices.Sorted(maps.Keys(m.Query.Inputs))); got != test.want || m.Problems != nil {
				t.Errorf("got %q and problems %v, want %q", got, m.Problems, test.want)
			}
		})
	}
}

func TestProblems(t *testing.T) {
	doubling := `{id: e0, expression: e1 + e1}`
	for i := 1; i < 60; i++ {
		doubling += fmt.Sprintf(`, {id: e%d, returnData: false, expression: e%d + e%[2]d}`, i, i+1)
	}
	tests := []struct{ name, queries, want string }{
		{"no queries", ``, "no query returns data"},
		{"only helpers", helper("a"), "no query returns data"},
		{"an empty query", `{id: a}`, "query 1 has neither"},
		{"one id twice", helper("a") + "," + helper("a"), `two queries have the id "a"`},
		{"a circle", `{id: a, expression: b}, {id: b, expression: a}`, `"a" depends on itself`},
		{"expressions that double at each level", doubling, "longer than"},
		{"math over Metrics Insights", `{id: e, expression: q * 2}, {id: q, expression: SELECT MAX(a) FROM App}`, "not supported"},
		{"a period that is none", `{id: a, metricStat: {period: soon}}`, `"soon" is not a duration`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if problems := read(t, "queries: ["+test.queries+"]").Problems; len(problems) != 1 || !strings.Contains(problems[0].Message, test.want) {
				t.Errorf("got %v, want %q", problems, test.want)
			}
		})
	}
}

func TestReadsObjectsAsPeopleWroteThem(t *testing.T) {
	m := read(t, `
name: never-read
resource: {resource: deployment}
queries:
  - id: a
    label: ""
    returnData: "true"
    metricStat:
      metric: {namespace: App, metricName: Depth, dimensions: [{name: Shard, value: 007}]}
      period: "300"
      stat: Average
      unit: ""`)
	if got, want := fmt.Sprint(m.Query.Dimensions, m.Query.Period, m.Problems), `{Shard="007"} 5m []`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if len(m.Warnings) != 1 || !strings.Contains(m.Warnings[0], `"resource"`) {
		t.Errorf("got warnings %q, want one about the key resource", m.Warnings)
	}
}

func TestAllowedRoles(t *testing.T) {
	const prefix = "arn:aws:iam::123456789012:role/"
	tests := []struct {
		name, pattern, role string
		want                bool
	}{
		{"the same role", prefix + "read", prefix + "read", true},
		{"not a longer name", prefix + "read", prefix + "read-write", false},
		{"a dot is a dot", prefix + "a.b", prefix + "axb", false},
		{"a star covers paths", prefix + "*", prefix + "team/read", true},
		{"but not another account", prefix + "*", "arn:aws:iam::999999999999:role/read", false},
		{"the object's namespace", prefix + "<<namespace>>/*", prefix + "shop/read", true},
		{"and no other", prefix + "<<namespace>>/*", prefix + "shop-admin/read", false},
		{"a lone star allows all", "*", prefix + "read", true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			roles, err := ParseRoles([]string{test.pattern})
			if got, _ := roles.allow("shop", test.role); got != test.want || err != nil {
				t.Errorf("got %v, %v; want %v", got, err, test.want)
			}
		})
	}
	for _, pattern := range []string{"", "read", prefix + "<<team>>", prefix + "<<namespace"} {
		if _, err := ParseRoles([]string{pattern}); err == nil {
			t.Errorf("%q was taken for a pattern", pattern)
		}
	}
}

// Whatever an object holds, it is a template or a problem, and its selector changes nothing.
func FuzzRead(f *testing.F) {
	f.Add(`queries: [{id: a, metricStat: {metric: {namespace: App, metricName: D, dimensions: [{name: Q, value: v}]}, period: 60, stat: Sum}}]`)
	f.Add(`{region: eu-west-1, queries: [` + helper("a") + `, {id: s, returnData: false, expression: "FILL(a, 0)"}, {id: e, expression: "s / SUM(METRICS('a'))"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		roots, _ := strictyaml.Parse([]byte(text), config.TeamLimits)
		if len(roots) == 0 {
			return
		}
		o := object{namespace: "shop", name: "depth", Metric: Read(roots[0])}
		if len(o.Problems) > 0 {
			return
		}
		template, problems := o.compile(backends.Options{})
		if (template == nil) == (len(problems) == 0) {
			t.Fatalf("got template %v and problems %v", template, problems)
		}
		if template == nil {
			return
		}
		key := func(selector ...backends.Requirement) string {
			query, err := template.Resolve(backends.Request{Namespace: "shop", Selector: selector})
			if err != nil {
				return err.Error()
			}
			return query.Key()
		}
		if bare, selected := key(), key(backends.Requirement{Key: "v", Operator: backends.Equals, Values: []string{"x"}}); bare != selected {
			t.Errorf("a selector turns %q into %q", bare, selected)
		}
	})
}

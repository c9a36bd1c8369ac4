package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/backends/prometheus"
)

func TestATeamsBrokenDefinitionNeverFallsThrough(t *testing.T) {
	const clusterWide = openBackend + `metrics:
  - {name: depth, prometheus: {query: sum(all)}}
  - {name: depth, object: {resource: pods}, prometheus: {query: sum(all)}}
  - {name: other, prometheus: {query: sum(all)}}`
	const query = "prometheus: {query: sum(other)}"
	many := func(count int, query string) (text string) {
		for i := range count {
			text += fmt.Sprintf("- {name: m%d, prometheus: {query: '%s'}}\n", i, query)
		}
		return text
	}
	long := `up{a="` + strings.Repeat("a", 16000) + `"}`
	tests := []struct {
		name, resource, mention string
		texts                   []string
	}{
		{"a faulty query", "", "prometheus.query", []string{"metrics: [{name: depth, prometheus: {query: rate()}}]"}},
		{"broken YAML", "", "not valid YAML", []string{"metrics:\n- name: depth\n  prometheus: {query: other"}},
		{"for any resource", "pods", "not valid YAML", []string{"metrics:\n- name: depth # ours\n\tobject: {resource: pods}"}},
		{"in another letter case, with CRLF", "", "not valid YAML", []string{"metrics:\r\n- name: Depth\r\n   " + query}},
		{"JSON that is cut short", "", "not valid YAML", []string{`{"metrics":[{"name":"depth","prometheus":`}},
		{"a name on its own line", "", "not valid YAML", []string{"metrics:\n- name: !!str >-\n    depth\n  prometheus: {query: other"}},
		{"a quote left open", "", "not valid YAML", []string{"metrics:\n- name: 'depth\n  " + query}},
		{"a missing colon", "", "not valid YAML", []string{"metrics:\n- name depth\n  " + query}},
		{"a missing space", "", "space after the colon", []string{"metrics: [{name:depth, " + query + "}]"}},
		{"a missing line break", "", "not valid YAML", []string{"metrics:\n- name: depth " + query}},
		{"a missing dash", "", "duplicate key", []string{"metrics:\n- name: first\n  " + query + "\n  name: depth\n  " + query}},
		{"a metric indented into the query before it", "", "prometheus.query", []string{"metrics:\n- name: first\n  prometheus:\n    query: |\n      up\n      - name: depth\n"}},
		{"a mapping in place of the list", "", "must be a list", []string{"metrics:\n  depth:\n    " + query}},
		{"a misspelled top-level key", "", "metrcs", []string{"metrcs: [{name: depth, " + query + "}]"}},
		{"UTF-16 without a byte order mark", "", "byte order mark", []string{strings.Join(strings.Split("metrics: [{name: depth}]", ""), "\x00")}},
		{"a space after the name", "", "no space at either end", []string{`metrics: [{name: "depth ", ` + query + "}]"}},
		{"a resource that is left out", "pods", "object.resource", []string{"metrics: [{name: depth, object: {label: pod}, " + query + "}]"}},
		{"a resource that is not indented", "pods", "resource", []string{"metrics: [{name: depth, resource: pods, " + query + "}]"}},
		{"a text that is too large", "", "larger than the limit", []string{"metrics: [{name: depth}]\n#" + strings.Repeat("-", TeamLimits.Bytes)}},
		{"past the limit on metrics", "", "limit of 500 metrics", []string{"metrics:\n" + many(MaxTeamMetrics, "up"), "metrics: [{name: depth, " + query + "}]"}},
		{"past the limit on PromQL", "", "limit of 512 KiB", []string{"metrics:\n" + many(32, long), "metrics: [{name: depth, prometheus: {query: '" + long + "'}}]"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			store := storeWith(t, clusterWide)
			for i, text := range append([]string{"metrics: []\n# - name: other"}, test.texts...) {
				store.Set("teams", fmt.Sprint(i), ReadTeam("team.yaml", "shop", []byte(text+"\n# - name: other")))
			}
			c := store.Catalog()
			if def := c.Lookup("shop", test.resource, "depth"); def.Scope != "shop" || !strings.Contains(fmt.Sprint(def.Problems), test.mention) {
				t.Errorf("got the definition at %s with problems %v, want one that mentions %q", def.Source, def.Problems, test.mention)
			}
			for _, def := range []*Definition{c.Lookup("shop", "", "other"), c.Lookup("billing", test.resource, "depth")} {
				if def.Scope != "" || len(def.Problems) > 0 {
					t.Errorf("another metric or namespace is harmed: %+v", def)
				}
			}
		})
	}
}

func TestWhatAMistakeDoesNotReserve(t *testing.T) {
	store := storeWith(t, openBackend+"metrics: [{name: load, object: {resource: pods}, prometheus: {query: up}}, {name: QueueName, prometheus: {query: up}}]")
	for name, text := range map[string]string{
		"broken": "metrics:\n- name: own\n\t",
		"good":   "x-dimension: {name: QueueName}\nmetrics: [{name: own, prometheus: {query: up}}]",
		"faulty": "metrics: [{name: load, prometheus: {query: rate()}}]",
	} {
		store.Set("teams", name, ReadTeam(name, "shop", []byte(text+"\n")))
	}
	for name, asked := range map[string]Identity{
		"a name that another ConfigMap of the team defines": {Name: "own"},
		"a name in a ConfigMap without a mistake":           {Name: "QueueName"},
		"another resource than that of the faulty metric":   {Name: "load", Resource: "pods"},
	} {
		if def := store.Catalog().Lookup("shop", asked.Resource, asked.Name); len(def.Problems) > 0 {
			t.Errorf("%s: got %v", name, def.Problems)
		}
	}
}

func TestImportsAreBoundedForEachNamespace(t *testing.T) {
	store := storeWith(t, `backends: [{name: prom, prometheus: {url: "http://prom"}}]`)
	var content Content
	for i := range maxImports + 1 {
		d := declare("object", "shop", fmt.Sprint("m", i), Imported)
		d.Team, d.Unconfined = true, true
		content.Metrics = append(content.Metrics, d)
	}
	store.Set("objects", "shop", content)
	c := store.Catalog()
	if got := len(c.Definitions()); got != maxImports || len(c.Problems()) != 1 || !strings.Contains(c.Problems()[0].Message, "limit of 5000 metrics from objects") {
		t.Errorf("got %d metrics and the problems %v", got, c.Problems())
	}
}

func TestQueriesThatAreRefusedTakeNoRoom(t *testing.T) {
	store := storeWith(t, openBackend)
	content := costlyTeam(MaxTeamMetrics-1, "x"+strings.Repeat("+1", 8000))
	content.Add(ReadTeam("team.yaml", "shop", []byte("metrics: [{name: healthy, prometheus: {query: up}}]")))
	store.SetParts("teams", map[string]Content{"": content})
	c := store.Catalog()
	if problems := c.Lookup("shop", "", "m498").Problems; !strings.Contains(fmt.Sprint(problems), "nested deeper") {
		t.Errorf("got %v", problems)
	}
	if problems := c.Lookup("shop", "", "healthy").Problems; problems != nil {
		t.Errorf("the team's other metric has %v", problems)
	}
}

func costlyTeam(count int, query string) (content Content) {
	for i := range count {
		content.Metrics = append(content.Metrics, Declaration{
			Spec: MetricSpec{Name: fmt.Sprint("m", i), Prometheus: &prometheus.Spec{Query: query}}, Scope: "shop", Team: true,
		})
	}
	return content
}

func BenchmarkATeamsCostliestQueries(b *testing.B) {
	for name, query := range map[string]string{
		"nested too deep":     "x" + strings.Repeat("+1", 8000),
		"as deep as allowed":  "x" + strings.Repeat("+(1"+strings.Repeat("+1", 200)+")", 38),
		"regular expressions": "x{" + strings.Repeat(`a=~"a.b",`, 1700) + "}",
		"repetitions":         `x{a=~"[ab]{1,999}"}`,
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				storeWith(b, openBackend).SetParts("teams", map[string]Content{"": costlyTeam(MaxTeamMetrics, query)})
			}
		})
	}
}

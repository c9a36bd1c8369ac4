package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
)

const sharedCluster = `
backends:
  - {name: vault, prometheus: {url: "http://vault"}}
  - {name: vaults, prometheus: {url: "http://vaults"}, tenants: {namespaces: [billing]}}
  - name: prom
    prometheus: {url: "http://prom"}
    defaults: {cacheFor: 10s}
    tenants: {namespaces: [shop], enforceLabel: kubernetes_namespace}
  - {name: broken, prometheus: {url: "http://vault", colour: blue}, tenants: {namespaces: [shop]}}
  - name: aws
    cloudwatch: {region: eu-west-1}
    tenants: {namespaces: ["*"], enforceDimensions: {QueueName: "<<namespace>>-*"}}
`

func teamContent(t *testing.T, namespace, text string) Content {
	t.Helper()
	content := ReadTeam("team.yaml", namespace, []byte(text))
	if content.Problems != nil {
		t.Fatal(content.Problems)
	}
	return content
}

func teamMetric(t *testing.T, namespace, keys string) *Definition {
	t.Helper()
	store := storeWith(t, sharedCluster)
	store.Set("teams", "", teamContent(t, namespace, "metrics: [{name: m, "+keys+"}]"))
	if store.Catalog().Lookup("billing", "", "m") != nil {
		t.Error("another namespace can read the team's metric")
	}
	return store.Catalog().Lookup(namespace, "", "m")
}

func TestWhatATeamMayDeclare(t *testing.T) {
	const query = "prometheus: {query: sum(queue)}"
	queue := func(keys string) string {
		return "cloudwatch: {namespace: AWS/SQS, metricName: M, stat: Sum, " + keys + "}"
	}
	tests := []struct{ name, namespace, keys, want string }{
		{"the default is the first backend open to it", "shop", query, ""},
		{"a closed backend", "shop", "backend: vault, " + query, `backend: no backend named "vault" is open to namespace shop; choose from prom, broken`},
		{"reads like one that does not exist", "shop", "backend: vaul, " + query, `backend: no backend named "vaul" is open to namespace shop; choose from prom, broken`},
		{"no open backend", "web", query, "backend: no prometheus backend is open to namespace web; ask the administrator to list it under a backend's tenants.namespaces"},
		{"a backend's fault is not spelled out", "shop", "backend: broken, " + query, `backend: "broken" is faulty; ask the administrator to mend it`},
		{"its own namespace", "shop", "namespaces: [shop], " + query, ""},
		{"another namespace", "shop", "namespaces: [billing], " + query, "namespaces: this metric is for namespace shop alone; remove the key"},
		{"all namespaces", "shop", `namespaces: ["*"], ` + query, "namespaces: this metric is for namespace shop alone; remove the key"},
		{"its own queue", "shop", queue("dimensions: {QueueName: shop-orders}"), ""},
		{"another team's queue", "shop", queue("dimensions: {QueueName: billing-orders}"), "cloudwatch.dimensions"},
		{"another region", "shop", queue("dimensions: {QueueName: shop-orders}, region: us-east-1"), "cloudwatch.region: "},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			problems := teamMetric(t, test.namespace, test.keys).Problems
			if test.want == "" && problems != nil || test.want != "" && (len(problems) != 1 || !strings.HasPrefix(problems[0].Message, test.want)) {
				t.Errorf("got %v, want %q", problems, test.want)
			}
		})
	}
}

func TestTeamQueryGetsTheEnforcedLabel(t *testing.T) {
	query, err := teamMetric(t, "shop", "prometheus: {query: sum(queue)}").Template.Resolve(backends.Request{Namespace: "shop"})
	if want := `sum(queue{kubernetes_namespace="shop"})`; err != nil || query.String() != want {
		t.Errorf("got %v, %v; want %s", query, err, want)
	}
}

func TestTeamCacheForHasAFloor(t *testing.T) {
	for written, want := range map[string]time.Duration{"0s": 10 * time.Second, "10s": 10 * time.Second, "30s": 30 * time.Second} {
		def := teamMetric(t, "shop", "prometheus: {query: sum(queue)}, cacheFor: "+written)
		if def.CacheFor != want || (len(def.Warnings) == 1) != (written == "0s") {
			t.Errorf("cacheFor: %s gives %s and the warnings %q, want %s", written, def.CacheFor, def.Warnings, want)
		}
	}
}

func TestClosingABackendReachesTeams(t *testing.T) {
	store := storeWith(t, sharedCluster)
	store.Set("teams", "", teamContent(t, "shop", "metrics: [{name: m, backend: prom, prometheus: {query: up}}]"))
	store.Set("file", "", document(t, strings.Replace(sharedCluster, "[shop], enforceLabel", "[], enforceLabel", 1)))
	if def := store.Catalog().Lookup("shop", "", "m"); len(def.Problems) == 0 || def.Backend != nil {
		t.Errorf("got %+v", def)
	}
}

func TestOlderMetricsKeepTheirPlaceInAFullNamespace(t *testing.T) {
	store := storeWith(t, openBackend)
	set := func(namespace, part string, created int64, count int) {
		text := "metrics:\n"
		for i := range count {
			text += fmt.Sprintf("- {name: %s%d, prometheus: {query: up}}\n", part, i)
		}
		content := teamContent(t, namespace, text)
		content.Created = time.Unix(created, 0)
		store.Set("teams", part, content)
	}
	set("shop", "new", 2, 3)
	set("shop", "old", 1, MaxTeamMetrics-1)
	set("billing", "neighbour", 3, 1)
	c := store.Catalog()
	if len(c.Definitions()) != MaxTeamMetrics+1 || c.Lookup("shop", "", "new0").Problems != nil || c.Lookup("shop", "", "new1").Problems == nil {
		t.Errorf("the wrong %d metrics are in force", len(c.Definitions()))
	}
	const want = "[team.yaml:3: namespace shop has reached its limit of 500 metrics, so this one and those after it are left out; remove some]"
	if got := fmt.Sprint(c.ProblemsOf("teams", "new")); got != want || len(c.Problems()) != 1 {
		t.Errorf("got %s", c.Problems())
	}
	if set("shop", "old", 1, 1); store.Catalog().Lookup("shop", "", "new2").Problems != nil {
		t.Error("room that is freed is not used")
	}
}

func TestUnreadableTeamText(t *testing.T) {
	tests := []struct{ name, text, want string }{
		{"backends", "metrics: []\nbackends: [{name: mine}]", "team.yaml:2: backends: a team cannot define backends"},
		{"a misspelled top-level key", "metrcs: []", `team.yaml:1: unknown key "metrcs"; did you mean "metrics"?`},
		{"too many metrics", "metrics:" + strings.Repeat("\n- name: m", MaxTeamMetrics+1), "team.yaml: it holds 501 metrics"},
		{"a short text that expands", "x-a: &a [" + strings.Repeat("a,", 50) + "]\nx-b: [" + strings.Repeat("*a,", 50) + "]", "team.yaml:2: with its aliases expanded"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := ReadTeam("team.yaml", "shop", []byte(test.text))
			if got.Metrics != nil || !strings.HasPrefix(Unreadable(got.Problems).Error(), test.want) {
				t.Errorf("got %d metrics and %q, want %q", len(got.Metrics), got.Problems, test.want)
			}
		})
	}
}

func TestAMistakeInTenantsMovesNoTeamToAnotherBackend(t *testing.T) {
	for first, moves := range map[string]bool{
		`prometheus: {url: "http://a"}, tenants: {namespaces: [Shop]}`:    false,
		`prometheus: {url: "http://a"}, tenants: {allow: [shop]}`:         false,
		`prometheus: {url: "http://a"}, groups: {namespaces: [shop]}`:     false,
		`prometheus: {url: "http://a"}, tenants: {namespaces: [billing]}`: true,
		`prometheus: {url: "http://a", colour: blue}`:                     true,
	} {
		store := storeWith(t, `backends: [{name: prod, `+first+`}, {name: staging, prometheus: {url: "http://b"}, tenants: {namespaces: ["*"]}}]`)
		store.Set("teams", "", teamContent(t, "shop", "metrics: [{name: m, prometheus: {query: up}}]"))
		def := store.Catalog().Lookup("shop", "", "m")
		if (len(def.Problems) == 0) != moves || strings.Contains(fmt.Sprint(def.Problems), "prod") {
			t.Errorf("%s: got %v", first, def.Problems)
		}
	}
}

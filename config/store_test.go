package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

const openBackend = `backends: [{name: prom, prometheus: {url: "http://prom"}, tenants: {namespaces: ["*"]}}]` + "\n"

func document(t testing.TB, text string) Content {
	t.Helper()
	roots, problem := strictyaml.Parse([]byte(text), FileLimits)
	if problem != nil {
		t.Fatal(problem)
	}
	content, unreadable := ReadDocument("config.yaml", roots[0], nil)
	if unreadable != nil {
		t.Fatal(unreadable)
	}
	return content
}

func storeWith(t testing.TB, text string) *Store {
	t.Helper()
	store := NewStore()
	store.Set("file", "", document(t, text))
	return store
}

// declare makes a metric whose origin tells which definition a request has reached.
func declare(origin, scope, name string, rank Rank) Declaration {
	return Declaration{
		Spec:  MetricSpec{Name: name, Prometheus: &prometheus.Spec{Query: "sum(queue)"}},
		Scope: scope, Rank: rank, Place: Place{Origin: origin},
	}
}

func origins(definitions ...*Definition) string {
	var all []string
	for _, def := range definitions {
		if def != nil {
			all = append(all, def.Source)
		}
	}
	return strings.Join(all, ", ")
}

func TestWhichDefinitionAnswers(t *testing.T) {
	limited := declare("limited", "", "secret", Native)
	limited.Spec.Namespaces = []string{"shop"}
	custom := declare("custom", "", "Load", Native)
	custom.Spec.Object = &Object{Resource: "pods"}
	store := storeWith(t, openBackend)
	store.Set("test", "", Content{Metrics: []Declaration{
		declare("native", "", "Depth", Native), declare("shop's", "shop", "depth", Native),
		declare("replaced", "", "depth", Imported), declare("billing's replaced", "billing", "depth", Imported),
		declare("imported", "", "load", Imported), declare("billing's imported", "billing", "load", Imported),
		limited, declare("imported secret", "", "secret", Imported), custom,
	}})
	catalog := store.Catalog()
	tests := []struct{ name, namespace, resource, metric, want string }{
		{"an external name matches in any case", "web", "", "dEPTH", "native"},
		{"a namespace's own shadows a cluster-wide one", "shop", "", "depth", "shop's"},
		{"a native one beats even a namespace's imported one", "billing", "", "depth", "native"},
		{"among imported ones, the namespace's own wins", "billing", "", "load", "billing's imported"},
		{"a listed namespace reads a limited metric", "shop", "", "secret", "limited"},
		{"others do not", "web", "", "secret", "imported secret"},
		{"nor does a request without a namespace", "", "", "secret", "imported secret"},
		{"a custom name matches exactly", "web", "pods", "Load", "custom"},
		{"and in no other case", "web", "pods", "load", ""},
		{"and for no other resource", "web", "services", "Load", ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := origins(catalog.Lookup(test.namespace, test.resource, test.metric)); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
	if got, want := origins(catalog.Named("billing", "LOAD")...), "billing's imported, custom"; got != want {
		t.Errorf("Named gives %q, want %q", got, want)
	}
	if got, want := origins(catalog.Definitions()...), "native, imported, limited, imported secret, custom, billing's imported, shop's"; got != want {
		t.Errorf("Definitions gives %q, want %q", got, want)
	}
	if problems := catalog.Problems(); problems != nil {
		t.Error(problems)
	}
}

func TestFaultyMetricKeepsIdentityAndFallback(t *testing.T) {
	tests := []struct {
		name, keys string
		fallback   bool
	}{
		{"a bad query", "prometheus: {query: rate()}, fallback: {replicas: 5}", true},
		{"an unknown key", "prometheus: {query: up}, colour: blue, fallback: {replicas: 5}", true},
		{"an unknown backend", "backend: other, prometheus: {query: up}, fallback: {replicas: 5}", true},
		{"a fallback with a bad delay is not guessed at", "prometheus: {query: up}, fallback: {after: soon, replicas: 5}", false},
		{"nor is one with a misspelled key", "prometheus: {query: up}, fallback: {afetr: 1h, replicas: 5}", false},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			catalog := storeWith(t, openBackend+"metrics: [{name: m, namespaces: [shop], "+test.keys+"}]").Catalog()
			def := catalog.Lookup("shop", "", "m")
			if def == nil || len(def.Problems) != 1 || def.Problems[0].Metric != "m" || (def.Fallback != nil) != test.fallback {
				t.Errorf("got %+v", def)
			}
			if catalog.Lookup("web", "", "m") != nil {
				t.Error("another namespace can see it")
			}
		})
	}
}

func TestDuplicateRecoversOnceItsTwinIsGone(t *testing.T) {
	store := storeWith(t, openBackend)
	store.Set("test", "a", Content{Metrics: []Declaration{declare("a", "shop", "m", Native)}})
	alone := store.Catalog()
	store.Set("test", "b", Content{Metrics: []Declaration{declare("b", "shop", "m", Native)}})
	if c := store.Catalog(); len(c.ProblemsOf("test", "a")) != 1 || len(c.ProblemsOf("test", "b")) != 1 {
		t.Errorf("got %v, want a problem for each", c.Problems())
	}
	store.Set("test", "b", Content{})
	if problems := slices.Concat(alone.Problems(), store.Catalog().Problems()); problems != nil {
		t.Errorf("the catalogs before and after have %v", problems)
	}
}

func TestDigestFollowsMeaning(t *testing.T) {
	const text = `backends: [{name: p, prometheus: {url: "http://a", http: {bearer_token: one}}, defaults: {maxAge: 1m}}]
metrics: [{name: m, prometheus: {query: sum(a)}, max: 60, cacheFor: 60s}]`
	tests := []struct {
		name, old, new  string
		metric, backend bool
	}{
		{"another line", "metrics:", "\n# moved\nmetrics:", false, false},
		{"another spelling", "60s", "1m", false, false},
		{"the query", "sum(a)", "sum(b)", true, false},
		{"a bound", "max: 60", "max: 61", true, false},
		{"a coverage of 0", "max: 60", "max: 60, minCoverage: 0", true, false},
		{"the backend's coverage", "maxAge: 1m", "maxAge: 1m, minCoverage: 0", true, false},
		{"the backend's defaults", "maxAge: 1m", "maxAge: 2m", true, false},
		{"the backend's address", "http://a", "http://b", true, true},
		{"the backend's secret", "one", "two", true, true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			before := storeWith(t, text).Catalog().Lookup("", "", "m")
			after := storeWith(t, strings.Replace(text, test.old, test.new, 1)).Catalog().Lookup("", "", "m")
			if metric, backend := before.Digest != after.Digest, before.Backend.Digest != after.Backend.Digest; metric != test.metric || backend != test.backend {
				t.Errorf("the metric's changed: %t, the backend's: %t", metric, backend)
			}
		})
	}
}

func TestOnlyWhatChangedIsCompiled(t *testing.T) {
	var compiled []string
	counted := func(scope, name, query string) Declaration {
		return Declaration{Spec: MetricSpec{Name: name}, Scope: scope, Import: &Import{
			Kind: "prometheus", Digest: query,
			Compile: func(options backends.Options) (backends.Template, []Problem) {
				compiled = append(compiled, name)
				return prometheus.Compile(prometheus.Spec{Query: query}, "", options)
			},
		}}
	}
	store := storeWith(t, openBackend)
	steps := []struct {
		name, part string
		content    Content
		want       []string
	}{
		{"the first delivery", "x", Content{Metrics: []Declaration{counted("", "a", "a"), counted("", "b", "b")}}, []string{"a", "b"}},
		{"one query", "x", Content{Metrics: []Declaration{counted("", "b", "b"), counted("", "a", "other")}}, []string{"a"}},
		{"another part", "y", Content{Metrics: []Declaration{counted("shop", "c", "c")}}, []string{"c"}},
		{"another backend", "z", document(t, "backends: [{name: aws, cloudwatch: {region: eu-west-1}}]"), nil},
		{"a new address", "", document(t, strings.Replace(openBackend, "http://prom", "http://other", 1)), nil},
		{"a new default", "", document(t, strings.Replace(openBackend, "tenants:", "defaults: {maxAge: 1h}, tenants:", 1)), []string{"a", "b", "c"}},
	}
	for _, step := range steps {
		compiled = nil
		if store.Set("file", step.part, step.content); !slices.Equal(slices.Sorted(slices.Values(compiled)), step.want) {
			t.Errorf("%s compiled %v, want %v", step.name, compiled, step.want)
		}
	}
}

func TestAnEditOfABackendHoldsUpNoTeam(t *testing.T) {
	store := storeWith(t, openBackend)
	compiling, proceed := make(chan struct{}), make(chan struct{})
	costly := declare("", "shop", "costly", Native)
	costly.Import = &Import{Kind: "prometheus", Compile: func(options backends.Options) (backends.Template, []Problem) {
		if options.MaxAge == time.Hour {
			close(compiling) // A second compilation would panic.
			<-proceed
		}
		return prometheus.Compile(*costly.Spec.Prometheus, "", options)
	}}
	store.SetParts("teams", map[string]Content{"shop": {Metrics: []Declaration{costly}}})

	edited := document(t, strings.Replace(openBackend, "tenants:", "defaults: {maxAge: 1h}, tenants:", 1))
	var editing sync.WaitGroup
	editing.Go(func() { store.Batch(func() { store.Set("file", "", edited) }) })
	<-compiling
	deadlock := time.AfterFunc(30*time.Second, func() { close(proceed) })
	store.SetParts("teams", map[string]Content{"billing": {Metrics: []Declaration{declare("", "billing", "quick", Native)}}})
	if !deadlock.Stop() {
		t.Fatal("the team's change has waited for the edit")
	}
	if def := store.Catalog().Lookup("billing", "", "quick"); def == nil || def.MaxAge == time.Hour {
		t.Errorf("during the edit, the team has %+v", def)
	}
	close(proceed)
	editing.Wait()
	if all := store.Catalog().Definitions(); len(all) != 2 || all[0].MaxAge != time.Hour || all[1].MaxAge != time.Hour {
		t.Errorf("the edit has not reached both teams: %+v", all)
	}
}

func TestAnEditBesideTheBackendsLeavesTeamsAlone(t *testing.T) {
	store := storeWith(t, openBackend)
	store.Set("teams", "", Content{Metrics: []Declaration{declare("", "shop", "own", Native)}})
	before := store.Catalog().Lookup("shop", "", "own")
	store.Set("file", "", document(t, "metrics: [{name: m, prometheus: {query: up}}]\n"+openBackend))
	if store.Catalog().Lookup("shop", "", "own") != before {
		t.Error("the team's metric was defined again")
	}
}

func TestBackendsFromFlags(t *testing.T) {
	flag := func(name string) BackendDeclaration {
		return BackendDeclaration{Rank: Imported, Spec: BackendSpec{Name: name, Prometheus: &prometheus.Settings{URL: "http://flag"}}}
	}
	store := NewStore()
	store.Set("test", "", Content{Metrics: []Declaration{declare("", "", "m", Imported)}})
	address := func() string { return store.Catalog().Lookup("", "", "m").Backend.Settings.Address() }
	store.Set("command line", "", Content{Backends: []BackendDeclaration{flag("first"), flag("prom")}})
	if got := address(); got != "http://flag" {
		t.Errorf("a backend that came later is not used: %s", got)
	}
	store.Set("file", "", document(t, openBackend))
	if c := store.Catalog(); address() != "http://prom" || len(c.Backends()) != 2 || c.Problems() != nil {
		t.Errorf("the file's backend must replace its namesake and be the default: %s, %v", address(), c.Problems())
	}
}

func TestVariationsOfABackend(t *testing.T) {
	const role = "arn:aws:iam::012345678901:role/shop"
	assuming := func(name, role string) Declaration {
		d := document(t, "metrics: [{name: "+name+", cloudwatch: {namespace: N, metricName: M, dimensions: {}, stat: Sum}}]").Metrics[0]
		d.Import, _ = d.compiler()
		d.Import.Variation = &Variation{Name: role, Apply: func(base backends.Settings) backends.Settings {
			varied := *base.(*cloudwatch.Settings)
			varied.RoleARN = role
			return &varied
		}}
		return d
	}
	store := storeWith(t, "backends: [{name: aws, cloudwatch: {region: eu-west-1}}]")
	store.Set("test", "", Content{Metrics: []Declaration{assuming("a", role), assuming("b", role), assuming("bad", "no role")}})
	var got []backends.Settings
	for _, b := range store.Catalog().Backends() {
		got = append(got, b.Settings)
	}
	want := []backends.Settings{&cloudwatch.Settings{Region: "eu-west-1"}, &cloudwatch.Settings{Region: "eu-west-1", RoleARN: role}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if problems := store.Catalog().Problems(); len(problems) != 1 || problems[0].Metric != "bad" {
		t.Errorf("got %v, want one problem for the bad role", problems)
	}
}

func TestStatusAndSynced(t *testing.T) {
	store := NewStore()
	store.Await("file")
	store.Fail("discovery", errors.New("refused"))
	store.Batch(func() {
		store.Set("file", "", document(t, openBackend+"metrics: [{name: good, prometheus: {query: up}}, {name: bad}]"))
		if store.Synced() || len(store.Catalog().Definitions()) > 0 {
			t.Error("half a batch is in force")
		}
	})
	if !store.Synced() {
		t.Error("a source that is not awaited holds up readiness")
	}
	store.Fail("file", errors.New("cut short"))
	var got []string
	for _, s := range store.Status() {
		got = append(got, fmt.Sprintf("%s loaded=%t %q metrics=%d problems=%d", s.Name, !s.LoadedAt.IsZero(), s.Error, s.Metrics, len(s.Problems)))
	}
	want := []string{`discovery loaded=false "refused" metrics=0 problems=0`, `file loaded=true "cut short" metrics=2 problems=1`}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestListenersSeeEverySwapInOrder(t *testing.T) {
	store := storeWith(t, openBackend)
	var sizes []int
	store.OnChange(func(c *Catalog) { sizes = append(sizes, len(c.Definitions())) })
	var writers sync.WaitGroup
	for _, name := range []string{"a", "b", "c", "d"} {
		writers.Go(func() {
			store.Set("test", name, Content{Metrics: []Declaration{declare("", "", name, Native)}})
			store.Status()
		})
	}
	writers.Wait()
	if !slices.Equal(sizes, []int{1, 2, 3, 4}) {
		t.Errorf("got catalogs of %v definitions", sizes)
	}
}

func BenchmarkOneTeamChangesAmong10000Metrics(b *testing.B) {
	store := storeWith(b, openBackend)
	content := func(namespace string) (c Content) {
		for i := range 10 {
			c.Metrics = append(c.Metrics, declare("", namespace, fmt.Sprint("m", i), Native))
		}
		return c
	}
	store.Batch(func() {
		for i := range 1000 {
			store.Set("teams", fmt.Sprint("team-", i), content(fmt.Sprint("team-", i)))
		}
	})
	for b.Loop() {
		store.Set("teams", "team-0", content("team-0"))
	}
}

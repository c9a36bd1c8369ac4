package prometheusadapter

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
)

func loadOffline(text string) (*Source, error) {
	store := config.NewStore()
	s, err := New(store, Flags{}, backends.Env{})
	if err != nil {
		return nil, err
	}
	err = file.New("f", store, s.ReadRules()).LoadBytes([]byte(text))
	s.Offline()
	return s, err
}

const sound = `rules:
- seriesQuery: '{__name__=~"a.*"}'
  resources: {template: <<.Resource>>}
  metricsQuery: sum by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})
`

func edited(from, to string) string { return strings.Replace(sound, from, to, 1) }

var files = map[string]struct{ text, problem string }{
	"a sound rule":                    {sound, ""},
	"one that spells out its series":  {edited(`'{__name__=~"a.*"}'`, "a"), ""},
	"empty sections":                  {"rules:\nexternalRules: []\nresourceRules: {}", ""},
	"nodes need no namespace":         {edited("template: <<.Resource>>", "overrides: {host: {resource: node}}"), ""},
	"a resource of a later CRD":       {edited("<<.Resource>>", "<<.Resource>>, overrides: {q: {group: example.com, resource: queue}}"), ""},
	"resourceRules without queries":   {"resourceRules: {window: 5m}", ""},
	"resourceRules that are a list":   {"resourceRules: [a]", "f:1: resourceRules: must be a mapping"},
	"a misspelled resource":           {"resourceRules:\n  memroy: {}", `f:2: resourceRules: unknown key "memroy"; did you mean "memory"?`},
	"a faulty containerQuery":         {"resourceRules:\n  cpu:\n    containerQuery: sum(", "f:3: resourceRules.cpu.containerQuery: "},
	"a faulty nodeQuery":              {"resourceRules: {memory: {nodeQuery: a<<.Node>>}}", "f:1: resourceRules.memory.nodeQuery: template: "},
	"a faulty template of labels":     {"resourceRules: {cpu: {resources: {template: <<.Kind>>}}}", "f:1: resourceRules.cpu.resources.template: "},
	"rules that are no list":          {"rules: {a: b}", "f:1: rules: must be a list"},
	"a rule that is no mapping":       {"rules: [a]", "f:1: must be a mapping"},
	"a misspelled key":                {edited("metricsQuery", "metricQuery"), `f:4: unknown key "metricQuery"; did you mean "metricsQuery"?`},
	"no seriesQuery":                  {edited(`'{__name__=~"a.*"}'`, ""), "f:2: seriesQuery: is required"},
	"a function in seriesQuery":       {edited(`'{__name__=~"a.*"}'`, "rate(a[1m])"), "f:2: seriesQuery: must be one selector"},
	"a seriesQuery for everything":    {edited("a.*", ".*"), "f:2: seriesQuery: needs a matcher"},
	"a filter with is and isNot":      {sound + "  seriesFilters: [{is: a, isNot: b}]", "f:5: seriesFilters.0: needs either"},
	"a malformed filter":              {sound + "  seriesFilters: [{is: (}]", "f:5: seriesFilters.0: error parsing regexp"},
	"two groups and no as":            {sound + "  name: {matches: (a)(b)}", "f:5: name.matches: has several groups"},
	"a label template without a kind": {edited("<<.Resource>>", "x<<.Group>>"), "f:3: resources.template: must use <<.Resource>>"},
	"an override without a resource":  {edited("template: <<.Resource>>", "overrides: {a: {group: apps}}"), "f:3: resources.overrides.a: needs a resource"},
	"no resources":                    {edited("template: <<.Resource>>", ""), "f:3: resources: no label stands for a resource"},
	"pods without a namespace":        {edited("template: <<.Resource>>", "overrides: {pod: {resource: pod}}"), "f:3: resources: no label stands for the namespace"},
	"an external rule without one":    {"externalRules: [{seriesQuery: a, metricsQuery: a}]", "set resources.namespaced to false"},
	"an unclosed action":              {edited("<<.Series>>", "<<.Series"), "f:4: metricsQuery: template:"},
	"an unknown variable":             {edited(".LabelMatchers", ".LabelMatchersByName"), "can't evaluate field LabelMatchersByName"},
	"no PromQL":                       {edited("sum by", "summ by"), "f:4: metricsQuery: renders as summ by (pod)"},
	"MetricsQL":                       {edited("sum by", "histogram by"), "it needs a metric with prometheus.verbatim: true"},
	"a runaway template":              {edited("<<.Series>>", "<<range 100000>>a<<end>>"), "far too long"},
	"zero without a proof":            {sound + "  onEmpty: zero", "f:5: onEmpty: zero needs a proof"},
	"a guard that is no PromQL":       {sound + "  validIf: up ==", "f:5: validIf:"},
}

func TestValidationWithoutAServer(t *testing.T) {
	for name, test := range files {
		t.Run(name, func(t *testing.T) {
			s, err := loadOffline(test.text)
			if err != nil {
				t.Fatal(err)
			}
			got := s.store.Catalog().Problems()
			if test.problem == "" && len(got) > 0 || test.problem != "" && (len(got) != 1 || !strings.Contains(got[0].String(), test.problem)) {
				t.Errorf("got %q, want %q", got, test.problem)
			}
		})
	}
}

func TestAFileWithoutRulesShowsNoSource(t *testing.T) {
	s, err := loadOffline("metrics: []")
	if statuses := s.store.Status(); err != nil || len(statuses) != 1 {
		t.Errorf("got %v, %v; want the file alone", statuses, err)
	}
}

func TestIgnoringTheNamespaceIsAWarning(t *testing.T) {
	for query, warned := range map[string]bool{
		`a{<<.LabelMatchers>>}`:                           false,
		`a{namespace="<<.LabelValuesByName.namespace>>"}`: false,
		`a`: true,
	} {
		s, err := loadOffline(edited("<<.Series>>{<<.LabelMatchers>>}", query))
		if err != nil || len(s.rules[0].warnings) > 0 != warned {
			t.Errorf("%s: got %q, %v", query, s.rules[0].warnings, err)
		}
	}
}

func TestResolveResource(t *testing.T) {
	known := slices.Concat(builtIn, inGroup("serving.knative.dev", "service"), inGroup("apps.example.com", "deployment", "job"))
	for written, want := range map[resourceSpec]string{
		{"", "Pod"}:                        "pods",
		{"", "services"}:                   "services",
		{"", "job"}:                        "jobs.batch",
		{"apps", "deployment"}:             "deployments.apps",
		{"networking", "ingress"}:          "ingresses.networking.k8s.io",
		{"serving.knative.dev", "service"}: "services.serving.knative.dev",
		{"example.com", "queue"}:           "queue.example.com",
	} {
		if got := known.resolve(written); got != want {
			t.Errorf("%v: got %s, want %s", written, got, want)
		}
	}
}

func TestAVanishedNameIsKeptForADay(t *testing.T) {
	var l *listing
	start := time.Now()
	l = l.with([]foundSeries{{series: "a"}}, start)
	for elapsed, want := range map[time.Duration]presence{time.Minute: vanished, remembered + time.Minute: never} {
		if got := l.with(nil, start.Add(elapsed)).presence("a", ""); got != want {
			t.Errorf("after %s: got %d, want %d", elapsed, got, want)
		}
	}
}

// FuzzRules checks that any file and request give a query or an explained error, and that a word
// which is let into a matcher stays there.
func FuzzRules(f *testing.F) {
	for _, test := range files {
		f.Add(test.text, `a"} or up{b="`)
	}
	f.Add(`externalRules: [{seriesQuery: a, resources: {namespaced: false}, metricsQuery: 'a{q=~"<<.LabelValuesByName.q>>"}'}]`, "x.y-z")
	f.Fuzz(func(t *testing.T, text, word string) {
		request := backends.Request{Namespace: "shop", Selector: []backends.Requirement{equals("q", word)}}
		if s, err := loadOffline(text); err == nil {
			for _, r := range s.rules {
				s.record(r.search, []foundSeries{{series: "a"}, {"a", "pod"}, {"a", "namespace"}}, nil)
			}
			s.publish()
			for _, d := range s.store.Catalog().Definitions() {
				if d.Template == nil {
					continue
				}
				if query, err := d.Template.Resolve(request); err == nil {
					if _, err := promQL.ParseExpr(query.String()); err != nil {
						t.Errorf("%s is no PromQL: %v", query, err)
					}
				} else if reason := backends.AsError(err).Reason; reason != backends.InvalidConfig && reason != backends.BadSelector {
					t.Errorf("got %v", err)
				}
			}
		}
		query, err := raw.resolve(request, backends.Options{})
		if err != nil {
			return
		}
		matchers, err := promQL.ParseMetricSelector(query.String())
		if err != nil || len(matchers) != 2 || !slices.Equal(matchers[0].SetMatches(), []string{word}) && word != "" && len(word) < 100 {
			t.Errorf("%q has given %s (%v)", word, query, err)
		}
	})
}

var raw = func() metric {
	s, err := loadOffline(`externalRules: [{seriesQuery: a, resources: {namespaced: false}, metricsQuery: 'a{q=~"<<.LabelValuesByName.q>>"}'}]`)
	if err != nil {
		panic(err)
	}
	return s.metrics[0]
}()

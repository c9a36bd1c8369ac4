package promadapter_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/promtest"
)

// external and custom write a file with one rule for the series depth.
func external(query string, more ...string) string { return oneRule("externalRules", query, more) }
func custom(query string, more ...string) string   { return oneRule("rules", query, more) }

func oneRule(section, query string, more []string) string {
	return fmt.Sprintf("%s:\n- {seriesQuery: depth, resources: {template: <<.Resource>>}, metricsQuery: %q, %s}\n", section, query, strings.Join(more, ", "))
}

const (
	each   = `<<.Series>>{<<.LabelMatchers>>}`
	perPod = `sum by (<<.GroupBy>>) (` + each + `)`
)

func TestRequests(t *testing.T) {
	const share = perPod + ` / scalar(sum(depth{<<.LabelMatchers>>}))`
	for name, test := range map[string]struct {
		rules, question string
		// want is the items, or a part of the message if there is a reason.
		want   string
		reason backends.Reason
	}{
		"a selector that the template ignores is refused": {external(`sum(depth)`), "depth?queue=a.b", `"queue=a.b"`, backends.BadSelector},
		"one that the template spells out is applied":     {external(`sum(depth{queue="axb"})`), "depth?queue=axb", "20", ""},
		"one that it spells otherwise is refused":         {external(`sum(depth{queue="axb"})`), "depth?queue=a.b", "does not apply", backends.BadSelector},
		"a key that the template does not read is refused": {
			external(`sum(depth{queue="<<.LabelValuesByName.queue>>"})`), "depth?queue=axb,pod=p1", `"pod=p1"`, backends.BadSelector},
		"!= does not turn into =": {external(`sum(depth{queue="<<.LabelValuesByName.queue>>"})`), "depth?queue!=axb", "does not apply", backends.BadSelector},
		"a selector cannot reach another namespace": {
			external(`sum(depth{namespace="<<.LabelValuesByName.namespace>>"})`), "depth?namespace=other", "does not apply", backends.BadSelector},
		"a missing value is named":                {external(`depth{queue="<<.LabelValuesByName.queue>>"}`), "depth", "a value for queue", backends.BadSelector},
		"a dot is a dot in LabelMatchers":         {external(each), "depth?queue in (a.b,c)", "a.b 1", ""},
		"a dot is a dot in a template's pattern":  {external(`depth{queue=~"<<.LabelValuesByName.queue>>"}`), "depth?queue=a.b", "a.b 1", ""},
		"a hyphen is text within quotes":          {external(`depth{queue="<<.LabelValuesByName.queue>>"}`), "depth?queue=c-d", "c-d 300", ""},
		"a hyphen never subtracts":                {external(`depth{queue="axb"} * <<.LabelValuesByName.n>>`), "depth?n=3-1", "read as PromQL", backends.BadSelector},
		"a value may be a number":                 {external(`depth{queue="axb"} * <<.LabelValuesByName.n>>`), "depth?n=0.5", "axb 10", ""},
		"a value may be a metric's name":          {external(`sum(<<.LabelValuesByName.of>>{namespace="shop"})`), "depth?of=depth", "321", ""},
		"a template may branch on a value":        {external(`sum(depth{queue="axb"})<<if eq .LabelValuesByName.x "dou-ble">> * 2<<end>>`), "depth?x=dou-ble", "40", ""},
		"an object's name cannot end its string":  {custom(perPod), `pods/p1"} or depth{a="/depth`, "cannot be put", backends.BadSelector},
		"nor open a placeholder":                  {custom(perPod), `pods/<<namespace>>/depth`, "cannot be put", backends.BadSelector},
		"a rule that needs any selector says so":  {needsSelector, "depth", "give the HPA's metric a selector", backends.BadSelector},
		"and works with one":                      {needsSelector, "depth?queue=axb", "axb 20", ""},
		"a share of the selected pods is refused": {custom(share), "pods/*/depth", "which pods are selected", backends.InvalidConfig},
		"but not for one pod":                     {custom(share), "pods/p2/depth", "p2 1", ""},
		"a share of the namespace is served": {
			custom(perPod + ` / scalar(count(depth{namespace="<<.LabelValuesByName.namespace>>"}))`), "pods/*/depth", "p1 7, p2 100", ""},
		"a join on the object's label is served": {
			custom(perPod + ` / on (pod) count without (queue) (` + each + `)`), "pods/*/depth", "p1 10.5, p2 300", ""},
		"two series for one object are ambiguous": {custom(each), "pods/*/depth", "queue", backends.AmbiguousSeries},
		"unless the rule reduces them":            {custom(each, "reduce: max"), "pods/*/depth", "p1 20, p2 300", ""},
		"an external rule may reduce too":         {external(each, "reduce: sum"), "depth", "321", ""},
		"max applies":                             {external(each, "max: 100"), "depth", "above max", backends.OutOfRange},
		"namespaces applies":                      {external(each, "namespaces: [other]"), "depth", "shop", backends.NotConfigured},
		"validIf is a template that holds":        {external(each, `validIf: 'depth{<<.LabelMatchers>>} > 5'`), "depth?queue=axb", "axb 20", ""},
		"validIf is a template that fails":        {external(each, `validIf: 'depth{<<.LabelMatchers>>} > 5'`), "depth?queue=a.b", "", backends.GuardFailed},
		"zeroIf takes a native placeholder": {
			external(each, `onEmpty: zero, zeroIf: 'depth{namespace="<<namespace>>"}'`), "depth?queue=idle", "0", ""},
		"a name with capitals is reached in lower case":  {external(each, "name: {as: QueueDepth}"), "queuedepth?queue=axb", "axb 20", ""},
		"or vector(0) is served while the series exists": {external(`sum(` + each + `) or vector(0)`), "depth?queue=idle", "0", ""},
		"a native metric wins":                           {external(each) + "metrics: [{name: Depth, prometheus: {query: vector(9)}}]", "depth", "9", ""},
		"resourceRules harm nothing else":                {external(each) + "resourceRules: {window: 5m}", "depth?queue=axb", "axb 20", ""},
	} {
		scenario(t, name, func(_ *testing.T, s *setup) {
			s.prom.SetGauge(`depth{namespace="shop",pod="p1",queue="a.b"}`, 1)
			s.prom.SetGauge(`depth{namespace="shop",pod="p1",queue="axb"}`, 20)
			s.prom.SetGauge(`depth{namespace="shop",pod="p2",queue="c-d"}`, 300)
			s.prom.SetGauge(`depth{namespace="other",pod="p1",queue="e"}`, 4000)
			s.serve(test.rules)
			for range 2 { // The second answer is from the compiled query that was kept.
				if test.reason == "" {
					s.want(test.question, test.want)
				} else {
					s.wantError(test.question, test.reason, test.want)
				}
			}
		})
	}
}

const needsSelector = `externalRules:
- {seriesQuery: depth, resources: {namespaced: false}, metricsQuery: 'depth{<<.LabelMatchers>>,pod!=""}'}`

func TestBadData(t *testing.T) {
	const one = `depth{namespace="shop",pod="p1"}`
	stopped := promtest.Span{To: 3 * time.Minute}
	for name, test := range map[string]struct {
		arrange func(*promtest.Server)
		reason  backends.Reason
	}{
		"NaN":                {func(p *promtest.Server) { p.SetGauge(one, math.NaN()) }, backends.NotANumber},
		"a negative value":   {func(p *promtest.Server) { p.SetGauge(one, -1) }, backends.OutOfRange},
		"a stopped exporter": {func(p *promtest.Server) { p.Gauge(one, 5, stopped) }, backends.Stale},
		"no series yet":      {func(*promtest.Server) {}, backends.NoData},
		"a partial answer": {func(p *promtest.Server) {
			p.SetGauge(one, 5)
			p.Behave(promtest.Behavior{Partial: true})
		}, backends.PartialResult},
	} {
		scenario(t, name+" is an error on both APIs", func(_ *testing.T, s *setup) {
			test.arrange(s.prom)
			s.serve(custom(perPod) + external(each))
			s.wantError("depth", test.reason)
			s.wantError("pods/*/depth", test.reason)
		})
	}
	scenario(t, "a stale pod is left out", func(_ *testing.T, s *setup) {
		s.prom.SetGauge(one, 5)
		s.prom.Gauge(`depth{namespace="shop",pod="p2"}`, 1000, stopped)
		s.serve(custom(perPod))
		s.want("pods/*/depth", "p1 5")
	})
	scenario(t, "maxAge lets a slow exporter pass", func(_ *testing.T, s *setup) {
		s.prom.Gauge(one, 5, stopped)
		s.serve(external(each, "maxAge: 4m"))
		s.want("depth", "5")
	})
	scenario(t, "or vector(0) does not outlive the series", func(_ *testing.T, s *setup) {
		s.prom.SetGauge(one, 5)
		s.serve(external(`sum(` + each + `) or vector(0)`))
		s.want("depth", "5")
		s.prom.Stop(one)
		pass(20 * time.Minute)
		s.wantError("depth", backends.GuardFailed, "depth")
	})
}

package cloudwatch

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
)

type inputs = map[string]Input

// depth is a valid metric, with some changes.
func depth(changes ...func(*Metric)) Metric {
	m := Metric{Namespace: "AWS/SQS", MetricName: "Depth", Dimensions: queue("orders"), Stat: "Maximum", Unit: "Count"}
	for _, change := range changes {
		change(&m)
	}
	return m
}

func one(change func(*Metric)) Spec { return Spec{Metric: depth(change)} }

func queue(name string) backends.Labels { return backends.Labels{{Name: "QueueName", Value: name}} }

func inQueue(name string) func(*Metric) { return func(m *Metric) { m.Dimensions = queue(name) } }

func stat(name string) Spec { return one(func(m *Metric) { m.Stat = name }) }

func period(d time.Duration) func(*Metric) {
	return func(m *Metric) { m.Period = backends.Duration(d) }
}

func over(expression string, changes ...func(*Metric)) Spec {
	return Spec{Expression: expression, Inputs: inputs{"m1": {Metric: depth(changes...)}}}
}

var (
	team      = backends.Options{Tenant: &backends.Tenant{Namespace: "shop", Dimensions: queue("<<namespace>>-*")}}
	perObject = backends.Options{ObjectLabel: "QueueName"}
	ownQueue  = inQueue("shop-orders")
)

const (
	searchAll = `SEARCH('{AWS/SQS,QueueName} MetricName="Depth"', 'Maximum')`
	selectAll = `SELECT MAX(Depth) FROM "AWS/SQS"`
)

// refusal is a metric with one problem, at a path.
type refusal struct {
	name          string
	spec          Spec
	zeroIf        *ZeroIf
	opts          backends.Options
	path, mention string
}

func checkRefusals(t *testing.T, tenant *backends.Tenant, refusals []refusal) {
	for _, c := range refusals {
		t.Run(c.name, func(t *testing.T) {
			c.opts.Tenant = tenant
			template, problems := Compile(c.spec, c.zeroIf, c.opts)
			if template != nil || len(problems) != 1 || strings.Join(problems[0].Path, ".") != c.path || !strings.Contains(problems[0].Message, c.mention) {
				t.Errorf("got %q, want one problem at %s with %q", problems, c.path, c.mention)
			}
		})
	}
}

func TestCompileNamesEachProblem(t *testing.T) {
	checkRefusals(t, nil, []refusal{
		{name: "no namespace", spec: one(func(m *Metric) { m.Namespace = "" }), path: "namespace", mention: "required"},
		{name: "no dimensions", spec: one(func(m *Metric) { m.Dimensions = nil }), path: "dimensions", mention: "write {}"},
		{name: "a placeholder in the name", spec: one(func(m *Metric) { m.MetricName = "<<queue>>" }), path: "metricName", mention: "placeholder"},
		{name: "an empty dimension", spec: one(inQueue(" ")), path: "dimensions.QueueName", mention: "needs a value"},
		{name: "a malformed placeholder", spec: one(inQueue("<<queue>")), path: "dimensions.QueueName", mention: "malformed"},
		{name: "a dimension twice", spec: one(func(m *Metric) { m.Dimensions = append(m.Dimensions, m.Dimensions...) }), path: "dimensions.QueueName", mention: "twice"},
		{name: "no stat", spec: stat(""), path: "stat", mention: "required"},
		{name: "a misspelt stat", spec: stat("Averge"), path: "stat", mention: "did you mean Average?"},
		{name: "a percentile above 100", spec: stat("p999"), path: "stat"},
		{name: "a range that falls", spec: stat("TM(90%:10%)"), path: "stat"},
		{name: "a range of two kinds", spec: stat("TM(10:90%)"), path: "stat"},
		{name: "a range without bounds", spec: stat("TM(:)"), path: "stat"},
		{name: "a rank of percentages", spec: stat("PR(:50%)"), path: "stat"},
		{name: "a misspelt unit", spec: one(func(m *Metric) { m.Unit = "Percentage" }), path: "unit", mention: "did you mean Percent?"},
		{name: "a period of 90s", spec: one(period(90 * time.Second)), path: "period", mention: "whole minutes"},
		{name: "a short period kept too long", spec: one(period(time.Second)), opts: backends.Options{MaxAge: 4 * time.Hour}, path: "period", mention: "at most"},
		{name: "a zone for a region", spec: one(func(m *Metric) { m.Region = "eu-central-1a" }), path: "region"},
		{name: "an account id without its zero", spec: one(func(m *Metric) { m.AccountID = "22222222222" }), path: "accountId", mention: "12 digits"},

		{name: "PromQL for a proof", spec: Spec{Metric: depth()}, zeroIf: &ZeroIf{Text: "up == 1"}, path: "zeroIf", mention: "not a proof"},
		{name: "a metric as its own proof", spec: Spec{Metric: depth()}, zeroIf: &ZeroIf{Metric: &Metric{Stat: "Sum"}}, path: "zeroIf", mention: "its own absence"},
		{name: "a zeroIf metric with a wrong stat", spec: Spec{Metric: depth()}, zeroIf: &ZeroIf{Metric: &Metric{MetricName: "Sent", Stat: "total"}}, path: "zeroIf.stat"},
		{name: "an inherited problem is told once", spec: stat("total"), zeroIf: &ZeroIf{Metric: &Metric{MetricName: "Sent"}}, path: "stat"},
		{name: "lastWasZero of an expression", spec: over("m1"), zeroIf: &ZeroIf{Text: "lastWasZero"}, path: "zeroIf", mention: "each input"},
		{name: "an input's zero without proof", spec: Spec{Expression: "m1", Inputs: inputs{"m1": {Metric: depth(), OnEmpty: backends.OnZero}}}, path: "inputs.m1.onEmpty"},
		{name: "an input's proof without zero", spec: Spec{Expression: "m1", Inputs: inputs{"m1": {Metric: depth(), ZeroIf: &ZeroIf{Text: "always"}}}}, path: "inputs.m1.zeroIf"},

		{name: "an unknown id", spec: over("m1 + m2 + m2"), path: "expression", mention: `"m2" is not one of the inputs`},
		{name: "an id in capitals", spec: over("m1 + M1"), path: "expression", mention: "lower-case"},
		{name: "a function in lower case", spec: over("abs(m1)"), path: "expression", mention: "capitals"},
		{name: "an id that CloudWatch refuses", spec: Spec{Expression: "SUM(METRICS())", Inputs: inputs{"m-1": {Metric: depth()}}}, path: "inputs.m-1"},
		{name: "an id that is too long", spec: Spec{Expression: "SUM(METRICS())", Inputs: inputs{strings.Repeat("m", 256): {Metric: depth()}}}, path: "inputs." + strings.Repeat("m", 256)},
		{name: "a problem of an input", spec: over("m1", func(m *Metric) { m.Stat = "" }), path: "inputs.m1.stat"},
		{name: "inputs without an expression", spec: over(""), path: "inputs"},
		{name: "a constant", spec: Spec{Expression: "TIME_SERIES(1)"}, path: "expression", mention: "no metric"},
		{name: "a stat beside an expression", spec: Spec{Expression: searchAll, Metric: Metric{Stat: "Sum"}}, path: "stat"},
		{name: "an open bracket", spec: over("SUM([m1)"), path: "expression", mention: "closes nothing"},
		{name: "an open quote", spec: Spec{Expression: "SEARCH('a, 'Sum')"}, path: "expression", mention: "never closed"},
		{name: "a placeholder outside a string", spec: over("m1 * <<factor>>"), path: "expression", mention: "quoted string"},
		{name: "inputs of two periods", spec: Spec{Expression: "a + b", Inputs: inputs{"a": {Metric: depth(period(time.Hour))}, "b": {Metric: depth(period(time.Minute))}}}, path: "inputs.b.period"},
		{name: "a search with another period", spec: Spec{Expression: "SEARCH('a', 'Sum', 300)", Metric: Metric{Period: backends.Duration(time.Minute)}}, path: "expression", mention: "5m"},
		{name: "Insights with inputs", spec: over(selectAll), path: "expression", mention: "no inputs"},

		{name: "an object label that is no dimension", spec: Spec{Metric: depth()}, opts: backends.Options{ObjectLabel: "PodName"}, path: "dimensions"},
		{name: "an object label on a summed search", spec: Spec{Expression: "SUM(" + searchAll + ")"}, opts: perObject, path: "expression", mention: "each object"},
		{name: "an object label that the search's schema lacks", spec: Spec{Expression: searchAll}, opts: backends.Options{ObjectLabel: "Queue"}, path: "expression", mention: "schema"},
		{name: "an object label that Insights does not group by", spec: Spec{Expression: selectAll}, opts: perObject, path: "expression", mention: "GROUP BY"},
	})
}

func TestCompileReportsAllProblemsAtOnce(t *testing.T) {
	if _, problems := Compile(Spec{}, nil, backends.Options{}); len(problems) != 4 {
		t.Errorf("got %q, want namespace, metricName, dimensions and stat", problems)
	}
}

func compile(tb testing.TB, spec Spec, zeroIf *ZeroIf, opts backends.Options) *template {
	tb.Helper()
	compiled, problems := Compile(spec, zeroIf, opts)
	if problems != nil {
		tb.Fatalf("%q", problems)
	}
	return compiled.(*template)
}

func TestTimingDefaults(t *testing.T) {
	const minute = time.Minute
	for _, c := range []struct {
		name                    string
		spec                    Spec
		zeroIf                  *ZeroIf
		opts                    backends.Options
		delay, maxAge, cacheFor time.Duration
	}{
		{name: "a gauge", spec: stat("Average"), maxAge: 5 * minute, cacheFor: minute},
		{name: "a maximum", spec: stat("Maximum"), delay: 3 * minute, maxAge: 5 * minute, cacheFor: minute},
		{name: "a count", spec: stat("samplecount"), delay: 3 * minute, maxAge: 5 * minute, cacheFor: minute},
		{name: "a trimmed sum counts too", spec: stat("TS(:90%)"), delay: 3 * minute, maxAge: 5 * minute, cacheFor: minute},
		{name: "an expression", spec: over("m1"), delay: 3 * minute, maxAge: 5 * minute, cacheFor: minute},
		{name: "a long period", spec: one(period(5 * minute)), delay: 3 * minute, maxAge: 15 * minute, cacheFor: minute},
		{name: "a short period", spec: one(period(10 * time.Second)), delay: 3 * minute, maxAge: 5 * minute, cacheFor: 10 * time.Second},
		{name: "an input's period", spec: over("m1", period(5*minute)), delay: 3 * minute, maxAge: 15 * minute, cacheFor: minute},
		{name: "the backend's defaults", spec: stat("Sum"), opts: backends.Options{Delay: new(2 * minute), MaxAge: time.Hour}, delay: 2 * minute, maxAge: time.Hour, cacheFor: minute},
		{name: "a zeroIf metric", spec: stat("Average"), zeroIf: &ZeroIf{Metric: &Metric{MetricName: "Sent"}}, delay: 3 * minute, maxAge: 5 * minute, cacheFor: minute},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := compile(t, c.spec, c.zeroIf, c.opts)
			if got.query.delay != c.delay || got.traits.MaxAge != c.maxAge || got.traits.CacheFor != c.cacheFor {
				t.Errorf("delay %v, maxAge %v, cacheFor %v", got.query.delay, got.traits.MaxAge, got.traits.CacheFor)
			}
		})
	}
}

func TestRewrite(t *testing.T) {
	proved := Spec{Expression: "m1 / PERIOD(m1)", Inputs: inputs{"m1": {Metric: depth(), OnEmpty: backends.OnZero, ZeroIf: &ZeroIf{Text: "always"}}}}
	average := strings.Replace(searchAll, "Maximum", "Average", 1)
	for _, c := range []struct {
		name  string
		spec  Spec
		sent  string
		grows bool
	}{
		{"a sum of maxima grows", over("m1 + SUM([m1, m1])"), "m1 + SUM([m1, m1])", true},
		{"a sum of averages does not", over("m1 + m1", func(m *Metric) { m.Stat = "Average" }), "m1 + m1", false},
		{"nor does a sum over time", over("m1 + SUM(m1)"), "m1 + SUM(m1)", false},
		{"an input with a zeroIf is filled", proved, "FILL(m1, 0) / PERIOD(m1)", false},
		{"a lone search stays as it is", Spec{Expression: searchAll}, searchAll, true},
		{"each other search gets an id", Spec{Expression: "SUM(" + searchAll + ") + SUM(" + searchAll + ")"}, "SUM(search1) + SUM(search2)", true},
		{"a search for averages does not grow", Spec{Expression: "SUM(" + average + ")"}, "SUM(search1)", false},
		{"an id avoids the inputs'", Spec{Expression: searchAll + " / search1", Inputs: inputs{"search1": {Metric: depth()}}}, "search1_ / search1", false},
		{"Insights grows by its function", Spec{Expression: selectAll}, selectAll, true},
	} {
		if got := compile(t, c.spec, nil, backends.Options{}).query; got.expression.sent != c.sent || got.grows != c.grows {
			t.Errorf("%s: %s is sent, and grows is %t", c.name, got.expression.sent, got.grows)
		}
	}
}

func TestTraits(t *testing.T) {
	namespaced := `SEARCH('QueueName="<<namespace>>"', 'Sum')`
	for _, c := range []struct {
		name                string
		spec                Spec
		zeroIf              *ZeroIf
		opts                backends.Options
		placeholders        []string
		batched, namespaced bool
		warning             string
	}{
		{name: "a plain metric", spec: Spec{Metric: depth()}, batched: true},
		{name: "no dimensions at all", spec: one(func(m *Metric) { m.Dimensions = backends.Labels{} }), batched: true},
		{name: "placeholders", spec: one(inQueue("<<namespace>>-<<queue>>-<<queue>>")), placeholders: []string{"namespace", "queue"}, batched: true, namespaced: true},
		{name: "a zeroIf metric's placeholder", spec: stat("Sum"), zeroIf: &ZeroIf{Metric: &Metric{Dimensions: queue("<<other>>")}}, placeholders: []string{"other"}, batched: true},
		{name: "a team's metric", spec: one(ownQueue), opts: team, batched: true, namespaced: true},
		{name: "a team's math", spec: over("IF(m1 > 1e3 AND m1 < 2e3, CEIL(m1 / PERIOD(m1)), 0)", ownQueue), opts: team, namespaced: true},
		{name: "a team without patterns may search", spec: Spec{Expression: searchAll}, opts: backends.Options{Tenant: &backends.Tenant{Namespace: "shop"}}},
		{name: "a namespaced search", spec: Spec{Expression: namespaced}, placeholders: []string{"namespace"}, namespaced: true},
		{name: "one search of two is not namespaced", spec: Spec{Expression: "SUM(" + namespaced + ") / SUM(" + searchAll + ")"}, placeholders: []string{"namespace"}},
		{name: "Insights on several lines", spec: Spec{Expression: selectAll + "\r\nGROUP BY QueueName\n"}, opts: perObject},
		{name: "always warns", spec: Spec{Metric: depth()}, zeroIf: &ZeroIf{Text: "Always"}, batched: true, warning: "zeroIf: always"},
		{name: "no unit warns", spec: one(func(m *Metric) { m.Unit = "" }), batched: true, warning: "has no unit"},
		{name: "a short period on an AWS metric warns", spec: one(period(time.Second)), batched: true, warning: "once a minute"},
		{name: "a maxAge under the period warns", spec: one(period(time.Hour)), opts: backends.Options{MaxAge: time.Minute}, batched: true, warning: "shorter than the period"},
		{name: "an unused input warns", spec: over(searchAll), warning: "does not use input m1"},
		{name: "a zeroIf metric without a delay warns", spec: Spec{Metric: depth()}, zeroIf: &ZeroIf{Metric: &Metric{MetricName: "Sent"}}, opts: backends.Options{Delay: new(time.Duration(0))}, batched: true, warning: "set delay"},
		{name: "a zeroIf metric slower than maxAge warns", spec: stat("Sum"), zeroIf: &ZeroIf{Metric: &Metric{MetricName: "Sent", Period: backends.Duration(time.Hour)}}, batched: true, warning: "shorter than the period (1h)"},
		{name: "another function that selects warns", spec: over("m1 + LAMBDA('reader')"), warning: "LAMBDA selects is not checked"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := compile(t, c.spec, c.zeroIf, c.opts).Traits()
			warnings := strings.Join(got.Warnings, "\n")
			if !slices.Equal(got.Placeholders, c.placeholders) || got.Batched != c.batched || got.Namespaced != c.namespaced ||
				!strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestSettings(t *testing.T) {
	const role = "arn:aws:iam::123456789012:role/team/reader"
	for _, c := range []struct {
		name     string
		settings Settings
		faulty   string
	}{
		{"all from the environment", Settings{}, ""},
		{"everything", Settings{Region: "us-gov-west-1", RoleARN: role, ExternalID: "a-b", Endpoint: "https://vpce.example.com/"}, ""},
		{"a region in words", Settings{Region: "Frankfurt"}, "region"},
		{"a user for a role", Settings{RoleARN: "arn:aws:iam::123456789012:user/me"}, "roleArn"},
		{"an external id alone", Settings{ExternalID: "SECRET"}, "externalId"},
		{"an external id with a space", Settings{RoleARN: role, ExternalID: "SECRET word"}, "externalId"},
		{"an endpoint without a scheme", Settings{Endpoint: "example.com:443"}, "endpoint"},
		{"an endpoint with a password", Settings{Endpoint: "https://me:SECRET@example.com"}, "endpoint"},
	} {
		t.Run(c.name, func(t *testing.T) {
			paths, said := "", c.settings.Address()
			for _, problem := range c.settings.Validate() {
				paths, said = paths+problem.Path[0], said+problem.Message
			}
			if paths != c.faulty || strings.Contains(said, "SECRET") {
				t.Errorf("problems at %q, want %q: %s", paths, c.faulty, said)
			}
		})
	}
}

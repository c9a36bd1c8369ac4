package convert

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
)

const (
	lagRule   = `{seriesQuery: lag, resources: {namespaced: false}, metricsQuery: sum(<<.Series>>)}`
	lagValues = `{prometheus: {url: "http://prom.ops", port: 80}, rules: {default: false, external: [` + lagRule + `]}}`
)

func flux(spec string) string {
	return "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}, spec: {" + spec + "}}"
}

func argo(helm string) string {
	return "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}, spec: {source: {chart: prometheus-adapter, helm: {" + helm + "}}}}"
}

func TestChartValuesBecomeOurs(t *testing.T) {
	got := run(t, sample(t, "values.yaml"), Options{})
	if diff := cmp.Diff(sample(t, "values.want.yaml"), got.values); diff != "" || strings.Contains(got.remarks, "lost: ") {
		t.Errorf("%s%s", diff, got.remarks)
	}
	if left := "image, logLevel, resources, affinity.podAntiAffinity, serviceAccount.name, the argument --tls-min-version\n"; !strings.Contains(got.remarks, left) {
		t.Errorf("want %q named; got\n%s", left, got.remarks)
	}
}

func TestValuesAreFoundWhereverTheyAreKept(t *testing.T) {
	want := run(t, lagValues, Options{}).values
	for name, input := range map[string]string{
		"as helm get values prints them":   "USER-SUPPLIED VALUES:\nprometheus: {url: \"http://prom.ops\", port: 80}\nrules: {default: false, external: [" + lagRule + "]}",
		"under a parent chart's key":       "{grafana: {rules: {default: true}}, metrics: {enabled: true}, prometheus-adapter: " + lagValues + "}",
		"under an alias, two levels down":  "{monitoring: {adapter: " + lagValues + "}}",
		"in a HelmRelease":                 flux("chart: {spec: {chart: prometheus-adapter}}, values: " + lagValues),
		"in one of a parent of that name":  flux("chartRef: {name: prometheus-adapter}, values: {prometheus-adapter: " + lagValues + "}"),
		"in a List, beside other releases": "{apiVersion: v1, kind: List, items: [" + flux("chartRef: {name: loki}, values: {prometheus: {url: x}}") + ", " + flux("chartRef: {name: x}, values: "+lagValues) + "]}",
		"in an Application, as text":       argo("valueFiles: [values.yaml], values: '" + lagValues + "'"),
		"in one with parameters": argo(`valuesObject: {rules: {external: [` + lagRule + `]}}, parameters: [{name: rules.default, value: "false"},
			{name: prometheus.url, value: "http://prom.ops"}, {name: prometheus.port, value: "80"}]`),
		"in an ApplicationSet with sources": "{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, spec: {template: {spec: {sources: [{ref: x}, {path: charts/prometheus-adapter, helm: {valuesObject: " + lagValues + "}}]}}}}",
		"in a ConfigMap for valuesFrom":     "{apiVersion: v1, kind: ConfigMap, data: {values.yaml: '" + lagValues + "'}}",
		"in a HelmChart":                    "{apiVersion: helm.cattle.io/v1, kind: HelmChart, spec: {chart: stable/prometheus-adapter, valuesContent: '" + lagValues + "'}}",
		"in a Kustomization":                "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, helmCharts: [{name: prometheus-adapter, valuesInline: " + lagValues + "}]}",
	} {
		t.Run(name, func(t *testing.T) {
			if got := run(t, input, Options{}); got.values != want || strings.Contains(got.remarks, "lost: ") {
				t.Errorf("%s%s", cmp.Diff(want, got.values), got.remarks)
			}
		})
	}
}

func TestTheChartsDefaultsAndQuirks(t *testing.T) {
	const noRules = "rules: {default: false}\n"
	tests := []struct{ name, input, flag, want, lost string }{
		{name: "no values at all", input: flux("chartRef: {name: prometheus-adapter}"), want: "url: http://prometheus.default.svc:9090\n"},
		{name: "the default rules, for custom metrics only", input: "prometheus: {url: 'http://prom.ops'}", want: "apis: [custom]"},
		{name: "port 0 is none", input: "prometheus: {url: 'https://prom.ops', port: 0, path: /x}", want: "url: https://prom.ops/x\n"},
		{name: "so is a blank one", input: "prometheus:\n  url: http://prom.ops:80\n  port:\n", want: "url: http://prom.ops:80\n"},
		{name: "the flag wins", input: noRules + "prometheus: {url: 'http://{{ .Release.Name }}'}", flag: "http://other.ops", want: "url: http://other.ops\n"},
		{name: "and leaves the tenant's header", input: noRules + "extraArguments: [--prometheus-header=X-Scope-OrgID=shop]", flag: "http://other.ops", want: "values: [shop]"},
		{name: "false in quotes is true to Helm", input: `rules: {default: "false"}`, want: "seriesQuery"},
		{name: "a number in quotes", input: noRules + `replicas: "3"`, want: "replicas: 3\n"},
		{name: "a group that is escaped for Flux", input: `rules: {default: false, external: [{name: {matches: (lag), as: "$${1}_now"}, ` + lagRule[1:] + "]}", want: `as: "${1}_now"`},
		{name: "an existing ConfigMap", input: "rules: {existing: mine}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: mine}, data: {config.yaml: 'externalRules: [" + lagRule + "]'}}",
			want: "--prometheus-url=http://prometheus.default.svc:9090']\nrbac:\n  resources: [pods]\nexistingConfigMap:\n  name: mine\n"},
		{name: "CPU and memory alone", input: "rules: {default: false, resource: {window: 3m}}", want: "apis: [resource]"},
		{name: "a faulty query for them", input: "rules: {default: false, resource: {cpu: {nodeQuery: sum(}}}", lost: "resourceRules.cpu.nodeQuery"},
		{name: "a port twice", input: "prometheus: {url: 'http://prom.ops:9090'}", lost: "prometheus: the chart joins url, port and path"},
		{name: "a template", input: noRules + "prometheus: {url: 'http://{{ .Release.Name }}'}", lost: "prometheus.url: is a template"},
		{name: "a key that the chart ignores", input: "rules: {default: false, externals: []}", lost: `rules: unknown key "externals"`},
		{name: "values from elsewhere", input: flux("chartRef: {name: prometheus-adapter}, valuesFrom: [{name: a}]"), lost: "some values are not in this file"},
		{name: "a file of Argo CD's", input: argo("valueFiles: [$values/prod.yaml], valuesObject: " + lagValues), lost: "some values are not in this file"},
		{name: "layered values", input: lagValues + "\n---\n" + lagValues, lost: "these are further values"},
		{name: "a sidecar", input: noRules + "extraContainers: [{name: proxy}]", lost: "extraContainers"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := run(t, test.input, Options{Rules: prometheusadapter.ConvertOptions{Flags: prometheusadapter.Flags{URL: test.flag}}})
			if !strings.Contains(got.values, test.want) || strings.Contains(got.remarks, "lost: "+test.lost) != (test.lost != "") {
				t.Errorf("want %q, and %q lost; got\n%s%s", test.want, test.lost, got.values, got.remarks)
			}
		})
	}
}

package promadapter_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/config/convert"
	"github.com/plumbline/plumbline/test/memnet"
)

const sessionsRule = `{seriesQuery: sessions, resources: {overrides: {namespace: {resource: namespace}, service: {resource: service}}},
  metricsQuery: '<<.Series>>{<<.LabelMatchers>>}'}`

func (s *setup) printed(text string, part func(*convert.Result) ([]byte, error)) string {
	s.tb.Helper()
	result, err := convert.Convert(s.tb.Context(), []convert.Input{{Name: "in.yaml", Data: []byte(text)}}, convert.Options{})
	if err != nil {
		s.tb.Fatal(err)
	}
	output, err := part(result)
	if _, _, lost := result.Counts(); err != nil || lost > 0 {
		s.tb.Fatal(err, result.Remarks)
	}
	return string(output)
}

func TestTheChartsValuesAreServedWithItsDefaults(t *testing.T) {
	const values = `{prometheus: {url: "` + memnet.URL + `", port: 0}, rules: {custom: [{seriesQuery: mine, name: {as: depth},
  resources: {template: <<.Resource>>}, metricsQuery: '2 * sum by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})'}]}}`
	for name, converted := range map[string]bool{"as they are": false, "converted": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, text := prepare(t, prometheusadapter.Flags{}), values
				const pod = `{namespace="shop",pod="web-1"}`
				for series, rate := range map[string]float64{"container_cpu_seconds_total": 1, "container_faults_total": 2, "hits_total": 3, "busy_seconds_total": 4} {
					s.prom.SetCounter(series+pod, rate)
				}
				for series, value := range map[string]float64{"container_bytes": 5, "sessions": 6, "depth": 100, "mine": 3.5} {
					s.prom.SetGauge(series+pod, value)
				}
				s.prom.SetGauge(`container_bytes{namespace="shop",pod="web-1",container="POD"}`, 100)
				if converted {
					text = s.printed(values, (*convert.Result).Values)
				}
				s.serve(text)
				s.wantProblems()
				for metric, want := range map[string]string{"cpu": "1", "faults": "2", "hits": "3", "busy": "4", "bytes": "5", "sessions": "6", "depth": "7"} {
					s.want("pods/*/"+metric, "web-1 "+want)
				}
			})
		})
	}
}

func TestValuesAndManifestsAsPeopleKeepThem(t *testing.T) {
	const (
		rule      = "{seriesQuery: lag, resources: {namespaced: false}, metricsQuery: sum(lag)}"
		configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: mine}, data: {config.yaml: 'externalRules: [" + rule + "]'}}"
	)
	for _, test := range []struct{ name, text, names, problem string }{
		{name: "the flag's address wins", text: "{prometheus: {url: 'http://127.0.0.1', port: 1}, rules: {default: false, external: [" + rule + "]}}", names: "lag"},
		{name: "a role's rules are not ours", text: "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: [{verbs: [get]}]}\n---\n" + configMap, names: "lag"},
		{name: "an existing ConfigMap replaces every rule", text: "rules: {existing: mine, custom: [" + sessionsRule + "]}\n---\n" + configMap, names: "lag"},
		{name: "and is missed", text: "replicas: 1\nrules:\n  existing: mine", problem: `config.yaml:3: rules.existing: the rules are in the ConfigMap "mine"`},
		{name: "a fault has its line within an Application", problem: "config.yaml:10: metricsQuery: is required", names: "lag", text: `apiVersion: argoproj.io/v1alpha1
kind: Application
spec:
  source:
    chart: prometheus-adapter
    helm:
      values: |
        rules:
          external:
            - {seriesQuery: lag, resources: {namespaced: false}}
          default: false`},
	} {
		scenario(t, test.name, func(_ *testing.T, s *setup) {
			s.prom.SetGauge("lag", 9)
			s.serve(test.text)
			s.wantNames(strings.Fields(test.names)...)
			if test.problem != "" {
				s.wantProblems(test.problem)
				return
			}
			s.wantProblems()
			s.want("lag", "9")
		})
	}
}

func TestAServiceWithTwoPodsStillAnswersOnceConverted(t *testing.T) {
	const deployment = "\n---\n{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {containers: [{args: [--prometheus-url, '" + memnet.URL + "']}]}}}}"
	for name, text := range map[string]string{
		"from rules":  "rules: [" + sessionsRule + "]" + deployment,
		"from values": "{prometheus: {url: '" + memnet.URL + "', port: 0}, rules: {default: false, custom: [" + sessionsRule + "]}}",
	} {
		scenario(t, name, func(_ *testing.T, s *setup) {
			s.prom.SetGauge(`sessions{namespace="shop",service="web",pod="web-1"}`, 30)
			s.prom.SetGauge(`sessions{namespace="shop",service="web",pod="web-2"}`, 40)
			s.serve(s.printed(text, (*convert.Result).Config))
			s.want("services/web/sessions", "web 40")
		})
	}
}

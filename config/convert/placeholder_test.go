package convert

import (
	"strings"
	"testing"
)

func withQuery(query string) string {
	return trigger("prometheus", `serverAddress: "http://prom", threshold: 1, query: '`+query+`'`)
}

func TestAnObjectThatWouldChangeUnseenIsLeftOut(t *testing.T) {
	const (
		unfilled = ": has a template or a variable"
		inQuery  = "lost: spec.triggers.0.metadata.query" + unfilled
	)
	tests := []struct{ name, input, want string }{
		{"a variable of Flux", withQuery(`sum(jobs{cluster="${CLUSTER}"})`), inQuery},
		{"one with a default", withQuery(`sum(jobs{cluster="${CLUSTER:=a}"})`), inQuery},
		{"one of Terraform", withQuery(`sum(jobs{cluster="${var.cluster}"})`), inQuery},
		{"one of Kustomize", withQuery(`sum(jobs{cluster="$(CLUSTER)"})`), inQuery},
		{"one of a shell", withQuery(`sum(jobs{cluster="$CLUSTER"})`), inQuery},
		{"an action of Helm in quotes", withQuery(`sum(jobs{app="{{ .Release.Name }}"})`), inQuery},
		{"a bare action is not the default target", trigger("aws-sqs-queue", sqsMetadata+", queueLength: {{ .Values.length }} "), "queueLength" + unfilled},
		{"nor the default namespace", strings.Replace(scaledObject("", healthy), "shop", "{{ .Release.Namespace }}", 1), "metadata.namespace" + unfilled},
		{"a dimension", trigger("aws-cloudwatch", strings.Replace(awsMetadata, "Value: a", `Value: "${QUEUE}"`, 1)), "dimensionValue" + unfilled},
		{"an annotation", annotatedHPA(jobs + `query: 'sum(jobs{app="${APP}"})'`), "prometheus/query" + unfilled},
		{"a key that is given twice", trigger("prometheus", promMetadata+", threshold: 99"), "lost: triggers[0]: metadata.threshold: duplicate key"},
		{"a list is not the default target", trigger("aws-sqs-queue", sqsMetadata+", queueLength: [50]"), "lost: triggers[0]: metadata.queueLength: must be a single value"},
		{"no apiVersion", strings.Replace(scaledObject("", healthy), "apiVersion", "version", 1), "lost: apiVersion is missing"},
		{"a chart's template that is no YAML", "{{- if .Values.enabled }}\nkind: ScaledObject\n{{- end }}\n", "lost: not valid YAML: this line is part of a template"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := run(t, test.input, Options{}); !strings.Contains(got.remarks, test.want) || got.hpas != "" || strings.Contains(got.config, "metrics:") {
				t.Errorf("want %q and no output; got\n%s%s%s", test.want, got.config, got.hpas, got.remarks)
			}
		})
	}
}

func TestWhatIsNoPlaceholder(t *testing.T) {
	for name, input := range map[string]string{
		"the end of a regular expression": withQuery(`sum(jobs{queue=~"a$|B$"})`),
		"a numbered group":                withQuery(`sum(label_replace(jobs, "a", "${1}", "b", "(.*)"))`),
		"a named group":                   withQuery(`sum(label_replace(jobs, "a", "${rest}", "b", "(?P<rest>.*)"))`),
		"a group in a rule's name":        `externalRules: [{seriesQuery: lag_total, resources: {namespaced: false}, name: {matches: "(?P<base>.*)_total", as: "${base}"}, metricsQuery: sum(lag_total)}]`,
		"another tool's annotation":       annotatedHPA(jobs + `query: sum(jobs), summary: "{{ $labels.pod }}"`),
		"an HPA that needs no change":     `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: "${APP}"}, spec: {maxReplicas: 5}}` + "\n---\n" + scaledObject("", healthy),
	} {
		t.Run(name, func(t *testing.T) {
			if got := run(t, input, Options{}); strings.Contains(got.remarks, "lost: ") {
				t.Error(got.remarks)
			}
		})
	}
}

func TestSettingsThatMayNotMeanWhatTheySayAreNamed(t *testing.T) {
	const rule = `[{seriesQuery: lag, metricsQuery: 'sum(lag{cluster="${CLUSTER}"})'}]`
	tests := []struct{ name, input, want string }{
		{"a variable in rules that become metrics", "externalRules: " + rule, "lost: its rules have a template or a variable"},
		{"a variable in rules that stay", "rules: {default: false, external: " + rule + "}", "note: its rules have a template or a variable"},
		{"a variable in an identity", authenticated("prometheus", promMetadata, `podIdentity: {provider: azure-workload, identityId: "${ID}"}`),
			"lost: spec.podIdentity.identityId: has a template or a variable"},
		{"a dependency that is switched off", "prometheus-adapter: {enabled: false}", "note: enabled is false"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := run(t, test.input, Options{}); !strings.Contains(got.remarks, test.want) {
				t.Errorf("want %q; got\n%s", test.want, got.remarks)
			}
		})
	}
}

package convert

import (
	"strings"
	"testing"

	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
)

func TestNoSecretIsPrinted(t *testing.T) {
	const rules = "externalRules: [{seriesQuery: lag, resources: {namespaced: false}, metricsQuery: sum(<<.Series>>)}]"
	address := func(url string) string {
		return trigger("prometheus", `query: a, threshold: 1, serverAddress: "`+url+`"`)
	}
	tests := []struct {
		name, input string
		headers     []string
	}{
		{name: "a password in a URL", input: address("http://user:hunter2@prom")},
		{name: "a token as its user", input: address("http://hunter2@prom")},
		{name: "in a URL that is none", input: address("http://user:hunter2@prom:port")},
		{name: "a parameter", input: address("http://prom?token=hunter2")},
		{name: "a bare parameter", input: address("http://prom?hunter2=")},
		{name: "queryParameters", input: trigger("prometheus", promMetadata+", queryParameters: sig=hunter2")},
		{name: "a header", input: trigger("prometheus", promMetadata+", customHeaders: X-Key=hunter2")},
		{name: "Authorization", input: trigger("prometheus", promMetadata+", customHeaders: Authorization=Bearer hunter2")},
		{name: "a malformed header", input: trigger("prometheus", promMetadata+`, customHeaders: "Authorization: Basic hunter2="`)},
		{name: "an inline key", input: trigger("aws-cloudwatch", awsMetadata+", awsAccessKeyID: hunter2, awsSecretAccessKey: hunter2")},
		{name: "an endpoint", input: trigger("aws-cloudwatch", awsMetadata+`, awsEndpoint: "https://u:hunter2@aws"`)},
		{name: "another trigger's metadata", input: trigger("rabbitmq", `host: "amqp://u:hunter2@mq"`)},
		{name: "a vault's token", input: authenticated("prometheus", promMetadata, "hashiCorpVault: {credential: {token: hunter2}}")},
		{name: "a Secret", input: "{apiVersion: v1, kind: Secret, stringData: {token: hunter2}}"},
		{name: "a native backend", input: rules + "\nbackends: [{name: p, prometheus: {url: 'http://u:hunter2@prom'}}]"},
		{name: "an annotation, and kubectl's copy of it", input: annotatedHPA(jobs + "query: a, " + jobs + `prometheus-server: "http://u:hunter2@prom",
kubectl.kubernetes.io/last-applied-configuration: hunter2, other-tool/original: "` + jobs + `prometheus-server: hunter2"`)},
		{name: "a chart's URL", input: "prometheus: {url: 'http://u:hunter2@prom'}"},
		{name: "a chart's URL beside its own ConfigMap", input: "{prometheus: {url: 'http://u:hunter2@prom', path: '?sig=hunter2'}, rules: {existing: a}}"},
		{name: "a chart's header", input: "{rules: {default: false}, extraArguments: [--prometheus-header=X-Key=hunter2, --other=hunter2, --more, hunter2]}"},
		{name: "the same beside its own ConfigMap", input: "{rules: {existing: a}, extraArguments: [--prometheus-header=X-Key=hunter2]}"},
		{name: "a chart's environment and key", input: "{rules: {default: false}, env: [{name: TOKEN, value: hunter2}], tls: {key: hunter2}}"},
		{name: "flags", input: rules, headers: []string{"X-Key=hunter2", "Authorization=Bearer hunter2"}},
		{name: "a password in a flag", input: rules, headers: []string{"Authorization=Basic dTpodW50ZXIy"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var options Options
			if test.headers != nil {
				options.Rules.Flags = prometheusadapter.Flags{URL: "http://prom", Headers: test.headers}
			}
			got := run(t, test.input, options)
			if all := got.config + got.values + got.hpas + got.remarks; strings.Contains(all, "hunter2") || !strings.Contains(got.remarks, "lost: ") {
				t.Errorf("want a loss and no secret; got\n%s", all)
			}
		})
	}
}

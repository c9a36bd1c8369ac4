package convert

import (
	"strings"
	"testing"
)

const (
	sqsMetadata = `queueURL: "https://sqs.eu-west-1.amazonaws.com/123456789012/orders"`
	toZero      = "minReplicaCount: 0, "
	version1    = `{apiVersion: keda.k8s.io/v1alpha1, kind: ScaledObject, metadata: {namespace: shop, name: old}, spec: {triggers: [` + healthy + `], `
)

func activated(spec, kind, metadata string) string {
	return scaledObject(spec, "{type: "+kind+", metadata: {"+metadata+"}}")
}

func TestScaledObjects(t *testing.T) {
	const window = "advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 90}}}}"
	tests := []struct {
		name, input string
		keepOne     bool
		// want is in the output, note in a remark, and absent in neither.
		want, note, absent string
	}{
		{name: "zero needs a version or a gate", input: scaledObject(toZero, healthy), want: "minReplicas: 0", note: "Kubernetes 1.37, or the feature gate HPAScaleToZero"},
		{name: "zero is KEDA's default", input: strings.Replace(scaledObject("", healthy), "minReplicaCount: 1, ", "", 1), want: "minReplicas: 0", absent: "behavior"},
		{name: "idle at zero, and else one", input: scaledObject("idleReplicaCount: 0", healthy), want: "minReplicas: 0"},
		{name: "the flag keeps one replica", input: activated(toZero+"cooldownPeriod: 60", "prometheus", promMetadata+", activationThreshold: 5"), keepOne: true,
			want: "minReplicas: 1", note: "no longer scales to zero", absent: "stabilizationWindow"},
		{name: "the flag accepts the loss of an idle count", input: scaledObject("minReplicaCount: 3, idleReplicaCount: 0", healthy), keepOne: true, want: "minReplicas: 3"},
		{name: "CPU wakes nothing", input: scaledObject(toZero, "{type: cpu, metricType: Utilization, metadata: {value: 50}}"), want: "minReplicas: 1", note: "cannot wake"},
		{name: "a cooldown is the window", input: scaledObject(toZero+"cooldownPeriod: 600", healthy), want: "stabilizationWindowSeconds: 600", note: "every step down"},
		{name: "it lengthens a window", input: scaledObject(toZero+"cooldownPeriod: 600, "+window, healthy), want: "stabilizationWindowSeconds: 600"},
		{name: "and never shortens one", input: scaledObject(toZero+"cooldownPeriod: 10, "+window, healthy), want: "stabilizationWindowSeconds: 90"},
		{name: "a Value target's window outlasts a pod's start", input: scaledObject(toZero+"cooldownPeriod: 10", `{metricType: Value, `+healthy[1:]), want: "stabilizationWindowSeconds: 300", note: "until a pod is ready"},
		{name: "above zero, a cooldown did nothing", input: scaledObject("cooldownPeriod: 600", healthy), want: "minReplicas: 1", absent: "behavior"},
		{name: "nor did an activation threshold", input: trigger("prometheus", promMetadata+", activationThreshold: 5"), want: "query: sum(jobs)\n"},
		{name: "one that no query can hold is named", input: activated(toZero, "aws-cloudwatch", awsMetadata+", activationTargetMetricValue: 5"), want: "minReplicas: 0", note: "any value above 0 wakes"},

		{name: "missing data starts no fallback", input: scaledObject("fallback: {failureThreshold: 1, replicas: 6}", healthy), want: "except: [NoData, Stale, NotANumber]"},
		{name: "unless it did in KEDA", input: activated("fallback: {failureThreshold: 1, replicas: 6}", "prometheus", promMetadata+", ignoreNullValues: false"), want: "replicas: 6", absent: "except"},

		{name: "a short offset does not cut the wait for a sum to settle", input: trigger("aws-cloudwatch", awsMetadata+", metricStat: sum, metricEndTimeOffset: 60"),
			note: "metricEndTimeOffset is left out", absent: "  delay:"},
		{name: "nor that for an expression", input: trigger("aws-cloudwatch", `awsRegion: eu-west-1, targetMetricValue: 1, expression: "SELECT SUM(Depth) FROM App", metricEndTimeOffset: 179`),
			note: "metricEndTimeOffset is left out", absent: "  delay:"},
		{name: "a longer one is the delay", input: trigger("aws-cloudwatch", awsMetadata+", metricStat: Sum, metricEndTimeOffset: 300"), want: "delay: 5m"},
		{name: "so is any for an average, which has none", input: trigger("aws-cloudwatch", awsMetadata+", metricEndTimeOffset: 60"), want: "delay: 1m"},
		{name: "a longer maxAge is named", input: trigger("aws-cloudwatch", awsMetadata+", metricCollectionTime: 3600"), want: "maxAge: 1h", note: "a value as old as 1h"},
		{name: "so is the delay of a queue's activation", input: activated(toZero, "aws-sqs-queue", sqsMetadata+", activationQueueLength: 2"), want: "delay: 0s", note: "a fall counts at once too"},

		{name: "a queue's URL tells its region", input: trigger("aws-sqs-queue", sqsMetadata), want: "region: eu-west-1", note: "minutes behind"},
		{name: "a queue's default target", input: trigger("aws-sqs-queue", "queueURL: orders.fifo, awsRegion: eu-west-1"), want: `averageValue: "5"`},
		{name: "the endpoint of SQS is not CloudWatch's", input: trigger("aws-sqs-queue", sqsMetadata+`, awsEndpoint: "https://vpce-1.sqs.eu-west-1.vpce.amazonaws.com"`), absent: "endpoint:"},

		{name: "Azure", input: authenticated("prometheus", promMetadata, "podIdentity: {provider: azure-workload, identityId: abc, identityTenantId: def}"),
			want: "azure:\n        clientId: abc\n        tenantId: def\n", note: "federated credential"},
		{name: "another Azure cloud", input: authenticated("prometheus", promMetadata+", cloud: AzureChinaCloud", "podIdentity: {provider: azure-workload}"), want: "scope: https://prometheus.monitor.azure.cn/.default"},
		{name: "Google", input: authenticated("prometheus", promMetadata, "podIdentity: {provider: gcp}"), want: "google: {}"},
		{name: "a Google key", input: authenticated("prometheus", promMetadata, "secretTargetRef: [{parameter: GoogleApplicationCredentials, name: s, key: key.json}]"),
			want: "credentialsFile: /etc/plumbline-secrets/shop/s/key.json"},

		{name: "KEDA 1", input: version1 + "scaleTargetRef: {deploymentName: web, containerName: app}}}", want: "kind: Deployment\n    name: web"},
		{name: "a server without its namespace", input: scaledObject("", healthy), note: "write prom.NAMESPACE"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := run(t, test.input, Options{KeepOneReplica: test.keepOne})
			output := got.config + got.hpas
			if !strings.Contains(output, test.want) || !strings.Contains(got.remarks, test.note) || strings.Contains(got.remarks, "lost: ") ||
				test.absent != "" && strings.Contains(output+got.remarks, test.absent) {
				t.Errorf("want %q, the note %q, no %q and no loss; got\n%s%s", test.want, test.note, test.absent, output, got.remarks)
			}
		})
	}
}

func TestAWorkloadThatLosesATriggerKeepsOneReplica(t *testing.T) {
	for name, other := range map[string]string{
		"of another type":     "{type: kafka}",
		"with a faulty query": `{type: prometheus, metadata: {serverAddress: "http://prom", query: "sum(", threshold: 1}}`,
	} {
		t.Run(name, func(t *testing.T) {
			if got := run(t, scaledObject(toZero, healthy, other), Options{}); !strings.Contains(got.hpas, "minReplicas: 1") {
				t.Errorf("got\n%s%s", got.hpas, got.remarks)
			}
		})
	}
}

func TestMetricsQLIsSentVerbatim(t *testing.T) {
	got := run(t, trigger("prometheus", `serverAddress: "http://vm", query: "sum(rate(hits)) default 0", threshold: 1`), Options{})
	if !strings.Contains(got.config, "verbatim: true") || got.hpas == "" || !strings.Contains(got.remarks, "lost: triggers[0]: the query is not PromQL") {
		t.Errorf("got\n%s%s%s", got.config, got.hpas, got.remarks)
	}
}

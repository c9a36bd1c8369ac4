package convert

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/config/file"
)

// conversion is what the command would print. Each line of remarks starts with "lost: " or "note: ".
type conversion struct{ config, values, hpas, remarks string }

// run converts a text, and checks what holds for every input: the output loads without a problem.
func run(t *testing.T, text string, options Options) conversion {
	t.Helper()
	options.SecretsDir = "/etc/plumbline-secrets"
	result, err := Convert(t.Context(), []Input{{"in.yaml", []byte(text)}}, options)
	if err != nil {
		t.Fatal(err)
	}
	document, configErr := result.Config()
	values, valuesErr := result.Values()
	hpas, hpasErr := result.HPAs()
	if err := errors.Join(configErr, valuesErr, hpasErr); err != nil {
		t.Fatal(err)
	}
	got := conversion{config: string(document), values: string(values), hpas: string(hpas)}
	// A chart's faulty rules are kept, and its existing ConfigMap is not printed.
	if _, _, lost := result.Counts(); !result.FromChart || lost == 0 && !strings.Contains(got.values, "existingConfigMap") {
		mustLoad(t, got.config+got.hpas)
		mustLoad(t, got.values)
	}
	for _, remark := range result.Remarks {
		if strings.ContainsFunc(remark.Place+remark.Message, unicode.IsControl) {
			t.Errorf("%+v is not fit for a terminal", remark)
		}
		got.remarks += fmt.Sprintf("%s: %s\n", map[bool]string{true: "lost", false: "note"}[remark.Lost], remark.Message)
	}
	if got.remarks == "" && len(result.document.Metrics) == 0 && got.hpas == "" && !result.FromChart && result.document.ResourceRules == nil {
		t.Error("nothing came of the input, and nothing says why")
	}
	return got
}

func mustLoad(t *testing.T, text string) {
	t.Helper()
	store := config.NewStore()
	rules, err := prometheusadapter.New(store, prometheusadapter.Flags{}, backends.Env{})
	if err == nil {
		err = file.New("out.yaml", store, rules.ReadRules()).LoadBytes([]byte(text))
	}
	if err != nil || store.Catalog().Problems() != nil {
		t.Fatalf("the output does not load: %v %v\n%s", err, store.Catalog().Problems(), text)
	}
}

func sample(tb testing.TB, name string) string {
	tb.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

func TestWholeFiles(t *testing.T) {
	for _, name := range []string{"keda", "list"} {
		clean := sample(t, name+".yaml")
		for form, text := range map[string]string{"clean": clean, "saved on Windows": "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")} {
			t.Run(name+", "+form, func(t *testing.T) {
				got := run(t, text, Options{})
				if diff := cmp.Diff(sample(t, name+".want.yaml"), got.config+got.hpas); diff != "" || strings.Contains(got.remarks, "lost: ") {
					t.Errorf("%s%s", diff, got.remarks)
				}
			})
		}
	}
}

const (
	promMetadata = `serverAddress: "http://prom", query: sum(jobs), threshold: "10"`
	awsMetadata  = `awsRegion: eu-west-1, namespace: App, metricName: Depth, dimensionName: Q, dimensionValue: a, targetMetricValue: "10"`
	healthy      = `{type: prometheus, metadata: {` + promMetadata + `}}`
)

func scaledObject(spec string, triggers ...string) string {
	if !strings.Contains(spec, "minReplicaCount") {
		spec = "minReplicaCount: 1, " + spec
	}
	return "{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {namespace: shop, name: web}, spec: {scaleTargetRef: {name: web}, triggers: [" +
		strings.Join(triggers, ", ") + "], " + spec + "}}\n"
}

func trigger(kind, metadata string) string {
	return scaledObject("", "{type: "+kind+", metadata: {"+metadata+"}}")
}

func authenticated(kind, metadata, authentication string) string {
	return scaledObject("", "{type: "+kind+", authenticationRef: {name: auth}, metadata: {"+metadata+"}}") +
		"---\n{apiVersion: keda.sh/v1alpha1, kind: TriggerAuthentication, metadata: {namespace: shop, name: auth}, spec: {" + authentication + "}}"
}

func annotatedHPA(annotations string) string {
	return `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {namespace: shop, name: web, annotations: {` + annotations + `}},
spec: {maxReplicas: 5, metrics: [{type: External, external: {metric: {name: jobs, selector: {matchLabels: {type: prometheus}}}, target: {type: Value, value: 1}}}]}}`
}

// withMetric puts another entry before that of annotatedHPA.
func withMetric(entry, annotations string) string {
	return strings.Replace(annotatedHPA(annotations), "metrics: [", "metrics: ["+entry+", ", 1)
}

const (
	sqsCollector = `{type: External, external: {metric: {name: depth, selector: {matchLabels: {type: sqs-queue-length}}}, target: {type: Value, value: 1}}}`
	podsMetric   = `{type: Pods, pods: {metric: {name: hits}, target: {type: AverageValue, averageValue: 1}}}`
	hitsRule     = `rules: [{seriesQuery: hits, resources: {template: <<.Resource>>}, metricsQuery: '<<.Series>>{<<.LabelMatchers>>}'}]`
	// mixed is how adapters are installed without a chart.
	mixed = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: adapter}, rules: [{verbs: [get]}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: jmx}, data: {config.yaml: "rules: [{pattern: x}]"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: proxy}, data: {nginx.conf: "server { a: b: c }"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: adapter}, data: {config.yaml: "externalRules: [` + lagRule + `]"}}
---
{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {containers: [{args: [/adapter, --v=4, "--prometheus-url=http://prom.ops:9090/"]}]}}}}`
	jobs    = "metric-config.external.jobs.prometheus/"
	kedaHPA = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler,
metadata: {namespace: shop, name: keda-hpa-web, labels: {scaledobject.keda.sh/name: web}}, spec: {maxReplicas: 5}}`
)

func TestWhatIsCarriedOver(t *testing.T) {
	tests := []struct{ name, input, want string }{
		{"KEDA's default maximum", scaledObject("", healthy), "maxReplicas: 100"},
		{"a chosen name for the HPA", scaledObject("advanced: {horizontalPodAutoscalerConfig: {name: mine}}", healthy), "name: mine"},
		{"a Value target", scaledObject("", `{type: prometheus, metricType: Value, metadata: {`+promMetadata+`}}`), `value: "10"`},
		{"two triggers of one name", scaledObject("", `{name: a, `+healthy[1:], `{name: A, `+healthy[1:]), "name: web-A-2"},
		{"namespace is a URL parameter", trigger("prometheus", promMetadata+", namespace: shop"), "url: http://prom?namespace=shop"},
		{"unsafeSsl", trigger("prometheus", promMetadata+", unsafeSsl: true"), "insecure_skip_verify: true"},
		{"a zero that was asked for", trigger("prometheus", promMetadata+", ignoreNullValues: true"), "onEmpty: zero\n    onNaN: zero\n    zeroIf: always"},
		{"basic authentication", authenticated("prometheus", promMetadata+", authModes: basic",
			"secretTargetRef: [{parameter: username, name: s, key: u}, {parameter: password, name: s, key: p}]"), "password_file: /etc/plumbline-secrets/shop/s/p"},
		{"Amazon's Prometheus", authenticated("prometheus", promMetadata+", awsRegion: us-east-1", "podIdentity: {provider: aws}"), "sigv4:\n        region: us-east-1"},
		{"KEDA's default statistic and period", trigger("aws-cloudwatch", awsMetadata), "stat: Average\n      period: 5m"},
		{"an account id keeps its zeros", trigger("aws-cloudwatch", awsMetadata+", awsAccountId: 012345678901"), `accountId: "012345678901"`},
		{"a SEARCH keeps its own period", trigger("aws-cloudwatch", `awsRegion: eu-west-1, targetMetricValue: 1, expression: "SUM(SEARCH('Depth', 'Sum', 60))"`), "'Sum', 60))\n---"},
		{"a fallback that only lifts", scaledObject("fallback: {failureThreshold: 2, replicas: 4, behavior: currentReplicasIfHigher}", healthy), "after: 30s\n      replicas: 4"},
		{"an annotation's own server", annotatedHPA(jobs + "query: jobs, " + jobs + "prometheus-server: http://east"), "url: http://east"},
		{"a list as the API returns it", "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscalerList, items: [" +
			strings.Replace(annotatedHPA(jobs+"query: jobs"), "apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler,", "", 1) + "]}", "name: web-jobs"},
		{"a manifest with a role, other ConfigMaps and the adapter's flags", mixed, "url: http://prom.ops:9090/"},
		{"an HPA's other metric, which a rule defines", hitsRule + "\n---\n" + withMetric(podsMetric, jobs+"query: sum(jobs)"), "name: web-jobs"},
		{"an HPA of autoscaling/v2beta1", `{apiVersion: autoscaling/v2beta1, kind: HorizontalPodAutoscaler, metadata: {namespace: shop, name: web, annotations: {` + jobs + `query: sum(jobs)}},
spec: {maxReplicas: "5", metrics: [{type: External, external: {metricName: jobs, targetAverageValue: 3}}]}}`, "apiVersion: autoscaling/v2\n"},
		{"resourceRules, as they are", "resourceRules: {window: 3m}", "resourceRules: {window: 3m}"},
		{"bare rules", "externalRules: [{seriesQuery: lag, resources: {namespaced: false}, metricsQuery: sum(<<.Series>>)}]", "query: sum(lag)"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := run(t, test.input, Options{}); !strings.Contains(got.config+got.hpas, test.want) || strings.Contains(got.remarks, "lost: ") {
				t.Errorf("want %q and no loss; got\n%s%s%s", test.want, got.config, got.hpas, got.remarks)
			}
		})
	}
}

func TestWhatIsLostIsNamed(t *testing.T) {
	const withHPA, withoutHPA = true, false
	tests := []struct {
		name, input, want string
		hpa               bool
	}{
		{"an idle count", scaledObject("minReplicaCount: 2, idleReplicaCount: 0", healthy), "idleReplicaCount", withHPA},
		{"a cooldown of hours", scaledObject(toZero+"cooldownPeriod: 7200", healthy), "cooldownPeriod", withHPA},
		{"a queue in a variable", trigger("aws-sqs-queue", "queueURLFromEnv: QUEUE"), "triggers[0]: queueURLFromEnv", withoutHPA},
		{"KEDA 1's jobs", version1 + "scaleType: job}}", "this ScaledObject of keda.k8s.io/v1alpha1 starts Jobs", withoutHPA},
		{"a ScaledObject of another group", "{apiVersion: keda.io/v2, kind: ScaledObject}", `its apiVersion is "keda.io/v2"`, withoutHPA},
		{"another collector beside a query", withMetric(sqsCollector, jobs+"query: sum(jobs)"), `metrics[0]: "depth" comes from kube-metrics-adapter's collector sqs-queue-length`, withoutHPA},
		{"another collector alone", withMetric(sqsCollector, ""), `metrics[0]: "depth" comes from`, withoutHPA},
		{"an Ingress's requests", withMetric(`{type: Object, object: {describedObject: {kind: Ingress, name: web}, metric: {name: "requests-per-second,web"}, target: {type: Value, value: 1}}}`,
			jobs+"query: sum(jobs)"), `metrics[0]: "requests-per-second,web" comes from kube-metrics-adapter's collector skipper`, withoutHPA},
		{"a Service's metric, where a rule's template was taken for pods", hitsRule + "\n---\n" +
			withMetric(`{type: Object, object: {describedObject: {kind: Service, name: web}, metric: {name: hits}, target: {type: Value, value: 1}}}`, ""),
			`metrics[0]: the output defines "hits" for other kinds`, withoutHPA},
		{"a metric that nothing defines", withMetric(podsMetric, jobs+"query: sum(jobs)"), `metrics[0]: nothing in the input defines "hits"`, withHPA},
		{"another trigger", scaledObject("", healthy, "{type: kafka}"), `triggers[1]: type "kafka"`, withHPA},
		{"the only trigger", scaledObject("", "{type: cron}"), "no trigger is left", withoutHPA},
		{"a query that does not parse", trigger("prometheus", `serverAddress: "http://prom", query: "rate(", threshold: 1`), "triggers[0]: prometheus.query", withoutHPA},
		{"a target of zero", trigger("prometheus", `serverAddress: "http://prom", query: a, threshold: 0`), "triggers[0]: threshold", withoutHPA},
		{"a formula", scaledObject("advanced: {scalingModifiers: {formula: a + b}}", healthy), "advanced.scalingModifiers", withoutHPA},
		{"a pause", strings.Replace(scaledObject("", healthy), "name: web}", "name: web, annotations: {autoscaling.keda.sh/paused-replicas: 0}}", 1), "autoscaling.keda.sh/paused-replicas", withoutHPA},
		{"a key of a newer KEDA", scaledObject("warmUp: 5", healthy), `spec: unknown key "warmUp"`, withHPA},
		{"a misspelled behavior", scaledObject("advanced: {horizontalPodAutoscalerConfig: {behavior: {scaledown: {}}}}", healthy), "advanced.horizontalPodAutoscalerConfig.behavior", withoutHPA},
		{"a fallback that lowers", scaledObject("fallback: {failureThreshold: 1, replicas: 2, behavior: currentReplicasIfLower}", healthy), "fallback.behavior", withHPA},
		{"a fallback for a Value target", scaledObject("fallback: {failureThreshold: 1, replicas: 2}", `{metricType: Value, `+healthy[1:]), "triggers[0]: the fallback needs", withHPA},
		{"a made-up value for no data", trigger("aws-cloudwatch", awsMetadata+", minMetricValue: 5"), "triggers[0]: minMetricValue", withHPA},
		{"access keys", authenticated("aws-cloudwatch", awsMetadata, "secretTargetRef: [{parameter: awsAccessKeyID, name: s, key: k}]"), "triggers[0]: AWS access keys", withHPA},
		{"a missing TriggerAuthentication", scaledObject("", `{authenticationRef: {name: a}, `+healthy[1:]), `triggers[0]: TriggerAuthentication "a" is not in the input`, withHPA},
		{"a vault", authenticated("prometheus", promMetadata, "hashiCorpVault: {}"), `triggers[0]: TriggerAuthentication "auth": the adapter cannot read "hashiCorpVault"`, withHPA},
		{"a Secret outside its folder", authenticated("prometheus", promMetadata+", authModes: bearer", "secretTargetRef: [{parameter: bearerToken, name: ../.., key: token}]"),
			"triggers[0]: the reference for bearerToken", withHPA},
		{"a ScaledJob", "{apiVersion: keda.sh/v1alpha1, kind: ScaledJob}", "of KEDA's objects", withoutHPA},
		{"an object given twice", scaledObject("", healthy) + "---\n" + scaledObject("", healthy), "an earlier object", withHPA},
		{"objects joined without dashes", "kind: Secret\nkind: ScaledObject", "kind: duplicate key", withoutHPA},
		{"an unknown alias", annotatedHPA(jobs + "query: jobs, " + jobs + "prometheus-server-alias: east"), `metrics[0]: the URL of the alias "east"`, withoutHPA},
		{"a word for a number", strings.Replace(annotatedHPA(""), "maxReplicas: 5", "maxReplicas: five", 1), `spec.maxReplicas: "five" is not a number`, withoutHPA},
		{"an ExternalMetric without queries", "{apiVersion: metrics.aws/v1alpha1, kind: ExternalMetric}", "spec.queries", withoutHPA},
		{"a rule for every series", `rules: [{seriesQuery: '{pod!=""}', resources: {template: <<.Resource>>}, metricsQuery: 'sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)'}]`, "seriesQuery", withoutHPA},
		{"a selector that the rule's own matcher made harmless", `externalRules: [{seriesQuery: jobs, resources: {namespaced: false}, metricsQuery: 'sum(jobs{type="prometheus"})'}]` +
			"\n---\n" + annotatedHPA(""), "metricsQuery: an HPA's selector for jobs has type", withoutHPA},
		{"faulty resourceRules", "resourceRules: {memroy: {}}", `resourceRules: unknown key "memroy"`, withoutHPA},
		{"KEDA's HPA without its ScaledObject", kedaHPA, "it is KEDA's", withoutHPA},
		{"a native configuration", "metrics: []", "its backends and metrics are native", withoutHPA},
		{"something else", "colour: blue", "this is neither", withoutHPA},
		{"broken YAML", "a: [", "not valid YAML", withoutHPA},
		{"nothing at all", "", "there is nothing to convert", withoutHPA},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := run(t, test.input, Options{}); !strings.Contains(got.remarks, "lost: "+test.want) || (got.hpas != "") != test.hpa {
				t.Errorf("want %q lost, and an HPA: %v; got\n%s%s", test.want, test.hpa, got.hpas, got.remarks)
			}
		})
	}
}

func TestWhatMustBeDoneIsNoted(t *testing.T) {
	tests := []struct{ name, input, want string }{
		{"KEDA's HPA goes with its ScaledObject", kedaHPA + "\n---\n" + scaledObject("", healthy), "is deleted with ScaledObject web"},
		{"a rule's objects must be listed", `rules: [{seriesQuery: hits, resources: {overrides: {ns: {resource: namespace}, svc: {resource: service}}},
  metricsQuery: 'sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)'}]`, "list and watch services"},
		{"a rule without an aggregation", hitsRule, "metric hits of pods: its query may give several series"},
		{"an unchanged HPA whose metric is not in the input", hitsRule + "\n---\n" + annotatedHPA(""), `nothing in the input defines "jobs"`},
		{"an ExternalMetric needs a region", `{apiVersion: metrics.aws/v1alpha1, kind: ExternalMetric, metadata: {name: a},
  spec: {queries: [{id: a, metricStat: {metric: {namespace: App, metricName: Depth}, stat: Sum}}]}}`, "set AWS_REGION"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := run(t, test.input, Options{}); !strings.Contains(got.remarks, test.want) || strings.Contains(got.remarks, "lost: ") {
				t.Errorf("want %q and no loss; got\n%s", test.want, got.remarks)
			}
		})
	}
}

func FuzzConvert(f *testing.F) {
	for _, seed := range []string{
		sample(f, "keda.yaml"), sample(f, "list.yaml"), sample(f, "values.yaml"), mixed, argo("values: '" + lagValues + "'"),
		activated(toZero, "aws-sqs-queue", sqsMetadata+", activationQueueLength: 2"), scaledObject("", healthy), annotatedHPA(jobs + "query: jobs"),
		authenticated("aws-cloudwatch", awsMetadata, "podIdentity: {provider: aws}"),
		trigger("prometheus", promMetadata+`, customHeaders: "a=b,X-Scope-OrgID=c", queryParameters: d=e`),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { run(t, text, Options{}) })
}

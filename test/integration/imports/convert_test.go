package imports_test

import (
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config/compat/kubemetricsadapter"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/config/convert"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

// askConverted loads what a text converts to, and asks as the converted HPA would.
func askConverted(t *testing.T, text string, customAPI bool) (adapter.Evaluation, autoscalingv2.MetricTarget) {
	t.Helper()
	r := rig.New(t, adapter.Options{})
	publishJobs(r.Prometheus)
	publishQueues(r.CloudWatch)
	return askConvertedOn(t, r, text, customAPI)
}

func askConvertedOn(t *testing.T, r *rig.Rig, text string, customAPI bool) (adapter.Evaluation, autoscalingv2.MetricTarget) {
	t.Helper()
	result, err := convert.Convert(t.Context(), []convert.Input{{Name: "in.yaml", Data: []byte(text)}}, convert.Options{
		Servers: kubemetricsadapter.Servers{URL: rig.PrometheusURL}, CustomAPI: customAPI,
		Rules: prometheusadapter.ConvertOptions{Flags: prometheusadapter.Flags{URL: rig.PrometheusURL}},
	})
	must(t, err)
	if _, _, lost := result.Counts(); lost > 0 {
		t.Fatalf("something is lost: %+v", result.Remarks)
	}
	document, err := result.Config()
	must(t, err)
	hpas, err := result.HPAs()
	must(t, err)
	r.Load(string(document) + string(hpas))
	if len(hpas) == 0 {
		hpas = []byte(text[strings.LastIndex(text, "---\n"):]) // It needs no change.
	}

	request, entry := adapter.Request{Namespace: rig.Namespace}, decodeHPA(t, string(hpas)).Spec.Metrics[0]
	var (
		id     autoscalingv2.MetricIdentifier
		target autoscalingv2.MetricTarget
	)
	if source := entry.Object; source != nil {
		id, target = source.Metric, source.Target
		request.Resource, request.Name = strings.ToLower(source.DescribedObject.Kind)+"s", source.DescribedObject.Name
	} else {
		id, target = entry.External.Metric, entry.External.Target
	}
	if request.Metric = id.Name; id.Selector != nil {
		request.Selector, err = metav1.LabelSelectorAsSelector(id.Selector)
		must(t, err)
	}
	return r.Engine.Answer(t.Context(), request), target
}

func TestConvertedExternalMetricsAnswerAsImportedOnes(t *testing.T) {
	for _, test := range externalMetricCases {
		bubble(t, test.name, func(t *testing.T) {
			got, _ := askConverted(t, externalMetric(test.spec)+"\n---\n"+externalHPA("a", "depth", "matchLabels: {app: worker}"), false)
			test.want.check(t, got)
		})
	}
}

func scaledObject(kind, metadata string) string {
	return `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {namespace: shop, name: worker},
spec: {scaleTargetRef: {name: worker}, minReplicaCount: 1, triggers: [{type: ` + kind + `, metadata: {` + metadata + `}}]}}`
}

func TestConvertedHPAsGetTheRightValues(t *testing.T) {
	const (
		prometheus = `serverAddress: "` + rig.PrometheusURL + `", threshold: "10", `
		aws        = `awsRegion: ` + cwsim.Region + `, targetMetricValue: "10", minMetricValue: "0", `
		queue      = aws + `namespace: AWS/SQS, metricName: Visible, dimensionName: QueueName, dimensionValue: orders`
		noJobs     = `query: 'sum(jobs{queue="none"})'`
	)
	tests := []struct {
		name, input string
		customAPI   bool
		want        outcome
	}{
		{name: "a prometheus trigger", input: scaledObject("prometheus", prometheus+"query: '"+ordersQuery+"'"), want: outcome{value: 120}},
		{name: "beside KEDA", input: scaledObject("prometheus", prometheus+"query: '"+ordersQuery+"'"), customAPI: true, want: outcome{value: 120}},
		{name: "no data is an error", input: scaledObject("prometheus", prometheus+noJobs), want: outcome{reason: backends.NoData}},
		{name: "unless zero was asked for", input: scaledObject("prometheus", prometheus+noJobs+", ignoreNullValues: true"), want: outcome{value: 0}},
		{name: "an aws-cloudwatch trigger", input: scaledObject("aws-cloudwatch", queue), want: outcome{value: 42.5}},
		{name: "its Sum covers KEDA's five minutes", input: scaledObject("aws-cloudwatch", queue+", metricStat: Sum"), want: outcome{value: 212.5}},
		{name: "its wrong unit", input: scaledObject("aws-cloudwatch", queue+", metricUnit: Bytes"), want: outcome{reason: backends.UnitMismatch}},
		{name: "its expression", input: scaledObject("aws-cloudwatch", aws+`expression: "SELECT MAX(Visible) FROM \"AWS/SQS\" WHERE QueueName = 'shop-mail'"`), want: outcome{value: 10}},
		{name: "an annotation", input: typedHPA("a", "query="+mailQuery), want: outcome{value: 6}},
		{name: "the highest of its several series", input: typedHPA("a", "query=jobs"), want: outcome{value: 100}},
		{name: "the highest of a SEARCH", input: scaledObject("aws-cloudwatch", aws+`expression: "SEARCH('{AWS/SQS,QueueName} MetricName=\"Visible\"', 'Average')"`), want: outcome{value: 42.5}},
		{name: "per-replica, which the HPA now divides", input: objectHPA("a", "query="+ordersQuery, "per-replica=true"), want: outcome{value: 120}},
		{name: "a rule, for an unchanged HPA", want: outcome{value: 100}, input: `externalRules:
  - {seriesQuery: jobs, resources: {overrides: {namespace: {resource: namespace}}}, metricsQuery: 'sum(<<.Series>>{<<.LabelMatchers>>})'}
---
` + externalHPA("a", "jobs", "matchLabels: {queue: orders}")},
	}
	for _, test := range tests {
		bubble(t, test.name, func(t *testing.T) {
			got, target := askConverted(t, test.input, test.customAPI)
			test.want.check(t, got)
			if target.Type != autoscalingv2.AverageValueMetricType || target.AverageValue.Value() != 10 {
				t.Errorf("the target is %v, want an AverageValue of 10", &target)
			}
		})
	}
}

package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/yaml"
)

func hpa(version, annotations, spec string) string {
	return "apiVersion: autoscaling/" + version + "\nkind: HorizontalPodAutoscaler\nmetadata: {name: web, annotations: {" + annotations + "}}\nspec:\n  " + spec + "\n"
}

func TestEveryVersionReadsAsV2(t *testing.T) {
	const (
		five     = "maxReplicas: 5\n  "
		cpu      = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}"
		external = "{type: External, external: {metric: {name: jobs, selector: {matchLabels: {shard: '1'}}}, target: {type: AverageValue, averageValue: 1500m}}}"
		object   = "{type: Object, object: {describedObject: {kind: Service, name: web}, metric: {name: hits}, target: "
	)
	tests := []struct{ name, input, want string }{
		{"numbers in quotes, and a label without", hpa("v2", "", `maxReplicas: "5"`+"\n  metrics: ["+strings.NewReplacer("'1'", "1", "1500m", "1.5").Replace(external)+"]"), "metrics: [" + external + "]"},
		{"v2beta2", hpa("v2beta2", "", five+"metrics: ["+cpu+"]"), "metrics: [" + cpu + "]"},
		{"v1's CPU", hpa("v1", "", five+"targetCPUUtilizationPercentage: 70"), "metrics: [" + cpu + "]"},
		{"v1's annotations", hpa("v1", `autoscaling.alpha.kubernetes.io/behavior: '{"ScaleDown":{"StabilizationWindowSeconds":60}}',
  autoscaling.alpha.kubernetes.io/metrics: '[{"type":"External","external":{"metricName":"jobs","metricSelector":{"matchLabels":{"shard":"1"}},"targetAverageValue":"1500m"}}]'`,
			five+"targetCPUUtilizationPercentage: 70"), "metrics: [" + external + ", " + cpu + "], behavior: {scaleDown: {stabilizationWindowSeconds: 60}}"},
		{"v2beta1's Pods", hpa("v2beta1", "", five+"metrics: [{type: Pods, pods: {metricName: hits, targetAverageValue: 2}}]"),
			"metrics: [{type: Pods, pods: {metric: {name: hits}, target: {type: AverageValue, averageValue: 2}}}]"},
		{"v2beta1's Object", hpa("v2beta1", "", five+"metrics: [{type: Object, object: {target: {kind: Service, name: web}, metricName: hits, targetValue: 3}}]"),
			"metrics: [" + object + "{type: Value, value: 3}}}]"},
		{"its average wins over its value", hpa("v2beta1", "", five+"metrics: [{type: Object, object: {target: {kind: Service, name: web}, metricName: hits, targetValue: 1, averageValue: 3}}]"),
			"metrics: [" + object + "{type: AverageValue, averageValue: 3}}}]"},
		{"among other objects", "{apiVersion: v1, kind: Service}\n---\n" + hpa("v2", "", five), ""},
		{"in a list from the API server", "{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscalerList, items: [{metadata: {name: web}, spec: {maxReplicas: 5}, status: {}}]}", ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var want autoscalingv2.HorizontalPodAutoscalerSpec
			if err := yaml.UnmarshalStrict([]byte("{maxReplicas: 5, "+test.want+"}"), &want); err != nil {
				t.Fatal(err)
			}
			got, err := HPAs("in.yaml", []byte(test.input))
			if err != nil || len(got) != 1 {
				t.Fatalf("got %v, %v", got, err)
			}
			if diff := cmp.Diff(want, got[0].Spec); diff != "" || len(got[0].Annotations) > 0 {
				t.Error(diff, got[0].Annotations)
			}
		})
	}
}

func TestAFaultyHPAIsNamedAtItsLine(t *testing.T) {
	tests := []struct{ name, input, want string }{
		{"a word for a number", hpa("v2", "", "maxReplicas: ten"), `in.yaml:5: spec.maxReplicas: "ten" is not a number`},
		{"no maximum", hpa("v2", "", "minReplicas: 2"), "in.yaml:4: spec.maxReplicas: is required, and must be at least 2"},
		{"the keys of another version", hpa("v2", "", "metrics:\n  - pods: {metricName: a}"), `in.yaml:6: spec.metrics.0.pods: unknown key "metricName"`},
		{"the message names the version", hpa("v1", "", "metrics: []"), "(read as autoscaling/v1)"},
		{"an unknown version", hpa("v3", "", "maxReplicas: 1"), `in.yaml:1: apiVersion: "autoscaling/v3" is no version`},
		{"a metric without its block", hpa("v2", "", "maxReplicas: 1\n  metrics: [{type: Pods}]"), "in.yaml:6: spec.metrics.0: needs a type"},
		{"a metric's type in lower case", hpa("v2", "", "maxReplicas: 1\n  metrics: [{type: pods}]"), `in.yaml:6: spec.metrics.0.type: "pods" is no type of metric`},
		{"a policy's type in lower case", hpa("v2", "", "maxReplicas: 1\n  behavior: {scaleUp: {policies: [{type: percent, value: 50, periodSeconds: 60}]}}"), "in.yaml:6: spec.behavior.scaleUp.policies.0: needs the type"},
		{"a policy without a period", hpa("v2", "", "maxReplicas: 1\n  behavior: {scaleUp: {policies: [{type: Pods, value: 1}]}}"), "periodSeconds from 1"},
		{"a selectPolicy in lower case", hpa("v2", "", "maxReplicas: 1\n  behavior: {scaleDown: {selectPolicy: disabled}}"), "scaleDown.selectPolicy: must be Max, Min or Disabled"},
		{"a window in milliseconds", hpa("v2", "", "maxReplicas: 1\n  behavior: {scaleDown: {stabilizationWindowSeconds: 300000}}"), "must be from 0 to 3600"},
		{"an exponent that takes minutes", hpa("v2", "", "metrics: [{pods: {target: {value: 1e-999999999}}}]"), "is not a quantity"},
		{"an annotation that is cut short", hpa("v1", "autoscaling.alpha.kubernetes.io/metrics: '[{'", "maxReplicas: 1"), "in.yaml:3: metadata.annotations."},
		{"two objects without dashes", hpa("v2", "", "maxReplicas: 1") + hpa("v2", "", "maxReplicas: 2"), "in.yaml:6: apiVersion: duplicate key"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got, err := HPAs("in.yaml", []byte(test.input)); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, %v; want %q", got, err, test.want)
			}
		})
	}
}

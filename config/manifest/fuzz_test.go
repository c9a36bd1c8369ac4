package manifest

import (
	"strings"
	"testing"
	"unicode"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

func checkProblems(t *testing.T, problems []config.Problem) {
	t.Helper()
	for _, problem := range problems {
		if problem.Message == "" || !strings.HasPrefix(problem.Source, "in.yaml") || strings.ContainsFunc(problem.String(), unicode.IsControl) {
			t.Errorf("not fit to print: %q", problem)
		}
	}
}

// An HPA of any version, written again as autoscaling/v2, reads the same.
func FuzzHPAVersions(f *testing.F) {
	const five = "maxReplicas: 5\n  "
	f.Add(hpa("v1", `autoscaling.alpha.kubernetes.io/behavior: '{"ScaleDown":{"StabilizationWindowSeconds":60,"Policies":[{"Type":"Pods","Value":1,"PeriodSeconds":60}]}}',
  autoscaling.alpha.kubernetes.io/metrics: '[{"type":"External","external":{"metricName":"jobs","metricSelector":{"matchLabels":{"a":"1"}},"targetAverageValue":"1500m"}}]'`,
		five+"targetCPUUtilizationPercentage: 70"))
	f.Add(hpa("v2beta1", "", five+"metrics: [{type: Pods, pods: {metricName: hits, targetAverageValue: 2}}, {type: Object, object: {target: {kind: Service, name: web}, metricName: hits, targetValue: 3}}]"))
	f.Add(hpa("v2beta1", "", five+"metrics: [{type: ContainerResource, containerResource: {name: cpu, container: a, targetAverageValue: 1}}]"))
	f.Add(hpa("v2beta2", "", five+"metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]"))
	f.Add("{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscalerList, items: [{metadata: {name: web}, spec: {maxReplicas: 5}}]}")
	f.Fuzz(func(t *testing.T, text string) {
		objects, problems := Objects("in.yaml", []byte(text))
		checkProblems(t, problems)
		for _, object := range objects {
			read, problems := object.HPA()
			if checkProblems(t, problems); read == nil {
				continue
			}
			spec, err := yaml.Marshal(read.Spec)
			if err != nil {
				continue // JSON has texts that YAML's parser refuses.
			}
			again, err := HPAs("in.yaml", []byte(hpa("v2", "", strings.ReplaceAll(string(spec), "\n", "\n  "))))
			if err != nil || !equality.Semantic.DeepEqual(again[0].Spec, read.Spec) {
				t.Errorf("this reads back as %v, %v:\n%s", again, err, spec)
			}
		}
	})
}

func FuzzReleases(f *testing.F) {
	const values = "{rules: {default: false}, sub: &a {b: [1]}, other: *a}"
	for _, seed := range []string{
		values,
		"{kind: HelmRelease, spec: {chart: {spec: {chart: a/b}}, valuesFrom: [{name: a}], values: " + values + "}}",
		"kind: HelmChart\nspec:\n  set: {a: b}\n  valuesContent: |\n    " + values,
		"{kind: Application, spec: {source: {chart: a, helm: {valueFiles: [a.yaml], values: '" + values + "', parameters: [{name: other.b.c, value: 'true'}, {name: 'a[0]'}]}}}}",
		"{kind: ApplicationSet, spec: {template: {spec: {sources: [{path: a, helm: {valuesObject: " + values + ", parameters: [{name: rules, value: 1, forceString: true}]}}]}}}}",
		"{kind: Kustomization, helmCharts: [{name: a, valuesFile: a.yaml, valuesInline: " + values + "}]}",
		"{kind: List, items: [{kind: ConfigMap, data: {values.yaml: '{a'}}]}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		objects, _ := Objects("in.yaml", []byte(text))
		for _, object := range objects {
			before, _ := strictyaml.Encode(object.Root)
			for _, release := range object.Releases() {
				if checkProblems(t, release.Gaps); release.Values == nil && len(release.Gaps) == 0 {
					t.Errorf("the values of %q are lost, and nothing says so", release.Chart)
				}
				for _, subchart := range release.Subcharts() {
					if len(subchart.Gaps) != len(release.Gaps) {
						t.Errorf("the subchart %q does not know what its parent's values lack", subchart.Chart)
					}
				}
			}
			if after, _ := strictyaml.Encode(object.Root); string(after) != string(before) {
				t.Errorf("reading the values has changed\n%s\ninto\n%s", before, after)
			}
		}
	})
}

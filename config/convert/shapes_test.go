package convert

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// Each value in turn takes a form that its key does not expect, and run checks what comes of that.
func TestAValueOfAnyFormGivesOutputThatLoadsOrAMessage(t *testing.T) {
	for name, text := range map[string]string{
		"values":      `{prometheus: {url: "http://p.ops", port: 80}, extraArguments: [--v=1], env: [{name: a}], serviceAccount: {create: false, name: a}, rules: {default: false, existing: "", external: [` + lagRule + `]}}`,
		"Application": argo(`valueFiles: [values.yaml], values: "rules: {default: false}", parameters: [{name: rules.default, value: "false"}]`),
		"HelmRelease": flux("chart: {spec: {chart: parent}}, valuesFrom: [], values: {prometheus-adapter: {rules: {default: false, custom: []}}}"),
		"queue":       activated(toZero+"cooldownPeriod: 9, fallback: {replicas: 2}, advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {}}}}", "aws-sqs-queue", sqsMetadata+", activationQueueLength: 2"),
		"HPA":         withMetric(podsMetric, jobs+"query: sum(jobs)"),
	} {
		t.Run(name, func(t *testing.T) {
			var document yaml.Node
			if err := yaml.Unmarshal([]byte(text), &document); err != nil {
				t.Fatal(err)
			}
			var visit func(node *yaml.Node)
			visit = func(node *yaml.Node) {
				for i, child := range node.Content {
					if node.Kind == yaml.MappingNode && i%2 == 0 {
						continue
					}
					for form := range strings.FieldsSeq("null word [word] {a:}") {
						var other yaml.Node
						_ = yaml.Unmarshal([]byte(form), &other) // Each form is valid.
						node.Content[i] = other.Content[0]
						changed, _ := yaml.Marshal(&document)
						if run(t, string(changed), Options{}); t.Failed() {
							t.Fatalf("the input was\n%s", changed)
						}
					}
					node.Content[i] = child
					visit(child)
				}
			}
			visit(&document)
		})
	}
}

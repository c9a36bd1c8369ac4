package convert

import "testing"

func TestResourceRulesCountAsRules(t *testing.T) {
	const rule = `{containerQuery: 'sum(used{<<.LabelMatchers>>}) by (<<.GroupBy>>)', nodeQuery: 'sum(used{<<.LabelMatchers>>}) by (<<.GroupBy>>)',
containerLabel: container, resources: {template: <<.Resource>>}}`
	result, err := Convert(t.Context(), []Input{{"in.yaml", []byte("resourceRules: {window: 1m, cpu: " + rule + ", memory: " + rule + "}")}}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if metrics, rules, lost := result.Counts(); metrics != 0 || rules != 2 || lost != 0 {
		t.Errorf("got %d metrics, %d rules and %d losses, want 2 rules only: %v", metrics, rules, lost, result.Remarks)
	}
}

// Package prometheusadapter reads prometheus-adapter's rules and flags as ordinary metric definitions.
//
// A rule stands for many metrics: one for each series name that it matches and, unless it is
// external, for each resource that a label of that series names. A [Source] asks Prometheus for
// those names in the background. Each metric renders its rule's template for a request, and from
// there on is judged like any other.
package prometheusadapter

import (
	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
)

// The format's top-level keys.
const (
	customKey   = "rules"
	externalKey = "externalRules"
	resourceKey = "resourceRules"
)

// ruleSpec is a rule as written.
type ruleSpec struct {
	SeriesQuery   string `yaml:"seriesQuery"`
	SeriesFilters []struct {
		Is    string `yaml:"is"`
		IsNot string `yaml:"isNot"`
	} `yaml:"seriesFilters"`
	Resources resourcesSpec `yaml:"resources"`
	Name      struct {
		Matches string `yaml:"matches"`
		As      string `yaml:"as"`
	} `yaml:"name"`
	MetricsQuery string `yaml:"metricsQuery"`

	// The rest is Plumbline's own, and means what it does in a metric.
	Backend       string   `yaml:"backend"`
	Namespaces    []string `yaml:"namespaces"`
	ValidIf       string   `yaml:"validIf"`
	ZeroIf        string   `yaml:"zeroIf"`
	config.Policy `yaml:",inline"`
}

type resourcesSpec struct {
	Template   string                  `yaml:"template"`
	Overrides  map[string]resourceSpec `yaml:"overrides"`
	Namespaced *bool                   `yaml:"namespaced"`
}

type resourceSpec struct {
	Group    string `yaml:"group"`
	Resource string `yaml:"resource"`
}

func isEmpty(node *yaml.Node) bool {
	return node.Tag == "!!null" || node.Kind != yaml.ScalarNode && len(node.Content) == 0
}

// read returns the rules in the order written, faulty ones included, and every problem.
func read(sections []file.Section) (rules []*rule, problems []config.Problem) {
	for _, section := range sections {
		complain := func(message string) {
			problems = append(problems, config.ProblemsIn(section.Origin,
				config.Problem{Line: section.Line, Path: []string{section.Key}, Message: message})...)
		}
		switch list := section.Node; {
		case isEmpty(list) || section.Key == resourceKey:
		case list.Kind != yaml.SequenceNode:
			complain(`must be a list; start each item with "- seriesQuery:"`)
		case len(rules)+len(list.Content) > config.MaxMetrics:
			complain("there are more rules than a file may have metrics")
		default:
			for _, node := range list.Content {
				r := newRule(section.Origin, node, section.Key == externalKey)
				rules, problems = append(rules, r), append(problems, r.problems...)
			}
		}
	}
	return rules, problems
}

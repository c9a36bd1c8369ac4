package prometheusadapter

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// defaultRules are what rules.default stands for, placed at a line: a rate for each counter and a sum
// for each gauge, for cAdvisor's series by pod, and for all others by each label that names a resource.
func defaultRules(line int) *yaml.Node {
	const (
		cAdvisor = `{__name__=~"^container_.*",container!="POD",namespace!="",pod!=""}`
		others   = `{namespace!="",__name__!~"^container_.*"}`
		gauge    = "sum(<<.Series>>{<<.LabelMatchers>>%s}) by (<<.GroupBy>>)"
		counter  = "sum(rate(<<.Series>>{<<.LabelMatchers>>%s}[5m])) by (<<.GroupBy>>)"
	)
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, row := range []struct{ series, isNot, matches, query string }{
		{cAdvisor, "", "^container_(.*)_seconds_total$", counter},
		{cAdvisor, "^container_.*_seconds_total$", "^container_(.*)_total$", counter},
		{cAdvisor, "^container_.*_total$", "^container_(.*)$", gauge},
		{others, ".*_total$", "", gauge},
		{others, ".*_seconds_total", "^(.*)_total$", counter},
		{others, "", "^(.*)_seconds_total$", counter},
	} {
		rule, matcher := new(yaml.Node), ""
		strictyaml.Set(rule, strictyaml.Node(row.series), "seriesQuery")
		if row.isNot != "" {
			strictyaml.Set(rule, strictyaml.Node([]map[string]string{{"isNot": row.isNot}}), "seriesFilters")
		}
		if row.series == cAdvisor {
			matcher = `,container!="POD"`
			strictyaml.Set(rule, strictyaml.Node("namespace"), "resources", "overrides", "namespace", "resource")
			strictyaml.Set(rule, strictyaml.Node("pod"), "resources", "overrides", "pod", "resource")
		} else {
			strictyaml.Set(rule, strictyaml.Node("<<.Resource>>"), "resources", "template")
		}
		if row.matches != "" {
			strictyaml.Set(rule, strictyaml.Node(row.matches), "name", "matches")
		}
		strictyaml.Set(rule, strictyaml.Node(fmt.Sprintf(row.query, matcher)), "metricsQuery")
		list.Content = append(list.Content, rule)
	}
	strictyaml.Move(list, func(int) int { return line })
	return list
}

// unescapeNames turns each $${1} under name.as into ${1}, as Flux and Terraform do before Helm sees the
// values, and reports whether there was one.
func unescapeNames(rules *yaml.Node) (found bool) {
	for _, rule := range rules.Content {
		if as := strictyaml.Find(rule, "name", "as"); as != nil && strings.Contains(as.Value, "$${") {
			as.Value, found = strings.ReplaceAll(as.Value, "$${", "${"), true
		}
	}
	return found
}

// Example is a rule's query for a made-up request.
type Example struct {
	Query string
	// Label names the objects in its result. It is empty for an external rule.
	Label string
}

// Examples returns one for each rule of a section, in order, and the section's problems. That of a
// faulty rule is empty.
func Examples(section file.Section) ([]Example, []config.Problem) {
	if section.Key == resourceKey {
		return nil, readResourceRules(&section).Problems
	}
	rules, problems := read([]file.Section{section})
	examples := make([]Example, len(rules))
	for i, r := range rules {
		if len(r.problems) == 0 {
			m := r.exampleMetric()
			out, _ := m.renderFor(backends.Request{Namespace: "default", Name: "example"}) // A rule without problems renders.
			examples[i] = Example{out.Query, m.label}
		}
	}
	return examples, problems
}

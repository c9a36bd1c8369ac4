package manifest

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// Release is what an object gives to one Helm chart.
type Release struct {
	// Chart is the chart's name, or its key in a parent's values. It is empty for a file of values.
	Chart string
	// Values have the lines of the file. They are nil if none can be read.
	Values *yaml.Node
	// Gaps name the values that are elsewhere, or cannot be read.
	Gaps []config.Problem
}

// Releases returns the values in a Flux HelmRelease, an Argo CD Application or ApplicationSet, a
// ConfigMap for either, a k3s HelmChart or a Kustomization. A document without a kind is taken for values.
func (o Object) Releases() (releases []Release) {
	spec := strictyaml.Find(o.Root, "spec")
	switch o.Kind {
	case "":
		return []Release{{Values: o.Root}}
	case "HelmRelease":
		chart := cmp.Or(text(spec, "chart", "spec", "chart"), text(spec, "chartRef", "name"), text(spec, "chart", "name"))
		return []Release{o.release(chart, find(spec, "values"), find(spec, "valuesFrom"))}
	case "HelmChart":
		return []Release{o.release(text(spec, "chart"), find(spec, "valuesContent"), find(spec, "set"), find(spec, "valuesSecrets"))}
	case "Application", "ApplicationSet":
		spec = cmp.Or(find(spec, "template", "spec"), spec)
		for _, source := range append(items(find(spec, "sources")), find(spec, "source")) {
			if text(source, "chart") != "" || find(source, "helm") != nil {
				releases = append(releases, o.argoRelease(source))
			}
		}
	case "Kustomization":
		for _, chart := range items(find(o.Root, "helmCharts")) {
			releases = append(releases, o.release(text(chart, "name"), find(chart, "valuesInline"), find(chart, "valuesFile"), find(chart, "additionalValuesFiles")))
		}
	case "ConfigMap":
		if values := find(o.Root, "data", "values.yaml"); values != nil {
			return []Release{o.release("", values)}
		}
	}
	return releases
}

// release reads values that are a mapping or a text. Elsewhere are the keys that name further values.
func (o Object) release(chart string, values *yaml.Node, elsewhere ...*yaml.Node) Release {
	r := Release{Values: values}
	if chart != "" {
		r.Chart = path.Base(chart)
	}
	for _, node := range slices.DeleteFunc(elsewhere, strictyaml.IsEmpty) {
		r.addGap(o.Origin, node.Line, "some values are not in this file; give the output of helm get values, or the file that holds them")
	}
	switch {
	case strictyaml.IsEmpty(values) && r.Gaps != nil:
		r.Values = nil
	case strictyaml.IsEmpty(values):
		r.Values = &yaml.Node{Kind: yaml.MappingNode, Line: o.Root.Line}
	case values.Kind == yaml.ScalarNode:
		r.parse(o.Origin, values)
	}
	return r
}

func (r *Release) parse(origin string, text *yaml.Node) {
	// Only the lines of a | block are lines of the file.
	inFile := func(line int) int {
		if text.Style&yaml.LiteralStyle == 0 {
			return text.Line
		}
		return text.Line + line
	}
	roots, problem := strictyaml.Parse([]byte(text.Value), config.FileLimits)
	switch {
	case problem != nil:
		r.Values = nil
		r.addGap(origin, inFile(problem.Line), "%s", problem.Message)
	case len(roots) == 0:
		r.Values = &yaml.Node{Kind: yaml.MappingNode, Line: text.Line}
	default:
		r.Values = roots[0]
		strictyaml.Move(r.Values, inFile)
	}
}

func (o Object) argoRelease(source *yaml.Node) Release {
	helm, chart := find(source, "helm"), text(source, "chart")
	// In a chart from a repository, values.yaml holds the defaults.
	files := slices.DeleteFunc(items(find(helm, "valueFiles")), func(file *yaml.Node) bool { return chart != "" && file.Value == "values.yaml" })
	r := o.release(cmp.Or(chart, text(source, "path")), cmp.Or(find(helm, "valuesObject"), find(helm, "values")), files[:min(len(files), 1)]...)
	parameters := items(find(helm, "parameters"))
	if r.Values == nil || len(parameters) == 0 {
		return r
	}
	r.Values = strictyaml.Copy(r.Values)
	for _, parameter := range parameters {
		if name, value := text(parameter, "name"), find(parameter, "value"); name == "" || value == nil || strings.ContainsAny(name, `[\`) {
			r.addGap(o.Origin, parameter.Line, "the parameter %s is not read; move it into valuesObject, or give the output of helm get values", message.Quote(name))
		} else {
			strictyaml.Set(r.Values, typed(value, text(parameter, "forceString") == "true"), strings.Split(name, ".")...)
		}
	}
	return r
}

// typed reads a parameter as helm --set does, where true and 9090 are no texts.
func typed(value *yaml.Node, forceString bool) *yaml.Node {
	plain := &yaml.Node{Kind: yaml.ScalarNode, Value: value.Value, Line: value.Line}
	if plain.Tag = plain.ShortTag(); forceString || !slices.Contains([]string{"!!bool", "!!int", "!!null"}, plain.Tag) {
		plain.Tag = "!!str"
	}
	return plain
}

func (r *Release) addGap(origin string, line int, format string, args ...any) {
	r.Gaps = append(r.Gaps, config.ProblemsIn(origin, config.Problem{Line: line, Message: fmt.Sprintf(format, args...)})...)
}

// Subcharts returns each mapping in the values as the release of a chart that this one may depend on.
func (r Release) Subcharts() (releases []Release) {
	if r.Values == nil {
		return nil
	}
	pairs, _ := strictyaml.Pairs(r.Values)
	for _, pair := range pairs {
		if pair.Value.Kind == yaml.MappingNode {
			releases = append(releases, Release{pair.Key, pair.Value, r.Gaps})
		}
	}
	return releases
}

// find, text and items take a missing node for an empty one.
func find(node *yaml.Node, path ...string) *yaml.Node {
	return strictyaml.Find(cmp.Or(node, new(yaml.Node)), path...)
}

func text(node *yaml.Node, path ...string) string {
	return strictyaml.Text(cmp.Or(node, new(yaml.Node)), path...)
}

func items(node *yaml.Node) []*yaml.Node {
	if node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return slices.Clone(node.Content)
}

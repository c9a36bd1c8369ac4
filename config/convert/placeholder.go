package convert

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/kubemetricsadapter"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// placeholder matches what Helm, Flux, Terraform, Kustomize or envsubst would fill in. Its groups hold
// a variable's name.
var placeholder = regexp.MustCompile(`\{\{.*\}\}|\$\{([A-Za-z_]\w*)[^}]*\}|\$\([A-Z_]\w*\)|\B\$([A-Z][A-Z0-9_]+)\b`)

// hasPlaceholder reports whether a text has one. A named group of a regular expression in the same
// text, as label_replace takes it, is none.
func hasPlaceholder(text string) bool {
	return slices.ContainsFunc(placeholder.FindAllStringSubmatch(text, -1), func(match []string) bool {
		name := match[1] + match[2]
		return name == "" || !strings.Contains(text, "<"+name+">")
	})
}

// isBareAction reports whether a node is {{ ... }} without quotes, which YAML reads as a mapping whose
// key is a mapping.
func isBareAction(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && len(node.Content) > 0 && node.Content[0].Kind == yaml.MappingNode
}

// placeholders returns the paths of the values below a node that have one.
func placeholders(node *yaml.Node, path ...string) (paths [][]string) {
	switch {
	case node == nil:
	case node.Kind == yaml.AliasNode:
		return placeholders(node.Alias, path...)
	case isBareAction(node) || hasPlaceholder(node.Value):
		return [][]string{slices.Clone(path)}
	case node.Kind == yaml.SequenceNode:
		for i, child := range node.Content {
			paths = append(paths, placeholders(child, append(path, strconv.Itoa(i))...)...)
		}
	default:
		pairs, _ := strictyaml.Pairs(node)
		for _, pair := range pairs {
			// A rule's name.as and a CloudWatch query's label have a ${...} of their own.
			if pair.Key != "as" && pair.Key != "label" {
				paths = append(paths, placeholders(pair.Value, append(path, pair.Key)...)...)
			}
		}
	}
	return paths
}

// isTemplate reports whether an object that is to be converted still has placeholders, and names
// their keys. Its queries move into the adapter's configuration, where nothing fills them in, and
// would match no series there. It repeats no value, since that may be a secret.
func (it *item) isTemplate() bool {
	parts := [][]string{{"metadata", "name"}, {"metadata", "namespace"}, {"spec"}}
	if annotations := strictyaml.Find(it.Root, "metadata", "annotations"); annotations != nil {
		pairs, _ := strictyaml.Pairs(annotations)
		for _, pair := range pairs {
			if strings.HasPrefix(pair.Key, kubemetricsadapter.Prefix) {
				parts = append(parts, []string{"metadata", "annotations", pair.Key})
			}
		}
	}
	var problems []config.Problem
	for _, part := range parts {
		for _, path := range placeholders(strictyaml.Find(it.Root, part...), part...) {
			problems = append(problems, it.Problem("has a template or a variable, which is not filled in; "+
				"render the file first, or export the object from the cluster (the object is left out)", path...))
		}
	}
	it.report(true, problems)
	return problems != nil
}

// rulesHavePlaceholder reports whether prometheus-adapter's sections in a document have one.
func rulesHavePlaceholder(document *yaml.Node) bool {
	return slices.ContainsFunc(ruleSections, func(key string) bool { return placeholders(strictyaml.Find(document, key)) != nil })
}

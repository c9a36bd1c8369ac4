package strictyaml

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends"
)

// Pair is one entry of a mapping.
type Pair struct {
	Key string
	// Line is that of the key.
	Line int
	// Value is never an alias.
	Value *yaml.Node
}

// Pairs returns the entries of a mapping, each key once, with merge keys applied. It returns
// nothing for any other node.
func Pairs(node *yaml.Node) ([]Pair, []backends.Problem) {
	node = resolve(node)
	if node.Kind != yaml.MappingNode {
		return nil, nil
	}
	var (
		pairs    = make([]Pair, 0, len(node.Content)/2)
		lines    = map[string]int{}
		merged   []*yaml.Node
		problems []backends.Problem
	)
	for entry := range slices.Chunk(node.Content, 2) {
		line, key, value := entry[0].Line, resolve(entry[0]), resolve(entry[1])
		first, repeated := lines[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			problems = append(problems, backends.Problem{Line: line, Message: "a key must be plain text; put a value that starts with { in quotes"})
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case repeated:
			problems = append(problems, backends.Problem{Line: line, Path: []string{key.Value},
				Message: fmt.Sprintf("duplicate key, first given on line %d; keep one", first)})
		default:
			lines[key.Value] = line
			pairs = append(pairs, Pair{key.Value, line, value})
		}
	}
	for _, source := range merged {
		if resolve(source).Kind != yaml.MappingNode {
			problems = append(problems, backends.Problem{Line: source.Line, Message: "<< merges only mappings"})
		}
		inherited, more := Pairs(source)
		problems = append(problems, more...)
		for _, pair := range inherited {
			if _, overridden := lines[pair.Key]; !overridden {
				lines[pair.Key] = pair.Line
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs, problems
}

// Find returns the node at a path of keys, or nil.
func Find(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		pairs, _ := Pairs(node)
		i := slices.IndexFunc(pairs, func(p Pair) bool { return p.Key == key })
		if i < 0 {
			return nil
		}
		node = pairs[i].Value
	}
	return node
}

// Text returns the text at a path of keys, or "".
func Text(node *yaml.Node, path ...string) string {
	if node = Find(node, path...); node == nil || isNull(node) {
		return ""
	}
	return resolve(node).Value
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// form names what a node is, in the words of a message.
func form(kind yaml.Kind) string {
	switch kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	default:
		return "a single value"
	}
}

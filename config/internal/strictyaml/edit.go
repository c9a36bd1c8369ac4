package strictyaml

import (
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Node returns a value as Encode would write it.
func Node(value any) *yaml.Node { return encode(reflect.ValueOf(value)) }

// Copy returns a node that can be changed or written by itself: its aliases and merge keys are
// applied, and its comments are gone.
func Copy(node *yaml.Node) *yaml.Node {
	node = resolve(node)
	clone := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: node.Line}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			clone.Content = append(clone.Content, Copy(item))
		}
	}
	pairs, _ := Pairs(node)
	for _, pair := range pairs {
		key := encodeText(pair.Key)
		key.Line = pair.Line
		clone.Content = append(clone.Content, key, Copy(pair.Value))
	}
	return clone
}

// Set puts a value at a path of keys, and makes a mapping of each node on the way that is none.
func Set(node, value *yaml.Node, path ...string) {
	for _, name := range path {
		if node.Kind != yaml.MappingNode {
			*node = yaml.Node{Kind: yaml.MappingNode, Line: value.Line}
		}
		if Find(node, name) == nil {
			key := encodeText(name)
			key.Line = value.Line
			node.Content = append(node.Content, key, new(yaml.Node))
		}
		node = Find(node, name)
	}
	*node = *value
}

// IsEmpty reports whether a node is missing, or holds nothing.
func IsEmpty(node *yaml.Node) bool {
	return node == nil || isNull(node) || node.Value == "" && len(node.Content) == 0
}

// Move gives each node, from this one down, the line that a function makes of its present one.
func Move(node *yaml.Node, line func(int) int) {
	node.Line = line(node.Line)
	for _, child := range node.Content {
		Move(child, line)
	}
}

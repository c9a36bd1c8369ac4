package strictyaml

import (
	"encoding/binary"
	"slices"
	"strconv"
	"unique"

	"go.yaml.in/yaml/v3"
)

// Lines knows the line of each key below a node, without keeping the node. Nodes that are laid out
// alike, as most items of a list are, share their memory. The zero value knows no line.
type Lines struct {
	first int
	// layout has an entry for each key and item, in the order written. An entry is three varints
	// (its depth, its line counted from first, the length of its key) and then the key.
	layout unique.Handle[string]
}

// LinesOf records the lines below a node. It follows no alias.
func LinesOf(node *yaml.Node) Lines {
	return Lines{node.Line, unique.Make(string(appendLayout(nil, node, 0, node.Line)))}
}

func appendLayout(layout []byte, node *yaml.Node, depth, first int) []byte {
	add := func(key string, line int, value *yaml.Node) {
		for _, number := range [...]int{depth, line - first, len(key)} {
			layout = binary.AppendVarint(layout, int64(number))
		}
		layout = appendLayout(append(layout, key...), value, depth+1, first)
	}
	switch node.Kind {
	case yaml.MappingNode:
		for entry := range slices.Chunk(node.Content, 2) {
			add(entry[0].Value, entry[0].Line, entry[1])
		}
	case yaml.SequenceNode:
		for i, item := range node.Content {
			add(strconv.Itoa(i), item.Line, item)
		}
	}
	return layout
}

// Line returns the line of a path of keys, or of as much of the path as is written. It is 0 if unknown.
func (l Lines) Line(path ...string) int {
	if l == (Lines{}) {
		return 0
	}
	layout := l.layout.Value()
	next := func() int {
		number, size := binary.Varint([]byte(layout[:min(len(layout), binary.MaxVarintLen64)]))
		layout = layout[size:]
		return int(number)
	}
	line := l.first
	for matched := 0; matched < len(path) && layout != ""; {
		depth, offset, length := next(), next(), next()
		if depth < matched {
			break
		}
		if depth == matched && layout[:length] == path[matched] {
			line, matched = l.first+offset, matched+1
		}
		layout = layout[length:]
	}
	return line
}

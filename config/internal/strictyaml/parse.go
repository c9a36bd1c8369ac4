// Package strictyaml reads and writes YAML so that no mistake passes unseen.
//
// Unknown and duplicate keys are mistakes, each with its line, and all are reported at once. Text
// stays as it was typed, even where YAML would see a number. No message repeats the value of a text
// field, since that may be a secret.
package strictyaml

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// MaxDepth is how deep lists and mappings may nest, aliases followed.
const MaxDepth = 32

// expansion is how many times Limits.Bytes the text may grow to by its aliases.
const expansion = 4

// Limits bound the time and memory that one text may take.
type Limits struct {
	Bytes int
	// Nodes counts keys and values, with aliases expanded.
	Nodes int
}

// Mistake is something wrong at one place of a text.
type Mistake struct {
	// Line is 0 if the mistake has no one line.
	Line int
	// Path leads from the decoded node to the faulty value. A list's items go by their index.
	Path    []string
	Message string

	// meant is the key below Path that an unknown key stands for, or else that key itself.
	meant []string
}

// Affects returns the path of the value that was left unread, or only guessed at.
func (m Mistake) Affects() []string { return slices.Concat(m.Path, m.meant) }

// Parse returns the root of each document that is not empty. The other functions of this package
// take only nodes from here, which are known to be finite.
func Parse(data []byte, limits Limits) ([]*yaml.Node, *Mistake) {
	if len(data) > limits.Bytes {
		return nil, &Mistake{Message: "it is larger than the limit of " + size(limits.Bytes)}
	}
	data, mistake := toUTF8(data)
	if mistake != nil {
		return nil, mistake
	}
	// The parser builds its whole tree before anything can be counted, at some 200 bytes a node.
	if 2*separators(data) > limits.Nodes {
		return nil, &Mistake{Message: fmt.Sprintf("it holds more than the limit of %d keys and values", limits.Nodes)}
	}
	var roots []*yaml.Node
	size := measure{limits: limits}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, syntaxMistake(err, data)
		}
		root := document.Content[0]
		if mistake := size.add(root, 0); mistake != nil {
			return nil, mistake
		}
		if !isNull(root) {
			roots = append(roots, root)
		}
	}
}

// toUTF8 undoes what Windows tools do to a text.
func toUTF8(data []byte) ([]byte, *Mistake) {
	var order binary.ByteOrder
	switch {
	case len(data) < 2:
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		order = binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		order = binary.BigEndian
	}
	if order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.ContainsFunc(line, isControl) {
			return nil, &Mistake{Line: number, Message: "this line is not UTF-8 text; save the file as UTF-8, without control characters"}
		}
	}
	// Files that were joined have a byte order mark at the start of each.
	const mark = "\uFEFF"
	return bytes.ReplaceAll(bytes.TrimLeft(data, mark), []byte("\n"+mark), []byte("\n")), nil
}

func isControl(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }

// separators counts the marks that may open an entry. Each brings two nodes at most.
func separators(data []byte) int {
	count := 0
	for i, c := range data {
		switch c {
		case ',', '[', '{':
			count++
		case ':', '-', '?':
			if i+1 == len(data) || data[i+1] <= ' ' || data[i+1] >= utf8.RuneSelf {
				count++
			}
		}
	}
	return count
}

// measure walks documents as a reader would, and stops at the first limit.
type measure struct {
	limits       Limits
	nodes, bytes int
}

func (m *measure) add(node *yaml.Node, depth int) *Mistake {
	target := resolve(node)
	m.nodes++
	m.bytes += len(target.Value)
	var message string
	switch {
	case depth > MaxDepth:
		message = fmt.Sprintf("it is nested deeper than the limit of %d levels, or an alias contains itself", MaxDepth)
	case m.nodes > m.limits.Nodes:
		message = fmt.Sprintf("with its aliases expanded, it holds more than the limit of %d keys and values", m.limits.Nodes)
	case m.bytes > expansion*m.limits.Bytes:
		message = "with its aliases expanded, it is larger than the limit of " + size(expansion*m.limits.Bytes)
	}
	if message != "" {
		return &Mistake{Line: node.Line, Message: message}
	}
	for _, child := range target.Content {
		if mistake := m.add(child, depth+1); mistake != nil {
			if node.Kind == yaml.AliasNode {
				mistake.Line = node.Line
			}
			return mistake
		}
	}
	return nil
}

func size(bytes int) string {
	if bytes%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d KiB", bytes>>10)
}

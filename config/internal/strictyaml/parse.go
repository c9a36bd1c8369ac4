// Package strictyaml reads and writes YAML so that no mistake passes unseen.
//
// Unknown and duplicate keys are mistakes, each with its line, and all are reported at once. Text
// stays as it was typed, even where YAML would see a number. No message repeats the value of a text
// field, since that may be a secret.
package strictyaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/plumbline/plumbline/backends"
)

// maxDepth is how deep lists and mappings may nest, aliases followed.
const maxDepth = 32

// expansion is how many times Limits.Bytes the text may grow to by its aliases.
const expansion = 4

// Limits bound the time and memory that one text may take.
type Limits struct {
	Bytes int
	// Nodes counts keys and values, with aliases expanded.
	Nodes int
}

// Parse returns the root of each document that is not empty. The other functions of this package
// take only nodes from here, which are known to be finite.
func Parse(data []byte, limits Limits) ([]*yaml.Node, *backends.Problem) {
	if len(data) > limits.Bytes {
		return nil, &backends.Problem{Message: "it is larger than the limit of " + size(limits.Bytes)}
	}
	data, problem := toUTF8(data)
	if problem != nil {
		return nil, problem
	}
	data = withoutSurrogates(data)
	// The parser builds its whole tree before anything can be counted, at some 200 bytes a node.
	if 2*separators(data) > limits.Nodes {
		return nil, &backends.Problem{Message: fmt.Sprintf("it holds more than the limit of %d keys and values", limits.Nodes)}
	}
	var roots []*yaml.Node
	size := measure{limits: limits}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, syntaxProblem(err, data)
		}
		root := document.Content[0]
		if problem := size.add(root, 0); problem != nil {
			return nil, problem
		}
		if !isNull(root) {
			roots = append(roots, root)
		}
	}
}

// toUTF8 reads UTF-16 by its byte order mark, and takes anything else for UTF-8.
func toUTF8(data []byte) ([]byte, *backends.Problem) {
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // It replaces what it cannot decode.
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.ContainsFunc(line, isControl) {
			return nil, &backends.Problem{Line: number, Message: "this line is not text in UTF-8, or in UTF-16 with a byte order mark; save the file as UTF-8, without control characters"}
		}
	}
	// Files that were joined have a byte order mark at the start of each.
	const mark = "\uFEFF"
	return bytes.ReplaceAll(bytes.TrimLeft(data, mark), []byte("\n"+mark), []byte("\n")), nil
}

var surrogatePair = regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..`)

// withoutSurrogates writes out each character that JSON has escaped as two halves, which YAML refuses.
func withoutSurrogates(data []byte) []byte {
	if !json.Valid(data) {
		return data
	}
	return surrogatePair.ReplaceAllFunc(data, func(escape []byte) []byte {
		var character string
		if len(escape) == len(`\\`) || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &character) != nil {
			return escape
		}
		return []byte(character)
	})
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

func (m *measure) add(node *yaml.Node, depth int) *backends.Problem {
	target := resolve(node)
	m.nodes++
	m.bytes += len(target.Value)
	var message string
	switch {
	case depth > maxDepth:
		message = fmt.Sprintf("it is nested deeper than the limit of %d levels, or an alias contains itself", maxDepth)
	case m.nodes > m.limits.Nodes:
		message = fmt.Sprintf("with its aliases expanded, it holds more than the limit of %d keys and values", m.limits.Nodes)
	case m.bytes > expansion*m.limits.Bytes:
		message = "with its aliases expanded, it is larger than the limit of " + size(expansion*m.limits.Bytes)
	}
	if message != "" {
		return &backends.Problem{Line: node.Line, Message: message}
	}
	for _, child := range target.Content {
		if problem := m.add(child, depth+1); problem != nil {
			if node.Kind == yaml.AliasNode {
				problem.Line = node.Line
			}
			return problem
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

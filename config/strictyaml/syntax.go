package strictyaml

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends"
)

var (
	syntaxError   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
	tabIndent     = regexp.MustCompile(`(?m)^ *\t\s*[^\s#]`)
)

// syntaxMistake gives the library's error the right line, and a fix.
func syntaxMistake(err error, data []byte) *Mistake {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	cause, fix := parts[2], "check the indentation, the quotes and the brackets"
	lineAt := func(offset int) int { return 1 + bytes.Count(data[:max(offset, 0)], []byte("\n")) }
	anchor, tab := unknownAnchor.FindStringSubmatch(cause), tabIndent.FindIndex(data)
	switch {
	case anchor != nil:
		// The name is left out: it may be a password that starts with a star.
		line = lineAt(bytes.Index(data, []byte("*"+anchor[1])))
		cause, fix = "an alias has no anchor", "put text that starts with * in quotes"
	case tab != nil && (strings.Contains(cause, "tab") || strings.Contains(cause, "any token")):
		line = lineAt(tab[0])
		cause, fix = "a tab indents this line", "indent with spaces"
	case strings.HasPrefix(cause, "mapping values are not allowed"):
		fix = `check the indentation, and put text that holds ": " in quotes`
	case strings.HasPrefix(cause, "did not find expected"):
		// The library names the line where the enclosing block began, which may be the whole file.
		line = firstLineWith(err, data)
	}
	return &Mistake{Line: max(line, 1), Message: "not valid YAML: " + backends.Clip(cause, 200) + "; " + fix}
}

// firstLineWith finds the fewest lines of data that fail in the same way as all of them.
func firstLineWith(failure error, data []byte) int {
	var ends []int
	end := 0
	for line := range bytes.Lines(data) {
		end += len(line)
		ends = append(ends, end)
	}
	found, _ := slices.BinarySearchFunc(ends, failure.Error(), func(end int, message string) int {
		var err error
		for decoder := yaml.NewDecoder(bytes.NewReader(data[:end])); err == nil; {
			err = decoder.Decode(new(yaml.Node))
		}
		if err.Error() == message {
			return 0
		}
		return -1
	})
	return found + 1
}

package strictyaml

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

var (
	syntaxError   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
)

// slips are common accidents of editing and pasting. One that is near the parser's error is reported in its place.
var slips = []struct {
	pattern    *regexp.Regexp
	cause, fix string
}{
	{regexp.MustCompile(`^ *\t\s*[^\s#]`), "a tab indents this line", "indent with spaces"},
	{regexp.MustCompile(`^[ -]*([\w.-]+:)?\x{A0}`), "this line has a no-break space, as text from a web page may", "type a plain space"},
	{regexp.MustCompile("^\\s*```"), "this line is a Markdown code fence", "remove it"},
	{regexp.MustCompile(`^[ -]*([\w./-]+: +[\w.-]*)?\{[{%]`), "this line is part of a template", "render it first, as with helm template"},
}

// syntaxProblem gives the library's error the right line, and a fix.
func syntaxProblem(err error, data []byte) *backends.Problem {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	cause, fix := parts[2], "check the indentation, the quotes and the brackets"
	switch anchor := unknownAnchor.FindStringSubmatch(cause); {
	case anchor != nil:
		// The name is left out: it may be a password that starts with a star.
		before, _, _ := bytes.Cut(data, []byte("*"+anchor[1]))
		line = 1 + bytes.Count(before, []byte("\n"))
		cause, fix = "an alias has no anchor", "put text that starts with * in quotes"
	case strings.HasPrefix(cause, "mapping values are not allowed"):
		fix = `check the indentation, and put text that holds ": " in quotes`
	case strings.HasPrefix(cause, "did not find expected"):
		// The library names the line where the enclosing block began, which may be the whole file.
		line = firstLineWith(err, data)
	}
	const near = 2
	number := 0
	for text := range bytes.Lines(data) {
		if number++; number < line-near || number > line+near {
			continue
		}
		for _, slip := range slips {
			if slip.pattern.Match(text) {
				return notYAML(number, slip.cause, slip.fix)
			}
		}
	}
	return notYAML(max(line, 1), message.Clip(cause, 200), fix)
}

func notYAML(line int, cause, fix string) *backends.Problem {
	return &backends.Problem{Line: line, Message: "not valid YAML: " + cause + "; " + fix}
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

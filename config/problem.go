package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// Problem is one mistake in the configuration. Those that this package returns are placed: they have a
// Source, such as "config.yaml:12".
type Problem = backends.Problem

// Unreadable is the error for a text that cannot be read as a whole.
type Unreadable []Problem

// Error has one problem on each line.
func (u Unreadable) Error() string {
	lines := make([]string, len(u))
	for i, problem := range u {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// Place says where something was written.
type Place struct {
	// Origin names the file or the object, such as "config.yaml".
	Origin string
	// Lines is zero if there are none.
	strictyaml.Lines
}

// At reads "origin:line" for a path of keys.
func (p Place) At(path ...string) string { return position(p.Origin, p.Line(path...)) }

func (p Place) problem(found Problem) Problem {
	return Problem{Source: p.At(found.Path...), Message: describe(found.Path, found.Message)}
}

// ProblemsIn places problems in a file or an object, each at its Line.
func ProblemsIn(origin string, found ...Problem) []Problem {
	var placed []Problem
	for _, p := range found {
		placed = append(placed, Problem{Source: position(origin, p.Line), Message: describe(p.Path, p.Message)})
	}
	return placed
}

func position(origin string, line int) string {
	if line == 0 {
		return origin
	}
	return origin + ":" + strconv.Itoa(line)
}

func describe(path []string, text string) string {
	text = message.Clip(text, backends.MaxMessage)
	if len(path) == 0 {
		return text
	}
	return message.Clip(strings.Join(path, "."), 120) + ": " + text
}

func problemAt(origin string, line int, format string, args ...any) []Problem {
	return []Problem{{Source: position(origin, line), Message: fmt.Sprintf(format, args...)}}
}

// within reports whether path is prefix, or lies below it.
func within(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

// placeProblems leaves out those that only follow from a value that could not be read.
func placeProblems(place Place, problems []Problem, unread unreadValues) []Problem {
	var placed []Problem
	for _, problem := range problems {
		if len(placed) < maxProblems && !unread.has(func(path []string) bool {
			return within(problem.Path, path) || within(path, problem.Path)
		}) {
			placed = append(placed, place.problem(problem))
		}
	}
	return placed
}

// problemf makes a problem at a path whose keys are joined by dots.
func problemf(path, format string, args ...any) Problem {
	return Problem{
		Path:    strings.FieldsFunc(path, func(r rune) bool { return r == '.' }),
		Message: fmt.Sprintf(format, args...),
	}
}

// under moves the problems of a block below its key. A metric's zeroIf stands beside the block.
func under(key string, problems []Problem) []Problem {
	moved := slices.Clone(problems)
	for i, problem := range moved {
		if !within(problem.Path, []string{"zeroIf"}) {
			moved[i].Path = slices.Concat([]string{key}, problem.Path)
		}
	}
	return moved
}

// clip shortens a user's word for a message that quotes it.
func clip(word string) string {
	const longest = 80
	if len(word) <= longest {
		return word
	}
	return message.Clip(word, longest)
}

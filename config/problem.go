package config

import (
	"strconv"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// Problem is one mistake in the configuration. This package hands out only problems that it has placed.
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

package config

import (
	"strconv"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

// Problem is one mistake in the configuration.
type Problem struct {
	// Source is the place, such as "config.yaml:12".
	Source string `json:"source"`
	// Message says what is wrong and what would be right.
	Message string `json:"message"`
	// Metric is the name of the metric that it faults, if there is one.
	Metric string `json:"metric,omitempty"`
}

// String reads "place: message".
func (p Problem) String() string { return p.Source + ": " + p.Message }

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
	// Line gives the line of a path of keys, as strictyaml.Lines does. It is nil if there are no lines.
	Line func(path ...string) int
}

// At reads "origin:line" for a path of keys.
func (p Place) At(path ...string) string {
	if p.Line == nil {
		return p.Origin
	}
	return position(p.Origin, p.Line(path...))
}

func (p Place) problem(flaw backends.Problem) Problem {
	return Problem{Source: p.At(flaw.Path...), Message: describe(flaw.Path, flaw.Message)}
}

// ProblemsIn places the decoder's mistakes in a file or an object.
func ProblemsIn(origin string, mistakes ...strictyaml.Mistake) []Problem {
	var problems []Problem
	for _, m := range mistakes {
		problems = append(problems, Problem{Source: position(origin, m.Line), Message: describe(m.Path, m.Message)})
	}
	return problems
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

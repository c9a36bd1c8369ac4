// Package caution names the faults of an answer that do not keep it from being served.
//
// The metrics APIs have no field for this, so the adapter sends each caution as an HTTP warning.
// kubectl prints those, and doctor reads them.
package caution

import (
	"slices"
	"strings"
)

// Kind is the first word of a caution. The names are public.
type Kind string

// The kinds.
const (
	// AtLeast is a doubt about a value that is served as a lower bound.
	AtLeast Kind = "AtLeast"
	// LeftOut is an object that has no item in the answer.
	LeftOut Kind = "LeftOut"
	// LikelyMistake is a warning about the metric's definition or its data.
	LikelyMistake Kind = "LikelyMistake"
	// ConfigMapFaulty is a mistake in one of the team ConfigMaps of the caller's namespace.
	ConfigMapFaulty Kind = "ConfigMapFaulty"
	// DividedTwice is a value for each pod under a target that divides it by the pods again.
	DividedTwice Kind = "DividedTwice"
	// CannotWake is a metric that cannot rise while its workload has no pods.
	CannotWake Kind = "CannotWake"
)

var kinds = []Kind{AtLeast, LeftOut, LikelyMistake, ConfigMapFaulty, DividedTwice, CannotWake}

// Caution says what was seen, and what to do about it. Fix may be empty if Seen says both.
type Caution struct {
	Kind      Kind
	Seen, Fix string
}

const beforeFix = ". Fix: "

// String reads "Kind: what was seen. Fix: what to do".
func (c Caution) String() string {
	if c.Fix == "" {
		return string(c.Kind) + ": " + c.Seen
	}
	return string(c.Kind) + ": " + c.Seen + beforeFix + c.Fix
}

// Parse reverses String. It fails on a warning that is not the adapter's.
func Parse(text string) (Caution, bool) {
	kind, rest, _ := strings.Cut(text, ": ")
	seen, fix, _ := strings.Cut(rest, beforeFix)
	return Caution{Kind(kind), seen, fix}, slices.Contains(kinds, Kind(kind))
}

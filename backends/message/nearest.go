package message

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns up to n candidates that word may be a slip for, the likeliest first. A candidate
// qualifies by a few edits, or because one contains the other. The order of candidates does not
// matter, so a message built from the result is stable.
func Nearest(word string, candidates []string, n int) []string {
	const longest, shortestPart = 512, 4
	if len(word) > longest {
		return nil
	}
	type match struct {
		text  string
		edits int
	}
	var matches []match
	folded := strings.ToLower(word)
	allowed := max(2, len(word)/3)
	for _, candidate := range candidates {
		if candidate == word || len(candidate) > longest {
			continue
		}
		other := strings.ToLower(candidate)
		contains := min(len(folded), len(other)) >= shortestPart &&
			(strings.Contains(other, folded) || strings.Contains(folded, other))
		if !contains && max(len(other)-len(folded), len(folded)-len(other)) > allowed {
			continue
		}
		edits := levenshtein.ComputeDistance(folded, other)
		if contains || (edits <= allowed && edits < len(word)) {
			matches = append(matches, match{candidate, edits})
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.edits, b.edits), strings.Compare(a.text, b.text))
	})
	matches = slices.Compact(matches)
	var nearest []string
	for _, m := range matches[:min(n, len(matches))] {
		nearest = append(nearest, m.text)
	}
	return nearest
}

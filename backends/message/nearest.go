package message

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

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

// IsMisspelling reports whether two texts differ only in letter case and separators, or else by one slip
// among the letters of a word of five or more.
func IsMisspelling(written, other string) bool {
	const shortestWord = 5
	normal := func(text string) []rune {
		return []rune(strings.NewReplacer(":", "_", ".", "_").Replace(strings.ToLower(text)))
	}
	a, b := normal(written), normal(other)
	if slices.Equal(a, b) {
		return written != other
	}
	// What is left between the common start and the common end is the slip.
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for start+end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	x, y := a[start:len(a)-end], b[start:len(b)-end]
	swapped := len(x) == 2 && len(y) == 2 && x[0] == y[1] && x[1] == y[0]
	if (max(len(x), len(y)) > 1 && !swapped) || slices.ContainsFunc(slices.Concat(x, y), func(r rune) bool { return !unicode.IsLetter(r) }) {
		return false
	}
	word := max(len(x), len(y))
	for i := start - 1; i >= 0 && unicode.IsLetter(a[i]); i-- {
		word++
	}
	for i := len(a) - end; i < len(a) && unicode.IsLetter(a[i]); i++ {
		word++
	}
	return word >= shortestWord
}

package debug

import (
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
)

// maxListed is how many entries the page shows of a list within a row or a source.
const maxListed = 20

// search is words in lower case, all of which must be found.
type search []string

func searchOf(text string) search { return strings.Fields(strings.ToLower(text)) }

// notIn returns the words that none of the texts has.
func (s search) notIn(texts ...string) search {
	return slices.DeleteFunc(slices.Clone(s), func(word string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), word) })
	})
}

func (s search) finds(texts ...string) bool { return len(s.notIn(texts...)) == 0 }

// findsSeries reports whether each word is in the value of some label. It allocates nothing, since a search may cover millions.
func (s search) findsSeries(series backends.Series) bool {
	return !slices.ContainsFunc(s, func(word string) bool {
		return !slices.ContainsFunc(series.Labels, func(l backends.Label) bool { return strings.Contains(strings.ToLower(l.Value), word) })
	})
}

// excerpt is the start of what a search finds in a list.
type excerpt[T any] struct {
	Shown []T
	// Found counts those that are not shown too, and Total the whole list.
	Found, Total int
}

func excerptOf[T any](all []T, found func(T) bool) excerpt[T] {
	e := excerpt[T]{Total: len(all)}
	for _, entry := range all {
		if found(entry) {
			if e.Found++; e.Found <= maxListed {
				e.Shown = append(e.Shown, entry)
			}
		}
	}
	return e
}

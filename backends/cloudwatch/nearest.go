package cloudwatch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// rank puts the metrics most like the wanted one first, whatever their order was.
func (s *comparison) rank(others []listed) []listed {
	type scored struct {
		listed
		shared, distance, common int
		text                     string
	}
	wanted := s.wanted.dimensions
	scores := make([]scored, len(others))
	for i, other := range others {
		scores[i] = scored{listed: other, shared: countEqual(other.dimensions, wanted), text: other.String()}
		scores[i].distance = max(len(other.dimensions)-len(wanted), len(wanted)-len(other.dimensions))
		for _, d := range wanted {
			// The same value under a misspelt name counts, as does a misspelt value.
			if slices.ContainsFunc(other.dimensions, func(o backends.Label) bool { return o.Value == d.Value }) {
				scores[i].common += 2
			}
			scores[i].common += len(message.Nearest(d.Value, []string{other.dimensions.Get(d.Name)}, 1))
		}
	}
	slices.SortFunc(scores, func(a, b scored) int {
		return cmp.Or(b.shared-a.shared, b.common-a.common, a.distance-b.distance, strings.Compare(a.text, b.text))
	})
	var ranked []listed
	for _, score := range slices.CompactFunc(scores, func(a, b scored) bool { return a.text == b.text }) {
		ranked = append(ranked, score.listed)
	}
	return ranked
}

// nearest words the metrics most like the wanted one, as many as fit a message.
func (s *comparison) nearest(others []listed, word func(listed) string) string {
	const room = 240
	others = s.rank(others)
	text := word(others[0])
	for _, other := range others[1:min(len(others), maxSuggestions)] {
		if longer := text + " or " + word(other); len(longer) <= room {
			text = longer
		}
	}
	return text
}

func (l listed) String() string { return l.namespace + " " + l.name + l.dimensions.String() }

func (l listed) dimensionsText() string { return l.dimensions.String() }

func oneOfEachSchema(ranked []listed) (firsts []listed) {
	for _, other := range ranked {
		if !slices.ContainsFunc(firsts, func(first listed) bool { return sameNames(first.dimensions, other.dimensions) }) {
			firsts = append(firsts, other)
		}
	}
	return firsts
}

// firstFew words a few of some texts, whatever their order.
func firstFew(texts []string) string {
	slices.Sort(texts)
	texts = slices.Compact(texts)
	return strings.Join(texts[:min(maxSuggestions, len(texts))], " or ")
}

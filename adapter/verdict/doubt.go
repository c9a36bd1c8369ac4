package verdict

import (
	"fmt"
	"slices"

	"github.com/plumbline/plumbline/backends"
)

// Doubt is a reason to think that part of the load is missing from a number.
type Doubt struct {
	Kind DoubtKind
	// Seen and Fix follow the rules of [backends.Error].
	Seen, Fix string
	// reason is that of the error which the doubt becomes where there is no number to serve.
	reason backends.Reason
	// input names the input that lacks load, if the doubt is about a live one.
	input string
}

// DoubtKind classifies a Doubt.
type DoubtKind string

// The kinds of doubt, from the most telling to the least.
const (
	// Mistake is an empty input that a change to the query would fill.
	Mistake DoubtKind = "Mistake"
	// TargetsDown is an input whose scrape targets fail.
	TargetsDown DoubtKind = "TargetsDown"
	// SeriesSilent is an input whose series stopped with no stale marker.
	SeriesSilent DoubtKind = "SeriesSilent"
	// RangeNotFilled is a range with too few samples.
	RangeNotFilled DoubtKind = "RangeNotFilled"
	// NotSettled is a value that has only periods which may still be filling.
	NotSettled DoubtKind = "NotSettled"
	// FirstScrape is an input whose targets may not all have been scraped yet.
	FirstScrape DoubtKind = "FirstScrape"
	// MissingOperand is an empty input that erases a live one from the result.
	MissingOperand DoubtKind = "MissingOperand"
	// SeriesJustGone is a gauge that has just ended at a value other than 0.
	SeriesJustGone DoubtKind = "SeriesJustGone"
	// Unexplained is an empty input in which a mistake could not be ruled out.
	Unexplained DoubtKind = "Unexplained"
	// Overflow is a value that was cut down to what an HPA can count.
	Overflow DoubtKind = "Overflow"
)

var doubtOrder = []DoubtKind{Mistake, TargetsDown, SeriesSilent, RangeNotFilled, FirstScrape, NotSettled, MissingOperand, SeriesJustGone, Unexplained, Overflow}

// maxDoubts is how many a value keeps.
const maxDoubts = 5

func newDoubt(kind DoubtKind, reason backends.Reason, fix, seen string, args ...any) Doubt {
	return Doubt{Kind: kind, Seen: fmt.Sprintf(seen, args...), Fix: fix, reason: reason}
}

// String reads "what was seen; what to do".
func (d Doubt) String() string { return d.Seen + "; " + d.Fix }

func (d Doubt) asError() *backends.Error {
	return &backends.Error{Reason: d.reason, Seen: d.Seen, Fix: d.Fix}
}

// mergeDoubts returns a new list with each doubt once, the most telling first.
func mergeDoubts(a, b []Doubt) []Doubt {
	all := slices.Clone(a)
	for _, d := range b {
		if !slices.Contains(all, d) {
			all = append(all, d)
		}
	}
	slices.SortStableFunc(all, func(x, y Doubt) int { return slices.Index(doubtOrder, x.Kind) - slices.Index(doubtOrder, y.Kind) })
	return all[:min(len(all), maxDoubts)]
}

// inputDoubts lists the doubts about the inputs of all that the case asks about.
func (c Case) inputDoubts() (doubts []Doubt) {
	c.eachTerm(func(t term) { doubts = mergeDoubts(doubts, t.doubts) })
	return doubts
}

// doubtsOf returns a new list of the doubts that are of these kinds.
func doubtsOf(doubts []Doubt, kinds ...DoubtKind) []Doubt {
	return slices.DeleteFunc(slices.Clone(doubts), func(d Doubt) bool { return !slices.Contains(kinds, d.Kind) })
}

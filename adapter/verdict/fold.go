package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/plumbline/plumbline/backends"
)

// term is what is known of one subexpression's value, for one object.
type term struct {
	// failure is set if the value must not be served, not even as a lower bound.
	failure *backends.Error
	doubts  []Doubt
	// at is the newest sample of the fresh input that lags most. It is zero if the value rests on none.
	at time.Time
	// ended is set if the value rests on series that stale markers ended longer ago than maxAge.
	ended *backends.Error

	// empty is set if the term has no series, and says why. filtered is true if it may have none
	// although its inputs have some.
	empty    *backends.Error
	filtered bool
	// gone names the input that leaves the term empty, and live one that is still being written.
	gone, live string
	// zero is true if the value is 0 whatever the inputs say.
	zero bool
}

// subject is what a fold is made for.
type subject struct {
	object string
	// readsZero is true if the result has no number above 0 for the object.
	readsZero bool
	// empty is true if it has no series at all.
	empty bool
	// proved is true if a zeroIf query holds for the object.
	proved bool
	// assumed is true if the result is empty, and "zeroIf: always" takes that for 0 at the user's risk.
	assumed bool
}

func (c Case) fold(n backends.Node, s subject) term {
	switch n.Op {
	case backends.Opaque:
		return term{at: c.Reading.AsOf}
	case backends.Constant:
		return term{zero: n.Zero}
	case backends.Select:
		return c.judgeInput(n.Input, s)
	case backends.Lacks:
		return c.lacking(n.Args[0], s)
	case backends.Unless:
		kept := both(c.fold(n.Args[0], s), c.lacking(n.Args[1], s))
		kept.filtered = true
		return kept
	case backends.Dated, backends.Apply:
		var all term
		for _, arg := range n.Args {
			all = both(all, c.fold(arg, s))
		}
		return all
	}

	left, right := c.fold(n.Args[0], s), c.fold(n.Args[1], s)
	switch n.Op {
	case backends.Add:
		return add(left, right)
	case backends.Subtract:
		return reduceBy(left, right, "subtracted")
	case backends.Divide:
		return reduceBy(left, c.asShare(n.Args[0], left, right), "divided by")
	case backends.Join:
		return join(left, right)
	case backends.Or:
		return either(left, right, n.Exclusive, s.readsZero)
	}
	t := both(left, right)
	t.filtered = t.filtered || n.Op == backends.Filter
	t.zero = n.Op == backends.Multiply && (left.zero || right.zero)
	return t
}

// both combines terms that are both needed for a value.
func both(a, b term) term {
	return term{
		failure:  cmp.Or(a.failure, b.failure),
		doubts:   mergeDoubts(a.doubts, b.doubts),
		at:       older(a.at, b.at),
		ended:    cmp.Or(a.ended, b.ended),
		empty:    cmp.Or(a.empty, b.empty),
		filtered: a.filtered || b.filtered,
		gone:     cmp.Or(a.gone, b.gone),
		live:     cmp.Or(a.live, b.live),
	}
}

// older passes over a zero time.
func older(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// add has no series if either side has none. If the other side is live, that emptiness must not pass for 0.
func add(left, right term) term {
	sum := both(left, right)
	switch {
	case left.empty == nil && right.empty != nil:
		return erased(sum, right, left.live)
	case left.empty != nil && right.empty == nil:
		return erased(sum, left, right.live)
	}
	return sum
}

// join has no series if its right side has none. If the left is live, that emptiness must not pass for 0.
func join(left, right term) term {
	if left.empty != nil {
		return idleLeft(left, right)
	}
	joined := erased(both(left, right), right, left.live)
	joined.filtered = true
	return joined
}

// reduceBy is a difference or a quotient. Load that is missing on the right raises the value, so it
// is a lower bound only if the left lacks the same.
func reduceBy(left, right term, verb string) term {
	if left.empty != nil {
		return idleLeft(left, right)
	}
	t := both(left, right)
	if right.empty != nil {
		return erased(t, right, t.live) // In 1 - ok / all, the live input is on the right.
	}
	for _, doubt := range right.doubts {
		if len(doubtsOf(left.doubts, doubt.Kind)) == 0 && t.failure == nil {
			t.failure = backends.Errorf(backends.PartialResult, doubt.Fix, "what is %s is incomplete: %s", verb, doubt.Seen)
		}
	}
	return t
}

// asShare drops a divisor's doubts about an input that the dividend reads too, and has whole. That is one
// object's share of all, as in x / scalar(sum(x)), which cannot be too low for the lack of another.
func (c Case) asShare(dividend backends.Node, left, right term) term {
	if len(left.doubts) == 0 && left.empty == nil {
		right.doubts = slices.DeleteFunc(slices.Clone(right.doubts), func(d Doubt) bool {
			return slices.ContainsFunc(needed(dividend), func(i int) bool { return c.Reading.Inputs[i].Name == d.input && c.Reading.Inputs[i].PerObject })
		})
	}
	return right
}

// idleLeft is an operator whose left side is empty, so that no value on its right would matter.
func idleLeft(left, right term) term {
	right.doubts = doubtsOf(right.doubts, Mistake, TargetsDown, SeriesSilent, Unexplained)
	return both(left, right)
}

// erased doubts a term in which an empty side takes a live input out of the result.
func erased(t, side term, live string) term {
	if side.empty == nil || live == "" {
		return t
	}
	t.doubts = mergeDoubts(t.doubts, []Doubt{newDoubt(MissingOperand, backends.NoData,
		`check the name and its exporter; if it is absent while idle, give it a default with "or", or filter by it with "and"`,
		"%s has no current sample but %s has, so the result is not zero: %s", side.gone, live, side.empty.Seen)})
	return t
}

// either is "or". The side that gives the value gives its time and its doubts. But a default is no
// measurement: where it stands in for the left side, the left side's doubts stay.
func either(left, right term, exclusive, readsZero bool) term {
	switch {
	case left.empty != nil && right.empty != nil:
		return both(left, right)
	case left.empty != nil && (right.at.IsZero() || right.zero):
		right.doubts, right.failure = mergeDoubts(left.doubts, right.doubts), cmp.Or(left.failure, right.failure)
		return right
	case left.empty != nil:
		// A 0 on the right may be a default too, as in "or up - 1".
		mayBeDefault := readsZero && len(doubtsOf(left.doubts, TargetsDown)) > 0
		return beside(right, left, exclusive && !mayBeDefault)
	// A range that has ended still gives the value, in place of the live measurement on its right.
	case left.ended != nil && left.at.IsZero() && right.empty == nil && !right.zero && !right.at.IsZero():
		left.failure = cmp.Or(left.failure, left.ended)
		return left
	case right.empty != nil || right.zero:
		return beside(left, right, exclusive || right.zero)
	case exclusive && !left.filtered:
		return left
	}
	t := both(left, right)
	t.filtered = left.filtered && right.filtered
	return t
}

// beside is the side of an "or" that gives the value. Unless the sides are exclusive, what the other
// one has lost would have been added to it.
func beside(giving, other term, exclusive bool) term {
	if !exclusive {
		giving.doubts = mergeDoubts(giving.doubts, doubtsOf(other.doubts, TargetsDown, SeriesSilent))
	}
	return giving
}

// lacking judges an expression whose absence the query looks for. It may end or be empty, but a series
// that merely falls silent is not known to be absent.
func (c Case) lacking(n backends.Node, s subject) term {
	t := term{filtered: true}
	for _, i := range selected(n) {
		input := c.Reading.Inputs[i]
		if samples := input.For(s.object); samples.Live == 0 && samples.Old > 0 {
			t.failure = cmp.Or(t.failure, c.stale(input, samples.Newest))
		}
	}
	return t
}

// selected lists the inputs of an expression.
func selected(n backends.Node) []int {
	if n.Op == backends.Select {
		return []int{n.Input}
	}
	var all []int
	for _, arg := range n.Args {
		all = append(all, selected(arg)...)
	}
	return all
}

// needed lists the inputs of an expression, without those whose absence it looks for.
func needed(n backends.Node) []int {
	switch n.Op {
	case backends.Select:
		return []int{n.Input}
	case backends.Lacks:
		return nil
	case backends.Unless:
		return needed(n.Args[0])
	}
	var all []int
	for _, arg := range n.Args {
		all = slices.Concat(all, needed(arg))
	}
	return all
}

package prometheus

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// Arithmetic gives nothing if either side does. That is no zero while the other side is busy, whatever
// zeroIf says: requests over a pod count whose exporter is down, or a + b without b.

// gap is a source without samples that erases a live one from the result.
type gap struct{ gone, live *source }

func (g gap) finding() *backends.Finding {
	return &backends.Finding{
		Cause: backends.MissingInput,
		Seen:  fmt.Sprintf("%s has no current sample but %s has, so the result is not zero", g.gone, g.live),
		Fix:   `check the name and its exporter; if it is absent while idle, give it a default with "or", or filter by it with "and"`,
	}
}

// gone returns a source that leaves n without a number, or nil.
func (n need) gone(object string) *source {
	if s := n.source; s != nil {
		e := s.evidence(object)
		if s.exempt || s.negated || s.live(object) || (s.ranged() && e.usable && (e.recent || e.inWindow)) {
			return nil
		}
		return s
	}
	var found *source
	for _, part := range n.parts {
		if s := part.gone(object); s == nil && n.either() {
			return nil
		} else if found == nil {
			found = s
		}
	}
	return found
}

// live returns a source of n that is still being written, or nil.
func (n need) live(object string) *source {
	for _, s := range n.sources() {
		if !s.negated && s.live(object) {
			return s
		}
	}
	return nil
}

func (s *source) live(object string) bool {
	e := s.evidence(object)
	return e.recent && !s.ended(e)
}

// gap looks for an operator that would not give zero if its missing side were zero, and for a join
// that has lost the side it looks labels up in.
func (n need) gap(object string) (gap, bool) {
	parts := n.parts
	if b := n.binary; b != nil && !n.either() {
		left, right := parts[0], parts[1]
		leftGone, rightGone := left.gone(object), right.gone(object)
		joins := func(card parser.VectorMatchCardinality) bool {
			return b.Op == parser.MUL && b.VectorMatching != nil && b.VectorMatching.Card == card
		}
		var g gap
		switch {
		case leftGone == nil && rightGone != nil && (b.Op == parser.SUB || b.Op == parser.DIV):
			g = gap{rightGone, n.live(object)} // in 1 - ok / all, the live source is on the right
		case leftGone == nil && rightGone != nil && (b.Op == parser.ADD || joins(parser.CardManyToOne)):
			g = gap{rightGone, left.live(object)}
		case leftGone != nil && rightGone == nil && (b.Op == parser.ADD || joins(parser.CardOneToMany)):
			g = gap{leftGone, right.live(object)}
		case leftGone != nil && b.Op != parser.ADD:
			parts = parts[:1] // an idle left side is zero, whatever the right is
		}
		if g.live != nil {
			return g, true
		}
	}
	for _, part := range parts {
		if g, found := part.gap(object); found {
			return g, true
		}
	}
	return gap{}, false
}

// pairings lists the operators with samples on both sides that pair series by all their labels.
// Under on(), finding no partner is how a query filters.
func (n need) pairings() []*parser.BinaryExpr {
	var all []*parser.BinaryExpr
	for _, part := range n.parts {
		all = append(all, part.pairings()...)
	}
	b := n.binary
	if b == nil || b.Op.IsSetOperator() || b.VectorMatching == nil || b.VectorMatching.On ||
		b.LHS.Type() != parser.ValueTypeVector || b.RHS.Type() != parser.ValueTypeVector || n.gone("") != nil {
		return all
	}
	return append(all, b)
}

// refuteZero returns why a reading without a number is not idle, or nil if it may be.
func (d *diagnoser) refuteZero(ctx context.Context, p *plan) *backends.Finding {
	if slices.ContainsFunc(p.series, isNumber) {
		return nil
	}
	if g, found := p.valueNeed.gap(""); found {
		f := g.finding()
		if why := d.explainSource(ctx, p, g.gone); why != nil && why.Cause == backends.Absent && g.gone.blank() {
			f.Seen = fmt.Sprintf("the result is not zero, since %s has samples, but %s", g.live, why.Seen)
		}
		return f
	}
	if pairings := p.valueNeed.pairings(); len(pairings) > 0 && len(p.series) == 0 {
		return d.unpaired(ctx, p, pairings)
	}
	return nil
}

// isNumber is false for NaN, which is what scalar() makes of a missing source.
func isNumber(r row) bool { return !math.IsNaN(r.value) }

// unpaired asks whether an operator has series on both sides, and not one pair.
func (d *diagnoser) unpaired(ctx context.Context, p *plan, pairings []*parser.BinaryExpr) *backends.Finding {
	var each []parser.Expr
	for i, b := range pairings {
		// A sum stands in for the operator, since a comparison drops pairs, and some servers drop 0/0.
		pairs := &parser.BinaryExpr{Op: parser.ADD, LHS: operand(b.LHS), RHS: operand(b.RHS), VectorMatching: b.VectorMatching}
		both := chain(parser.LAND, aggregate(parser.GROUP, "", b.LHS), aggregate(parser.GROUP, "", b.RHS))
		each = append(each, chain(parser.MUL, chain(parser.LUNLESS, both, aggregate(parser.GROUP, "", pairs)), number(float64(i))))
	}
	question := chain(parser.LOR, each[0], each[1:]...)
	return d.recall(ctx, p, p.key, "the query returned nothing", func() (diagnosis, error) {
		rows, err := d.ask(ctx, p, question)
		if len(rows) == 0 || !(rows[0].value >= 0 && rows[0].value < float64(len(pairings))) {
			// A side that a comparison empties now may show its labels later.
			return diagnosis{brief: true}, err
		}
		return diagnosis{finding: &backends.Finding{
			Cause: backends.OtherDimensions,
			Seen:  "both sides have series, but no two with the same labels, in " + message.Clip(pairings[int(rows[0].value)].String(), 250),
			Fix:   "aggregate both sides by the same labels, or name the shared ones with on (...)",
		}}, nil
	}).finding
}

package prometheus

import (
	"maps"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// Each probe reads as many series as the user's own selector. From this many on, that matters.
const largeSource = 2000

// shortcuts keep a query's probes cheap, by what the last fetch found. Nothing in them is trusted:
// each call checks them again, and is repeated without them if one fails.
type shortcuts struct {
	// witnesses has, by selector, the labels of a series that was fresh. While that one series stays
	// so, its source is not quiet, and nobody need look at the rest.
	witnesses map[string][]*labels.Matcher
	lookback  support
	// scout is true after a timeout, which the probes themselves may have caused.
	scout bool
	// ended lists the small range selectors whose fresh samples all had stale markers after them, for
	// one object or for all. Only these are worth plan.probeLastSeen.
	ended []string
}

func (k shortcuts) empty() bool { return len(k.witnesses) == 0 && len(k.ended) == 0 && !k.scout }

// support is what a server does with lookback_delta. Where that is honored, the user's query can
// go as it is.
type support int

const (
	untested support = iota
	honored
	ignored
)

func (k shortcuts) witness(s *source) *parser.VectorSelector {
	if len(k.witnesses) == 0 || s.naming.label != "" {
		return nil
	}
	series, found := k.witnesses[s.selector.String()]
	if !found {
		return nil
	}
	return &parser.VectorSelector{Name: s.selector.Name, LabelMatchers: withMatchers(s.selector.LabelMatchers, series...)}
}

// lookbackWitness is nil unless lookback_delta could take the place of the rewriting. It would
// hide old samples from full probes, and reach the selectors that are exempt.
func (p *plan) lookbackWitness(known shortcuts) *parser.VectorSelector {
	if known.lookback == ignored || len(known.witnesses) == 0 || p.maxAge >= serverLookback {
		return nil
	}
	all := append(p.valueNeed.sources(), p.proofNeed.sources()...)
	instant := slices.IndexFunc(all, func(s *source) bool { return s.span == 0 })
	if instant < 0 || slices.ContainsFunc(all, func(s *source) bool { return !s.witnessed }) ||
		slices.ContainsFunc(needOf(p.validIfExpr, usage{}).sources(), func(s *source) bool { return s.exempt }) {
		return nil
	}
	return known.witness(all[instant])
}

const lookbackStep = time.Second

// lookbackProbe measures the lookback in force: it looks into the future, and finds the greatest
// age at which the witness's newest sample is still selected.
func lookbackProbe(witness *parser.VectorSelector, maxAge time.Duration) parser.Expr {
	future := subquery(ageOf(witness), maxAge+5*lookbackStep, lookbackStep)
	future.OriginalOffset = -future.Range
	return aggregate(parser.MAX, "", call("max_over_time", future))
}

func (p *plan) lookbackHonored() bool {
	measured, found := p.span.get("")
	return found && measured >= (p.maxAge-lookbackStep).Seconds()-0.001 && measured <= p.maxAge.Seconds()+0.001
}

// fitWitness leaves room for a reading to age in the cache.
func (p *plan) fitWitness(s *source) bool {
	newest, found := s.newest.get("")
	return found && p.asOf.Sub(unixTime(newest)) <= p.maxAge*3/4 && (s.usable == nil || s.usable.answered())
}

// held reports whether the answers bear out the shortcuts that the plan took.
func (p *plan) held(known shortcuts) bool {
	if p.span != nil && known.lookback == honored && !p.lookbackHonored() {
		return false
	}
	return !slices.ContainsFunc(p.probed(), func(s *source) bool { return s.witnessed && !p.fitWitness(s) })
}

// learn returns the shortcuts for the next fetch, given those of this one.
func (p *plan) learn(known shortcuts) shortcuts {
	next := shortcuts{witnesses: maps.Clone(known.witnesses), lookback: known.lookback}
	if p.span != nil {
		next.lookback = ignored
		if p.lookbackHonored() {
			next.lookback = honored
		}
	}
	for _, s := range p.probed() {
		size := s.recent.total()
		if size < largeSource && s.ranged() && s.newest != nil && !s.witnessed && len(s.newest.values) < len(s.recent.values) {
			next.ended = append(next.ended, s.selector.String())
		}
		if (size < largeSource && !known.scout) || s.naming.label != "" || !p.fitWitness(s) {
			continue
		}
		var series []*labels.Matcher
		for _, l := range s.newest.labels {
			if l.Name != probeLabel && l.Name != nameLabel {
				series = append(series, equalTo(l.Name, l.Value))
			}
		}
		if next.witnesses == nil {
			next.witnesses = map[string][]*labels.Matcher{}
		}
		next.witnesses[s.selector.String()] = series
	}
	return next
}

// scoutPlan asks for witnesses alone. It is nil if no source can have one.
func scoutPlan(q *query) *plan {
	p := draft(q)
	for _, s := range p.probed() {
		if s.naming.label == "" {
			p.probeNewest(s, s.selector)
		}
	}
	if len(p.probes) == 1 {
		return nil
	}
	p.print()
	return p
}

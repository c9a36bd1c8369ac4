package prometheus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

const fixIncomplete = "check the server and the stores behind it, or correct the query if the warning is about that"

// reading turns the answers into evidence. It leaves an empty result without a finding if only a
// diagnosis can explain it.
func (p *plan) reading(said remarks) backends.Reading {
	r := backends.Reading{Sent: p.sent, AsOf: p.asOf, Warnings: said.advice}
	var excuse *backends.Proof
	if p.template.always {
		r.Proof = &backends.Proof{Holds: true, Time: p.asOf}
	} else if p.proof != nil {
		r.Proof = p.prove()
		excuse = r.Proof
	}

	j := p.judge(p.valueNeed, excuse)
	whole := j.standing("")
	times := map[string]time.Time{}
	valued := map[string]bool{}
	for _, row := range p.series {
		if isNumber(row) {
			valued[row.labels.Get(p.template.objectLabel)] = true
		}
	}
	for object := range objectsOf(j.sources) {
		s := j.standing(object)
		if s.fault == nil && r.Proof != nil && !valued[object] {
			if g, found := p.valueNeed.gap(object); found {
				s.fault = g.finding()
			}
		}
		times[object] = s.at
		if s.fault != nil {
			if r.ByObject == nil {
				r.ByObject = map[string]backends.Finding{}
			}
			r.ByObject[object] = *s.fault
		}
	}
	r.Series = make([]backends.Series, len(p.series))
	for i, row := range p.series {
		at, own := times[row.labels.Get(p.template.objectLabel)]
		if !own {
			at = whole.at
		}
		slices.SortFunc(row.labels, func(a, b backends.Label) int { return strings.Compare(a.Name, b.Name) })
		r.Series[i] = backends.Series{Labels: row.labels, Value: row.value, Histogram: row.histogram, Time: p.orNow(at)}
	}

	switch {
	case said.gap != "":
		r.Finding = &backends.Finding{Cause: backends.Incomplete, Seen: said.gap, Fix: fixIncomplete}
	case !isNumeric(p.valueExpr):
		r.Finding = &backends.Finding{
			Cause: backends.NotNumeric, Seen: "the query gives a " + parser.DocumentedType(p.valueExpr.Type()), Fix: fixNotNumeric,
		}
	case whole.fault != nil:
		r.Finding = whole.fault
	case p.guard != nil && !p.guard.answered():
		r.Finding = &backends.Finding{
			Cause: backends.Unguarded,
			Seen:  "validIf returned nothing: " + message.Clip(p.validIfExpr.String(), 250),
			Fix:   "mend what it guards against, or correct validIf",
		}
	}
	if len(r.Series) > 0 {
		r.Warnings = append(r.Warnings, hiddenBlanks(j.sources)...)
	}
	return r
}

func (p *plan) orNow(at time.Time) time.Time {
	if at.IsZero() {
		return p.asOf
	}
	return at
}

func objectsOf(sources []*source) map[string]struct{} {
	objects := map[string]struct{}{}
	for _, s := range sources {
		for _, p := range []*probe{s.recent, s.inWindow} {
			if p.namesObjects() {
				for object := range p.values {
					objects[object] = struct{}{}
				}
			}
		}
	}
	delete(objects, "")
	return objects
}

// hiddenBlanks warns of selectors that match nothing, in a query that has a value all the same.
func hiddenBlanks(sources []*source) []string {
	var warnings []string
	for _, s := range sources {
		if s.blank() && !s.negated {
			warnings = append(warnings, fmt.Sprintf("%s matches nothing, so the value comes from the rest of the query", s))
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// prove judges the zeroIf query, which must return something, and from fresh samples.
func (p *plan) prove() *backends.Proof {
	j := p.judge(p.proofNeed, nil)
	whole := j.standing("")
	proof := &backends.Proof{Time: p.orNow(whole.at)}
	if p.proof.namesObjects() {
		proof.Objects = map[string]time.Time{}
		for object := range p.proof.values {
			if s := j.standing(object); object != "" && s.fresh {
				proof.Objects[object] = p.orNow(s.at)
			}
		}
		proof.Holds = len(proof.Objects) > 0
	} else {
		proof.Holds = p.proof.answered() && whole.fresh
	}
	if !proof.Holds {
		what := " returned nothing"
		if p.proof.answered() {
			what = " rests on no fresh sample"
		}
		proof.Seen = cmp.Or(whole.fault, &backends.Finding{Seen: message.Clip(p.zeroIfExpr.String(), 160) + what}).Seen
	}
	return proof
}

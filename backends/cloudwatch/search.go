package cloudwatch

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// maxInsightsSeries is where Metrics Insights stops, without saying so.
const maxInsightsSeries = 500

// search reads an expression that finds its own data: a SEARCH, or a Metrics Insights query.
//
// Both go on finding a metric for a while after it has stopped. So a series without a datapoint
// within maxAge is left out, as long as another has one.
func (f *fetch) search(ctx context.Context) error {
	q := f.query
	f.reading.Sent += q.proof.suffix()
	w, witness := f.window(q.period), f.summon(ctx, q.proof)
	results, err := f.evaluate(ctx, q.expression.text, w, nil)
	if err != nil {
		return err
	}
	if q.expression.insights && len(results) >= maxInsightsSeries && lex(q.expression.text).index("LIMIT") < 0 {
		return found(backends.Incomplete, "narrow the query, or group it less finely", "Metrics Insights stopped at its limit of %d series", maxInsightsSeries)
	}
	if err := witness.heard(); err != nil {
		return err
	}
	// A series that lacks the newest period that the witness has is idle, whatever came before.
	var vouched int64
	for end := w.end.Unix(); witness != nil && vouched == 0 && f.fresh(end); end -= int64(q.period / time.Second) {
		if f.vouches(witness, end) {
			vouched = end
		}
	}
	oldest := vouched
	if witness != nil && vouched == 0 {
		oldest = w.end.Unix()
	}
	for _, r := range results {
		if newest := r.newest(); f.fresh(newest.end) && newest.end >= oldest {
			f.reading.Series = append(f.reading.Series, backends.Series{Labels: f.labels(r, len(results)), Value: newest.value, Time: newest.time()})
		}
	}
	f.reading.Proof = f.standing(q.proof, witness)
	if len(f.reading.Series) > 0 {
		return nil
	}
	if witness != nil {
		f.reading.Proof = f.testimony(ctx, witness, vouched)
	}
	return f.explainSearch(ctx, results)
}

// explainSearch says why no series of a search is fresh.
func (f *fetch) explainSearch(ctx context.Context, results []*result) *finding {
	for _, r := range results {
		if r.says(arithmeticError) {
			return found(backends.NotNumeric, "guard the division with IF", "the expression's recent datapoints are not numbers (ArithmeticError)")
		}
	}
	// SEARCH finds only metrics with data in the past two weeks, and labels each.
	if slices.ContainsFunc(results, func(r *result) bool {
		return len(r.points) > 0 || (r.label != "" && r.label != expressionID && !strings.Contains(r.label, "${"))
	}) {
		return found(backends.Lapsed, "check their publisher, or raise maxAge if it is only slow", "the expression finds metrics, but none has a current datapoint")
	}
	for _, target := range f.query.expression.targets() {
		target.region, target.account = f.query.region, f.query.account
		if why := f.explainTarget(ctx, target); why != nil {
			return why
		}
	}
	return found(backends.Absent, "check its namespace, names and values, which are case-sensitive, and the publisher",
		"%s found no datapoint within maxAge (%s)", message.Clip(f.query.String(), 300), backends.Duration(f.query.maxAge))
}

package cloudwatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// maxInsightsSeries is where Metrics Insights stops, without saying so.
const maxInsightsSeries = 500

// answer is what a query gave, beside its sources' datapoints.
type answer struct {
	results []backends.Timeline
	// searches has an input for each of query.searchInputs.
	searches []backends.Input
	dropped  bool
}

// call asks for an expression together with all that it reads. CloudWatch takes what is missing for 0,
// so the result alone would look fresh after an input has stopped.
func (q *query) call(w window, inputs []*observation) dataCall {
	e := q.expression
	d := dataCall{region: q.region, period: q.period, window: w, expression: e}
	for _, part := range append([]selection{{e.id, e.sent}}, e.searches...) {
		entry := types.MetricDataQuery{Id: &part.id, Expression: &part.text}
		if e.selects {
			entry.Period, entry.AccountId = seconds(q.period), optional(q.account)
			if q.objectLabel != "" {
				entry.Label = new("${PROP('Dim." + q.objectLabel + "')}")
			}
		}
		d.entries = append(d.entries, entry)
	}
	for _, o := range inputs {
		d.entries = append(d.entries, o.asked().entry(o.id))
	}
	return d
}

// evaluate makes the expression's call, and hands each input its result.
func (f *fetch) evaluate(ctx context.Context, inputs []*observation) (found answer, _ error) {
	q, e := f.query, f.query.expression
	results, err := f.reader.evaluate(ctx, q.call(f.window(), inputs))
	if err != nil {
		return found, err
	}
	for _, o := range inputs {
		if err := o.accept(*results[o.id][0]); err != nil {
			return found, err
		}
	}
	for _, part := range append([]selection{{id: e.id}}, e.searches...) {
		for _, r := range results[part.id] {
			if err := r.fault(theExpression{}, arithmeticError); err != nil {
				return found, err
			}
		}
	}
	own := results[e.id]
	if e.insights && len(own) >= maxInsightsSeries && lex(e.text).index("LIMIT") < 0 {
		return found, &unusableReply{seen: fmt.Sprintf("Metrics Insights stopped at its limit of %d series", maxInsightsSeries)}
	}
	for _, r := range own {
		found.results = append(found.results, backends.Timeline{Labels: q.labels(r, len(own)), Points: r.points})
		found.dropped = found.dropped || r.hasMessage(arithmeticError)
	}
	for _, s := range q.searchInputs() {
		found.searches = append(found.searches, q.searchInput(s, results[s.id]))
	}
	return found, nil
}

type theExpression struct{}

func (theExpression) String() string { return "the expression" }

// searchInput describes all that one search has found, with a point for each period that any of it has.
func (q *query) searchInput(s selection, results []*result) backends.Input {
	sums, findsMetrics := map[int64]float64{}, false
	for _, r := range results {
		for _, p := range r.points {
			sums[p.End] += p.Value
		}
		// SEARCH finds only metrics with data in the past two weeks, and labels each.
		findsMetrics = findsMetrics || len(r.points) > 0 || r.label != "" && r.label != s.id && !strings.Contains(r.label, "${")
	}
	stat := s.stat()
	in := backends.Input{Name: message.Clip(s.text, 240) + location(q.region, q.account), Periods: &backends.InputPeriods{Length: q.period, Counts: stat == "" || counts(stat)}}
	if len(results) > 1 {
		for _, r := range results {
			in.Periods.Members = append(in.Periods.Members, backends.Timeline{Labels: q.labels(r, len(results)), Points: r.points})
		}
	}
	for end, sum := range sums {
		in.Periods.Points = append(in.Periods.Points, backends.Point{End: end, Value: sum})
	}
	sortPoints(in.Periods.Points)
	if findsMetrics {
		in.Diagnosis = diagnosis(backends.Lapsed, "check their publisher, or raise maxAge if it is only slow", "%s finds metrics, but none has a current datapoint", in.Name)
	}
	return in
}

func sortPoints(points backends.Points) {
	slices.SortFunc(points, func(a, b backends.Point) int { return cmp.Compare(b.End, a.End) })
}

// labels tells the series of an expression apart. All that CloudWatch gives of each is one text.
func (q *query) labels(r *result, series int) backends.Labels {
	var labels backends.Labels
	switch {
	case q.expression == nil:
		return q.sources[0].dimensions
	case q.objectLabel != "" && q.expression.selects:
		return backends.Labels{{Name: q.objectLabel, Value: r.label}}
	case q.objectLabel != "":
		labels = backends.Labels{{Name: q.objectLabel, Value: q.sources[0].dimensions.Get(q.objectLabel)}}
	}
	if series > 1 && q.objectLabel != "label" {
		labels = append(labels, backends.Label{Name: "label", Value: r.label})
	}
	return labels
}

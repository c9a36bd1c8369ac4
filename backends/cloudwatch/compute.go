package cloudwatch

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/plumbline/plumbline/backends"
)

// expressionID is the expression's id in its call, unless an input has taken it.
const expressionID = "expression"

// compute reads metric math together with its inputs. CloudWatch takes a missing input for 0, so
// the inputs decide which period of the result may be served.
func (f *fetch) compute(ctx context.Context) error {
	q := f.query
	w, sent := f.window(q.period, q.sources...), q.expression.withZeros(q.sources)
	f.reading.Sent = sent + strings.TrimPrefix(f.reading.Sent, q.expression.text) + q.proof.suffix()
	inputs := make([]*observation, len(q.sources))
	for i := range inputs {
		inputs[i] = &observation{source: &q.sources[i], window: w}
	}
	for _, o := range inputs {
		o.witness = f.witnessAmong(ctx, inputs, o.proof)
	}
	witness := f.witnessAmong(ctx, inputs, q.proof)

	var results []*result
	var end int64
	if err := f.observe(inputs, func() (err error) {
		if results, err = f.evaluate(ctx, sent, w, inputs); err == nil {
			end = f.choose(inputs)
		}
		return err
	}); err != nil {
		return err
	}
	if err := unheard(inputs); err != nil {
		return err
	}
	if err := f.settle(ctx, inputs, end); err != nil {
		return err
	}
	for _, o := range inputs {
		f.adviseOnResolution(o)
	}
	f.reading.Proof = f.standing(q.proof, witness)
	return f.serve(results, inputs, end)
}

// witnessAmong returns the witness of a proof. One that is an input already is not paid for twice,
// and any other stays out of the expression's call, where METRICS() would take it in.
func (f *fetch) witnessAmong(ctx context.Context, inputs []*observation, p *proof) *observation {
	for _, o := range inputs {
		if p.witnessed() && o.key() == p.witness.key() {
			return o
		}
	}
	return f.summon(ctx, p)
}

// evaluate makes the expression's call, hands each input its result, and returns the expression's.
func (f *fetch) evaluate(ctx context.Context, text string, w window, inputs []*observation) ([]*result, error) {
	q, id := f.query, expressionID
	for slices.ContainsFunc(inputs, func(o *observation) bool { return o.id == id }) {
		id += "_"
	}
	own := types.MetricDataQuery{Id: &id, Expression: &text}
	if q.expression.selects {
		own.Period, own.AccountId = seconds(q.period), optional(q.account)
		if q.objectLabel != "" {
			own.Label = new("${PROP('Dim." + q.objectLabel + "')}")
		}
	}
	d := dataCall{region: q.region, period: q.period, window: w, entries: []types.MetricDataQuery{own}, expression: q.expression}
	for _, o := range inputs {
		d.entries = append(d.entries, o.asked().entry(o.id))
	}
	results, err := f.client.getData(ctx, d)
	if err != nil {
		return nil, err
	}
	if q.expression.selects {
		f.client.bill(len(results[id]))
	}
	for _, o := range inputs {
		if err := o.accept(*results[o.id][0]); err != nil {
			return nil, err
		}
	}
	for _, r := range results[id] {
		if err := r.fault(theExpression{}, arithmeticError); err != nil {
			return nil, err
		}
	}
	return results[id], nil
}

type theExpression struct{}

func (theExpression) String() string { return "the expression" }

// settle explains each empty input, and returns the finding of one that is not proved idle.
func (f *fetch) settle(ctx context.Context, inputs []*observation, end int64) error {
	findings := make([]*finding, len(inputs))
	var wg sync.WaitGroup
	for i, o := range inputs {
		if o.empty {
			wg.Go(func() { findings[i] = f.settleInput(ctx, o, end) })
		}
	}
	wg.Wait()
	// A failed proof is often only the echo of another input's trouble.
	for _, echoes := range []bool{false, true} {
		for i, why := range findings {
			if why != nil && echoes == (why.idle && inputs[i].proof != nil) {
				return why
			}
		}
	}
	if end == 0 {
		return found(backends.Quiet, "raise period, or give each input that has gaps onEmpty: zero with a zeroIf",
			"the inputs have no period in common within maxAge")
	}
	return nil
}

func (f *fetch) settleInput(ctx context.Context, o *observation, end int64) *finding {
	why := f.explain(ctx, o)
	var proved *backends.Proof
	if end == 0 && f.testifies(o.witness) {
		// It is another input that has no period to offer.
		proved = f.standing(o.proof, o.witness)
	} else {
		proved = f.prove(ctx, o, end)
	}
	if why.idle && proved != nil && proved.Holds {
		return nil
	}
	why = why.about("input " + o.id + ": ").unproved(proved)
	// No zeroIf of the whole may cover a dead input.
	switch why.Cause {
	case backends.Lapsed:
		why.Cause = backends.Quiet
	case backends.Absent:
		why.Cause = backends.MissingInput
	}
	return why
}

// serve takes one period of the results, for which every input is accounted for.
func (f *fetch) serve(results []*result, inputs []*observation, end int64) error {
	e := f.query.expression
	for _, r := range results {
		served := r.upTo(end)
		switch {
		case served.end == end:
		case e.selects:
			continue
		case e.additive && !slices.ContainsFunc(inputs, func(o *observation) bool { return !o.empty }):
			served = point{end, 0}
		default:
			// CloudWatch drops what is not a number, such as the result of a division by zero.
			served = point{end, math.NaN()}
		}
		f.reading.Series = append(f.reading.Series, backends.Series{Labels: f.labels(r, len(results)), Value: served.value, Time: served.time()})
	}
	if len(f.reading.Series) == 0 {
		return found(backends.MissingInput, "check what the expression searches for", "the inputs have datapoints, but the expression has none")
	}
	return nil
}

// labels tells the series of an expression apart. All that CloudWatch gives of each is one text.
func (f *fetch) labels(r *result, series int) backends.Labels {
	q := f.query
	var labels backends.Labels
	switch {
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

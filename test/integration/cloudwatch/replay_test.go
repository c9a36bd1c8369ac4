package cloudwatch_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/memnet"
	"github.com/plumbline/plumbline/test/rig"
)

// past reads the metric m at earlier times.
type past struct {
	world
	backends.History
	query backends.Query
}

func (w world) openPast(span backends.Span) past {
	history := new(cloudwatch.Settings).OpenHistory(backends.Env{Dial: memnet.Serve(w.t, w.Sim).Dial}, span)
	w.t.Cleanup(history.Close)
	query, err := w.Store.Catalog().Lookup(rig.Namespace, "", "m").Template.Resolve(backends.Request{Namespace: rig.Namespace})
	if err != nil {
		w.t.Fatal(err)
	}
	return past{w, history, query}
}

// at returns the value or the reason that a poll would have got from a backend.
func (p past) at(backend backends.Backend, at time.Time) string {
	reading, err := backend.Fetch(p.t.Context(), p.query, backends.FetchOptions{At: at})
	if err != nil {
		return string(backends.AsError(err).Reason)
	}
	c := verdict.Case{Definition: p.Store.Catalog().Lookup(rig.Namespace, "", "m"), Reading: &reading}
	for _, i := range c.ToDiagnose() {
		found, err := backend.Diagnose(p.t.Context(), p.query, reading, i)
		if err != nil {
			p.t.Fatal(err)
		}
		reading.Inputs[i].Diagnosis = &found
	}
	v := c.Judge()
	return outcome(v.Values, v.Err)
}

func outcome(values []verdict.Value, err *backends.Error) string {
	if err != nil {
		return string(err.Reason)
	}
	return fmt.Sprintf("%.6g", verdict.Total(values).Number)
}

// wave changes each minute, and is silent for the last 20 minutes of each hour.
func wave(at time.Time) (float64, bool) {
	return math.Max(0, float64(37-at.Minute())), at.Minute() < 40
}

func TestReplayAgreesWithPolls(t *testing.T) {
	for name, metric := range map[string]string{
		"an average":      block(memoryKeys),
		"a sparse count":  block(failuresKeys) + ifRequests,
		"an idle queue":   block(visibleKeys) + ifLastWasZero,
		"a ratio":         over("100 * m1 / m2", failuresKeys+ifRequests, requestsKeys),
		"a summed search": expression("SUM(" + searchQueues + ")"),
		"a changed unit":  block(inFlightKeys) + ifAlways,
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w world) {
				for _, m := range []cwsim.Metric{memory, failures, visible} {
					w.Generate(m, wave)
				}
				w.steady(requests, 200)
				change := w.Now().Add(20 * time.Minute)
				w.Generate(inFlight, cwsim.Between(w.ago(day), change, 5))
				w.Generate(inUnit(inFlight, "None"), cwsim.Between(change, change.Add(20*time.Minute), 5))
				w.Define(entry("m", metric+", cacheFor: 0s"))
				span, distinct := backends.Span{Start: w.Now(), End: w.Now().Add(70 * time.Minute), Step: time.Minute}, map[string]bool{}
				var polled []string
				for step := range span.Len() {
					time.Sleep(time.Until(span.Time(step)))
					got := w.External("m", "")
					polled = append(polled, outcome(got.Values, got.Err))
				}
				time.Sleep(2 * day)

				p, plain := w.openPast(span), open(w.t, w.Sim, backends.Env{})
				for step, want := range polled {
					if got := p.at(p, span.Time(step)); got != want {
						w.t.Errorf("at %v the replay has %s, but the poll had %s", span.Time(step), got, want)
					}
					if distinct[want] = true; step%10 == 0 && p.at(plain, span.Time(step)) != want {
						w.t.Errorf("at %v a fetch has %s, but the poll had %s", span.Time(step), p.at(plain, span.Time(step)), want)
					}
				}
				if len(distinct) < 2 {
					w.t.Errorf("the polls never changed from %v", distinct)
				}
			})
		})
	}
}

func TestReplayReadsInBulk(t *testing.T) {
	for _, c := range []struct {
		name, metric string
		since, step  time.Duration
		// first is the outcome at the start of the span, and last that at its end.
		first, last string
		cost, limit string
		calls       int
	}{
		{name: "a week", metric: block(requestsKeys), since: 7 * day, step: 5 * time.Minute, first: "200", last: "200", cost: "1 billed read ", calls: 1},
		{name: "with a zeroIf metric", metric: block(failuresKeys) + ifRequests, since: 7 * day, step: 5 * time.Minute, first: "10", last: "10", cost: "2 billed reads", calls: 2},
		{name: "a count is spread over coarser periods", metric: block(requestsKeys), since: 70 * day, step: time.Hour, first: "200", last: "200", cost: "3 billed reads", limit: "only periods of 1h", calls: 3},
		{name: "a maximum is not", metric: block(visibleKeys), since: 20 * day, step: time.Hour, first: "30", last: "30", cost: "2 billed reads", limit: "only periods of 5m", calls: 2},
		{name: "nor is a high-resolution average", metric: block(memoryKeys + ", period: 10s"), since: day, step: time.Minute, first: "61", last: "61", cost: "2 billed reads", limit: "only periods of 1m", calls: 2},
		{name: "a sum of counts is", metric: over("m1 + m2", requestsKeys, failuresKeys), since: 20 * day, step: time.Hour, first: "210", last: "210", cost: "4 billed reads", limit: "spread", calls: 2},
		{name: "other math over counts is not guessed", metric: over("m2 / m1", requestsKeys, failuresKeys), since: 20 * day, step: time.Hour, first: "BadQuery", last: "0.05", cost: "2 billed reads", limit: "not replayed", calls: 1},
		{name: "a search", metric: expression(searchQueues), since: 3 * day, step: 10 * time.Minute, first: "30", last: "30", cost: "3 calls", limit: "past two weeks", calls: 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			run(t, func(w world) {
				w.steady(requests, 200)
				w.steady(failures, 10)
				w.steady(visible, 30)
				w.steady(memory, 61)
				w.Define(entry("m", c.metric))
				span := backends.Span{Start: w.ago(c.since), End: w.Now(), Step: c.step}
				p := w.openPast(span)
				preview := p.Preview(p.query)
				if limits := strings.Join(preview.Limits, "\n"); !strings.HasPrefix(preview.Cost, c.cost) || !strings.Contains(limits, c.limit) || (limits == "") != (c.limit == "") || w.Calls() > 0 {
					w.t.Errorf("after %d calls, the preview is %q", w.Calls(), preview)
				}
				for step := range span.Len() {
					got := p.at(p, span.Time(step))
					if (got != c.first && got != c.last) || (step == 0 && got != c.first) || (step == span.Len()-1 && got != c.last) {
						w.t.Fatalf("step %d of %d is %s", step, span.Len(), got)
					}
					if bare, err := p.Bare(w.t.Context(), p.query, span.Time(step)); got != "BadQuery" && (err != nil || len(bare) != 1 || fmt.Sprint(bare[0].Value) != got) {
						w.t.Fatalf("the bare query at step %d gives %v, %v", step, bare, err)
					}
				}
				if w.Calls() != c.calls || (strings.Contains(c.cost, "billed") && !strings.HasPrefix(c.cost, fmt.Sprint(w.Billed(), " "))) {
					w.t.Errorf("%d calls and %d billed reads, want %d and %s", w.Calls(), w.Billed(), c.calls, c.cost)
				}
			})
		})
	}
}

func TestReplayOfGapsMakesNoCallForEach(t *testing.T) {
	run(t, func(w world) {
		w.Generate(failures, wave)
		w.steady(requests, 200)
		w.Define(entry("m", block(failuresKeys)+ifRequests))
		span := backends.Span{Start: w.ago(2 * day), End: w.Now(), Step: time.Minute}
		p := w.openPast(span)
		for step := range span.Len() {
			if got := p.at(p, span.Time(step)); got[0] > '9' {
				w.t.Fatalf("step %d is %s", step, got)
			}
		}
		if w.Calls() > 6 {
			w.t.Errorf("%d calls for 48 gaps", w.Calls())
		}
	})
}

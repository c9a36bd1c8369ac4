package cloudwatch_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

// over is an expression over the inputs m1 and m2.
func over(expression, m1, m2 string) string {
	return block(fmt.Sprintf("expression: %q, inputs: {m1: {%s}, m2: {%s}}", expression, m1, m2))
}

func TestMetricMath(t *testing.T) {
	sum := over("m1 + m2", visibleKeys, inFlightKeys)
	idle := func(expression string) string {
		return over(expression, visibleKeys+ifLastWasZero, inFlightKeys+ifLastWasZero)
	}
	ratio := over("100 * m1 / m2", failuresKeys+ifRequests, requestsKeys)
	both := func(w world) { w.steady(visible, 30); w.steady(inFlight, 12) }
	bothIdle := func(w world) { w.until(visible, 2*day, 0); w.until(inFlight, 2*day, 0) }
	oneIdle := func(w world) { w.steady(visible, 30); w.until(inFlight, day, 0) }
	oneDead := func(w world) { w.steady(visible, 30); w.until(inFlight, 20*time.Minute, 12) }
	check(t, []scenario{
		{name: "inputs are added", publish: both, metric: sum, value: 42},
		{name: "METRICS holds just the inputs", publish: both, metric: over("SUM(METRICS())", visibleKeys, inFlightKeys), value: 42},
		{
			name: "METRICS does not take in a zeroIf metric", publish: func(w world) { both(w); w.steady(requests, 1000); w.steady(failures, 3) },
			metric: over("SUM(METRICS())", visibleKeys, failuresKeys+ifRequests), value: 33,
		},
		{name: "pages are joined", publish: func(w world) { both(w); w.SetFaults(cwsim.Faults{PageSize: 3}) }, metric: sum, value: 42},
		{
			name: "a lagging input holds the others back", metric: sum, value: 56 + 100,
			publish: func(w world) { w.Generate(visible, byMinute); w.until(inFlight, 4*time.Minute, 100) },
		},
		{name: "a dead input is not taken for 0", publish: oneDead, metric: sum, reason: backends.Stale, mentions: texts("input m2", "NotVisible")},
		{name: "a zero of the whole does not cover a dead input", publish: oneDead, metric: sum + ifAlways, reason: backends.Stale, mentions: texts("input m2")},
		{name: "FILL does not hide a dead input", publish: oneDead, metric: over("m1 + FILL(m2, 0)", visibleKeys, inFlightKeys), reason: backends.Stale},
		{name: "a failed proof leaves an input dead", publish: oneDead, metric: idle("m1 + m2"), reason: backends.Stale, mentions: texts("input m2", "proof failed")},
		{name: "a zero of the whole does not cover an input that never existed", publish: func(w world) { w.steady(visible, 30) }, metric: sum + ifAlways, reason: backends.NoData, mentions: texts("input m2")},
		{
			name: "an input in a wrong unit is not proved empty", publish: func(w world) { w.steady(visible, 30); w.steady(inUnit(inFlight, "None"), 12) },
			metric: over("m1 + m2", visibleKeys, inFlightKeys+ifAlways), reason: backends.UnitMismatch, mentions: texts("input m2", "None"),
		},
		{
			name: "an input that lacks a dimension is not proved empty", publish: func(w world) { w.steady(visible, 30); w.steady(with(inFlight, "Shard", "1"), 12) },
			metric: over("m1 + m2", visibleKeys, inFlightKeys+ifAlways), reason: backends.DimensionMismatch, mentions: texts("input m2", "Shard"),
		},
		{
			name: "inputs that never meet are an error", metric: sum, reason: backends.Stale, mentions: texts("no period in common"),
			publish: func(w world) {
				w.Generate(visible, func(at time.Time) (float64, bool) { return 1, at.Minute()%2 == 0 })
				w.Generate(inFlight, func(at time.Time) (float64, bool) { return 1, at.Minute()%2 == 1 })
			},
		},
		{name: "a partial input is an error", publish: func(w world) { both(w); w.SetFaults(cwsim.Faults{Status: "PartialData", Only: inFlight.Name}) }, metric: sum, reason: backends.PartialResult},
		{name: "an input proved empty is 0", publish: oneIdle, metric: idle("m1 + m2"), value: 30},
		{name: "an input proved empty is 0 to AVG too", publish: oneIdle, metric: idle("AVG([m1, m2])"), value: 15},
		{name: "an input proved empty is 0 among METRICS too", publish: oneIdle, metric: idle("MIN(METRICS())"), value: 0},
		{name: "the sum of inputs all proved empty is 0", publish: bothIdle, metric: idle("m1 + m2"), value: 0},
		{name: "inputs all proved empty still go through the expression", publish: bothIdle, metric: idle("100 - m1 - m2"), value: 100},
		{name: "a ratio", publish: func(w world) { w.steady(requests, 200); w.steady(failures, 5) }, metric: ratio, value: 2.5},
		{name: "a ratio forgets an old spike", publish: func(w world) { w.steady(requests, 200); w.Put(failures, w.ago(5*time.Minute), 90) }, metric: ratio, value: 0},
		{name: "a ratio of a silent load balancer is an error", publish: func(w world) { w.until(requests, time.Hour, 200) }, metric: ratio, reason: backends.Stale},
		{name: "a division by zero is not a number", publish: func(w world) { w.steady(requests, 0) }, metric: ratio, reason: backends.NotANumber},
		{name: "a division by zero may be proved idle", publish: func(w world) { w.steady(requests, 0) }, metric: ratio + ", onNaN: zero, zeroIf: {metricName: RequestCount}", value: 0},
		{
			name: "a division by zero in an older period does no harm", metric: ratio, value: 2.5,
			publish: func(w world) {
				w.steady(failures, 5)
				w.steady(requests, 0)
				w.Put(requests, w.ago(4*time.Minute), 200)
			},
		},
		{name: "an array needs reduce", publish: both, metric: over("METRICS() * 2", visibleKeys, inFlightKeys), reason: backends.AmbiguousSeries},
		{name: "an array is reduced", publish: both, metric: over("METRICS() * 2", visibleKeys, inFlightKeys) + ", reduce: max", value: 60},
		{name: "what CloudWatch cannot parse is a bad query", publish: both, metric: over("m1 + * m2", visibleKeys, inFlightKeys), reason: backends.BadQuery, mentions: texts("Error in expression")},
	})
}

func TestRatioPaysForEachInputOnce(t *testing.T) {
	run(t, func(w world) {
		w.steady(requests, 200)
		w.Define(entry("m", over("100 * m1 / m2", failuresKeys+ifRequests, requestsKeys)))
		w.poll(2*time.Minute, nil)
		w.ResetCounts()
		w.poll(10*time.Minute, func(got adapter.Evaluation) { rig.WantValue(w.t, got, 0) })
		if calls := w.Calls(cwsim.GetMetricData); calls > 11 || w.Billed() != 2*calls {
			w.t.Errorf("%d calls and %d billed reads in ten minutes, want a call a minute with two reads", calls, w.Billed())
		}
	})
}

func TestSearchIsPaidForOnce(t *testing.T) {
	run(t, func(w world) {
		queues(w)
		w.Define(entry("m", expression("SUM("+searchQueues+")")))
		if rig.WantValue(w.t, w.External("m", ""), 35); w.Calls() != 1 || w.Billed() != 3 {
			w.t.Errorf("%d calls and %d billed reads for three queues", w.Calls(), w.Billed())
		}
	})
}

const (
	searchQueues = `SEARCH('{AWS/SQS,QueueName} MetricName="ApproximateNumberOfMessagesVisible"', 'Maximum')`
	selectQueues = `SELECT MAX(ApproximateNumberOfMessagesVisible) FROM SCHEMA("AWS/SQS", QueueName) GROUP BY QueueName`
)

func expression(text string) string { return block("expression: " + strconv.Quote(text)) }

func queues(w world) {
	w.steady(visible, 30)
	w.steady(with(visible, "QueueName", "orders-dlq"), 5)
	w.until(with(visible, "QueueName", "deleted"), 20*time.Minute, 1000)
}

func TestSearches(t *testing.T) {
	searchErrors := expression(`SEARCH('{AWS/ApplicationELB,LoadBalancer} MetricName="HTTPCode_Target_5XX_Count"', 'Sum')`) + ", onEmpty: zero, zeroIf: {" + requestsKeys + "}"
	searchInFlight := strings.Replace(searchQueues, visible.Name, inFlight.Name, 1)
	twoSearches := expression("SUM(" + searchQueues + ") + SUM(" + searchInFlight + ")")
	oneStopped := func(w world) { queues(w); w.until(inFlight, 20*time.Minute, 7) }
	check(t, []scenario{
		{name: "several series need reduce", publish: queues, metric: expression(searchQueues), reason: backends.AmbiguousSeries},
		{name: "a series that stopped long ago is left out", publish: queues, metric: expression(searchQueues) + ", reduce: sum", value: 35},
		{name: "pages of several series are joined", publish: func(w world) { queues(w); w.SetFaults(cwsim.Faults{PageSize: 3}) }, metric: expression(searchQueues) + ", reduce: sum", value: 35},
		{name: "CloudWatch may do the sum", publish: queues, metric: expression("SUM(" + searchQueues + ")"), value: 35},
		{name: "SEARCH may give the period", publish: func(w world) { w.steady(visible, 1) }, metric: expression(strings.Replace(searchQueues, "'Maximum'", "'Sum', 300", 1)), value: 5},
		{name: "a bare placeholder matches exactly", publish: queues, metric: expression(strings.Replace(searchQueues, "MetricName", "QueueName=<<queue>> MetricName", 1)), selector: "queue=orders", value: 30},
		{name: "Insights is reduced", publish: queues, metric: expression(selectQueues) + ", reduce: min", value: 5},
		{name: "Insights takes a selector", publish: queues, metric: expression(strings.Replace(selectQueues, "GROUP BY QueueName", "WHERE QueueName = '<<queue>>'", 1)), selector: "queue=orders-dlq", value: 5},
		{
			name: "Insights at its limit is partial", metric: expression(selectQueues) + ", reduce: sum", reason: backends.PartialResult, mentions: texts("500 series"),
			publish: func(w world) {
				for i := range 501 {
					w.Put(with(visible, "QueueName", fmt.Sprint("q", i)), w.ago(2*time.Minute), 1)
				}
			},
		},
		{name: "series that all stopped are stale", publish: func(w world) { w.until(visible, 7*time.Minute, 30) }, metric: expression(searchQueues), reason: backends.Stale},
		{name: "series that stopped days ago are stale", publish: func(w world) { w.until(visible, 3*day, 30) }, metric: expression(searchQueues), reason: backends.Stale},
		{name: "two searches are added", publish: func(w world) { queues(w); w.steady(inFlight, 7) }, metric: twoSearches, value: 42},
		{name: "one of them that stopped is not taken for 0", publish: oneStopped, metric: twoSearches, reason: backends.Stale, mentions: texts("NotVisible")},
		{name: "nor under always", publish: oneStopped, metric: twoSearches + ifAlways, reason: backends.Stale, mentions: texts("NotVisible")},
		{name: "nor one that finds nothing", publish: queues, metric: twoSearches, reason: backends.NoData, mentions: texts("NotVisible")},
		{
			name: "nor one beside an input", publish: oneStopped, reason: backends.Stale, mentions: texts("NotVisible"),
			metric: block(fmt.Sprintf("expression: %q, inputs: {m1: {%s}}", "m1 + SUM("+searchInFlight+")", visibleKeys)),
		},
		{name: "FILL does not hide one", publish: oneStopped, metric: expression("FILL(" + searchInFlight + ", 0)"), reason: backends.Stale},
		{
			name: "a zeroIf metric proves one idle", publish: func(w world) { oneStopped(w); w.steady(requests, 9) }, value: 35,
			metric: twoSearches + ", onEmpty: zero, zeroIf: {" + requestsKeys + "}",
		},
		{name: "a search that finds nothing has no data", publish: func(world) {}, metric: expression(searchQueues), reason: backends.NoData, mentions: texts("SEARCH")},
		{name: "a wrong schema is not covered by zeroIf", publish: queues, metric: expression(strings.Replace(searchQueues, ",QueueName", ",Queue", 1)) + ifAlways, reason: backends.DimensionMismatch, mentions: texts("{QueueName}")},
		{
			name: "nor is one among more metrics than a listing holds", metric: expression(strings.Replace(searchQueues, ",QueueName", ",Queue", 1)) + ifAlways,
			reason: backends.DimensionMismatch, mentions: texts("{QueueName}"),
			publish: func(w world) {
				for i := range 30 {
					w.steady(queue(i), 1)
				}
				w.SetFaults(cwsim.Faults{PageSize: 3})
			},
		},
		{name: "a wrong namespace is not covered by zeroIf", publish: queues, metric: expression(strings.Replace(selectQueues, "AWS/SQS", "aws/sqs", 1)) + ifAlways, reason: backends.NoData, mentions: texts("but in AWS/SQS")},
		{name: "a zeroIf metric ends an old spike", publish: func(w world) { w.steady(requests, 9); w.Put(failures, w.ago(5*time.Minute), 900) }, metric: searchErrors, value: 0},
		{name: "a zeroIf metric leaves a current spike", publish: func(w world) { w.steady(requests, 9); w.Put(failures, w.ago(2*time.Minute), 900) }, metric: searchErrors, value: 900},
		{name: "a silent zeroIf metric proves nothing", publish: func(w world) { w.Put(failures, w.ago(5*time.Minute), 900) }, metric: searchErrors, reason: backends.Stale, mentions: texts("proof failed")},
	})
}

func TestSeriesNameTheirObjects(t *testing.T) {
	for name, c := range map[string]struct {
		metric string
		want   map[string]float64
	}{
		"SEARCH":      {expression(searchQueues), map[string]float64{"orders": 30, "orders-dlq": 5}},
		"Insights":    {expression(selectQueues), map[string]float64{"orders": 30, "orders-dlq": 5}},
		"one metric":  {block(visibleKeys), map[string]float64{"orders": 30}},
		"metric math": {over("m1 + m2", visibleKeys, visibleKeys), map[string]float64{"orders": 60}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w world) {
				queues(w)
				w.Define(entry("m", c.metric+", namespaces: [shop], object: {resource: services, label: QueueName}"))
				answer := w.Engine.Answer(w.t.Context(), adapter.Request{Namespace: "shop", Metric: "m", Resource: "services"})
				got := map[string]float64{}
				for _, value := range answer.Values {
					got[value.Object] = value.Number
				}
				if diff := cmp.Diff(c.want, got); diff != "" {
					w.t.Errorf("%v\n%s", answer.Err, diff)
				}
			})
		})
	}
}

func TestProofCoversOnlyTheObjectThatWasRead(t *testing.T) {
	for name, c := range map[string]struct {
		metric string
		ago    time.Duration
		want   float64
	}{
		"a busy metric":  {block(visibleKeys), -day, 30},
		"an idle metric": {block(visibleKeys), day, 0},
		"metric math":    {over("m1 + m2", visibleKeys, visibleKeys), -day, 60},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w world) {
				w.Generate(visible, cwsim.Between(w.ago(2*day), w.ago(c.ago), 30))
				w.steady(with(visible, "QueueName", "mail"), 500)
				w.steady(requests, 1000)
				w.Define(entry("m", c.metric+", namespaces: [shop], object: {resource: services, label: QueueName}, onEmpty: zero, zeroIf: {"+requestsKeys+"}"))
				ask := func(name string) adapter.Evaluation {
					return w.Engine.Answer(w.t.Context(), adapter.Request{Namespace: "shop", Metric: "m", Resource: "services", Name: name})
				}
				rig.WantValue(w.t, ask("orders"), c.want)
				if got := ask("mail"); got.Err == nil {
					w.t.Errorf("a queue that was never read is %v", got.Values)
				}
			})
		})
	}
}

func TestEmptySearchOfShortPeriodsHoldsStill(t *testing.T) {
	run(t, func(w world) {
		w.Define(entry("m", expression(strings.Replace(searchQueues, "'Maximum'", "'Maximum', 10", 1))))
		first := w.External("m", "")
		rig.WantError(w.t, first, backends.NoData)
		w.poll(time.Minute, func(got adapter.Evaluation) { rig.WantError(w.t, got, backends.NoData, first.Err.Error()) })
	})
}

func TestThrottledSearchesLeaveOtherMetricsAlone(t *testing.T) {
	for mark, text := range map[string]string{"SEARCH": searchQueues, "SELECT": selectQueues} {
		t.Run(mark, func(t *testing.T) {
			run(t, func(w world) {
				w.steady(memory, 61)
				w.Define(entry("m", expression(text)) + entry("plain", block(memoryKeys)+", cacheFor: 0s"))
				w.divert(mark, failing(cwsim.Faults{Throttled: true}))
				rig.WantError(w.t, w.poll(time.Minute, nil), backends.BackendThrottled)
				began := time.Now()
				rig.WantValue(w.t, w.External("plain", ""), 61)
				if took := time.Since(began); took > 100*time.Millisecond {
					w.t.Errorf("the plain metric waited for %v", took)
				}
			})
		})
	}
}

package replay_test

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/promtest"
)

func TestCalls(t *testing.T) {
	tooLong := func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		start, _ := strconv.ParseFloat(r.FormValue("start"), 64)
		if end, _ := strconv.ParseFloat(r.FormValue("end"), 64); end-start > 3600 {
			http.Error(w, `{"status": "error", "errorType": "bad_data", "error": "the query time range exceeds the limit"}`, http.StatusBadRequest)
			return
		}
		backend.ServeHTTP(w, r)
	}
	var calls atomic.Int64
	for _, row := range []struct {
		name, metrics, sizes, failure string
		middle                        func(http.ResponseWriter, *http.Request, http.Handler)
		behavior                      promtest.Behavior
		most                          int
	}{
		{name: "half a day with an outage takes a few", metrics: sumOfRates, sizes: "8", most: 60},
		{name: "a server's limit on a range splits it", metrics: sumOfRates, middle: tooLong, sizes: "8", most: 120},
		{name: "its rate limit is waited out", metrics: sumOfRates, sizes: "8", most: 60, middle: func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
			if calls.Add(1)%3 == 0 && strings.HasSuffix(r.URL.Path, "query_range") {
				http.Error(w, "slow down", http.StatusTooManyRequests)
				return
			}
			backend.ServeHTTP(w, r)
		}},
		{name: "a query that is always refused is not sent for each step", sizes: "1", most: 400,
			metrics: `  - {name: load, prometheus: {query: 'sum(up * on () group_left up)'}}`},
		{name: "a server that fails now is no part of the history", metrics: sumOfRates, behavior: promtest.Behavior{Status: http.StatusServiceUnavailable},
			failure: "the history of load cannot be read: BackendUnavailable", most: 4},
		{name: "nor is one that lacks a store now", metrics: sumOfRates, behavior: promtest.Behavior{Partial: true},
			failure: "the history of load cannot be read: PartialResult", most: 4},
	} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHistory(t, 12*time.Hour, row.metrics)
				halfDown(levels(78))(h)
				h.Prometheus.Behave(row.behavior)
				h.Interpose(row.middle)
				got := h.replay(onLoad)
				if sizes := got.changes(replicas); sizes != row.sizes || !strings.HasPrefix(got.Error, row.failure) || h.Prometheus.Calls() > row.most {
					t.Errorf("sizes %q and error %q after %d calls; want %q and %q after at most %d", sizes, got.Error, h.Prometheus.Calls(), row.sizes, row.failure, row.most)
				}
			})
		})
	}
}

func TestAQueueThatOftenDrainsTakesFewCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHistory(t, 6*time.Hour, `  - {name: load, prometheus: {query: 'sum(work)'}, onEmpty: zero, zeroIf: 'alive == 1'}`)
		h.gauge("alive", levels(1))
		h.gauge("work", func(minute float64) float64 { return levels(50, 1, 0, 2, ended)(math.Mod(minute+60, 4)) })
		if got := h.replay(onLoad); got.changes(outcome) != "exact" || h.Prometheus.Calls() > 40 {
			t.Errorf("the outcomes are %q, after %d calls", got.changes(outcome), h.Prometheus.Calls())
		}
	})
}

func TestCloudWatchStatesItsCostFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHistory(t, 2*time.Hour, `  - {name: load, cloudwatch: {namespace: AWS/SQS, metricName: ApproximateNumberOfMessagesVisible,
     dimensions: {QueueName: orders}, stat: Average}}`)
		level := levels(30, 30, 60, 60, silent, 90, 20)
		h.CloudWatch.Generate(cwsim.Metric{Namespace: "AWS/SQS", Name: "ApproximateNumberOfMessagesVisible", Dimensions: map[string]string{"QueueName": "orders"}},
			func(at time.Time) (float64, bool) {
				value := level(at.Sub(h.options.Span.Start).Minutes())
				return value, value != silent
			})
		var announced string
		h.options.Announce = func(cost string) { announced = fmt.Sprintf("after %d calls: %s", h.CloudWatch.Calls(), cost) }
		got := h.replay(onLoad)
		if !strings.HasPrefix(announced, "after 0 calls: shop/web, load: 1 billed read") || h.CloudWatch.Billed() > 5 {
			t.Errorf("it announced %q, and made %d reads", announced, h.CloudWatch.Billed())
		}
		if got.changes(replicas) != "3 6 2" || got.changes(bareReplicas) != "3 6 2" || got.changes(outcome) != "exact Stale exact" ||
			!strings.Contains(strings.Join(got.Notes, " "), "is a backlog") {
			t.Errorf("sizes %q, bare %q, outcomes %q, notes %q", got.changes(replicas), got.changes(bareReplicas), got.changes(outcome), got.Notes)
		}
	})
}

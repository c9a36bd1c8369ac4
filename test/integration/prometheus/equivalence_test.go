package prometheus_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
)

// grammar makes PromQL. V is an instant vector, S a scalar, R a range, and X a selector.
var grammar = map[string][]string{
	"V": {
		"X", "X offset 3m", "X @ 946684700", "X @ end()", "-V", "(V)", "abs(V)", "timestamp(X)", "timestamp((X))", "timestamp(V)",
		"absent(X)", "absent((X))", "absent(V)", "absent_over_time(R)", "sort(V)", "sort_desc(V)", "vector(S)", "clamp_max(V, S)",
		"sum(V)", "max by (pod) (V)", "avg without (code) (V)", "count by (__name__) (X)", "topk(2, V)", "bottomk by (pod) (1, V)",
		"quantile(0.5, V)", `count_values("n", V)`, `label_replace(V, "pod", "$1", "code", "(.).*")`, `label_join(V, "j", "-", "pod", "code")`,
		"rate(R)", "increase(R)", "irate(R)", "delta(R)", "deriv(R)", "predict_linear(R, S)", "avg_over_time(R)", "last_over_time(R)",
		"count_over_time(R)", "quantile_over_time(0.9, R)", "histogram_count(V)", "histogram_quantile(0.9, rate(latency[5m]))", "histogram_sum(latency)",
		"V + V", "V * S", "S - V", "V ^ 2", "2 ^ V", "V > S", "V <= bool V", "V and V", "V or V", "V unless V", "V or on () V",
		"V / ignoring (code) V", "V * on (pod) group_left (zone) pod_info", "pod_info * on (pod) group_right () V",
	},
	"S": {"2", "0.5", "-3", "time()", "scalar(V)", "(S + S)"},
	"R": {"X[2m]", "X[10m]", "X[1m + 2m]", "X[5m] offset 2m", "X[3m] @ 946684700", "(V)[4m:1m]", "(V)[3m:] offset 1m"},
	"X": {
		"depth", `depth{pod="a"}`, "requests_total", `requests_total{code=~"5.."}`, `requests_total{pod!="a"}`, "latency", "missing",
		`{__name__=~"depth|pod_info"}`, `{pod="b"}`, `{"dotted.name"}`,
	},
}

var nonterminal = regexp.MustCompile(`\b[VSRX]\b`)

func generate(random *rand.Rand, symbol string, depth int) string {
	choices := grammar[symbol]
	if depth <= 0 && symbol != "X" {
		choices = choices[:2]
	}
	return nonterminal.ReplaceAllStringFunc(choices[random.IntN(len(choices))], func(inner string) string {
		return generate(random, inner, depth-1)
	})
}

// bare evaluates a query as it is. It is false if the engine refuses it.
func bare(t *testing.T, prom *promtest.Server, query string) ([]string, bool) {
	t.Helper()
	response := httptest.NewRecorder()
	prom.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/api/v1/query?query="+url.QueryEscape(query), nil))
	var reply struct {
		Data struct {
			ResultType string
			Result     json.RawMessage
		}
	}
	if err := json.Unmarshal(response.Body.Bytes(), &reply); err != nil || response.Code != http.StatusOK {
		return nil, false
	}
	if reply.Data.ResultType == "scalar" {
		reply.Data.Result = fmt.Appendf(nil, `[{"value":%s}]`, reply.Data.Result)
	}
	var vector []struct {
		Metric map[string]string
		Value  []json.RawMessage
	}
	if err := json.Unmarshal(reply.Data.Result, &vector); err != nil {
		t.Fatal(err)
	}
	var all []backends.Series
	for _, sample := range vector {
		series := backends.Series{Histogram: sample.Value == nil}
		for name, value := range sample.Metric {
			series.Labels = append(series.Labels, backends.Label{Name: name, Value: value})
		}
		if !series.Histogram {
			text, _ := strconv.Unquote(string(sample.Value[1]))
			series.Value, _ = strconv.ParseFloat(text, 64)
		}
		all = append(all, series)
	}
	return lines(all), true
}

func lines(all []backends.Series) []string {
	var lines []string
	for _, s := range all {
		lines = append(lines, fmt.Sprint(s.Labels.Sorted(), s.Value, s.Histogram))
	}
	slices.Sort(lines)
	return lines
}

// varies reports whether the engine itself has several answers, as when topk breaks a tie in the
// order of a map.
func varies(t *testing.T, prom *promtest.Server, query string, first []string) bool {
	for range 100 {
		if again, _ := bare(t, prom, query); !slices.Equal(again, first) {
			return true
		}
	}
	return false
}

func TestRewritingChangesNothingOnFreshData(t *testing.T) {
	const queries = 400
	for seed, variant := range []struct {
		name string
		scenario.Case
	}{
		{name: "the default maxAge"},
		{"a long maxAge", scenario.Case{MaxAge: 6 * time.Minute}},
		{"per pod, with guards", scenario.Case{Pods: []string{"a"}, ValidIf: `depth`, ZeroIf: `requests_total`}},
	} {
		withServer(t, variant.name, func(t *testing.T, prom *promtest.Server) {
			for i, pod := range []string{"a", "b", "c"} {
				n, span := float64(i+1), promtest.Span{From: time.Hour, To: time.Duration(i*4+1) * time.Second}
				var wave []promtest.Sample
				for _, age := range span.Ages() {
					wave = append(wave, promtest.Sample{Age: age, Value: 10*n + math.Sin(age.Seconds())})
				}
				prom.Write(`depth{pod="`+pod+`"}`, wave...)
				prom.Counter(`requests_total{code="200",pod="`+pod+`"}`, 7*n, span)
				prom.Counter(`requests_total{code="500",pod="`+pod+`"}`, n/3, span)
				prom.Gauge(`pod_info{zone="z",pod="`+pod+`"}`, 1, span)
				prom.Gauge(`{"dotted.name",pod="`+pod+`"}`, n, span)
				prom.Histogram(`latency{pod="`+pod+`"}`, span)
			}
			prom.Gauge(`depth{pod="deleted"}`, 1000, promtest.Span{From: time.Hour, To: time.Minute})
			prom.MarkStale(`depth{pod="deleted"}`, 45*time.Second)

			backend, random, nonEmpty := connect(t, prom), rand.New(rand.NewPCG(uint64(seed), 7)), 0
			for range queries {
				c := variant.Case
				c.Query = generate(random, []string{"V", "V", "V", "S"}[random.IntN(4)], 3)
				want, valid := bare(t, prom, c.Query)
				if !valid {
					continue
				}
				reading, err := backend.Fetch(t.Context(), c.Resolve(t), backends.FetchOptions{Audit: true})
				if err != nil {
					t.Errorf("%s: %v", c.Query, err)
					continue
				}
				if got := lines(reading.Series); !slices.Equal(got, want) && !varies(t, prom, c.Query, want) {
					t.Errorf("%s\ngave %q\nwant %q\nsent %s", c.Query, got, want, reading.Sent)
				}
				nonEmpty += min(len(want), 1)
			}
			if nonEmpty < queries/2 {
				t.Errorf("only %d of %d queries had a result to compare", nonEmpty, queries)
			}
		})
	}
}

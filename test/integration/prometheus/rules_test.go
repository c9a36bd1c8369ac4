package prometheus_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/integration/prometheus/scenario"
	"github.com/plumbline/plumbline/test/promtest"
)

const recordingRules = `{"status":"success","data":{"groups":[{"rules":[
	{"type":"recording","name":"job:x:sum","query":"sum by (namespace, job) (x)"},
	{"type":"recording","name":"namespace:x:sum","query":"sum by (namespace) (job:x:sum)"},
	{"type":"recording","name":"tier:x","query":"sum(x{job=\"shop\"})","labels":{"tier":"shop"}},
	{"type":"recording","name":"tier:x","query":"sum(x{job=\"bank\"})","labels":{"tier":"bank"}},
	{"type":"recording","name":"old:avg","query":"avg_over_time(old[10m])"},
	{"type":"recording","name":"far:sum","query":"sum(on_another_server)"},
	{"type":"recording","name":"past:sum","query":"sum(past)"},
	{"type":"alerting","name":"plain","query":"x"}]}]}}`

func TestRecordedSeriesAreAuditedThroughTheirRules(t *testing.T) {
	for _, c := range []scenario.Case{
		{Name: "a rule's targets that are down are a doubt", Query: `job:x:sum{job="shop"}`, Want: "PartialResult", Says: `x{job="shop"} (read by the rule job:x:sum) are down`},
		{Name: "but not for the series of another job", Query: `job:x:sum{job="bank"}`, Want: "10"},
		{Name: "a rule that reads a rule is followed", Query: `namespace:x:sum{namespace="shop"}`, Want: "PartialResult"},
		{Name: "a rule's fixed labels pick it", Query: `tier:x{tier="shop"}`, Want: "PartialResult"},
		{Name: "and leave out its namesake", Query: `tier:x{tier="bank"}`, Want: "10"},
		{Name: "a rule over a range of old samples is stale", Query: `old:avg`, Want: "Stale", Says: "old (read by"},
		{Name: "one whose inputs are elsewhere is taken as it is", Query: `far:sum`, Want: "10"},
		{Name: "an average of a recorded sum holds an outage that has ended", Query: `avg_over_time(past:sum[10m])`, Want: "PartialResult", Says: "were down during"},
		{Name: "its latest value does not", Query: `past:sum`, Want: "10"},
		{Name: "an alert is no recording", Query: `plain`, Want: "10"},
		{Name: "validIf takes the audit's place", Query: `job:x:sum{job="shop"}`, ValidIf: `up == 1`, Want: "10"},
		{Name: "a team is not shown the rule", Query: `sum(job:x:sum)`, Team: true, Want: "PartialResult", Says: "an input of the rule behind", Hides: " x{"},
	} {
		withServer(t, c.Name, func(t *testing.T, prom *promtest.Server) {
			for _, target := range []string{`namespace="shop",job="shop",instance="a"`, `namespace="shop",job="shop",instance="b"`, `namespace="bank",job="bank",instance="c"`} {
				prom.SetGauge(`x{`+target+`}`, 10)
				prom.SetGauge(`up{`+target+`}`, 1)
			}
			for _, recorded := range []string{`job:x:sum{namespace="shop",job="shop"}`, `job:x:sum{namespace="bank",job="bank"}`, `namespace:x:sum{namespace="shop"}`,
				`tier:x{tier="shop"}`, `tier:x{tier="bank"}`, `old:avg`, `far:sum`, `past:sum`, `plain`} {
				prom.SetGauge(recorded, 10)
			}
			prom.Gauge(`old`, 10, promtest.Span{To: 3 * time.Minute})
			load(prom, scenario.Recovered(`past`))
			time.Sleep(time.Second)
			prom.MarkStale(`x{namespace="shop",job="shop",instance="b"}`, 0)
			prom.SetGauge(`up{namespace="shop",job="shop",instance="b"}`, 0)
			time.Sleep(20 * time.Second)

			c.Check(t, connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, "/rules") {
					_, _ = w.Write([]byte(recordingRules))
					return
				}
				prom.ServeHTTP(w, r)
			})), prom.Now(), prom.Calls)
		})
	}
}

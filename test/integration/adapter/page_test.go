package adapter_test

import (
	"fmt"
	"html"
	"math"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/test/rig"
)

var tag = regexp.MustCompile(`<[^>]*>`)

// wantOnPage checks that the page's text has each pattern, in order.
func wantOnPage(t *testing.T, r *rig.Rig, path string, patterns ...string) {
	t.Helper()
	text := strings.Join(strings.Fields(html.UnescapeString(tag.ReplaceAllString(body(r, path), " "))), " ")
	if !regexp.MustCompile(strings.Join(patterns, ".*")).MatchString(text) {
		t.Errorf("%s does not have %q:\n%s", path, patterns, text)
	}
}

func TestARowFollowsAValueAsItAges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.Start(t, `
  - {name: level, prometheus: {query: level}}
  - {name: unasked, prometheus: {query: level + 1}}`)
		r.Prometheus.SetGauge("level", 1234)
		r.External("level", "")
		r.Prometheus.Stop("level")

		time.Sleep(2 * time.Minute)
		wantOnPage(t, r, "/", "1 served", "level shop 1234 2m OK")
		time.Sleep(time.Minute)
		wantOnPage(t, r, "/", "0 served 1 expired", "level shop 1234 3m Expired")

		t.Log("A row that was never served has only the age.")
		r.External("level", "")
		r.External("unasked", "")
		wantOnPage(t, r, "/", "level shop was 1234 3m Stale", "unasked shop – 3m Stale")

		t.Log("The value outlasts the history.")
		for range 60 {
			time.Sleep(rig.Period)
			r.External("level", "")
		}
		wantOnPage(t, r, "/", "level shop was 1234 18m Stale")
	})
}

func TestAFailedFetchShowsWhatWasSent(t *testing.T) {
	for metric, sent := range map[string]string{"level": "label_replace", "memory": "pod_memory_utilization"} {
		t.Run(metric, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rig.Start(t, `
  - {name: level, prometheus: {query: level}}
  - {name: memory, cloudwatch: {namespace: ContainerInsights, metricName: pod_memory_utilization, dimensions: {}, stat: Average}}`)
				r.Interpose(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
				r.External(metric, "")
				wantOnPage(t, r, "/?metric="+metric, "BackendUnavailable", "As sent", sent)
			})
		})
	}
}

func TestListsPutTheTellingFirstAndTheSearchReachesTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := &smallCluster{}
		r := rig.New(t, adapter.Options{Cluster: in})
		metrics := "  - {name: load, namespaces: [shop], object: {resource: pods, label: pod}, prometheus: {query: load}}\n"
		for i := range 25 {
			metrics += fmt.Sprintf("  - {name: faulty-%02d, prometheus: {query: x}, typo%02[1]d: 1}\n", i)
		}
		r.Define(metrics)
		for i := range 100 {
			pod := fmt.Sprintf("web-%02d", i)
			in.objects = append(in.objects, pod)
			r.Prometheus.SetGauge(fmt.Sprintf(`load{pod="api-%02d"}`, i), 1)
			if i < 70 {
				r.Prometheus.SetGauge(fmt.Sprintf(`load{pod=%q}`, pod), 2)
			}
		}
		r.Prometheus.SetGauge(`load{pod="web-69"}`, math.NaN())
		time.Sleep(rig.Period)
		r.Engine.Answer(t.Context(), adapter.Request{Namespace: rig.Namespace, Metric: "load", Resource: "pods"})

		wantOnPage(t, r, "/?metric=load", "Mistakes: 25", "20 of 25. The search reaches the rest",
			"31 left out", "Left out web-69 NotANumber", "20 of 31. The search",
			`Raw series \{[^}]*web-69"\} NaN \{[^}]*"web-`, "20 of 170. The search")
		wantOnPage(t, r, "/?q=typo24", `Mistakes: 25 \S+ unknown key "typo24"`, "1 of 1 that match, among 25")
		wantOnPage(t, r, "/?q=load+WEB-55", `Raw series \{[^}]*web-55"\} 2 1 of 1 that match, among 170`)
		wantOnPage(t, r, "/?q=web-99", "Left out web-99 NoData", "1 of 1 that match, among 31")
		wantOnPage(t, r, "/?q=web-100", "Nothing matches")
	})
}

package promtest_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plumbline/plumbline/test/promtest"
)

func TestServer(t *testing.T) {
	const empty = `"result":[]`
	stopped := promtest.Span{To: 3 * time.Minute}
	tests := []struct {
		name    string
		arrange func(*promtest.Server)
		path    string
		want    string
	}{
		{"a scraped gauge stays fresh as time passes", func(s *promtest.Server) {
			s.SetGauge(`x`, 5)
			time.Sleep(time.Hour)
		}, "query?query=x", `,"5"]`},
		{"a gauge set twice at one instant has the later value", func(s *promtest.Server) {
			s.SetGauge(`y`, 100)
			s.SetGauge(`x`, 5)
			s.SetGauge(`x`, 7)
		}, "query?query=y-x", `,"93"]`},
		{"a counter changes its rate without a reset", func(s *promtest.Server) {
			s.SetCounter(`x`, 1)
			s.SetCounter(`x`, 4)
			time.Sleep(time.Minute)
		}, "query?query=x", `,"1140"]`},
		{"a stopped series ages", func(s *promtest.Server) {
			s.SetGauge(`x`, 5)
			s.Stop(`x`)
			time.Sleep(3 * time.Minute)
		}, "query?query=time()-timestamp(x)", `,"180"]`},
		{"older samples may be written after newer ones", func(s *promtest.Server) {
			s.Write(`x`, promtest.Sample{Value: 1})
			s.Write(`x`, promtest.Sample{Age: 48 * time.Hour, Value: 2})
		}, "query?query=sum_over_time(x[3d])", `,"3"]`},
		{"a stale marker ends a series at once", func(s *promtest.Server) {
			s.SetGauge(`x`, 5)
			s.MarkStale(`x`, 0)
		}, "query?query=x", empty},
		{"native histograms", func(s *promtest.Server) { s.Histogram(`x`, promtest.Span{}) },
			"query?query=round(histogram_count(rate(x[1m])))", `,"2"]`},
		{"lookback_delta is honoured", func(s *promtest.Server) { s.Gauge(`x`, 5, stopped) },
			"query?query=x&lookback_delta=2m", empty},
		{"or ignored", func(s *promtest.Server) {
			s.Behave(promtest.Behavior{IgnoreLookbackDelta: true})
			s.Gauge(`x`, 5, stopped)
		}, "query?query=x&lookback_delta=2m", `,"5"]`},
		{"the clock may be off", func(s *promtest.Server) { s.Behave(promtest.Behavior{ClockOffset: 3 * time.Hour}) },
			"query?query=hour()", `,"3"]`},
		{"label values follow match[]", func(s *promtest.Server) {
			s.SetGauge(`x{a="1"}`, 5)
			s.SetGauge(`y{a="2"}`, 5)
		}, `label/__name__/values?match[]={a="2"}`, `"data":["y"]`},
		{"label names", func(s *promtest.Server) { s.SetGauge(`x{a="1"}`, 5) }, "labels?match[]=x", `"data":["__name__","a"]`},
		{"series", func(s *promtest.Server) { s.SetGauge(`x{a="1"}`, 5) }, "series?match[]=x", `[{"__name__":"x","a":"1"}]`},
		{"a syntax error", func(*promtest.Server) {}, "query?query=rate()", `"errorType":"bad_data"`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := promtest.Start(t)
				tt.arrange(s)
				got := httptest.NewRecorder()
				s.ServeHTTP(got, httptest.NewRequest(http.MethodGet, "/api/v1/"+tt.path, nil))
				if !strings.Contains(got.Body.String(), tt.want) {
					t.Errorf("got %s, want it to contain %s", got.Body, tt.want)
				}
			})
		})
	}
}

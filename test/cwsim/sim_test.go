package cwsim_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/memnet"
)

// start returns the SDK's client for a simulator at 00:03:30. Hits is 1, 2, 3, 4 in the minutes so
// far, and Errors is 10 in the second.
func start(t *testing.T) *cloudwatch.Client {
	sim, midnight := cwsim.New(), time.Now()
	time.Sleep(3*time.Minute + 30*time.Second)
	hits := cwsim.Metric{Namespace: "App", Name: "Hits", Unit: "Count", Dimensions: map[string]string{"Host": "web-1", "Zone": "a"}}
	sim.Generate(hits, func(at time.Time) (float64, bool) { return float64(at.Minute() + 1), !at.Before(midnight) })
	hits.Name = "Errors"
	sim.Put(hits, midnight.Add(70*time.Second), 4, 6)
	return cloudwatch.New(cloudwatch.Options{
		Region: cwsim.Region, BaseEndpoint: new(memnet.URL), Credentials: credentials.NewStaticCredentialsProvider("AKIADUMMY", "dummy", ""),
		HTTPClient: &http.Client{Transport: &http.Transport{DialContext: memnet.Serve(t, sim).Dial}},
	})
}

func metric(name string, changes ...func(*types.MetricStat)) types.MetricDataQuery {
	stat := &types.MetricStat{Stat: new("Sum"), Period: new(int32(60)), Metric: &types.Metric{
		Namespace: new("App"), MetricName: &name,
		Dimensions: []types.Dimension{{Name: new("Zone"), Value: new("a")}, {Name: new("Host"), Value: new("web-1")}},
	}}
	for _, change := range changes {
		change(stat)
	}
	return types.MetricDataQuery{Id: new(strings.ToLower(name)), MetricStat: stat}
}

func expression(id, text string) types.MetricDataQuery {
	return types.MetricDataQuery{Id: &id, Expression: &text, Period: new(int32(60))}
}

func TestGetMetricData(t *testing.T) {
	type queries = []types.MetricDataQuery
	const insights = `SELECT SUM(Hits) FROM App GROUP BY Host`
	math := func(text string) queries { return queries{expression("e", text), metric("Hits"), metric("Errors")} }
	for _, c := range []struct {
		name    string
		from    time.Duration
		queries queries
		// want is the first result, or the error.
		want string
	}{
		{name: "the newest period is visible while it fills", queries: queries{metric("Hits")}, want: "Complete [4 3 2 1]"},
		{name: "buckets count from the start", from: 70 * time.Second, queries: queries{metric("Hits", func(s *types.MetricStat) { *s.Period = 120 })}, want: "Complete [4 5]"},
		{name: "a wrong unit looks idle", queries: queries{metric("Hits", func(s *types.MetricStat) { s.Unit = "None" })}, want: "Complete []"},
		{name: "some of the dimensions look idle", queries: queries{metric("Hits", func(s *types.MetricStat) { s.Metric.Dimensions = s.Metric.Dimensions[:1] })}, want: "Complete []"},
		{name: "one bad query fails the call", queries: queries{metric("Hits"), metric("Errors", func(s *types.MetricStat) { *s.Stat = "sum" })}, want: "ValidationError"},
		{name: "a missing point counts as 0", queries: math("hits + 2 * errors"), want: "Complete [4 3 22 1]"},
		{name: "a division by zero drops the point", queries: math("hits / errors"), want: "PartialData [0.2]"},
		{name: "FILL invents the newest point", queries: math("FILL(errors, REPEAT)"), want: "Complete [10 10 10]"},
		{name: "METRICS is every metric of the call", queries: math("SUM(METRICS())"), want: "Complete [4 3 12 1]"},
		{name: "a bare search term matches in part", queries: queries{expression("e", `SEARCH('web MetricName="Errors"', 'Sum')`)}, want: "Complete [10]"},
		{name: "a quoted search term does not", queries: queries{expression("e", `SUM(SEARCH('Host="web"', 'Sum'))`)}, want: "Complete []"},
		{name: "a call takes one Insights query", queries: queries{expression("a", insights), expression("b", insights)}, want: "only one"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				from := time.Now().Add(c.from)
				out, err := start(t).GetMetricData(t.Context(), &cloudwatch.GetMetricDataInput{StartTime: &from, EndTime: new(time.Now()), MetricDataQueries: c.queries})
				got := fmt.Sprint(err)
				if err == nil {
					got = fmt.Sprint(out.MetricDataResults[0].StatusCode, " ", out.MetricDataResults[0].Values)
				}
				if !strings.Contains(got, c.want) {
					t.Errorf("got %s, want %s", got, c.want)
				}
			})
		})
	}
}

func TestListingMatchesExtraDimensionsAndForgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := start(t)
		for _, want := range []int{1, 0} {
			out, err := client.ListMetrics(t.Context(), &cloudwatch.ListMetricsInput{MetricName: new("Errors"), Dimensions: []types.DimensionFilter{{Name: new("Zone")}}})
			if err != nil || len(out.Metrics) != want {
				t.Errorf("got %+v, %v, want %d metrics", out, err, want)
			}
			time.Sleep(15 * 24 * time.Hour)
		}
	})
}

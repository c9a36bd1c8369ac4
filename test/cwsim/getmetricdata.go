package cwsim

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

const (
	maxQueries    = 500
	maxDatapoints = 100_800
)

var (
	queryID      = regexp.MustCompile(`^[a-z][A-Za-z0-9_]{0,254}$`)
	dynamicLabel = regexp.MustCompile(`\$\{PROP\('Dim\.([^']+)'\)\}`)
	units        = types.StandardUnit("").Values()
)

type dataInput struct {
	MetricDataQueries  []dataQuery
	StartTime, EndTime time.Time
	NextToken, ScanBy  string
	MaxDatapoints      int
}

type dataQuery struct {
	ID                string `cbor:"Id"`
	AccountID         string `cbor:"AccountId"`
	Expression, Label string
	Period            int64
	ReturnData        *bool
	MetricStat        *struct {
		Metric     wireMetric
		Period     int64
		Stat, Unit string
	}
}

type dataOutput struct {
	MetricDataResults []dataResult
	Messages          []message `cbor:",omitempty"`
	NextToken         string    `cbor:",omitempty"`
}

type dataResult struct {
	ID                string `cbor:"Id"`
	Label, StatusCode string
	Timestamps        []time.Time `cbor:",omitempty"`
	Values            []float64   `cbor:",omitempty"`
	Messages          []message   `cbor:",omitempty"`
}

type message struct{ Code, Value string }

// line is one time series of a result.
type line struct {
	label      string
	dimensions map[string]string
	period     int64
	points     points
}

// outcome is what one query evaluates to.
type outcome struct {
	value
	status   string
	messages []message
}

// evaluation is one GetMetricData call under way.
type evaluation struct {
	*call
	sim     *Sim
	span    span
	queries []dataQuery
	// done holds nil for a query that is being evaluated.
	done     map[string]*outcome
	billed   int
	insights int
}

func (s *Sim) getMetricData(c *call, in dataInput) (dataOutput, *refusal) {
	if refused := validate(c, in); refused != nil {
		return dataOutput{}, refused
	}
	e := &evaluation{call: c, sim: s, queries: in.MetricDataQueries, done: map[string]*outcome{}}
	e.span = span{roundStart(c.now, in.StartTime, shortestPeriod(in)), in.EndTime, c.now}
	var results []dataResult
	for _, q := range in.MetricDataQueries {
		o, err := e.evaluate(q)
		if err == nil && o.scalar != nil && (q.ReturnData == nil || *q.ReturnData) {
			err = fmt.Errorf("the result must be a time series")
		}
		if err != nil {
			return dataOutput{}, invalid("Error in expression '%s': %v", q.ID, err)
		}
		if q.ReturnData == nil || *q.ReturnData {
			results = append(results, e.render(q, o, in.ScanBy)...)
		}
	}
	if in.NextToken == "" {
		s.mu.Lock()
		s.billed += e.billed
		s.mu.Unlock()
	}
	offset, _ := strconv.Atoi(in.NextToken)
	out := page(results, offset, cmp.Or(c.faults.PageSize, in.MaxDatapoints, maxDatapoints))
	if code := c.faults.CallMessage; code != "" {
		out.Messages = []message{{code, "Injected into the call"}}
	}
	return out, nil
}

func validate(c *call, in dataInput) *refusal {
	if n := len(in.MetricDataQueries); n == 0 || n > maxQueries {
		return invalid("The collection MetricDataQueries must have between 1 and %d members.", maxQueries)
	}
	if !in.StartTime.Before(in.EndTime) {
		return invalid("The parameter StartTime must be less than parameter EndTime.")
	}
	seen := map[string]bool{}
	for i, q := range in.MetricDataQueries {
		var key string
		switch stat := q.MetricStat; {
		case !queryID.MatchString(q.ID) || seen[q.ID]:
			key = "Id"
		case (stat == nil) == (q.Expression == ""), len(q.Expression) > 2048:
			key = "Expression"
		case stat == nil:
		case parseStat(stat.Stat) == nil:
			key = "MetricStat.Stat"
		case !validPeriod(stat.Period):
			key = "MetricStat.Period"
		case stat.Unit != "" && !slices.Contains(units, types.StandardUnit(stat.Unit)):
			key = "MetricStat.Unit"
		case !stat.Metric.valid() || slices.Contains(c.faults.Malformed, stat.Metric.MetricName):
			key = "MetricStat.Metric"
		}
		switch {
		case key != "" && c.faults.Vague:
			return invalid("A parameter has an invalid value.")
		case key != "":
			return invalid("The value for parameter MetricDataQueries.member.%d.%s is invalid.", i+1, key)
		}
		seen[q.ID] = true
	}
	return nil
}

func (m wireMetric) valid() bool {
	return m.Namespace != "" && m.MetricName != "" && len(m.Dimensions) <= 30 &&
		!slices.ContainsFunc(m.Dimensions, func(d dimension) bool { return d.Name == "" || d.Value == "" })
}

func validPeriod(seconds int64) bool {
	return seconds > 0 && (seconds%60 == 0 || slices.Contains([]int64{1, 5, 10, 20, 30}, seconds))
}

func shortestPeriod(in dataInput) int64 {
	shortest := int64(60)
	for _, q := range in.MetricDataQueries {
		if q.MetricStat != nil {
			shortest = min(shortest, q.MetricStat.Period)
		}
	}
	return shortest
}

// roundStart rounds down, the coarser the older the time is.
func roundStart(now, start time.Time, period int64) time.Time {
	const day = 24 * time.Hour
	switch age := now.Sub(start); {
	case age > 63*day:
		return start.Truncate(time.Hour)
	case age > 15*day:
		return start.Truncate(5 * time.Minute)
	case age < 3*time.Hour && period > 1 && period < 60:
		return start.Truncate(time.Duration(period) * time.Second)
	default:
		return start.Truncate(time.Minute)
	}
}

// kept reports whether CloudWatch still has periods of this length for the start of the range.
func (r span) kept(period int64) bool {
	const day = 24 * time.Hour
	age := r.now.Sub(r.start)
	return (age <= 3*time.Hour || period%60 == 0) && (age <= 15*day || period%300 == 0) && (age <= 63*day || period%3600 == 0)
}

func (e *evaluation) evaluate(q dataQuery) (*outcome, error) {
	if o, seen := e.done[q.ID]; seen && o == nil {
		return nil, fmt.Errorf("circular reference to %s", q.ID)
	} else if seen {
		return o, nil
	}
	e.done[q.ID] = nil
	o := &outcome{status: "Complete"}
	switch account := cmp.Or(q.AccountID, e.caller.account); {
	case !e.mayRead(account):
		o.status, o.lines = "Forbidden", []line{{points: points{}}}
	case q.MetricStat != nil:
		e.readMetric(q, account, o)
	default:
		if err := e.compute(q, account, o); err != nil {
			return nil, err
		}
	}
	e.done[q.ID] = o
	return o, nil
}

func (e *evaluation) readMetric(q dataQuery, account string, o *outcome) {
	e.billed++
	stat := q.MetricStat
	result := line{label: stat.Metric.MetricName, period: stat.Period, points: points{}}
	var found []string
	for _, s := range e.sim.series[identity(stat.Metric.Namespace, stat.Metric.MetricName, stat.Metric.Dimensions)] {
		if !s.in(e.region, account) || (stat.Unit != "" && stat.Unit != s.Unit) || !e.span.kept(stat.Period) {
			continue
		}
		if read := aggregate(e.span, stat.Period, parseStat(stat.Stat), s); len(read) > 0 {
			if found = append(found, s.Unit); len(found) == 1 {
				result.points, result.dimensions = read, s.Dimensions
			}
		}
	}
	if len(found) > 1 {
		o.messages = []message{{"MultipleUnits", fmt.Sprintf("Multiple units returned: '%v'", found)}}
	}
	o.lines = []line{result}
}

func (e *evaluation) render(q dataQuery, o *outcome, scanBy string) (results []dataResult) {
	for _, l := range o.lines {
		r := dataResult{ID: q.ID, Label: cmp.Or(l.label, q.ID), StatusCode: o.status, Messages: o.messages}
		if q.Label != "" {
			r.Label = dynamicLabel.ReplaceAllStringFunc(q.Label, func(property string) string {
				return l.dimensions[dynamicLabel.FindStringSubmatch(property)[1]]
			})
		}
		times := slices.Sorted(maps.Keys(l.points))
		if scanBy != "TimestampAscending" {
			slices.Reverse(times)
		}
		for _, at := range times {
			r.Timestamps, r.Values = append(r.Timestamps, time.Unix(at, 0)), append(r.Values, l.points[at])
		}
		if f := e.faults; f.Only == "" || (q.MetricStat != nil && q.MetricStat.Metric.MetricName == f.Only) {
			r.StatusCode = cmp.Or(f.Status, r.StatusCode)
			if f.Message != "" {
				r.Messages = append(slices.Clip(r.Messages), message{f.Message, "Injected into the result"})
			}
		}
		results = append(results, r)
	}
	return results
}

// page returns some datapoints, counted through all results. A result that goes on is PartialData.
func page(results []dataResult, offset, size int) (out dataOutput) {
	out.MetricDataResults = []dataResult{}
	first := 0
	for _, r := range results {
		n := len(r.Values)
		from, to := min(max(offset-first, 0), n), min(max(offset+size-first, 0), n)
		first += n
		if offset > 0 && from == n {
			continue
		}
		r.Timestamps, r.Values = r.Timestamps[from:to], r.Values[from:to]
		if to < n {
			r.StatusCode, out.NextToken = "PartialData", strconv.Itoa(offset+size)
		}
		out.MetricDataResults = append(out.MetricDataResults, r)
	}
	return out
}

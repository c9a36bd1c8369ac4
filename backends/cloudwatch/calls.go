package cloudwatch

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// entry is the metric as a query of a call.
func (m metric) entry(id string) types.MetricDataQuery {
	return types.MetricDataQuery{Id: &id, AccountId: optional(m.account), MetricStat: &types.MetricStat{
		Metric: &types.Metric{Namespace: &m.namespace, MetricName: &m.name, Dimensions: m.wireDimensions()},
		Period: seconds(m.period), Stat: &m.stat, Unit: types.StandardUnit(m.unit),
	}}
}

func (m metric) wireDimensions() []types.Dimension {
	dimensions := make([]types.Dimension, len(m.dimensions))
	for i := range m.dimensions {
		dimensions[i] = types.Dimension{Name: &m.dimensions[i].Name, Value: &m.dimensions[i].Value}
	}
	return dimensions
}

func seconds(d time.Duration) *int32 { return new(int32(d / time.Second)) }

// dataCall is one GetMetricData call, whose queries have one period.
type dataCall struct {
	region  string
	period  time.Duration
	window  window
	entries []types.MetricDataQuery
	// expression is nil for a batch.
	expression *expression
}

// quota keeps a throttled search, or a look into the past, from pausing the reads of the present.
func (d dataCall) quota(now time.Time) quota {
	const recent = 3 * time.Hour
	q := quota{operation: "GetMetricData", region: d.region}
	switch e := d.expression; {
	case e != nil && e.insights:
		q.kind = "Metrics Insights"
	case e != nil && e.selects:
		q.kind = "SEARCH"
	case now.Sub(d.window.start) > recent:
		q.kind = "older datapoints"
	}
	return q
}

// getData returns the results by id, with their pages joined. Each metric has exactly one.
func (c *client) getData(ctx context.Context, d dataCall) (map[string][]*result, error) {
	in := &sdk.GetMetricDataInput{StartTime: &d.window.start, EndTime: &d.window.end, MetricDataQueries: d.entries}
	q, all, metrics := d.quota(c.clock.now()), newPages(d), 0
	for _, entry := range d.entries {
		if entry.MetricStat != nil {
			metrics++
		}
	}
	for page := range maxPages {
		out, err := call(ctx, c, q, (*sdk.Client).GetMetricData, in)
		if err != nil {
			return nil, err
		}
		if page == 0 {
			c.bill(metrics)
		}
		for _, result := range out.MetricDataResults {
			for i, m := range result.Messages {
				result.Messages[i].Value = new(c.redactor.Quote(aws.ToString(m.Value)))
			}
		}
		if err := all.add(out); err != nil {
			return nil, err
		}
		if in.NextToken = out.NextToken; aws.ToString(in.NextToken) == "" {
			results := all.finish()
			if e := d.expression; e != nil {
				for _, s := range e.selections() {
					c.bill(len(results[s.id]))
				}
			}
			return results, nil
		}
	}
	return nil, errTooLarge(fmt.Sprintf("%d pages", maxPages))
}

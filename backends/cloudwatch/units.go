package cloudwatch

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"golang.org/x/sync/errgroup"
)

// unitsIn returns the units that a metric has datapoints in, possibly each several times. Only
// GetMetricStatistics names units.
func (sh *share) unitsIn(ctx context.Context, m metric, w window) ([]string, error) {
	if w.length() <= 0 {
		return nil, nil
	}
	if m.account != "" {
		return sh.probeUnits(ctx, m, w)
	}
	// A few long periods will do. Those of five minutes are kept for longer than two weeks.
	const periods, step = 12, 5 * time.Minute
	period := (w.length() / periods).Truncate(step) + step
	if !sh.statisticsTurns.take(ctx) {
		return nil, errUnfinished
	}
	defer sh.statisticsTurns.free()
	if err := sh.statisticsRate.Wait(ctx); err != nil {
		return nil, errUnfinished
	}
	out, err := call(ctx, sh.client, quota{operation: "GetMetricStatistics", region: m.region}, (*sdk.Client).GetMetricStatistics, &sdk.GetMetricStatisticsInput{
		Namespace: &m.namespace, MetricName: &m.name, Dimensions: m.wireDimensions(),
		StartTime: &w.start, EndTime: &w.end, Period: seconds(period), Statistics: []types.Statistic{types.StatisticSampleCount},
	})
	if err != nil {
		return nil, err
	}
	var published []string
	for _, datapoint := range out.Datapoints {
		published = append(published, trim(string(datapoint.Unit)))
	}
	return published, nil
}

// probeUnits asks for each unit in turn, since GetMetricStatistics cannot read another account.
func (sh *share) probeUnits(ctx context.Context, m metric, w window) ([]string, error) {
	m.stat, m.period = "SampleCount", time.Minute
	if w.length() > time.Hour {
		m.period = time.Hour
	}
	w = window{w.start.Truncate(m.period), w.end.Add(m.period - 1).Truncate(m.period)}
	published := make([]string, len(units))
	var all errgroup.Group
	for i, unit := range units {
		all.Go(func() error {
			m := m
			m.unit = unit
			r, err := sh.probe(ctx, m, w)
			if len(r.points) > 0 {
				published[i] = unit
			}
			return err
		})
	}
	err := all.Wait()
	return slices.DeleteFunc(published, func(unit string) bool { return unit == "" }), err
}

var unitWord = regexp.MustCompile(`[A-Za-z/]+`)

// namedUnits picks the units out of a MultipleUnits message, whose order may change.
func namedUnits(message string) string {
	named := slices.DeleteFunc(unitWord.FindAllString(message, -1), func(word string) bool { return !slices.Contains(units, word) })
	slices.Sort(named)
	return strings.Join(named, ", ")
}

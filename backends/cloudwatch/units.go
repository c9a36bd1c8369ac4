package cloudwatch

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"golang.org/x/sync/errgroup"

	"github.com/plumbline/plumbline/backends/internal/redact"
)

// otherUnits implements reader.
func (sh *share) otherUnits(ctx context.Context, o *observation) ([]string, error) {
	m, last := o.metric, o.history.last
	w := window{o.window.end.Add(-twoWeeks), o.window.end}
	if last.Time().After(w.start) {
		w.start = last.Time()
	}
	key := fmt.Sprint(m.key(), "\x00", last.End)
	others, err := sh.units.get(ctx, key, func(ctx context.Context) ([]string, error) {
		published, err := sh.unitsIn(ctx, m, w)
		return slices.DeleteFunc(published, func(unit string) bool { return unit == m.unit }), err
	})
	if err == nil && len(others) == 0 {
		// A datapoint in another unit may come at any time, so "none" is not kept.
		sh.units.outcomes.Delete(key)
	}
	return others, err
}

// unitsIn returns, in order, the units that a metric has datapoints in. Only GetMetricStatistics names them.
func (sh *share) unitsIn(ctx context.Context, m metric, w window) (published []string, _ error) {
	defer func() {
		slices.Sort(published)
		published = slices.Compact(published)
	}()
	if w.length() <= 0 {
		return nil, nil
	}
	if m.account != "" {
		return sh.probeUnits(ctx, m, w)
	}
	// A few long periods will do.
	const periods, step = 12, 5 * time.Minute
	period := keptPeriod((w.length()/periods).Truncate(step)+step, sh.client.clock.now().Sub(w.start))
	if sh.statisticsSlots.Acquire(ctx, 1) != nil {
		return nil, errUnfinished
	}
	defer sh.statisticsSlots.Release(1)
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
	for _, datapoint := range out.Datapoints {
		published = append(published, redact.Stable(string(datapoint.Unit)))
	}
	return published, nil
}

// probeUnits asks for each unit in turn, since GetMetricStatistics cannot read another account.
func (sh *share) probeUnits(ctx context.Context, m metric, w window) ([]string, error) {
	m.stat, m.period = "SampleCount", time.Minute
	if w.length() > time.Hour {
		m.period = time.Hour
	}
	w = w.widened(m.period)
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

// otherUnits asks once which units a metric has in the span, and reads it in each of the others.
func (b *bulkReader) otherUnits(ctx context.Context, o *observation) (others []string, _ error) {
	b.unitsMu.Lock()
	defer b.unitsMu.Unlock()
	if b.units[o.key()] == nil {
		b.units[o.key()] = b.findUnits(ctx, o)
	}
	found := b.units[o.key()]
	for _, unit := range slices.Sorted(maps.Keys(found.newest)) {
		m := o.metric
		m.unit = unit
		r, err := b.read(ctx, m, o.window)
		if err != nil {
			return nil, err
		}
		if found.newest[unit] = max(found.newest[unit], r.points.Newest().End); found.newest[unit] > o.history.last.End {
			others = append(others, unit)
		}
	}
	return others, found.err
}

// foreignUnits are those that a metric has in a replay's span, beside its own.
type foreignUnits struct {
	// newest has the end of the latest datapoint that was seen in each.
	newest map[string]int64
	err    error
}

func (b *bulkReader) findUnits(ctx context.Context, o *observation) *foreignUnits {
	sh, span, found := b.replay.share, b.replay.span, &foreignUnits{newest: map[string]int64{}}
	var published []string
	published, found.err = sh.unitsIn(ctx, o.metric, window{span.Start.Add(-twoWeeks), span.End})
	for _, unit := range published {
		if unit != o.unit {
			found.newest[unit] = 0
		}
	}
	if len(found.newest) > 0 {
		// The unit may have changed before the first window that is read.
		published, found.err = sh.otherUnits(ctx, o)
		for _, unit := range published {
			found.newest[unit] = o.window.end.Unix()
		}
	}
	return found
}

package cwsim

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// listedFor is how long a metric can be found after its last sample.
const listedFor = 14 * 24 * time.Hour

type statisticsInput struct {
	Namespace, MetricName, Unit    string
	Dimensions                     []dimension
	StartTime, EndTime             time.Time
	Period                         int64
	Statistics, ExtendedStatistics []string
}

type statisticsOutput struct {
	Label      string
	Datapoints []map[string]any `cbor:",omitempty"`
}

// getMetricStatistics gives a datapoint for each unit, in no order. It cannot cross accounts.
func (s *Sim) getMetricStatistics(c *call, in statisticsInput) (statisticsOutput, *refusal) {
	out := statisticsOutput{Label: in.MetricName}
	switch {
	case !validPeriod(in.Period) || !in.StartTime.Before(in.EndTime),
		(len(in.Statistics) == 0) == (len(in.ExtendedStatistics) == 0),
		slices.ContainsFunc(in.Statistics, func(name string) bool { return plainStats[name] == nil }),
		slices.ContainsFunc(in.ExtendedStatistics, func(name string) bool { return parseStat(name) == nil }):
		return out, invalid("The period, the time range or the statistics are invalid.")
	case (in.EndTime.Unix()-in.StartTime.Unix())/in.Period > 1440:
		return out, &refusal{http.StatusBadRequest, "InvalidParameterCombination", "The request exceeds the limit of 1,440 datapoints."}
	}
	r := span{roundStart(c.now, in.StartTime, in.Period), in.EndTime, c.now}
	for _, stored := range s.series[identity(in.Namespace, in.MetricName, in.Dimensions)] {
		if !stored.in(c.region, c.caller.account) || (in.Unit != "" && in.Unit != stored.Unit) || !r.kept(in.Period) {
			continue
		}
		for at, values := range buckets(r, in.Period, stored) {
			datapoint, extended := map[string]any{"Timestamp": time.Unix(at, 0), "Unit": stored.Unit}, map[string]float64{}
			for _, name := range in.Statistics {
				datapoint[name] = plainStats[name](values)
			}
			for _, name := range in.ExtendedStatistics {
				if value, ok := parseStat(name)(values); ok {
					extended[name], datapoint["ExtendedStatistics"] = value, extended
				}
			}
			out.Datapoints = append(out.Datapoints, datapoint)
		}
	}
	return out, nil
}

type listInput struct {
	Namespace, MetricName, NextToken, RecentlyActive, OwningAccount string
	Dimensions                                                      []dimension
	IncludeLinkedAccounts                                           bool
}

type listOutput struct {
	Metrics        []wireMetric `cbor:",omitempty"`
	OwningAccounts []string     `cbor:",omitempty"`
	NextToken      string       `cbor:",omitempty"`
}

// listMetrics also lists metrics that have more dimensions than the filter names.
func (s *Sim) listMetrics(c *call, in listInput) (out listOutput, _ *refusal) {
	age := listedFor
	switch {
	case len(in.Dimensions) > 10, in.OwningAccount != "" && !in.IncludeLinkedAccounts, in.RecentlyActive != "" && in.RecentlyActive != "PT3H":
		return out, invalid("The dimensions, OwningAccount or RecentlyActive are invalid.")
	case in.RecentlyActive != "":
		age = 3 * time.Hour
	}
	offset, _ := strconv.Atoi(in.NextToken)
	size, seen := cmp.Or(c.faults.PageSize, 500), map[string]bool{}
	for _, stored := range s.ordered {
		account := c.caller.account
		if in.IncludeLinkedAccounts {
			account = cmp.Or(in.OwningAccount, stored.Account)
		}
		if !c.mayRead(account) || !stored.in(c.region, account) || !in.selects(stored) {
			continue
		}
		key := account + identity(stored.Namespace, stored.Name, stored.dimensions)
		if seen[key] || !stored.activeWithin(c.now, age) {
			continue
		}
		if seen[key] = true; len(seen) <= offset {
			continue
		}
		if len(out.Metrics) == size {
			out.NextToken = strconv.Itoa(offset + size)
			break
		}
		out.Metrics = append(out.Metrics, wireMetric{stored.Namespace, stored.Name, append([]dimension{}, stored.dimensions...)})
		if in.IncludeLinkedAccounts {
			out.OwningAccounts = append(out.OwningAccounts, account)
		}
	}
	return out, nil
}

func (in listInput) selects(s *series) bool {
	return cmp.Or(in.Namespace, s.Namespace) == s.Namespace && cmp.Or(in.MetricName, s.Name) == s.Name &&
		!slices.ContainsFunc(in.Dimensions, func(d dimension) bool {
			value, ok := s.Dimensions[d.Name]
			return !ok || cmp.Or(d.Value, value) != value
		})
}

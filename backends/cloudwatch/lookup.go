package cloudwatch

import (
	"context"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/plumbline/plumbline/backends"
)

const (
	// maxListPages bounds a listing at 2,000 metrics. Past that, diagnosis asks narrower questions.
	maxListPages = 4
	// maxListFilters is how many dimensions ListMetrics takes.
	maxListFilters = 10
)

// listFilter also matches metrics with further dimensions. What is empty in it matches anything.
type listFilter struct {
	namespace, name string
	dimensions      backends.Labels
	// recent leaves out the metrics without data in the past three hours or so.
	recent bool
}

// listing has the metrics with data in the past two weeks. It is shared, so nobody changes it.
type listing struct {
	metrics   []listed
	truncated bool
}

type listed struct {
	namespace, name string
	// dimensions is in order of name.
	dimensions backends.Labels
}

// list returns the metrics that match a filter, in the region and account of where.
func (sh *share) list(ctx context.Context, where metric, filter listFilter) (listing, error) {
	key := strings.Join([]string{where.region, where.account, filter.namespace, filter.name, filter.dimensions.String(), strconv.FormatBool(filter.recent)}, "\x00")
	if sh.listSlots.Acquire(ctx, 1) != nil {
		return listing{}, errUnfinished
	}
	defer sh.listSlots.Release(1)
	return sh.listings.get(ctx, key, func(ctx context.Context) (listing, error) {
		in := &sdk.ListMetricsInput{Namespace: optional(filter.namespace), MetricName: optional(filter.name)}
		if filter.recent {
			in.RecentlyActive = types.RecentlyActivePt3h
		}
		if where.account != "" {
			in.IncludeLinkedAccounts, in.OwningAccount = new(true), &where.account
		}
		for _, d := range filter.dimensions[:min(len(filter.dimensions), maxListFilters)] {
			in.Dimensions = append(in.Dimensions, types.DimensionFilter{Name: &d.Name, Value: optional(d.Value)})
		}
		all := listing{truncated: true}
		for page := 0; all.truncated && page < maxListPages; page++ {
			if err := sh.listRate.Wait(ctx); err != nil {
				return listing{}, errUnfinished
			}
			out, err := call(ctx, sh.client, quota{operation: "ListMetrics", region: where.region}, (*sdk.Client).ListMetrics, in)
			if err != nil {
				return listing{}, err
			}
			for _, m := range out.Metrics {
				dimensions := make(backends.Labels, len(m.Dimensions))
				for i, d := range m.Dimensions {
					dimensions[i] = backends.Label{Name: aws.ToString(d.Name), Value: aws.ToString(d.Value)}
				}
				all.metrics = append(all.metrics, listed{aws.ToString(m.Namespace), aws.ToString(m.MetricName), dimensions.Sorted()})
			}
			in.NextToken, all.truncated = out.NextToken, aws.ToString(out.NextToken) != ""
		}
		return all, nil
	})
}

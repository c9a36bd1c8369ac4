package cloudwatch

import (
	"context"
	"fmt"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// Diagnose implements backends.Backend. It compares an empty input with the metrics that are listed.
func (b *backend) Diagnose(ctx context.Context, resolved backends.Query, reading backends.Reading, input int) (backends.Diagnosis, error) {
	q := resolved.(*query)
	ctx, done := b.begin(ctx)
	defer done()
	sh, sources, in := b.shareOf(q.tenant), q.inputs(), reading.Inputs[input]

	var found *backends.Diagnosis
	var err error
	switch last := in.Periods.Last.Time(); {
	case input >= len(sources):
		found, err = sh.diagnoseSearch(ctx, q, q.searchInputs()[input-len(sources)], in.Name)
	case last.IsZero():
		found, err = sh.lookalike(ctx, sources[input].metric, q.tenant)
	default:
		found = sh.diagnoseLapse(ctx, sources[input], last, reading.AsOf)
	}
	if err != nil {
		return backends.Diagnosis{}, backends.AsError(err)
	}
	found.ValidFor = 5 * time.Minute
	return *found, nil
}

// diagnoseLapse looks for a successor to a source that has stopped. Its own past shows that it is
// spelt right, so a lookup that fails or is slow does not stand in the way of its proof.
func (sh *share) diagnoseLapse(ctx context.Context, s *source, last, asOf time.Time) *backends.Diagnosis {
	// ListMetrics takes three hours, and up to 50 minutes more, to call a metric inactive.
	const inactive, timeout = 4 * time.Hour, time.Second
	// A listing shows only the present, so a replay of an earlier time makes none.
	if s.proof != nil && asOf.Sub(last) >= inactive && sh.client.clock.now().Sub(asOf) < time.Hour {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if found := sh.successor(ctx, s.metric); found != nil {
			return found
		}
	}
	found := diagnosis(backends.Lapsed, "check its publisher", "%s has had no datapoint since %s", s.metric, message.Stamp(last))
	found.Last = last
	return found
}

func (sh *share) diagnoseSearch(ctx context.Context, q *query, s selection, name string) (*backends.Diagnosis, error) {
	for _, target := range searchedMetrics(s.text) {
		target.region, target.account = q.region, q.account
		if found, err := sh.diagnoseSearched(ctx, target); found != nil || err != nil {
			return found, err
		}
	}
	return diagnosis(backends.Absent, "check its namespace, names and values, which are case-sensitive, and the publisher",
		"%s found no datapoint within maxAge (%s)", name, backends.Duration(q.maxAge)), nil
}

func diagnosis(cause backends.Cause, fix, seen string, args ...any) *backends.Diagnosis {
	return &backends.Diagnosis{Cause: cause, Seen: fmt.Sprintf(seen, args...), Fix: fix}
}

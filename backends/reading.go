package backends

import "time"

// Limits on one reply. Past either, a fetch fails with BadQuery.
const (
	MaxSeries        = 20_000
	MaxResponseBytes = 32 << 20
)

// MaxQueries is how many distinct queries the adapter keeps track of. It bounds each table that has a row for one.
const MaxQueries = 32_000

// Reading holds the facts that one fetch gathered. It is shared, so nobody changes it.
//
// All its times are on the backend's clock. A sample's age at the fetch is AsOf minus its time and
// Delay, so the adapter's own clock may be wrong without harm.
type Reading struct {
	// Sent is the query as sent, with its probes and guards.
	Sent string
	// AsOf is the backend's present.
	AsOf time.Time
	// Delay is how long samples take to arrive, which does not count as age.
	Delay  time.Duration
	Series []Series
	// Periods is set by a backend that aggregates by period. It then takes the place of Shape and ZeroIf,
	// and Series has only the newest datapoints, for people.
	Periods *Periods

	// Inputs are the selections of data in the query and its checks. Shape says how they make Series.
	Inputs []Input
	Shape  Node
	// ZeroIf and ValidIf are nil unless the metric has them.
	ZeroIf, ValidIf *Check

	// Partial is what the backend said if it marked its own reply as lacking data.
	Partial string
	// Gives names the type of a result that holds no numbers, such as "range vector".
	Gives string
	// Diagnosis is that of the query as a whole, if the adapter asked for one or the fetch showed a mistake.
	Diagnosis *Diagnosis
	// Warnings are advice that leaves the value valid.
	Warnings []string

	// Audited is true if this fetch filled in each input's Audit.
	Audited bool
	// EarlierAudit is set by the adapter if it copied each Audit from an earlier reading.
	EarlierAudit *EarlierAudit
}

// EarlierAudit is when a query was last audited, and what it gave then.
type EarlierAudit struct {
	AsOf   time.Time
	Series []Series
}

// Series is one number of a reply.
type Series struct {
	Labels Labels
	// Value is as the backend gave it: NaN, infinite and negative included.
	Value float64
	// Histogram is true if the sample was no number at all.
	Histogram bool
	// Time is that of the sample behind Value. It is set only under a [Dated] shape.
	Time time.Time
}

// Check is the result of a zeroIf or a validIf.
type Check struct {
	// Text is the check as resolved, for people.
	Text string
	// Always is true for "zeroIf: always", which reads nothing.
	Always bool
	// Returned is true if the check gave any series.
	Returned bool
	// Objects are the ones that those series name. It is nil if they name none, and so speak for all.
	Objects map[string]bool
	Shape   Node
}

package backends

import "time"

// Input is one selection of data: a PromQL selector, or a CloudWatch metric.
type Input struct {
	// Name is the selection as resolved, short enough for a message.
	Name string
	Role Role
	// Function takes the input's samples over Range. Both are zero if only the newest is read.
	Function string
	Range    time.Duration
	// Ranged is true if a series goes on counting after its last sample, as under any range or subquery.
	Ranged bool
	// Pinned is true if the query reads it at a fixed time, so that it has no age.
	Pinned bool
	// Within lists the inputs of the value that select all that this one does, and more.
	Within []int

	// Samples are by object. Series that name no object are under "".
	Samples map[string]Samples
	// PerObject is false if the series under "" speak for every object.
	PerObject bool

	// Periods takes the place of Samples in a reading that has Periods.
	Periods *InputPeriods

	// Rule is the shape of the recording rule that writes the input, if an audit found one.
	Rule *Node
	// Diagnosis is for an input that is empty. The adapter asks for it, unless the fetch has shown it.
	Diagnosis *Diagnosis
}

// For returns the samples that bear on an object's value.
func (in Input) For(object string) Samples {
	if !in.PerObject {
		object = ""
	}
	return in.Samples[object]
}

// Role says which expression an input belongs to.
type Role int

// The roles.
const (
	// InValue is in the metric's query.
	InValue Role = iota
	// InCheck is in its zeroIf or validIf.
	InCheck
	// InRule is in the recording rule behind another input.
	InRule
)

// Samples describes an input's series. Its times are moved by the input's offset, as if it had none.
type Samples struct {
	// Newest is the latest sample of the series that no stale marker has ended.
	Newest time.Time
	// Live counts those series that have a sample within maxAge, and Old the ones that are still
	// selected without one. Old series are left out of the value, unless the input is Ranged.
	Live, Old int
	Audit
}

// Audit says what may be missing from an input. A load is the sum of a gauge's values, or of a
// counter's latest slopes.
type Audit struct {
	// Pushed is when the series were last pushed to a gateway that repeats them, if they come from one.
	Pushed time.Time
	// Ended is the latest sample within maxAge of an input whose series have all ended.
	Ended time.Time
	// InRange counts the series that a Ranged input still reads, where none is live.
	InRange int
	// JustEnded counts the gauges that a stale marker ended within maxAge, at a value other than 0.
	JustEnded int
	// Appeared counts the counters that began within the range at a value above 0, which no rate shows.
	Appeared int
	// FirstScrape is true if none of the input's targets has been scraped twice yet.
	FirstScrape bool
	// Exported is true if live series name the object under the label's exported_ form.
	Exported bool

	// Load is that of the live series. It is measured only if something is missing.
	Load float64
	// LoadAtFailure is that of all series just before the last target went down, or 0 if it is not known.
	LoadAtFailure float64
	// Targets counts the scrape targets that feed the input now, and Down lists those that failed to.
	Targets int
	Down    []Target
	Silent  Silence
	// Fill is nil unless the input's function needs several samples of each series.
	Fill *Fill
	// Outage is nil unless the query smooths a sum over a range in which targets were down.
	Outage *Outage
}

// Outage compares what an input's targets reported with what they failed to, over the Range of a Function
// such as avg_over_time.
type Outage struct {
	Function string
	Range    time.Duration
	// Up and Down count targets, and the loads are theirs. Each is added up over the range, so only their ratios matter.
	Up, Down       float64
	Load, LostLoad float64
}

// Target is a scrape target that is down, or whose exporter says that its own source is.
type Target struct {
	Name string
	// Signal is the metric that is 0, such as "up".
	Signal string
	// Load is what it last reported.
	Load float64
	// Silent counts its series that are in Audit.Silent too, since its failure left them no stale marker.
	Silent int
}

// Silence describes the series that stopped in the past 15 minutes with no stale marker.
type Silence struct {
	// Series counts them, and Replaced how many of those have a successor.
	Series, Replaced int
	// Lost is how many series' worth of them the value lacks. It is below Series while a range still
	// holds their earlier samples.
	Lost float64
	// Reporting counts the series that go on.
	Reporting int
	// Load is what they last reported.
	Load float64
	// Gauges counts the gauges that stopped so within the past hour, at a value other than 0. It is
	// measured only where their absence could be taken for 0.
	Gauges int
}

// Fill describes how much of an input's range its samples cover.
type Fill struct {
	// Usable counts the series with enough samples to give the function a value. Thin counts the live
	// ones that have too few although they are not new, and ThinLoad is what they last reported.
	Usable, Thin int
	ThinLoad     float64

	// Accumulates is true if the function's value grows with the part of the range that has samples,
	// as that of rate() does. The fields below are measured only then.
	Accumulates bool
	// Started is true if any series was being sampled when the range began.
	Started bool
	// Held counts the samples in the range, those of ended series too. Expected is how many the live
	// series would hold without a gap. Full counts the live series that do, and Short the others.
	Held, Expected, Full, Short int
	// Slopes is nil unless the function is a rate, and the range has not Started or a series is Short.
	Slopes *Slopes
	// Uneven is the share of the range that healthy series may lack, since their samples come unevenly.
	Uneven float64
}

// Slopes compares a rate over a whole range with the slopes of the samples that are there, per second.
type Slopes struct {
	// OverRange is the rate as the query sees it.
	OverRange float64
	// Latest is the sum of the live series' latest slopes, and Fitted that of lines fitted to them.
	Latest, Fitted float64
	// OfShort is by how much the latest slopes of the Short series exceed their rates.
	OfShort float64
}

package verdict

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// maxNamed is how many targets a message names.
const maxNamed = 3

// maxUneven is the most that uneven samples may excuse, however short the range.
const maxUneven = 0.2

// coverageDoubts lists the ways in which a live input has less than minCoverage of its load.
func (c Case) coverageDoubts(in backends.Input, s backends.Samples) []Doubt {
	const reason = backends.PartialResult
	reporting, usable, filled := reportingShare(s), 1.0, 1.0
	if fill := s.Fill; fill != nil && fill.Thin > 0 {
		usable = share(float64(fill.Usable), float64(fill.Thin), s.Load, fill.ThinLoad)
	}
	if fill := s.Fill; fill != nil && fill.Accumulates {
		filled = c.filled(*fill) + min(fill.Uneven, maxUneven)
	}
	// Gaps that each pass may be too much together. The doubt then names the targets, or else the silent series.
	up, sampled := upShare(s), min(usable, filled, 1)
	switch {
	case c.tooLittle(min(reporting, sampled)):
	case len(s.Down) > 0:
		up *= shareOfUpTargets(s, sampled)
	default:
		reporting = shareOfUpTargets(s, sampled)
	}

	doubts := c.firstScrape(in, s, reason)
	if c.tooLittle(up) {
		doubts = append(doubts, targetsDown(in, s, reason))
	} else if o := s.Outage; o != nil && o.Down > 0 && c.tooLittle(share(o.Up, o.Down, o.Load, o.LostLoad)) {
		doubts = append(doubts, newDoubt(RangeNotFilled, reason, "this passes once the outage has left the range",
			"targets of %s were down during the range of %s under %s()", in.Name, backends.Duration(o.Range), o.Function))
	}
	if missing := s.Silent.Series - s.Silent.Replaced; c.tooLittle(reporting) {
		doubts = append(doubts, newDoubt(SeriesSilent, reason,
			"check their exporters and any remote write; if they are gone for good, this passes in 15 minutes",
			"%d of %d series of %s have stopped with no stale marker", missing, s.Silent.Reporting+missing, in.Name))
	}
	if c.tooLittle(usable) {
		doubts = append(doubts, tooFewSamples(in, reason))
	} else if c.tooLittle(filled) {
		doubts = append(doubts, notFilled(in))
	}
	for i := range doubts {
		doubts[i].input = in.Name
	}
	return doubts
}

// shareOfUpTargets is how much is there of the load of the targets that are not down, given the share of
// their samples that the reporting series have.
func shareOfUpTargets(s backends.Samples, sampled float64) float64 {
	for _, target := range s.Down {
		if silent := &s.Silent; target.Silent > 0 && silent.Series > 0 {
			rest := max(silent.Series-target.Silent, 0)
			silent.Series, silent.Lost, silent.Load = rest, silent.Lost*float64(rest)/float64(silent.Series), max(silent.Load-target.Load, 0)
		}
	}
	if s.Silent.Reporting == 0 {
		return min(reportingShare(s), sampled) // Where all series are overdue, both count the same missing samples.
	}
	return reportingShare(s) * sampled
}

// firstScrape doubts an input until a whole round of scrapes is in, as after a restart without storage.
func (c Case) firstScrape(in backends.Input, s backends.Samples, reason backends.Reason) []Doubt {
	if !s.FirstScrape || c.Definition.MinCoverage == 0 {
		return nil
	}
	return []Doubt{newDoubt(FirstScrape, reason, "this passes after one scrape interval",
		"the scraping of %s has only just begun, so some of its targets may be yet to come", in.Name)}
}

func (c Case) tooLittle(coverage float64) bool {
	const rounding = 1e-9 // Nine of ten is 0.9.
	return coverage < c.Definition.MinCoverage-rounding
}

// share is the part of the whole that is present, by count or by load, whichever is less. Loads that
// are NaN or infinite leave it to the count.
func share(present, missing, presentLoad, missingLoad float64) float64 {
	byCount := present / (present + missing)
	if byLoad := presentLoad / (presentLoad + missingLoad); presentLoad >= 0 && missingLoad > 0 && byLoad < byCount {
		return byLoad
	}
	return byCount
}

// keptSinceFailure is the share of their load that the live targets have kept since the others went down.
func keptSinceFailure(s backends.Samples) float64 {
	before := s.LoadAtFailure
	for _, target := range s.Down {
		before -= target.Load
	}
	if s.Load <= 0 || before <= s.Load {
		return 1
	}
	return s.Load / before
}

// reportingShare is the coverage that is left once series have gone silent.
func reportingShare(s backends.Samples) float64 {
	silent := s.Silent
	missing := float64(silent.Series - silent.Replaced)
	if missing <= 0 {
		return 1
	}
	// Of each missing series, the value lacks one part and may still hold the other.
	load, lost := silent.Load*missing/float64(silent.Series), silent.Lost/float64(silent.Series)
	return share(float64(silent.Reporting)+missing*(1-lost), missing*lost, s.Load+load*(1-lost), load*lost)
}

// upShare is the coverage that is left by the targets that are down. Each weighs what it last reported, or
// like the others if that is more. Its load is taken to have fallen as theirs has, or one ordinary target
// would hold a workload whose load falls.
func upShare(s backends.Samples) float64 {
	if len(s.Down) == 0 {
		return 1
	}
	missingLoad, kept := 0.0, keptSinceFailure(s)
	for _, target := range s.Down {
		missingLoad += max(kept*target.Load, s.Load/float64(max(s.Targets, 1)))
	}
	return share(float64(s.Targets), float64(len(s.Down)), s.Load, missingLoad)
}

func targetsDown(in backends.Input, s backends.Samples, reason backends.Reason) Doubt {
	names := make([]string, len(s.Down))
	for i, target := range s.Down {
		names[i] = message.Clip(target.Name, 60)
		if target.Signal != "up" {
			names[i] += " with " + message.Clip(target.Signal, 40) + " == 0"
		}
	}
	slices.Sort(names)
	if more := len(names) - maxNamed; more > 0 {
		names = append(names[:maxNamed], fmt.Sprintf("%d more", more))
	}
	return newDoubt(TargetsDown, reason, "bring them back, or take them out of service discovery if they are gone for good",
		"%d of %d targets of %s are down (%s)", len(s.Down), len(s.Down)+s.Targets, in.Name, strings.Join(names, ", "))
}

// filled estimates how much of its true value a function over a range shows.
//
// Counting samples cannot tell a gap from a new series, whose load others carried before it. So a rate
// is instead compared with the slopes of its samples, where they have any.
func (c Case) filled(fill backends.Fill) float64 {
	if fill.Expected == 0 {
		return 1
	}
	// A range that is no multiple of the scrape interval holds one sample more of some series.
	byCount := float64(fill.Held+fill.Short) / float64(fill.Expected)
	if !fill.Started {
		byCount = 0
	}
	slopes := fill.Slopes
	if slopes == nil || max(slopes.Latest, slopes.Fitted) <= 0 || !areFinite(slopes.OverRange, slopes.Latest, slopes.Fitted, slopes.OfShort) {
		return byCount
	}
	missing := slopes.Latest - slopes.OverRange
	switch {
	case !fill.Started || fill.Full == 0:
		// With no series to cover the gap, a lull in the latest samples must not hide it.
		missing = max(slopes.Latest, slopes.Fitted) - slopes.OverRange
		if fill.Started && fill.Held >= fill.Expected {
			missing = min(missing, slopes.Latest-slopes.OverRange)
		}
	case !c.tooLittle(float64(fill.Held) / float64(fill.Expected)):
		// A burst in the series that are whole is no gap.
		missing = min(missing, slopes.OfShort)
	}
	if missing <= 0 {
		return 1
	}
	return slopes.OverRange / (slopes.OverRange + missing)
}

func areFinite(numbers ...float64) bool {
	return !slices.ContainsFunc(numbers, func(n float64) bool { return math.IsNaN(n) || math.IsInf(n, 0) })
}

func notFilled(in backends.Input) Doubt {
	return newDoubt(RangeNotFilled, backends.PartialResult, "this passes once the range has filled; if it lasts, check the scraping and any remote write",
		"the samples of %s cover only part of the range of %s under %s()", in.Name, backends.Duration(in.Range), in.Function)
}

func tooFewSamples(in backends.Input, reason backends.Reason) Doubt {
	return newDoubt(RangeNotFilled, reason, "widen the range to at least four scrape intervals, or wait if the series is new",
		"%s has series with too few samples in the range of %s for %s()", in.Name, backends.Duration(in.Range), in.Function)
}

package prometheus

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"time"

	"github.com/prometheus/prometheus/promql/parser"
)

// sampleCounts says how many samples the series have in a source's range, and how many they should have.
type sampleCounts struct {
	// held counts each group's series by their samples. It includes the series that have ended.
	held map[group]map[int]int
	// most has the most samples that a series of each job has in this range, and in each of the two before.
	most [3]map[string]int
	// slower has the scrape interval of the groups that are scraped less often than others of their job.
	slower map[group]time.Duration
	// atStart is the age of each object's newest sample, a tenth of the way into the range.
	atStart map[string]time.Duration
	// started counts each object's series that were being sampled then. It is asked only of uneven series.
	started map[string]int
}

// usualCounts says that three ranges in a row, and each that was audited since, were equally full.
type usualCounts struct {
	// summary is that of their sampleCounts, and seen is the last of those audits, in Unix seconds.
	summary uint64
	seen    int64
}

// auditsInARow is how far apart two audits may be, however short the range, for one to rely on the other.
const auditsInARow = 90 * time.Second

var summarySeed = maphash.MakeSeed()

// summary is equal for two ranges if the fullest series of each job is as full in both.
func (c sampleCounts) summary() uint64 { return maphash.String(summarySeed, fmt.Sprint(c.most[0])) }

// auditTime is known before the server has answered, unlike the time of evaluation.
func (f *fetch) auditTime() time.Time {
	if f.inPast {
		return f.at
	}
	return f.began
}

// ofJob is the most samples that a series of a job has in any of the ranges.
func (c sampleCounts) ofJob(job string) int {
	return max(c.most[0][job], c.most[1][job], c.most[2][job])
}

// fullest is the most samples that a series of a group has in the range.
func (c sampleCounts) fullest(key group) (most int) {
	for samples := range c.held[key] {
		most = max(most, samples)
	}
	return most
}

// expected is how many samples a series of a group has in a range without a gap.
func (s *source) expected(key group) int {
	if interval := s.counts.slower[key]; interval > 0 {
		const jitter = 0.05
		return int(math.Ceil(float64(s.span)/float64(interval) - jitter))
	}
	return s.counts.ofJob(key.job)
}

// longestInterval is about that of the series which are scraped least often.
func (s *source) longestInterval() (longest time.Duration) {
	for _, byJob := range s.counts.most {
		for job := range byJob {
			longest = max(longest, s.span/time.Duration(max(s.counts.ofJob(job), 1)))
		}
	}
	for _, interval := range s.counts.slower {
		longest = max(longest, interval)
	}
	return cmp.Or(longest, s.span)
}

// start selects the source a tenth of the way into its range.
func (s *source) start() *parser.VectorSelector {
	return s.selector(s.lag + (s.span * 9 / 10).Truncate(time.Millisecond))
}

// startedWithin is the greatest age at the start at which a series counts as being sampled.
func (s *source) startedWithin() time.Duration { return s.longestInterval()*3/2 + s.unevenness() }

func (s *source) startedSeries() parser.Expr {
	start := s.start()
	return s.sampledSince(start, start.OriginalOffset-s.offset+s.startedWithin())
}

func (f *fetch) askSampleCounts(s *source) {
	if !s.countsSamples() {
		return
	}
	c := sampleCounts{held: map[group]map[int]int{}, most: [3]map[string]int{{}, {}, {}}, atStart: map[string]time.Duration{}}
	s.counts = c
	f.askByValue(s, call("count_over_time", s.samples()), []string{jobLabel, instanceLabel}, func(r row, samples float64, series int) {
		key := f.groupOf(s, r)
		if c.held[key] == nil {
			c.held[key] = map[int]int{}
		}
		c.held[key][int(samples)] += series
		c.most[0][key.job] = max(c.most[0][key.job], int(samples))
	})
	// A range that no audit has seen may have been fuller than the usual ones.
	if f.auditTime().Sub(time.Unix(s.usualCounts.seen, 0)) > max(s.span, auditsInARow) {
		s.usualCounts = usualCounts{}
		f.askEarlierCounts(s)
	}
	if start := s.start(); s.accumulates() {
		f.ask(chain(parser.SUB, call("time"), f.grouped(parser.MAX, s, f.sampleTimes(start))), func(r row) {
			c.atStart[f.groupOf(s, r).object] = fromSeconds(r.value) - start.OriginalOffset
		})
	}
}

// askEarlierCounts reveals a gap that all series share. It reads two ranges, since the gap may cut into one.
func (f *fetch) askEarlierCounts(s *source) {
	for i := 1; i < len(s.counts.most); i++ {
		counts := call("count_over_time", over(s.selector(s.lag+time.Duration(i)*s.span), s.span))
		f.ask(aggregate(parser.MAX, counts, jobLabel), func(r row) { s.counts.most[i][targetOf(r).job] = int(r.value) })
	}
}

// askIfCountsAreUnusual asks about the earlier ranges after all, unless this one is as full as three in a
// row have been.
func (f *fetch) askIfCountsAreUnusual(s *source) {
	if s.usualCounts.seen != 0 && s.usualCounts.summary != s.counts.summary() {
		s.usualCounts = usualCounts{}
		f.askEarlierCounts(s)
	}
}

func (f *fetch) rememberCounts(s *source) {
	most := s.counts.most
	if s.usualCounts.seen != 0 || (len(most[0]) > 0 && maps.Equal(most[0], most[1]) && maps.Equal(most[0], most[2])) {
		s.usualCounts = usualCounts{s.counts.summary(), f.auditTime().Unix()}
	}
}

// askSlowerTargets measures the scrape interval of the groups that have too few samples for their job. It
// is the shortest time from a sample to the next, within two ranges. No gap makes that longer, and a failed
// scrape leaves a stale marker, across which no time is measured.
func (f *fetch) askSlowerTargets(s *source) {
	if !s.accumulates() || s.unevenness() > 0 {
		return
	}
	var instances []string
	step := s.span
	for key, g := range s.groups {
		held, expected := s.counts.fullest(key), s.expected(key)
		// A range that is no multiple of the interval holds one sample less of some series.
		if held > 0 && (held < expected-1 || (held < expected && g.count(f.pause(s, key), anyAge) > 0)) {
			instances, step = append(instances, key.instance), min(step, s.span/time.Duration(expected))
		}
	}
	if len(instances) == 0 {
		return
	}
	step, few := max(step.Truncate(time.Millisecond), time.Millisecond), oneOf(instanceLabel, instances)
	sinceLast := chain(parser.SUB, f.sampleTimes(s.selector(s.lag, few...)), f.sampleTimes(s.selector(s.lag+step, few...)))
	shortest := call("min_over_time", subquery(chain(parser.GTR, sinceLast, number(0)), 2*s.span, sparseStep(2*s.span, step)))
	s.counts.slower = map[group]time.Duration{}
	f.ask(f.grouped(parser.MIN, s, shortest, jobLabel, instanceLabel), func(r row) {
		key, interval := f.groupOf(s, r), fromSeconds(r.value)
		if interval <= s.span && interval > withSlack(s.span/time.Duration(max(s.counts.ofJob(key.job), 1))) {
			s.counts.slower[key] = interval
		}
	})
}

// sparseStep widens the step of a subquery over a long window, which would otherwise hold more samples
// than servers allow. The wider step shares no factor with the usual scrape intervals, so it still meets
// each of them at every phase.
func sparseStep(window, step time.Duration) time.Duration {
	const mostSteps = 240
	if window/step <= mostSteps {
		return step
	}
	return (window / mostSteps).Truncate(30*time.Second) + 37*time.Second
}

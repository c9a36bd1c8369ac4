package scenario

import (
	"strings"
	"time"

	"github.com/plumbline/plumbline/test/promtest"
)

// signalled is a metric of a target that is 0 from one age to another, and 1 before and after.
func signalled(name, instance string, from, to time.Duration) []Series {
	name += `{job="§j",instance="` + instance + `"}`
	return []Series{
		{Name: name, Start: 1, Span: promtest.Span{From: 20 * minute, To: from + promtest.Interval}},
		{Name: name, Span: promtest.Span{From: from, To: to + promtest.Interval}},
		{Name: name, Start: 1, Span: promtest.Span{From: to}},
	}
}

// recovered is a target whose scrapes failed from one age to another.
func recovered(instance string, s Series, from, to time.Duration) []Series {
	return append(signalled("up", instance, from, to), scraped(instance, s.paused(from, to, true))[0])
}

// Recovered is a gauge of two targets, one of which was down for half of the past ten minutes.
func Recovered(name string) []Series {
	s := gauge(name, 5).since(20 * minute)
	return append(recovered("a", s, 8*minute, 3*minute), scraped("b", s)...)
}

func outageCases() []Case {
	x, r := gauge(`§x`, 100).since(20*minute), counter(`§r_total`, 100).since(20*minute)
	const mean, from, to = `avg_over_time(sum(§x)[10m:15s])`, 8 * minute, 3 * minute
	some := func(n, down int, s Series, from, to time.Duration) []Series {
		return targets(n, func(i int, instance string) []Series {
			if i < down {
				return recovered(instance, s, from, to)
			}
			return scraped(instance, s)
		})
	}
	half := some(4, 2, x, from, to)
	oneHeavy := append(some(19, 0, x, 0, 0), recovered("heavy", gauge(`§x`, 5000).since(20*minute), from, to)...)
	lostSource := targets(4, func(i int, instance string) []Series {
		if i < 2 {
			return append(scraped(instance, x.paused(from, to, true)), signalled("§up", instance, from, to)...)
		}
		return scraped(instance, x)
	})
	// Each old pod fails a scrape as it ends, and each new one fails for three minutes before it has begun.
	rollout := targets(4, func(_ int, instance string) []Series {
		old, next := failing("old-"+instance, x, 5*minute), scraped(instance, x.since(5*minute-promtest.Interval))
		old[1].Span.To, old[1].Marked = 5*minute-promtest.Interval, true
		return append(append(old, Series{Name: next[1].Name, Span: promtest.Span{From: 8 * minute, To: 5 * minute}}), next...)
	})
	pods := func(data []Series) []Series {
		for i, s := range data {
			_, instance, _ := strings.Cut(s.Name, `instance=`)
			data[i].Name = strings.TrimSuffix(s.Name, "}") + ",pod=" + instance
		}
		return data
	}
	return []Case{
		{Name: "an average of a sum still holds an outage that has ended", Data: half, Query: mean, Want: "PartialResult", Says: "were down during"},
		{Name: "so does one of a rate", Data: some(4, 2, r, from, to), Query: `avg_over_time(sum(rate(§r_total[1m]))[10m:15s])`, Want: "PartialResult"},
		{Name: "and a total over time", Data: half, Query: `sum(sum_over_time(§x[10m:15s]))`, Want: "PartialResult"},
		{Name: "a target that was down weighs what it reported", Data: oneHeavy, Query: mean, Want: "PartialResult"},
		{Name: "an exporter that had lost its source was down", Data: lostSource, Query: mean, Want: "PartialResult"},
		{Name: "a minimum holds even a short outage", Data: some(4, 2, x, 4*minute, to), Query: `min_over_time(sum(§x)[10m:15s])`, Want: "PartialResult"},
		{Name: "an outage of all targets lowers a sum with a default", Data: some(1, 1, x, from, to), Query: `avg_over_time((sum(§x) or vector(0))[10m:15s])`, Want: "PartialResult"},
		{Name: "but no other, since an average leaves it out", Data: some(1, 1, x, from, to), Query: mean, Want: "100"},
		{Name: "nor does a pod's outage lower its own average", Data: pods(some(2, 1, x, from, to)), Query: `avg_over_time(sum by (pod) (§x)[10m:15s])`,
			Pods: []string{"t0", "t1"}, Want: "t0=100 t1=100"},
		{Name: "or a sum of averages", Data: half, Query: `sum(avg_over_time(§x[10m]))`, Want: "400"},
		{Name: "or a maximum", Data: half, Query: `max_over_time(sum(§x)[10m:15s])`, Want: "400"},
		{Name: "an outage that has left the range is over", Data: some(4, 2, x, 16*minute, 12*minute), Query: mean, Want: "400"},
		{Name: "one within minCoverage passes", Data: some(20, 1, x, from, to), Query: `round(` + mean + `, 200)`, Want: "2000"},
		{Name: "a rollout is no outage", Data: rollout, Query: `round(` + mean + `, 100)`, Want: "400"},
	}
}

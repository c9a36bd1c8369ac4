package scenario

import (
	"fmt"
	"time"

	"github.com/plumbline/plumbline/test/promtest"
)

func rangeCases() []Case {
	four := func(series func(i int, s Series) Series) []Series {
		return each(4, func(i int, labels string) Series { return series(i, counter(`§r_total`+labels, 250)) })
	}
	all := func(change func(Series) Series) []Series {
		return four(func(_ int, s Series) Series { return change(s) })
	}
	half := func(change func(Series) Series) []Series {
		return four(func(i int, s Series) Series { return []Series{change(s), s}[i/2] })
	}
	inTurn := func(interval time.Duration) []Series {
		return four(func(i int, s Series) Series { return s.every(interval, interval*time.Duration(i)/4+2*second) })
	}
	// mixed is a job with one target that is scraped every 15 s, and three more that are scraped each minute.
	mixed := func(s Series, slow func(Series) Series) []Series {
		return targets(4, func(i int, instance string) []Series {
			if i == 0 {
				return scraped(instance, s)
			}
			return scraped(instance, slow(s.every(minute, []time.Duration{3, 12, 55}[i-1]*second)))
		})
	}
	same := func(s Series) Series { return s }
	const rate = `sum(rate(§r_total[5m]))`
	ab := []string{"a", "b"}
	return []Case{
		{Name: "a late counter is read as of its newest sample", Data: data(counter(`§r_total`, 50).stopped(90 * second)),
			Query: `sum(rate(§r_total[2m]))`, Want: "50", Age: 90 * second},
		{Name: "even if its range is empty by now", Data: all(func(s Series) Series { return s.stopped(100 * second) }),
			Query: `sum(increase(§r_total[1m]))`, Want: "6e+04", Age: 100 * second},
		{Name: "a lag that makes only some targets overdue is no gap", Data: four(func(i int, s Series) Series { return s.every(minute, time.Duration(32+15*i)*second) }),
			Query: `sum(rate(§r_total[2m]))`, Want: "1000"},
		{Name: "a gap that cuts into the range before is one too",
			Data:  all(func(s Series) Series { s.Span.Every = 30 * second; return s.paused(166*second, 46*second, false) }),
			Query: `sum(rate(§r_total[2m]))`, Want: "PartialResult", OnVictoriaMetrics: "1000"},
		{Name: "a subquery's range must be filled too", Data: all(func(s Series) Series { return s.since(75 * second) }),
			Query: `sum(rate(§r_total[5m:15s]))`, Want: "PartialResult"},
		{Name: "as it is by a healthy counter", Data: all(func(s Series) Series { return s }), Query: `sum(rate(§r_total[5m:15s]))`, Want: "1000"},
		{Name: "a scrape a minute fills a range of two", Data: inTurn(minute), Query: `sum(rate(§r_total[2m]))`, Want: "1000"},
		{Name: "so does one that does not divide it", Data: inTurn(45 * second), Query: `sum(rate(§r_total[2m]))`, Want: "1000"},
		{Name: "the targets of a job may have different scrape intervals", Data: mixed(counter(`§r_total`, 250), same), Query: `sum(rate(§r_total[2m]))`, Want: "1000"},
		{Name: "also where their counters are idle", Data: mixed(gauge(`§r_total`, 7), same), Query: rate, Want: "0"},
		{Name: "and where their samples are added up", Data: mixed(gauge(`§x`, 1), same), Query: `sum(sum_over_time(§x[5m]))`, Want: "35"},
		{Name: "and where each is judged by itself",
			Data:  append(scraped("a", counter(`§r_total{pod="a"}`, 50)), scraped("b", counter(`§r_total{pod="b"}`, 50).every(minute, 50*second))...),
			Query: `sum by (pod) (rate(§r_total[2m]))`, Pods: ab, Want: "a=50 b=50"},
		{Name: "a slower target that falls silent is missed all the same",
			Data: mixed(counter(`§r_total`, 250), func(s Series) Series { return s.every(minute, 110*second) }), Query: rate, Want: "PartialResult"},
		{Name: "and so is its gap", Data: mixed(gauge(`§x`, 1), func(s Series) Series { return s.since(15*minute).paused(6*minute, 2*minute, false) }),
			Query: `sum(sum_over_time(§x[5m]))`, Want: "PartialResult"},
		{Name: "a target that fails every other scrape is not a slower one",
			Data: mixed(gauge(`§x`, 1), func(s Series) Series {
				s.Span = promtest.Span{}
				for back := time.Duration(0); back < 15*minute; back += 30 * second {
					s = s.paused(back+promtest.Interval, back, true)
				}
				return s
			}), Query: `sum(sum_over_time(§x[5m]))`, Want: "PartialResult"},
		{Name: "a range that holds two samples of only some series says so", Data: inTurn(45 * second), Query: `sum(rate(§r_total[1m]))`,
			Want: "PartialResult", OnVictoriaMetrics: "1000", Says: "too few samples in the range of 1m"},
		{Name: "an idle counter on such a scrape is a real 0",
			Data: each(4, func(i int, labels string) Series {
				return gauge(`§r_total`+labels, 7).every(45*second, time.Duration(i)*11*second+2*second)
			}),
			Query: `sum(rate(§r_total[2m]))`, Want: "0"},
		{Name: "series that are back after a gap leave their range unfilled", Data: half(func(s Series) Series { return s.paused(10*minute, 75*second, true) }),
			Query: rate, Want: "PartialResult", OnVictoriaMetrics: "1000", Says: "cover only part of the range of 5m"},
		{Name: "so does the one of many with half the load",
			Data: append(each(19, func(_ int, labels string) Series { return counter(`§r_total`+labels, 10) }),
				counter(`§r_total`, 190).paused(10*minute, 75*second, true)), Query: rate, Want: "PartialResult", OnVictoriaMetrics: "380"},
		{Name: "a server that has lost its storage covers a part of the range", Data: all(func(s Series) Series { return s.since(75 * second) }),
			Query: `sum(increase(§r_total[5m]))`, Want: "PartialResult"},
		{Name: "and so does one that was away when it began", Data: all(func(s Series) Series { return s.paused(7*minute, 2*minute, false) }),
			Query: `sum(sum_over_time(§r_total[5m]))`, Want: "PartialResult"},
		{Name: "a gap in the middle of a counter's range loses nothing", Data: all(func(s Series) Series { return s.paused(4*minute, 2*minute, false) }),
			Query: rate, Want: "1000"},
		{Name: "but it does under sum_over_time", Data: data(gauge(`§x`, 1).paused(4*minute, 2*minute, false)), Query: `sum_over_time(§x[5m])`, Want: "PartialResult"},
		{Name: "an average needs no full range", Data: data(gauge(`§x`, 5).since(75 * second)), Query: `avg_over_time(§x[10m])`, Want: "5"},
		{Name: "a rollout fills the range with old and new pods",
			Data: append(all(func(s Series) Series { return s.ended(150 * second) }),
				each(4, func(i int, _ string) Series {
					return counter(fmt.Sprintf(`§r_total{new="%d"}`, i), 250).since(150 * second)
				})...),
			Query: `round(sum(increase(§r_total[5m])) / 300, 250)`, Want: "1000"},
		{Name: "a rare status code that has just appeared is no gap", Data: append(all(func(s Series) Series { return s }), counter(`§r_total{code="503"}`, 1).since(75*second)),
			Query: `round(` + rate + `, 10)`, Want: "1000"},
		{Name: "a counter that has just appeared at 40 is no exact 0", Data: data(gauge(`§r_total`, 40).since(75*second), gauge(`§up`, 1)),
			Query: `sum(increase(§r_total[2m])) * 0`, ZeroIf: `§up == 1`, Want: "PartialResult"},
		{Name: "nor beside many that are idle", Data: append(each(20, func(_ int, labels string) Series { return gauge(`§r_total`+labels, 7) }), gauge(`§r_total`, 40).since(75*second)),
			Query: `sum(rate(§r_total[2m]))`, Want: "PartialResult"},
		{Name: "but one that appeared at 0 is", Data: append(each(20, func(_ int, labels string) Series { return gauge(`§r_total`+labels, 7) }), gauge(`§r_total`, 0).since(75*second)),
			Query: `sum(rate(§r_total[2m]))`, Want: "0"},
		{Name: "a new pod is left out", Data: data(counter(`§r_total{pod="a"}`, 50), counter(`§r_total{pod="b"}`, 50).since(75*second)),
			Query: `sum by (pod) (increase(§r_total[5m])) / 300`, Pods: ab, Replicas: 2, Want: "a=50 b=PartialResult"},
		{Name: "unless the mean is above the target even so", Data: data(counter(`§r_total{pod="a"}`, 500), counter(`§r_total{pod="b"}`, 500).since(75*second)),
			Query: `ceil(sum by (pod) (increase(§r_total[5m])) / 300 / 251) * 250`, Pods: ab, Replicas: 2, Want: "a=500 b=>=250"},
	}
}

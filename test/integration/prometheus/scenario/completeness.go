package scenario

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/test/promtest"
)

const second = time.Second

// scraped is a target of the job §j with one series, and its up.
func scraped(instance string, s Series) []Series {
	name, rest, _ := strings.Cut(strings.TrimSuffix(s.Name, "}"), "{")
	target := fmt.Sprintf(`job="§j",instance=%q`, instance)
	s.Name = name + "{" + strings.TrimSuffix(target+","+rest, ",") + "}"
	up := Series{Name: "up{" + target + "}", Start: 1, Span: s.Span, Marked: s.Marked}
	return []Series{s, up}
}

// failing is a target whose scrapes have failed since some age.
func failing(instance string, s Series, since time.Duration) []Series {
	both := scraped(instance, s.ended(since))
	both[1].Start, both[1].Marked, both[1].Span = 0, false, promtest.Span{From: since - promtest.Interval}
	return both
}

func targets(n int, each func(i int, instance string) []Series) []Series {
	var all []Series
	for i := range n {
		all = append(all, each(i, fmt.Sprint("t", i))...)
	}
	return all
}

// someDown is n targets with one series each, of which the first few fail.
func someDown(n, down int, s Series, since time.Duration) []Series {
	return targets(n, func(i int, instance string) []Series {
		if i < down {
			return failing(instance, s, since)
		}
		return scraped(instance, s)
	})
}

func (s Series) since(age time.Duration) Series { s.Span.From = age; return s }

func (s Series) paused(from, to time.Duration, marked bool) Series {
	s.Pauses = append(slices.Clone(s.Pauses), Pause{from, to, marked})
	return s
}

// each is n series that differ in the label i.
func each(n int, series func(i int, labels string) Series) []Series {
	all := make([]Series, n)
	for i := range all {
		all[i] = series(i, fmt.Sprintf(`{i="%d"}`, i))
	}
	return all
}

func targetCases() []Case {
	x, r := gauge(`§x`, 100), counter(`§r_total`, 100)
	const rate = `sum(rate(§r_total[2m]))`
	signal := func(name, instance string, value float64) Series {
		return gauge(name+`{job="§j",instance="`+instance+`"}`, value)
	}
	// drained is 19 targets whose load fell from 100 to 10 a few minutes ago.
	drained := func() []Series {
		return targets(19, func(_ int, instance string) []Series {
			return append(scraped(instance, gauge(`§x{i="a"}`, 10)), scraped(instance, gauge(`§x{i="b"}`, 90).ended(quiet))[0])
		})
	}
	// brokerDown is an exporter that is up, and has lost its broker.
	brokerDown := func(instance, series string, since time.Duration) []Series {
		return data(scraped(instance, gauge(series, 50).ended(since))[0], signal("up", instance, 1), signal("§broker_up", instance, 0))
	}
	return []Case{
		{Name: "half the targets down is a doubt that names them", Data: someDown(4, 2, x, quiet), Query: `sum(§x)`,
			Want: "PartialResult", Says: "2 of 4 targets of §x are down (§j/t0, §j/t1), and the value is at least 200"},
		{Name: "which is withheld from an HPA that it would scale down", Data: someDown(4, 2, x, quiet), Query: `sum(§x)`, Replicas: 4, Want: "PartialResult"},
		{Name: "and served to one that it scales up", Data: someDown(4, 2, x, quiet), Query: `sum(§x)`, Replicas: 1, Want: ">=200"},
		{Name: "the same goes for a rate, long after its range has run empty", Data: someDown(4, 2, r, 40*minute), Query: rate, Want: "PartialResult"},
		{Name: "a target that has been down for over an hour is forgotten", Data: someDown(4, 2, x, 70*minute), Query: `sum(§x)`, Want: "200"},
		{Name: "one ordinary target of twenty may be down", Data: someDown(20, 1, x, quiet), Query: `sum(§x)`, Want: "1900"},
		{Name: "and one of ten", Data: someDown(10, 1, r, quiet), Query: rate, Want: "900"},
		{Name: "but not the one of twenty that had half the load",
			Data: append(someDown(19, 0, r, 0), failing("big", counter(`§r_total`, 1900), quiet)...), Query: rate, Want: "PartialResult", Says: "§j/big"},
		{Name: "an ordinary target may be down while the load of the others falls",
			Data: append(drained(), failing("a", x, 8*minute)...), Query: `sum(§x)`, Want: "190"},
		{Name: "which the one with half the load may not",
			Data: append(drained(), failing("big", gauge(`§x`, 1900), 8*minute)...), Query: `sum(§x)`, Want: "PartialResult", Says: "§j/big"},
		{Name: "a target that was idle weighs as much as the others",
			Data: append(someDown(3, 0, x, 0), failing("idle", gauge(`§x`, 0), quiet)...), Query: `sum(§x)`, Want: "PartialResult"},
		{Name: "targets that left service discovery are not missed",
			Data: slices.Concat(someDown(2, 0, r, 0), scraped("a", r.ended(quiet)), scraped("b", r.ended(quiet))), Query: rate, Want: "200"},
		{Name: "nor are those that failed as they terminated, and were replaced without markers",
			Data: append(scraped("new", x.since(quiet)), scraped("old", x.stopped(quiet))[0], signal("up", "old", 0).once(quiet-promtest.Interval)), Query: `sum(§x)`, Want: "100"},
		{Name: "a target whose failed scrapes stopped arriving is still missed",
			Data: append(scraped("a", x), scraped("b", x.ended(20*minute))[0], signal("up", "b", 0).stopped(quiet)), Query: `sum(§x)`, Want: "PartialResult", Says: "§j/b"},
		{Name: "a sum is doubted in a server's first round of scrapes",
			Data: append(scraped("a", x.once(second)), signal("scrape_samples_scraped", "a", 1).once(second)), Query: `sum(§x)`, Want: "PartialResult", OnVictoriaMetrics: "NoData", Says: "only just begun"},
		{Name: "and so is a zero", Data: data(signal("up", "a", 1).once(second), signal("scrape_samples_scraped", "a", 1).once(second)),
			Query: `sum(§x{job="§j"})`, ZeroIf: `up{job="§j"} == 1`, Want: "NoData", OnVictoriaMetrics: "NoData", Says: "only just begun"},
		{Name: "but not in the second", Data: append(scraped("a", x.since(promtest.Interval)), signal("scrape_samples_scraped", "a", 1).since(promtest.Interval)),
			Query: `sum(§x)`, Want: "100", OnVictoriaMetrics: "NoData"},
		{Name: "a sidecar that never answered is not missed either", Data: append(someDown(2, 0, x, 0), signal("up", "sidecar", 0)), Query: `sum(§x{job="§j"})`, Want: "200"},
		{Name: "nor a target that feeds other metrics", Data: append(someDown(2, 0, x, 0), failing("db", gauge(`§y`, 5), quiet)...), Query: `sum(§x)`, Want: "200"},
		{Name: "nor another path of the same instance", Data: append(scraped("n", x), gauge(`up{job="§j",instance="n",metrics_path="/probes"}`, 0)), Query: `sum(§x)`, Want: "100"},
		{Name: "a query about up is its own judge of it", Data: someDown(4, 2, x, quiet), Query: `count(up{job="§j"} == 1)`, Want: "2"},
		{Name: "a link that is down is not its exporter",
			Data:  data(scraped("n", gauge(`§node_load`, 3))[0], signal("up", "n", 1), gauge(`§node_up{job="§j",instance="n",device="eth1"}`, 0)),
			Query: `sum(§node_load)`, Want: "3"},
		{Name: "nor is a dependency of a target whose series go on", Data: append(scraped("a", x), signal("§cache_up", "a", 0)), Query: `sum(§x)`, Want: "100"},
		{Name: "or vector(0) is no answer while the target is down", Data: failing("a", x, 10*minute), Query: `sum(§x) or vector(0)`, Want: "Stale", Says: "§j/a"},
		{Name: "nor with a join inside", Data: append(failing("a", x, 10*minute), gauge(`§info{instance="a"}`, 1)),
			Query: `sum(§x * on (instance) group_left () §info) or vector(0)`, Want: "Stale"},
		{Name: "nor after hours, if the query names the job", Data: failing("a", x, 2*time.Hour), Query: `sum(§x{job="§j"}) or vector(0)`, Want: "Stale"},
		{Name: "nor is a default made of up", Data: append(failing("a", x, 10*minute), signal("up", "b", 1)), Query: `sum(§x) or sum(up{job="§j"}) - 1`, Want: "Stale"},
		{Name: "a term whose target is down adds nothing, but waiting work still counts", Data: append(failing("a", x, 10*minute), gauge(`§waiting`, 300)),
			Query: `sum(§waiting) + (sum(§x) or vector(0))`, Replicas: 1, Want: ">=300"},
		{Name: "a broker that is down is no empty queue, although its exporter is up", Data: brokerDown("e", `§queue_messages`, 10*minute),
			Query: `sum(§queue_messages)`, ZeroIf: `up{job="§j"} == 1`, Want: "Stale", Says: "§broker_up == 0"},
		{Name: "for as long as it lasts", Data: brokerDown("e", `§queue_messages`, 5*time.Hour),
			Query: `sum(§queue_messages)`, ZeroIf: `up{job="§j"} == 1`, Want: "Stale"},
		{Name: "even if it has never been up", Data: data(signal("up", "e", 1), signal("§broker_up", "e", 0)),
			Query: `sum(§broker_messages)`, ZeroIf: `up{job="§j"} == 1`, Want: "Stale"},
		{Name: "pods whose exporters have lost their source are left out, and not taken for 0",
			Data: slices.Concat(scraped("a", gauge(`§x{pod="a"}`, 50)), brokerDown("b", `§x{pod="b"}`, quiet),
				data(gauge(`§up{pod="a"}`, 1), gauge(`§up{pod="b"}`, 1))),
			Query: `sum by (pod) (§x)`, ZeroIf: `§up == 1`, Pods: []string{"a", "b"}, Want: "a=50 b=Stale"},
		{Name: "a divisor that alone is incomplete is an error, even where it would scale up", Data: append(someDown(4, 2, x, quiet), gauge(`§work`, 1e6)),
			Query: `sum(§work) / sum(§x)`, Replicas: 1, Want: "PartialResult", Says: "what is divided by is incomplete"},
		{Name: "a ratio whose sides lack the same targets is a bound", Data: someDown(4, 2, x, quiet), Query: `500 * sum(§x) / count(§x)`, Replicas: 1, Want: ">=5e+04"},
	}
}

func silenceCases() []Case {
	stoppedAt := func(series func(string, float64) Series, name string, ages ...time.Duration) []Series {
		return each(len(ages), func(i int, labels string) Series {
			s := series(name+labels, 100).stopped(ages[i])
			return s.since(20*minute + ages[i]%promtest.Interval)
		})
	}
	// replaced is two pods that stopped at some age without markers, and two that took over.
	replaced := func(series func(string, float64) Series, name string, age time.Duration) []Series {
		return each(4, func(i int, labels string) Series {
			if i < 2 {
				return series(name+labels, 100).stopped(age)
			}
			return series(name+labels, 100).since(age + promtest.Interval)
		})
	}
	const rate = `sum(rate(§r_total[2m]))`
	return []Case{
		{Name: "series that are just past maxAge are missed, not dropped", Data: stoppedAt(gauge, `§x`, 70*second, 160*second, 160*second, 160*second),
			Query: `sum(§x)`, Want: "PartialResult", Says: "3 of 4 series of §x have stopped with no stale marker"},
		{Name: "and their old values raise no workload", Data: stoppedAt(gauge, `§x`, 0, quiet), Query: `sum(§x)`, Replicas: 1, Want: ">=100"},
		{Name: "they are missed after the server has let them go", Data: stoppedAt(gauge, `§x`, 0, 0, 7*minute, 12*minute), Query: `sum(§x)`,
			Want: "PartialResult", Says: "2 of 4"},
		{Name: "but not after 15 minutes", Data: stoppedAt(gauge, `§x`, 0, 0, 17*minute, 17*minute), Query: `sum(§x)`, Want: "200"},
		{Name: "nor if a stale marker ended them", Data: data(gauge(`§x{i="a"}`, 100), gauge(`§x{i="b"}`, 100).ended(7*minute)), Query: `sum(§x)`, Want: "100"},
		{Name: "one series of twenty may be silent", Data: append(stoppedAt(gauge, `§x`, make([]time.Duration, 19)...), gauge(`§x`, 100).stopped(7*minute)),
			Query: `sum(§x)`, Want: "1900"},
		{Name: "but not the one with half the load", Data: append(stoppedAt(gauge, `§x`, make([]time.Duration, 19)...), gauge(`§x`, 1900).stopped(7*minute)),
			Query: `sum(§x)`, Want: "PartialResult"},
		{Name: "a rate misses silent series long before maxAge", Data: stoppedAt(counter, `§r_total`, 0, 0, 90*second, 90*second), Query: rate, Want: "PartialResult"},
		{Name: "pods that were replaced without markers count once", Data: replaced(gauge, `§x`, quiet), Query: `sum(§x)`, Want: "200"},
		{Name: "also later", Data: replaced(counter, `§r_total`, 9*minute), Query: rate, Want: "200"},
		{Name: "a new target replaces an old one before it has as many series",
			Data: data(gauge(`§x{instance="old",i="1"}`, 100).stopped(7*minute), gauge(`§x{instance="old",i="2"}`, 0).stopped(7*minute),
				gauge(`§x{instance="new",i="1"}`, 100).since(7*minute)), Query: `sum(§x)`, Want: "100"},
		{Name: "two new pods do not replace four", Data: append(replaced(gauge, `§x`, 6*minute), gauge(`§x{i="a"}`, 100).stopped(6*minute), gauge(`§x{i="b"}`, 100).stopped(6*minute)),
			Query: `sum(§x)`, Want: "PartialResult", Says: "2 of 4"},
		{Name: "an earlier rollout does not hide that pods which were added later fell silent",
			Data:  append(replaced(gauge, `§x`, 12*minute), gauge(`§x{i="a"}`, 100).since(9*minute).stopped(quiet), gauge(`§x{i="b"}`, 100).since(9*minute).stopped(quiet)),
			Query: `sum(§x)`, Want: "PartialResult", Says: "2 of 4"},
		{Name: "nor do rollouts both before and after it",
			Data: append(replaced(gauge, `§x`, 13*minute), gauge(`§x{i="a"}`, 100).since(10*minute).stopped(7*minute),
				gauge(`§x{i="b"}`, 100).since(6*minute+30*second).stopped(quiet), gauge(`§x{i="c"}`, 100).since(quiet+30*second),
				gauge(`§x{i="d"}`, 100).since(10*minute).stopped(7*minute-5*second), gauge(`§x{i="e"}`, 100).stopped(13*minute), gauge(`§x{i="f"}`, 100).since(13*minute)),
			Query: `sum(§x)`, Want: "PartialResult", Says: "1 of 5"},
		{Name: "pods that fall silent soon after they were added have replaced nothing",
			Data:  data(gauge(`§x{i="a"}`, 100), gauge(`§x{i="b"}`, 100).since(quiet+30*second).stopped(quiet)),
			Query: `sum(§x)`, Want: "PartialResult", Says: "1 of 2"},
		{Name: "series that are back from the same silence replace none of the others",
			Data:  data(gauge(`§x{i="a"}`, 100).paused(7*minute, lately, false), gauge(`§x{i="b"}`, 100).stopped(6*minute)),
			Query: `sum(§x)`, Want: "PartialResult", Says: "1 of 2"},
		{Name: "nor do those that had just come back from failed scrapes",
			Data:  data(gauge(`§x{i="a"}`, 100).paused(8*minute, quiet+30*second, true), gauge(`§x{i="b"}`, 100).stopped(quiet)),
			Query: `sum(§x)`, Want: "PartialResult", Says: "1 of 2"},
		{Name: "two rollouts without markers leave nothing missing",
			Data: data(gauge(`§x{i="a"}`, 100).stopped(9*minute), gauge(`§x{i="b"}`, 100).since(9*minute+30*second).stopped(quiet),
				gauge(`§x{i="c"}`, 100).since(quiet+30*second)), Query: `sum(§x)`, Want: "100"},
		{Name: "a new pod's range is not filled, even if its next sample is overdue",
			Data:  data(counter(`§r_total{pod="a"}`, 100), counter(`§r_total{pod="b"}`, 100).since(2*minute).stopped(25*second)),
			Query: `sum by (pod) (rate(§r_total[5m]))`, Pods: []string{"a", "b"}, Want: "a=100 b=PartialResult", OnVictoriaMetrics: "a=100 b=100"},
	}
}

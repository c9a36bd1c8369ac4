package scenario

import (
	"slices"
	"time"
)

// evidenceCases are zeros with a proof that holds, or with a default.
func evidenceCases() []Case {
	flapping := gauge(`§x`, 700)
	for age := 10 * minute; age > 90*second; age -= 45 * second {
		flapping = flapping.paused(age, age-30*second, true)
	}
	cases := []Case{
		{Name: "a backlog that only some scrapes see is not zero between them", Data: data(flapping.ended(75 * second)), Want: "NoData", Says: "just ended"},
		{Name: "nor is one that went silent", Data: data(gauge(`§x`, 700).stopped(9 * minute)), Want: "Stale"},
		{Name: "for an hour", Data: data(gauge(`§x`, 700).stopped(50 * minute)), Want: "Stale", Says: "last seen at"},
		{Name: "after which the proof has the last word", Data: data(gauge(`§x`, 700).stopped(65 * minute)), Want: "0"},
		{Name: "a queue that drained and went with its series is zero at once", Data: data(gauge(`§x`, 0).ended(75 * second)), Want: "0"},
		{Name: "also without a stale marker", Data: data(gauge(`§x`, 0).stopped(quiet)), Want: "0"},
		{Name: "a backlog that has just ended beside an empty one is not zero", Data: data(gauge(`§x{q="a"}`, 0), gauge(`§x{q="b"}`, 700).ended(75*second)), Want: "NoData"},
		{Name: "a zero whose selector has never matched is warned of", Want: "0", Says: "the proved zero may hide a mistake"},
	}
	for i := range cases {
		cases[i].Query, cases[i].ZeroIf, cases[i].Data = `sum(§x)`, `§up == 1`, append(cases[i].Data, gauge(`§up`, 1))
	}
	return append(cases,
		Case{Name: "a term whose series ended with markers is the query's own business", Data: data(gauge(`§used`, 5), gauge(`§crashed`, 1).ended(quiet)),
			Query: `sum(§used) + (sum(§crashed) or vector(0))`, Want: "5"},
		Case{Name: "a pod whose gauge went silent is not proved idle", Data: data(gauge(`§x{pod="a"}`, 1), gauge(`§x{pod="b"}`, 700).stopped(30*minute), gauge(`§up`, 1)),
			Query: `§x`, ZeroIf: `§up == 1`, Pods: []string{"a", "b", "c"}, Want: "a=1 b=Stale c=0"},
		Case{Name: "zeroIf: always takes an outage for 0, at the user's risk", Data: failing("a", gauge(`§x`, 700), 10*minute), Query: `sum(§x)`, ZeroIf: "always", Want: "0"},
		Case{Name: "and a near name for a sibling", Data: data(gauge(`§x{q="queuea"}`, 5)), Query: `§x{q="queueb"}`, ZeroIf: "always", Want: "0"},
		Case{Name: "a backlog that went silent beside an empty one is not proved idle", Data: data(gauge(`§x{q="a"}`, 0), gauge(`§x{q="b"}`, 700).stopped(30*minute), gauge(`§up`, 1)),
			Query: `sum(§x > 0)`, ZeroIf: `§up == 1`, Want: "Stale"},
		Case{Name: "a default does not cover a typo", Data: data(gauge(`§queue_messages`, 5)), Query: `sum(§queue_mesages) or vector(0)`, Want: "NoData", Says: "there is §queue_messages"},
	)
}

// repairCases have a proof that holds.
func repairCases() []Case {
	queue := gauge(`§x{queue="orders",code="502",shard="shard-a",n="worker1"}`, 5)
	broker := data(gauge(`§x{namespace="mq"}`, 5), gauge(`§up{namespace="mq"}`, 1))
	cases := []Case{
		{Name: "another separator is a repair", Data: data(gauge(`§engine:waiting`, 5)), Query: `§engine_waiting`, Want: "NoData", Says: "there is §engine:waiting"},
		{Name: "so is a slip in a value", Data: data(queue), Query: `§x{queue="odrers"}`, Want: "NoData", Says: `would with queue="orders"`},
		{Name: "and its letter case", Data: data(queue), Query: `§x{queue="Orders"}`, Want: "NoData", Says: `queue="orders"`},
		{Name: "and a pattern after =", Data: data(queue), Query: `§x{code="5.."}`, Want: "NoData", Says: `would with code=~"5.."`},
		{Name: "and the exported label", Data: data(gauge(`§x{namespace="ingress",exported_namespace="shop"}`, 5)), Query: `§x{namespace="<<namespace>>"}`,
			Want: "NoData", Says: `exported_namespace="shop"`},
		{Name: "and the namespace of the broker that zeroIf names", Data: broker, Query: `§x{namespace="<<namespace>>"}`, ZeroIf: `§up{namespace="mq"} == 1`,
			Want: "NoData", Says: `would with namespace="mq"`},
		{Name: "and a suffix on each pod's name", Data: data(gauge(`§x{pod="a:8080"}`, 5), gauge(`§x{pod="b:8080"}`, 5)), Query: `§x`, Pods: []string{"a", "b"},
			Want: "DimensionMismatch", Says: `"a:8080"`},
		{Name: "and pods under the exported label", Data: data(gauge(`§x{pod="exporter",exported_pod="a"}`, 5)), Query: `sum by (pod) (§x)`, Pods: []string{"a"},
			Want: "DimensionMismatch", Says: "exported_pod"},
		{Name: "a sibling status code is idle", Data: data(queue), Query: `§x{code="503"}`, Want: "0"},
		{Name: "so is a sibling shard", Data: data(queue), Query: `§x{shard="shard-b"}`, Want: "0"},
		{Name: "and a numbered sibling", Data: data(queue), Query: `§x{n="worker2"}`, Want: "0"},
		{Name: "and the same application in another namespace", Data: append(slices.Clone(broker), gauge(`§up{namespace="shop"}`, 1)),
			Query: `§x{namespace="<<namespace>>"}`, ZeroIf: `§up == 1`, Want: "0"},
		{Name: "and a namespace with nearly the same name", Data: data(gauge(`§x{namespace="shops"}`, 5)), Query: `§x{namespace="<<namespace>>"}`, Want: "0"},
		{Name: "a selector that matched this week is spelt right", Data: data(queue, gauge(`§x{queue="order"}`, 0).ended(50*time.Hour)), Query: `§x{queue="order"}`, Want: "0"},
	}
	for i, c := range cases {
		if c.ZeroIf == "" {
			cases[i].ZeroIf, cases[i].Data = `§alive`, append(c.Data, gauge(`§alive`, 1))
		}
		if c.Want != "0" {
			cases[i].Hides = "onEmpty"
		}
	}
	return cases
}

// sourceCases have samples that are fresher than what they measure.
func sourceCases() []Case {
	pushed := func(group string, age time.Duration) []Series {
		labels := `{job="§j",shard="` + group + `"}`
		return data(gauge(`§x`+labels, 100), Series{Name: `push_time_seconds` + labels, Start: -age.Seconds(), FromNow: true})
	}
	share := `round(10 * sum by (pod) (rate(§r_total[5m])) / scalar(sum(rate(§r_total[5m]))))`
	return []Case{
		{Name: "under or, an old left side gives its own age", Data: data(gauge(`§old`, 900).stopped(170*second), gauge(`§new`, 5)),
			Query: `sum(avg_over_time(§old[10m])) or sum(§new)`, Want: "Stale", Says: "§old"},
		{Name: "also if a stale marker has ended it", Data: data(gauge(`§old`, 5).ended(170*second), gauge(`§new`, 900)),
			Query: `sum(avg_over_time(§old[10m])) or sum(§new)`, Want: "Stale", Says: "§old"},
		{Name: "a silent pod does not take another's time", Data: data(counter(`§r_total{pod="a"}`, 1), counter(`§r_total{pod="b"}`, 1).stopped(quiet)),
			Query: share, Pods: []string{"a", "b"}, Want: "a=7 b=Stale", OnVictoriaMetrics: "a=5 b=Stale"},
		{Name: "an offset moves the age check with it", Data: data(gauge(`§x`, 5).stopped(400 * second)), Query: `sum(§x offset 2m)`, Want: "Stale"},
		{Name: "and the answer's time", Data: data(gauge(`§x`, 5).stopped(2*minute + lately)), Query: `sum(§x offset 2m)`, Want: "5", Age: lately},
		{Name: "a Pushgateway's series is as old as its push", Data: pushed("a", 90*minute), Query: `sum(§x)`, Want: "Stale"},
		{Name: "unless validIf says what is fresh", Data: pushed("a", 90*minute), Query: `sum(§x)`, ValidIf: `time() - push_time_seconds{job="§j"} < 7200`, Want: "100"},
		{Name: "an old group beside a fresh one is missed", Data: append(pushed("a", 90*minute), pushed("b", lately)...), Query: `sum(§x)`, Want: "PartialResult"},
		{Name: "a fresh group with a shorter key does not speak for it",
			Data: append(pushed("a", 90*minute), Series{Name: `push_time_seconds{job="§j"}`, Start: -lately.Seconds(), FromNow: true}), Query: `sum(§x)`, Want: "Stale"},
		{Name: "and it is not missed by a query for the fresh one", Data: append(pushed("a", 90*minute), pushed("b", lately)...), Query: `sum(§x{shard="b"})`, Want: "100"},
		{Name: "a sum over both servers of an HA pair is warned of",
			Data:  data(gauge(`§x{instance="a",prometheus_replica="0"}`, 5), gauge(`§x{instance="a",prometheus_replica="1"}`, 5)),
			Query: `sum(§x)`, Want: "10", Says: "two copies of §x"},
		{Name: "but not once they are merged", Data: data(gauge(`§x{instance="a",prometheus_replica="0"}`, 5), gauge(`§x{instance="a",prometheus_replica="1"}`, 5)),
			Query: `sum(max without (prometheus_replica) (§x))`, Want: "5", Hides: "copies"},
	}
}

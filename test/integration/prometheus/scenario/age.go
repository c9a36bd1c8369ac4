package scenario

import (
	"time"

	"github.com/plumbline/plumbline/test/promtest"
)

// Every age here keeps clear of the limits, so that it holds on a server that evaluates 30 s in the
// past, and in a test that takes a few seconds.
const (
	minute = time.Minute
	lately = 50 * time.Second
	quiet  = 3*minute + 15*time.Second
)

func gauge(name string, value float64) Series       { return Series{Name: name, Start: value} }
func counter(name string, perSecond float64) Series { return Series{Name: name, PerSecond: perSecond} }

func (s Series) stopped(age time.Duration) Series { s.Span.To = age; return s }
func (s Series) ended(age time.Duration) Series   { s.Span.To, s.Marked = age, true; return s }
func (s Series) once(age time.Duration) Series    { s.Span = promtest.Span{From: age, To: age}; return s }

func (s Series) every(interval, newest time.Duration) Series {
	s.Span = promtest.Span{From: newest + 8*interval, To: newest, Every: interval}
	return s
}

func data(series ...Series) []Series { return series }

func ageCases() []Case {
	return []Case{
		{Name: "a fresh gauge is served with its sample's time", Data: data(gauge(`§x`, 5).stopped(lately)),
			Query: `sum(§x)`, Want: "5", Age: lately},
		{Name: "a steady counter gives its rate", Data: data(counter(`§x_total`, 2)), Query: `sum(rate(§x_total[2m]))`, Want: "2"},
		{Name: "the source that lags most gives the time", Data: data(gauge(`§a`, 6), gauge(`§b`, 2).stopped(lately)),
			Query: `sum(§a) / sum(§b)`, Want: "3", Age: lately},
		{Name: "a scalar is a number", Data: data(gauge(`§x`, 5)), Query: `scalar(§x) * 2`, Want: "10"},
		{Name: "a constant rests on no sample", Query: `7`, Want: "7"},
		{Name: "a range is not a number", Data: data(gauge(`§x`, 5)), Query: `§x[5m]`, Want: "NotANumber", Says: "range vector"},
		{Name: "a string is not a number", Query: `"5"`, Want: "NotANumber"},
		{Name: "a stopped gauge is stale", Data: data(gauge(`§x`, 5).stopped(quiet)), Query: `sum(§x)`, Want: "Stale", Says: "last seen at"},
		{Name: "a live 5 beside a stopped 1000 is at least 5", Data: data(gauge(`§x{i="a"}`, 5), gauge(`§x{i="b"}`, 1000).stopped(quiet)),
			Query: `sum(§x)`, Replicas: 1, Want: ">=5"},
		{Name: "a stale marker takes a series out at once", Data: data(gauge(`§x{i="a"}`, 5), gauge(`§x{i="b"}`, 1000).ended(75*time.Second)),
			Query: `sum(§x)`, Want: "5"},
		{Name: "a fresh series does not vouch for a stopped one of another name", Data: data(gauge(`§a{i="1"}`, 5), gauge(`§b{i="1"}`, 1000).stopped(quiet)),
			Query: `sum({__name__=~"§a|§b"})`, Replicas: 1, Want: ">=5"},
		{Name: "several names may be summed", Data: data(gauge(`§a{i="1"}`, 5), gauge(`§b{i="1"}`, 2)), Query: `sum({__name__=~"§a|§b"})`, Want: "7"},
		{Name: "several names can be stale", Data: data(gauge(`§a`, 5).stopped(quiet), gauge(`§b`, 2).stopped(quiet)),
			Query: `sum({__name__=~"§a|§b"}) or vector(0)`, Want: "Stale"},
		{Name: "a short maxAge is kept", Data: data(gauge(`§x`, 5).stopped(90 * time.Second)), Query: `§x`, MaxAge: 40 * time.Second, Want: "Stale"},
		{Name: "a long maxAge reaches past the server's lookback", Data: data(gauge(`§x`, 5).every(10*minute, 8*minute)),
			Query: `sum(§x)`, MaxAge: 15 * minute, Want: "5", Age: 8 * minute},
		{Name: "a long maxAge does not bring back a series that ended", Data: data(gauge(`§x{i="a"}`, 5), gauge(`§x{i="b"}`, 1000).ended(8*minute)),
			Query: `sum(§x)`, MaxAge: 15 * minute, Want: "5"},
		{Name: "a long maxAge has its end too", Data: data(gauge(`§x`, 5).stopped(20 * minute)),
			Query: `sum(§x)`, MaxAge: 15 * minute, Want: "Stale", Says: "last seen at"},
		{Name: "an average over a live gauge is served", Data: data(gauge(`§x`, 5)), Query: `avg_over_time(§x[10m])`, Want: "5"},
		{Name: "so is one over a gauge that has just ended, with its sample's time", Data: data(gauge(`§x`, 5).ended(90 * time.Second)),
			Query: `avg_over_time(§x[10m])`, Want: "5", Age: 90 * time.Second},
		{Name: "an average over a stopped gauge is stale", Data: data(gauge(`§x`, 5).stopped(quiet)), Query: `avg_over_time(§x[10m])`, Want: "Stale"},
		{Name: "also beyond the server's lookback", Data: data(gauge(`§x`, 5).stopped(8 * minute)), Query: `avg_over_time(§x[10m])`, Want: "Stale"},
		{Name: "also after a stale marker", Data: data(gauge(`§x`, 5).ended(quiet)), Query: `avg_over_time(§x[10m])`, Want: "Stale"},
		{Name: "a subquery over a live gauge is served", Data: data(gauge(`§x`, 5)), Query: `max_over_time(sum(§x)[10m:1m])`, Want: "5"},
		{Name: "a subquery over a stopped gauge is stale", Data: data(gauge(`§x`, 5).stopped(7 * minute)), Query: `max_over_time(sum(§x)[10m:1m])`, Want: "Stale"},
		{Name: "or vector(0) does not hide a stopped gauge", Data: data(gauge(`§x`, 5).stopped(quiet)), Query: `sum(§x) or vector(0)`, Want: "Stale"},
		{Name: "it stands for one that a stale marker ended", Data: data(gauge(`§x`, 5).ended(quiet)), Query: `sum(§x) or vector(0)`, Want: "0"},
		{Name: "or vector(0) is served with a warning if there is no sample at all", Query: `sum(§x) or vector(0)`, Want: "0", Says: "§x matches nothing"},
		{Name: "under or, one fresh branch is enough", Data: data(gauge(`§old`, 9).stopped(quiet), gauge(`§new`, 5)),
			Query: `sum(§old) or sum(§new)`, Want: "5"},
		{Name: "under or, two quiet branches are stale", Data: data(gauge(`§old`, 9).stopped(quiet), gauge(`§new`, 5).stopped(quiet)),
			Query: `sum(§old) or sum(§new)`, Want: "Stale"},
		{Name: "under +, one quiet side is stale", Data: data(gauge(`§a`, 9).stopped(quiet), gauge(`§b`, 5)),
			Query: `avg_over_time(§a[10m]) + §b`, Want: "Stale", Says: "§a has no sample"},
		{Name: "what unless looks for may end", Data: data(gauge(`§x{pod="a"}`, 5), gauge(`§deleting{pod="b"}`, 1).ended(quiet)),
			Query: `sum(§x unless on (pod) §deleting)`, Want: "5"},
		{Name: "so may what absent() looks for", Data: data(gauge(`§x`, 5), gauge(`§paused`, 1).ended(quiet)),
			Query: `sum(§x) * absent(§paused)`, Want: "5"},
		{Name: "but it may not fall silent", Data: data(gauge(`§x{pod="a"}`, 5), gauge(`§deleting{pod="a"}`, 1).stopped(quiet)),
			Query: `sum(§x unless on (pod) §deleting)`, Want: "Stale"},
		{Name: "an offset reads what was fresh then", Data: data(gauge(`§x`, 5).stopped(9 * minute)), Query: `§x offset 10m`, Want: "5"},
		{Name: "so does a subquery's offset", Data: data(gauge(`§x`, 5).stopped(9 * minute)), Query: `max_over_time(§x[5m:1m] offset 10m)`, Want: "5"},
		{Name: "timestamp() still gives the sample's time", Data: data(gauge(`§x`, 5).stopped(lately)), Query: `(time() - timestamp(§x)) > bool 15`, Want: "1"},
		{Name: "absent() keeps its labels", Query: `absent(§x{i="a"}) and on (i) label_replace(vector(1), "i", "a", "", "")`, Want: "1", Hides: "matches nothing"},
		{Name: "a rate of one sample says to widen the range", Data: data(counter(`§x_total`, 2).once(lately)),
			Query: `sum(rate(§x_total[2m]))`, Want: "NoData", Says: "widen the range"},
		{Name: "and is never a proved zero", Data: data(Series{Name: `§x_total`, Start: 900}.once(lately)),
			Query: `sum(increase(§x_total[2m]))`, ZeroIf: "always", Want: "NoData", Says: "widen the range"},
		{Name: "nor a zero from or vector(0)", Data: data(counter(`§x_total`, 2).once(lately)),
			Query: `sum(rate(§x_total[2m])) or vector(0)`, Want: "NoData"},
		{Name: "or from a side that is multiplied by 0", Data: data(counter(`§x_total`, 2).once(lately), gauge(`§up`, 1)),
			Query: `sum(rate(§x_total[2m])) or 0 * sum(§up)`, Want: "NoData", Says: "widen the range"},
		{Name: "but a wider range may stand in", Data: data(counter(`§x_total`, 2).every(3*minute, lately)),
			Query: `sum(irate(§x_total[2m])) or sum(irate(§x_total[10m]))`, Want: "2"},
		{Name: "a new series beside an old one does no harm", Data: data(counter(`§x_total{i="a"}`, 2), counter(`§x_total{i="b"}`, 2).once(lately)),
			Query: `sum(rate(§x_total[2m]))`, Want: "2"},
		{Name: "validIf that returns something lets the value through", Data: data(gauge(`§x`, 5), gauge(`§up`, 1)),
			Query: `§x`, ValidIf: `§up == 1`, Want: "5"},
		{Name: "validIf that returns nothing fails it", Data: data(gauge(`§x`, 5), gauge(`§up`, 0)),
			Query: `§x`, ValidIf: `§up == 1`, Want: "GuardFailed", Says: "§up == 1"},
		{Name: "validIf cannot rest on a stopped series", Data: data(gauge(`§x`, 5), gauge(`§up`, 1).stopped(quiet)),
			Query: `§x`, ValidIf: `§up == 1`, Want: "GuardFailed"},
	}
}

func zeroCases() []Case {
	const (
		errors = `sum(rate(§r_total{code=~"5.."}[5m]))`
		ratio  = errors + ` / sum(rate(§r_total[5m]))`
	)
	ok, failing := counter(`§r_total{code="200"}`, 8), counter(`§r_total{code="500"}`, 2)
	return []Case{
		{Name: "errors are served while they happen", Data: data(ok, failing), Query: errors, ZeroIf: `§r_total`, Want: "2"},
		{Name: "no errors without a proof is an error that names the cure", Data: data(ok), Query: errors,
			Want: "NoData", Says: "onEmpty: zero"},
		{Name: "no errors while requests flow is zero, as old as its proof", Data: data(ok.stopped(lately)), Query: errors, ZeroIf: `§r_total`,
			Want: "0", Age: lately},
		{Name: "no errors and no requests is not", Data: data(ok.stopped(quiet)), Query: errors, ZeroIf: `§r_total`,
			Want: "NoData", Says: "proof failed"},
		{Name: "a proof over a range must be fresh too", Data: data(ok.stopped(quiet)), Query: errors, ZeroIf: `sum(rate(§r_total[10m]))`,
			Want: "NoData", Says: "no sample within maxAge"},
		{Name: "a proof must come from samples", Data: data(ok), Query: errors, ZeroIf: `sum(§typo) or vector(1)`,
			Want: "NoData", Says: "no fresh sample"},
		{Name: "always needs no samples", Query: errors, ZeroIf: "always", Want: "0"},
		{Name: "errors that ended long ago are zero", Data: data(ok, failing.ended(40*minute)), Query: errors, ZeroIf: `§r_total`, Want: "0"},
		{Name: "and without a proof are stale, naming the cure", Data: data(ok, failing.ended(40*minute)), Query: errors,
			Want: "Stale", Says: "onEmpty: zero"},
		{Name: "errors that have just left the range are zero", Data: data(ok, failing.ended(110*time.Second)),
			Query: `sum(rate(§r_total{code="500"}[1m]))`, ZeroIf: `§r_total`, Want: "0"},
		{Name: "a quiet range is excused by the proof", Data: data(ok, failing.ended(quiet)), Query: errors + ` > bool 0`, ZeroIf: `§r_total`, Want: "1"},
		{Name: "but not by always", Data: data(ok, failing.ended(quiet)), Query: errors, ZeroIf: "always", Want: "Stale"},
		{Name: "nor by a proof that fails", Data: data(ok.ended(quiet), failing.ended(quiet)), Query: errors, ZeroIf: `§r_total`, Want: "Stale"},
		{Name: "a quiet range is excused by a broader selector, and takes its time", Data: data(ok.stopped(lately), failing.stopped(quiet)),
			Query: ratio + ` > bool 0`, Want: "1", Age: lately},
		{Name: "also by one that is broader by a regex", Data: data(ok, failing.ended(quiet)),
			Query: `sum(rate(§r_total{code="500"}[5m])) / sum(rate(§r_total{code=~"2..|5.."}[5m])) > bool 0`, Want: "1"},
		{Name: "but not by a disjoint one", Data: data(ok, failing.stopped(quiet)),
			Query: errors + ` / sum(rate(§r_total{code="200"}[5m]))`, Want: "Stale"},
		{Name: "nor by another metric", Data: data(counter(`§other_total`, 8), failing.stopped(quiet)),
			Query: errors + ` / sum(rate(§other_total[5m]))`, Want: "Stale"},
		{Name: "a gauge that fell silent is not excused", Data: data(gauge(`§x`, 5).stopped(quiet), gauge(`§up`, 1)),
			Query: `sum(§x)`, ZeroIf: `§up == 1`, Want: "Stale"},
		{Name: "a gauge that its live exporter withdrew is zero", Data: data(gauge(`§x`, 5).ended(quiet), gauge(`§up`, 1)),
			Query: `sum(§x)`, ZeroIf: `§up == 1`, Want: "0"},
		{Name: "zero over zero is zero with a proof", Data: data(counter(`§r_total{code="500"}`, 0)), Query: ratio, ZeroIf: `§r_total`,
			Want: "0"},
		{Name: "a comparison that filters everything out is zero with a proof", Data: data(gauge(`§x`, 5)), Query: `§x > 10`, ZeroIf: `§x`, Want: "0"},
		{Name: "a failed validIf is never zero", Data: data(ok), Query: errors, ValidIf: `§missing`, ZeroIf: `§r_total`, Want: "GuardFailed"},
	}
}

// operandCases are empty results of arithmetic, with a proof that holds.
func operandCases() []Case {
	const (
		errors = `sum(rate(§r_total{code="500"}[5m]))`
		all    = `sum(rate(§r_total[5m]))`
		perPod = errors + ` / sum(§pods)`
		joined = `sum(rate(§r_total{code="500"}[5m]) * on (pod) group_left () §info)`
	)
	ok, failing := counter(`§r_total{code="200",pod="a"}`, 8), counter(`§r_total{code="500",pod="a"}`, 2)
	pods := gauge(`§pods`, 4)
	cases := []Case{
		{Name: "no errors over a live pod count is zero", Data: data(ok, pods), Query: perPod, Want: "0"},
		{Name: "no errors over a pod count that is gone is zero too", Data: data(ok), Query: perPod, Want: "0"},
		{Name: "errors over a pod count that has just ended are not", Data: data(ok, failing, pods.ended(75*time.Second)), Query: perPod,
			Want: "NoData", Says: "§pods has no current sample"},
		{Name: "nor once it is quiet", Data: data(ok, failing, pods.ended(quiet)), Query: perPod, Want: "NoData"},
		{Name: "nor once it is long gone", Data: data(ok, failing, pods.ended(40*minute)), Query: perPod, Want: "NoData"},
		{Name: "nor if its name is mistyped", Data: data(ok, failing, pods), Query: errors + ` / sum(§pod)`, Want: "NoData", Says: `nearest: "§pods"`},
		{Name: "nor if scalar() makes NaN of it", Data: data(ok, failing), Query: errors + ` / scalar(§pods)`, Want: "NoData"},
		{Name: "a workload that has gone with its pod count is zero",
			Data: data(ok, failing.ended(quiet), pods.ended(quiet)), Query: perPod, Want: "0"},
		{Name: "errors plus nothing is not zero", Data: data(ok, failing), Query: `sum(rate(§r_total{code="503"}[5m])) + ` + errors, Want: "NoData"},
		{Name: "nothing plus nothing is", Data: data(ok), Query: `sum(rate(§r_total{code="503"}[5m])) + ` + errors, Want: "0"},
		{Name: "nothing over an incomplete sum is", Data: data(ok), Query: errors + ` / (` + errors + ` + ` + all + `)`, Want: "0"},
		{Name: "one minus a success ratio is not zero when all fail", Data: data(failing),
			Query: `1 - sum(rate(§r_total{code="200"}[5m])) / ` + all, Want: "NoData"},
		{Name: "nothing in excess of a limit is zero", Data: data(ok, pods), Query: `clamp_min(` + errors + ` - sum(§pods), 0)`, Want: "0"},
		{Name: "a join whose lookup is gone is not zero", Data: data(ok, failing, gauge(`§info{pod="a"}`, 1).ended(quiet)), Query: joined, Want: "NoData"},
		{Name: "a join that finds only others' errors is", Data: data(ok, failing, gauge(`§info{pod="b"}`, 1)), Query: joined, Want: "0"},
		{Name: "sides whose labels never match are not zero", Data: data(ok, failing),
			Query: `sum by (code) (rate(§r_total{code="500"}[5m])) / sum by (pod) (rate(§r_total[5m]))`, Want: "DimensionMismatch", Says: "same labels"},
		{Name: "a ratio below its threshold is", Data: data(ok, failing), Query: errors + ` / ` + all + ` > 0.5`, Want: "0"},
		{Name: "a busy pod that lacks its divisor is left out, and an idle one is zero",
			Data:  data(failing, counter(`§r_total{code="500",pod="b"}`, 2), counter(`§r_total{code="200",pod="c"}`, 1), gauge(`§limit{pod="a"}`, 4)),
			Query: `sum by (pod) (rate(§r_total{code="500"}[5m])) / §limit`, Pods: []string{"a", "b", "c"}, Want: "a=0.5 b=NoData c=0"},
	}
	for i := range cases {
		cases[i].ZeroIf = `§r_total`
	}
	return cases
}

func diagnosisCases() []Case {
	queue := func() []Series { return data(gauge(`§queue_messages{queue="orders"}`, 5)) }
	return []Case{
		{Name: "a mistyped name gets the nearest real one", Data: queue(), Query: `sum(§queue_mesages)`,
			Want: "NoData", Says: "there is §queue_messages"},
		{Name: "a name in another case is never zero", Data: queue(), Query: `sum(§Queue_Messages)`, ZeroIf: "always",
			Want: "NoData", Says: "there is §queue_messages"},
		{Name: "a mistyped label is never zero", Data: queue(), Query: `sum(§queue_messages{qeue="orders"})`, ZeroIf: "always",
			Want: "DimensionMismatch", Says: `nearest: "queue"`},
		{Name: "even beside a value that matches nothing", Data: queue(), Query: `sum(§queue_messages{queue="idle", zone="a"})`, ZeroIf: "always",
			Want: "DimensionMismatch", Says: "no label zone"},
		{Name: "or beside a selector that is idle", Data: queue(), Query: `sum(§queue_messages{queue="idle"}) + sum(§queue_messages{zone="a"})`,
			ZeroIf: "always", Want: "DimensionMismatch"},
		{Name: "a matcher that needs no label is no mismatch", Data: queue(), Query: `sum(§queue_messages{queue="idle", zone!="a"})`, ZeroIf: "always",
			Want: "0"},
		{Name: "a label that only failures have may be absent", Data: queue(), Query: `sum(§queue_messages{error_type!=""})`, ZeroIf: "always",
			Want: "0"},
		{Name: "unless it looks like a slip", Data: queue(), Query: `sum(§queue_messages{qeue!=""})`, ZeroIf: "always",
			Want: "DimensionMismatch"},
		{Name: "a value that matches nothing gets the nearest ones", Data: queue(), Query: `sum(§queue_messages{queue="ordr"})`,
			Want: "NoData", Says: `no series has queue="ordr" (nearest: "orders")`},
		{Name: "suggestions never come from another namespace",
			Data:  data(gauge(`§x{namespace="shop",app="web"}`, 1), gauge(`§x{namespace="bank",app="vault"}`, 1)),
			Query: `§x{app="vaul", namespace="<<namespace>>"}`, Want: "NoData", Hides: "vault"},
		{Name: "also where the namespace is written out",
			Data:  data(gauge(`§x{namespace="shop",app="web"}`, 1), gauge(`§x{namespace="bank",app="vault"}`, 1)),
			Query: `§x{app="vaul", namespace="shop"}`, Want: "NoData", Hides: "vault"},
		{Name: "nor do the labels that a metric has",
			Data:  data(gauge(`§x{namespace="shop",app="web"}`, 1), gauge(`§x{namespace="bank",tier="gold"}`, 1)),
			Query: `§x{tie="a", namespace="<<namespace>>"}`, Want: "DimensionMismatch", Says: "it has app, namespace", Hides: "tier"},
		{Name: "nor names, where the request fills in the name",
			Data:  data(gauge(`§shop_plane{namespace="shop"}`, 1), gauge(`§shop_plans{namespace="bank"}`, 1)),
			Query: `{__name__="§<<namespace>>_plan", namespace="<<namespace>>"}`, Want: "NoData", Says: "§shop_plane", Hides: "§shop_plans"},
		{Name: "a namespace under another label is told of that label", Data: data(gauge(`§x{kubernetes_namespace="shop"}`, 1)),
			Query: `§x{app="web", namespace="<<namespace>>"}`, Want: "DimensionMismatch", Says: "it has kubernetes_namespace"},
		{Name: "a gauge that stopped an hour ago is stale", Data: data(gauge(`§x`, 5).stopped(time.Hour)), Query: `sum(§x)`,
			Want: "Stale", Says: "last seen at"},
		{Name: "a gauge that has just ended says so", Data: data(gauge(`§x`, 5).ended(75 * time.Second)), Query: `sum(§x)`, Want: "NoData", Says: "just ended"},
		{Name: "sides that do not match are told from a missing metric", Data: data(gauge(`§a{i="1"}`, 5), gauge(`§b{i="2"}`, 5)), Query: `§a / §b`,
			Want: "NoData", Says: "same labels"},
	}
}

func podCases() []Case {
	const rate = `sum by (pod) (rate(§r_total{namespace="<<namespace>>"}[5m]))`
	pod := func(name string, perSecond float64) Series {
		return counter(`§r_total{namespace="shop",pod="`+name+`"}`, perSecond)
	}
	up := func(name string) Series { return gauge(`§up{pod="`+name+`"}`, 1) }
	ab := []string{"a", "b"}
	return []Case{
		{Name: "each pod has its own value, and none from another namespace",
			Data: data(pod("a", 1), pod("b", 2), counter(`§r_total{namespace="bank",pod="a"}`, 100)), Query: rate, Pods: ab, Want: "a=1 b=2"},
		{Name: "a pod's value has the time of its own sample", Data: data(gauge(`§x{pod="a"}`, 1).stopped(lately), gauge(`§x{pod="b"}`, 2)),
			Query: `§x`, Pods: []string{"a"}, Want: "a=1", Age: lately},
		{Name: "a stale pod is left out", Data: data(pod("a", 1), pod("b", 2).stopped(quiet)), Query: rate, Pods: ab, Want: "a=1 b=Stale"},
		{Name: "if every pod is stale, that is the error", Data: data(gauge(`§x{pod="a"}`, 1).stopped(quiet)), Query: `§x`, Pods: ab, Want: "Stale"},
		{Name: "a pod with one sample is left out, proof or not", Data: data(pod("a", 1), pod("b", 2).once(lately), up("a"), up("b")),
			Query: rate, ZeroIf: `§up == 1`, Pods: ab, Want: "a=1 b=NoData", Says: "widen"},
		{Name: "a pod without series is zero only with its own proof", Data: data(pod("a", 1), up("b"), up("c").stopped(quiet)),
			Query: rate, ZeroIf: `§up == 1`, Pods: []string{"a", "b", "c"}, Want: "a=1 b=0 c=NoData"},
		{Name: "a proof without the label covers every pod", Data: data(pod("a", 1), up("a")),
			Query: rate, ZeroIf: `sum(§up)`, Pods: ab, Want: "a=1 b=0"},
		{Name: "one pod's proof does not excuse another", Data: data(pod("a", 1), pod("b", 2).stopped(quiet), up("a")),
			Query: rate, ZeroIf: `§up == 1`, Pods: ab, Want: "a=1 b=Stale"},
		{Name: "a stale pod does not cost the others their zero", Data: data(gauge(`§x{pod="a"}`, 1).stopped(quiet), up("a"), up("b")),
			Query: `§x`, ZeroIf: `§up == 1`, Pods: ab, Want: "a=Stale b=0"},
		{Name: "pods are followed through label_replace", Data: data(gauge(`§x{instance="a:80"}`, 1), gauge(`§x{instance="b:80"}`, 2).stopped(quiet)),
			Query: `label_replace(avg_over_time(§x[10m]), "pod", "$1", "instance", "(.*):.*")`, Pods: ab, Want: "a=1 b=Stale"},
		{Name: "also one that gives two series the same name",
			Data:  data(gauge(`§x{pod="a-80",port="80"}`, 1), gauge(`§x{pod="a-443",port="443"}`, 2), gauge(`§x{pod="b-80",port="80"}`, 2).stopped(quiet)),
			Query: `sum by (pod) (label_replace(avg_over_time(§x[10m]), "pod", "$1", "pod", "(.*)-.*"))`, Pods: ab, Want: "a=3 b=Stale"},
		{Name: "or leaves the name as it is", Data: data(gauge(`§x{pod="a"}`, 1), gauge(`§x{pod="b"}`, 2).stopped(quiet)),
			Query: `label_replace(avg_over_time(§x[10m]), "pod", "$1", "pod_name", "(.+)")`, Pods: ab, Want: "a=1 b=Stale"},
		{Name: "and through a join", Data: data(gauge(`§x{ip="1",pod="exporter"}`, 3), gauge(`§info{ip="1",pod="a"}`, 1)),
			Query: `§x * on (ip) group_left (pod) §info`, Pods: []string{"a"}, Want: "a=3"},
		{Name: "a quiet source that all pods share fails them all", Data: data(pod("a", 1), gauge(`§limit{pod="exporter"}`, 2).stopped(quiet)),
			Query: rate + ` / scalar(avg_over_time(§limit[10m]))`, Pods: ab, Want: "Stale"},
	}
}

func teamCases() []Case {
	both := func() []Series {
		return data(gauge(`§x{namespace="shop",app="web"}`, 5), gauge(`§x{namespace="bank",app="vault",tier="gold"}`, 1000),
			gauge(`§secret_plans{namespace="bank"}`, 1))
	}
	cases := []Case{
		{Name: "a team reads its own series", Query: `sum(§x)`, Want: "5"},
		{Name: "a team's subquery is confined", Query: `max_over_time(sum(§x{namespace=~".+"} offset 1m)[5m:1m])`, Want: "5"},
		{Name: "a team's regex on names is confined", Query: `count({__name__=~"§.+"})`, Want: "1"},
		{Name: "a team cannot name another", Query: `sum(§x{namespace="bank"})`, Want: "NoData", Hides: "last seen"},
		{Name: "a team's validIf is confined", Query: `sum(§x)`, ValidIf: `§secret_plans`, Want: "GuardFailed"},
		{Name: "a team's zeroIf is confined", Query: `§x > 10`, ZeroIf: `§secret_plans`, Want: "NoData", Says: "proof failed"},
		{Name: "a team learns no other's metric name", Query: `§secret_plan`, Want: "NoData", Hides: "§secret_plans"},
		{Name: "not in another case either", Query: `§Secret_plans`, Want: "NoData", Hides: "§secret_plans"},
		{Name: "a team learns no other's label name", Query: `§x{tie="gold"}`, Want: "DimensionMismatch", Says: "it has app, namespace", Hides: "tier"},
		{Name: "a team learns no other's label value", Query: `§x{app="vaul"}`, Want: "NoData", Hides: "vault"},
		{Name: "a team is told of its own names", Query: `§xx`, Want: "NoData", Says: `"§x"`},
	}
	for i := range cases {
		cases[i].Team, cases[i].Data = true, both()
	}
	return cases
}

package keda

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/prometheus/promql/parser"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/backends"
)

// An HPA's scale-down window is defaultWindow unless set, and the API server accepts up to longestWindow.
const (
	defaultWindow = 5 * time.Minute
	longestWindow = time.Hour
)

// idlesAtZero reports whether KEDA moves the workload between none and one replica, as an HPA can.
func (t *translation) idlesAtZero() bool {
	idle := t.spec.IdleReplicaCount
	return t.spec.MinReplicaCount <= 0 || t.spec.MinReplicaCount == 1 && idle != nil && *idle == 0
}

// scaleToZero lowers minReplicas to 0 where KEDA would, if every trigger can still wake the workload.
func (t *translation) scaleToZero() {
	isResource := func(m autoscalingv2.MetricSpec) bool { return m.External == nil && m.Object == nil }
	wakes := slices.ContainsFunc(t.hpa.Metrics, func(m autoscalingv2.MetricSpec) bool { return !isResource(m) })
	switch {
	case !t.idlesAtZero() && t.spec.IdleReplicaCount == nil:
		if t.spec.CooldownPeriod != nil {
			t.Note("cooldownPeriod only times the step to zero, and is left out")
		}
	case t.KeepOneReplica:
		t.Note("the workload no longer scales to zero, as --keep-one-replica asks; if it is there now, scale it to one, or the HPA leaves it alone")
	case !t.idlesAtZero():
		t.Lose("idleReplicaCount: an HPA has no idle state below minReplicas: %d; accept that with --keep-one-replica", *t.hpa.MinReplicas)
	case len(t.hpa.Metrics) < len(t.spec.Triggers):
		t.Note("the HPA keeps one replica, since a trigger that is left out could not wake the workload")
	case !wakes:
		t.Note("the HPA keeps one replica, since CPU and memory cannot wake a workload")
	default:
		*t.hpa.MinReplicas = 0
		t.Note("minReplicas: 0 needs Kubernetes 1.37, or the feature gate HPAScaleToZero on kube-apiserver and kube-controller-manager; without that, convert with --keep-one-replica")
		t.Note("only a metric from outside the workload's own pods can wake it; if it is at zero when you switch, scale it to one, since an HPA may wake only what it has stopped itself")
		if slices.ContainsFunc(t.hpa.Metrics, isResource) {
			t.Note("KEDA ignored CPU and memory in going to zero, but the HPA keeps a replica for as long as they ask for one")
		}
		t.applyCooldown()
	}
}

// applyCooldown delays the step to zero by the scale-down window, which delays every other step too.
// The defaults of the two are the same.
func (t *translation) applyCooldown() {
	if t.spec.InitialCooldownPeriod > 0 {
		t.Note("initialCooldownPeriod is left out: a new HPA waits for its scale-down window")
	}
	behavior := cmp.Or(t.hpa.Behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
	window := cmp.Or(behavior.ScaleDown, &autoscalingv2.HPAScalingRules{}).StabilizationWindowSeconds
	cooldown := time.Duration(*cmp.Or(t.spec.CooldownPeriod, new(backends.Duration)))
	switch {
	case cooldown < defaultWindow && slices.ContainsFunc(t.hpa.Metrics, hasValueTarget):
		t.Note("a Value target asks for no replica until a pod is ready, so the scale-down window must outlast a pod's start")
		cooldown = defaultWindow
	case t.spec.CooldownPeriod == nil && window != nil:
		t.Note("the step to zero follows the scale-down window of %d s, not KEDA's default cooldown of 300 s", *window)
		return
	case t.spec.CooldownPeriod == nil:
		return
	}
	if cooldown > longestWindow {
		t.Lose("cooldownPeriod: an HPA waits an hour at most, so the workload stops sooner than it did; shorten it, or convert with --keep-one-replica")
	}
	seconds := max(int32(min(cooldown, longestWindow)/time.Second), *cmp.Or(window, new(int32(0))))
	t.scaleDown().StabilizationWindowSeconds = &seconds
	t.Note("in place of the cooldown there is a scale-down window of %d s, which times every step down and not only the last", seconds)
}

func hasValueTarget(m autoscalingv2.MetricSpec) bool {
	return m.External != nil && m.External.Target.Value != nil || m.Object != nil && m.Object.Target.Value != nil
}

// activate makes the metric 0 up to the trigger's activation threshold, since an HPA wakes a
// workload on any value above 0. The threshold has no effect on a workload that keeps a replica.
func (g *trigger) activate(key string) {
	if g.unread[key] == "" || !g.idlesAtZero() || g.KeepOneReplica {
		return
	}
	switch threshold := g.number(key, 0); {
	case threshold == 0:
	case threshold < 0:
		g.lose("%s: below 0 it keeps the workload awake, which an HPA does by minReplicas; set minReplicaCount: 1", key)
	case g.zeroUpTo(threshold):
		g.note("%s is now part of the query, which gives 0 for a value up to %s", key, decimal(threshold))
	default:
		g.note("%s is left out: any value above 0 wakes the workload, and keeps it awake", key)
	}
}

// zeroUpTo rewrites a PromQL query or a sum of CloudWatch metrics, and reports whether it had one.
func (g *trigger) zeroUpTo(threshold float64) bool {
	if query := g.metric.CloudWatch; query != nil {
		if len(query.Inputs) > 0 {
			query.Expression = fmt.Sprintf("IF(%[1]s > %[2]s, %[1]s, 0)", query.Expression, decimal(threshold))
			// Unlike a plain sum, this would wait for the delay even to rise. The inputs are gauges.
			query.Delay = new(backends.Duration(0))
			g.note("so that new messages count at once, the query has delay: 0s, with which a fall counts at once too; "+
				"remove it to wait %s for late counts, on a rise as well", backends.Duration(query.DefaultDelay()))
		}
		return len(query.Inputs) > 0
	}
	query, err := parser.NewParser(parser.Options{}).ParseExpr(g.metric.Prometheus.Query)
	if err != nil {
		return false
	}
	text := query.String()
	if query.Type() == parser.ValueTypeScalar {
		text = "vector(" + text + ")"
	}
	// The factor is 0 from 0 to the threshold only, so a negative value stays an error.
	g.metric.Prometheus.Query = fmt.Sprintf("(%[1]s) * (abs((%[1]s) - %[2]s) > bool %[2]s)", text, decimal(threshold/2))
	return true
}

func decimal(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

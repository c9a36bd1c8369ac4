package doctor

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/internal/caution"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/adapter/tools/report"
)

func cautioned(m metric, kind caution.Kind) metric {
	m.answer.Cautions = []caution.Caution{{Kind: kind, Seen: "seen", Fix: "fix"}}
	return m
}

func TestScaleToZero(t *testing.T) {
	idle, ownPods := total(0, ""), cautioned(total(0, ""), caution.CannotWake)
	perPod := total(0, "")
	perPod.Name = "requests_per_pod"
	sameName := total(0, "")
	sameName.Type, sameName.api.State, sameName.err = autoscaler.Pods, hpaclient.Missing, errors.New("no APIService")
	percent := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	pods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 1, PeriodSeconds: 15}
	for _, tt := range []struct {
		name     string
		metrics  []metric
		replicas int32
		scaleUp  []autoscalingv2.HPAScalingPolicy
		want     []code
	}{
		{"zero replicas are healthy while the metric answers", []metric{idle}, 0, nil, nil},
		{"an outage at zero is named", []metric{failed(errors.New("BackendUnavailable: down"))}, 0, nil, []code{metricFailing, failingAtZero}},
		{"a Pods metric that fails is not taken for the External one of its name", []metric{idle, sameName}, 0, nil, []code{apiMissing}},
		{"an outage above zero is an ordinary one", []metric{failed(errors.New("BackendUnavailable: down"))}, 4, nil, []code{metricFailing}},
		{"a metric from the workload's own pods is flagged before it reaches zero", []metric{ownPods}, 4, nil, []code{cannotWake}},
		{"unless another metric can wake it", []metric{ownPods, idle}, 4, nil, nil},
		{"another adapter's metric is judged by its name", []metric{perPod}, 4, nil, []code{dividedTwice, cannotWake}},
		{"a percentage of zero replicas is no step", []metric{idle}, 4, []autoscalingv2.HPAScalingPolicy{percent}, []code{cannotWake}},
		{"a policy in pods beside it is one", []metric{idle}, 4, []autoscalingv2.HPAScalingPolicy{percent, pods}, nil},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := workload(tt.metrics...)
			f.hpa.Spec.MinReplicas, f.target.Replicas, f.target.Existing = new(int32(0)), tt.replicas, tt.replicas
			if tt.scaleUp != nil {
				f.hpa.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{
					ScaleUp: &autoscalingv2.HPAScalingRules{Policies: tt.scaleUp, StabilizationWindowSeconds: new(int32(60))},
				}
			}
			if got := diagnose(f).Findings; !slices.Equal(codes(got), tt.want) {
				t.Errorf("got %+v, want %v", got, tt.want)
			}
		})
	}
}

func TestRecentFailures(t *testing.T) {
	const external, cpu, day = "FailedGetExternalMetric", "FailedGetResourceMetric", 24 * time.Hour
	for _, tt := range []struct {
		name string
		// reason is that of the one event. Without it, events may not be listed.
		reason      string
		count       int32
		ago, hpaAge time.Duration
		want        bool
	}{
		{"an outage that has just ended", external, 40, time.Minute, day, true},
		{"two failed syncs are none", external, 2, time.Minute, day, false},
		{"one that ended 40 minutes ago is over", external, 40, 40 * time.Minute, day, false},
		{"a new workload has no CPU reading at first", cpu, 4, time.Minute, 2 * time.Minute, false},
		{"an old one should have", cpu, 4, time.Minute, day, true},
		{"without events, the condition shows the end of one", "", 0, time.Minute, day, true},
		{"but not for an HPA that has just become active for the first time", "", 0, time.Minute, 2 * time.Minute, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := workload(total(40, "10"))
			then := metav1.NewTime(f.now.Add(-tt.ago))
			f.hpa.CreationTimestamp.Time, f.hpa.Status.Conditions[0].LastTransitionTime = f.now.Add(-tt.hpaAge), then
			if f.events = []corev1.Event{{Reason: tt.reason, Count: tt.count, LastTimestamp: then}}; tt.reason == "" {
				f.events, f.eventsErr = nil, denied
			}
			if got := diagnose(f).Findings; slices.Equal(codes(got), []code{recentlyFailed}) != tt.want || len(got) > 1 {
				t.Errorf("got %+v, want a recent failure: %t", got, tt.want)
			}
		})
	}
}

func TestAControllerThatPutsAnOldCABack(t *testing.T) {
	const leftover, own = "cert-manager.io/inject-ca-from=monitoring/prometheus-adapter-root-cert", "cert-manager.io/inject-ca-from=plumbline/plumbline"
	for _, tt := range []struct {
		name string
		api  hpaclient.API
		want severity
	}{
		{"Helm's own CA", hpaclient.API{CAWriter: "helm"}, ""},
		{"the chart's own Certificate", hpaclient.API{CAWriter: "helm", CAInjection: own}, ""},
		{"a Certificate elsewhere whose CA is in force and trusted", hpaclient.API{CAWriter: "cert-manager-cainjector", CAInjection: leftover}, ""},
		{"one whose CA has yet to be put back", hpaclient.API{CAWriter: "helm", CAInjection: leftover}, warning},
		{"one whose CA is back", hpaclient.API{CAWriter: "cainjector", CAInjection: leftover, Reason: hpaclient.UntrustedCertificate}, problem},
		{"KEDA in its own APIService", hpaclient.API{CAWriter: "keda", Service: "keda/keda-operator-metrics-apiserver"}, ""},
		{"KEDA in another's", hpaclient.API{CAWriter: "keda", Reason: hpaclient.UntrustedCertificate}, problem},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if tt.api.Service == "" {
				tt.api.Service = "plumbline/plumbline"
			}
			if got, _ := checkCA(tt.api); got.Severity != tt.want {
				t.Errorf("got %+v, want severity %q", got, tt.want)
			}
		})
	}
}

func TestASharedCauseIsPrintedOnceAndFirst(t *testing.T) {
	outage := failed(errors.New("BackendUnavailable: Prometheus is down"))
	r := &Report{}
	for name, metrics := range map[string][]metric{
		"a": {outage}, "b": {outage, outage}, "blocked": {total(10, ""), outage}, "other": {failed(errors.New("NoData: a typo"))}, "well": {total(40, "")},
	} {
		f := workload(metrics...)
		f.hpa.Name = name
		r.HPAs = append(r.HPAs, diagnose(f))
	}
	slices.SortFunc(r.HPAs, func(a, b diagnosis) int { return strings.Compare(a.Name, b.Name) })
	r.Causes = sharedCauses(r.HPAs)
	var out strings.Builder
	if err := report.Text.Write(&out, r); err != nil {
		t.Fatal(err)
	}
	text, rest := out.String(), out.String()
	for _, want := range []string{
		"Cause 1, of 3 HPAs: shop/a, shop/b, shop/blocked\n", "Prometheus is down",
		"shop/blocked: not healthy", "problem MetricFailing in broken (cause 1)\n", "problem ScaleDownBlocked",
		"shop/other: not healthy", "a typo", "shop/well: healthy", "Problems in 4 of 5 HPAs",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", want, text)
		}
	}
	if strings.Count(text, "Prometheus is down") != 1 || strings.Contains(text, "shop/a:") {
		t.Errorf("the cause is repeated in:\n%s", text)
	}
}

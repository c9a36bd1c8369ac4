package compare

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
)

func TestJudge(t *testing.T) {
	value := func(v float64) result { return result{Answer: hpaclient.Answer{Value: v}} }
	type pods = map[string]float64
	each := func(values pods) result { return result{Answer: hpaclient.Answer{Pods: values}} }
	failure := result{err: backends.Errorf(backends.Stale, "wake it", "it sleeps")}
	known := []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "leaving", DeletionTimestamp: new(metav1.Now())}}}

	for _, tt := range []struct {
		name                 string
		installed, plumbline result
		want                 Outcome
		pods                 []string
	}{
		{"equal values", value(7), value(7), Same, nil},
		{"two zeros", value(0), value(0), Same, nil},
		{"exactly the tolerance", value(1), value(1.1), Same, nil},
		{"just over it", value(1000), value(899), Differs, nil},
		{"a thousandth of rounding", value(0.001), value(0.002), Same, nil},
		{"zero and not zero", value(0), value(0.001), Differs, nil},
		{"a number that becomes an error", value(0), failure, PlumblineFails, nil},
		{"an error that becomes a number", failure, value(1), InstalledFails, nil},
		{"two errors", failure, failure, BothFail, nil},
		{"a fallback is no answer", result{Answer: hpaclient.Answer{Value: 1, Fallback: true}}, value(1), InstalledFails, nil},
		{"a refusal of the user says nothing of the adapter",
			result{err: apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))}, value(1), NotCompared, nil},
		{"pods that swap values, under the same mean", each(pods{"a": 1, "b": 9, "c": 5}), each(pods{"a": 9, "b": 1, "c": 5}), Differs, []string{"a", "b"}},
		{"a pod on one side only", each(pods{"a": 1, "gone": 1}), each(pods{"a": 1, "new": 1}), Differs, []string{"gone", "new"}},
		{"a pod that the controller would drop", each(pods{"a": 1, "leaving": 50}), each(pods{"a": 1}), Same, nil},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := comparison{Type: autoscaler.External}
			if tt.installed.Pods != nil {
				c.Type = autoscaler.Pods
			}
			c.judge(tt.installed, tt.plumbline, known, DefaultTolerance)
			var names []string
			for _, pod := range c.Pods {
				names = append(names, pod.Name)
			}
			if c.Outcome != tt.want || !slices.Equal(names, tt.pods) {
				t.Errorf("got %s for %q, want %s for %q", c.Outcome, names, tt.want, tt.pods)
			}
		})
	}
}

func TestCPUIsComparedByTheMeanThatIsShown(t *testing.T) {
	installed := result{Answer: hpaclient.Answer{Value: 5, Pods: map[string]float64{"a": 1, "starting": 9}}}
	plumbline := result{Answer: hpaclient.Answer{Value: 1, Pods: map[string]float64{"a": 1}}}
	starting := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "starting"}, Status: corev1.PodStatus{Phase: corev1.PodPending}}
	c := comparison{Type: autoscaler.Resource}
	if c.judge(installed, plumbline, []corev1.Pod{starting}, DefaultTolerance); c.Outcome != Same {
		t.Errorf("%v and %v are %s", *c.Installed.Value, *c.Plumbline.Value, c.Outcome)
	}
}

func TestToleranceFlag(t *testing.T) {
	for text, want := range map[string]string{
		"10%": "10%", "0.05": "5%", "0": "0%", "2.5 %": "2.5%", "150%": "150%",
		"10": "", "1": "", "-1%": "", "NaN": "", "Inf%": "", "": "", "ten": "",
	} {
		var tolerance Tolerance
		got := ""
		if tolerance.Set(text) == nil {
			got = tolerance.String()
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

// fake is a cluster whose workloads are at zero, and an engine that always answers 20.
type fake struct {
	*hpaclient.Client
	hpas []autoscaler.HPA
	// installed are the answers of the installed adapter, in turn. The last one lasts.
	installed []float64
	asked     atomic.Int32
}

func (f *fake) HPAs(context.Context, string) ([]autoscaler.HPA, error) { return f.hpas, nil }

func (f *fake) Target(_ context.Context, hpa *autoscaler.HPA) (hpaclient.Target, error) {
	if hpa.Name == "orphan" {
		return hpaclient.Target{}, errors.New("not found")
	}
	return hpaclient.Target{Selector: "app=" + hpa.Name}, nil
}

func (f *fake) Ask(context.Context, autoscaler.Question) (hpaclient.Answer, error) {
	return hpaclient.Answer{Value: f.installed[min(int(f.asked.Add(1)), len(f.installed))-1]}, nil
}

func (*fake) Answer(context.Context, adapter.Request) adapter.Evaluation {
	return adapter.Evaluation{Values: []verdict.Value{{Number: 20}}}
}

func TestRun(t *testing.T) {
	id := autoscalingv2.MetricIdentifier{Name: "queue"}
	external := autoscalingv2.MetricSpec{Type: autoscaler.External, External: &autoscalingv2.ExternalMetricSource{Metric: id}}
	perPod := autoscalingv2.MetricSpec{Type: autoscaler.Pods, Pods: &autoscalingv2.PodsMetricSource{Metric: id}}
	cpu := autoscalingv2.MetricSpec{Type: autoscaler.Resource, Resource: &autoscalingv2.ResourceMetricSource{Name: "cpu"}}
	hpas := func(metric autoscalingv2.MetricSpec, names ...string) (all []autoscaler.HPA) {
		for _, name := range names {
			hpa := autoscaler.HPA{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
			hpa.Spec.Metrics = append(hpa.Spec.Metrics, metric)
			all = append(all, hpa)
		}
		return all
	}
	for _, tt := range []struct {
		name            string
		hpas            []autoscaler.HPA
		installed       []float64
		asked, failures int
		says            string
	}{
		{"HPAs that ask the same share one request", hpas(external, "a", "b", "c"), []float64{20}, 1, 0, "shop/a, b and 1 more queue 20 20 Same"},
		{"a difference that lasts is reported", hpas(external, "a"), []float64{16}, 2, 1, "shop/a queue 16 20 Differs (+25%)"},
		{"one that a new sample caused is not", hpas(external, "a"), []float64{16, 20}, 2, 0, "No difference of more than 10% in 1 metric."},
		{"a workload without pods passes", hpas(perPod, "a"), nil, 0, 0, "shop/a queue - - Idle"},
		{"a target that cannot be read does not", hpas(perPod, "orphan"), nil, 0, 1, "NotCompared reading the HPA's target: not found"},
		{"CPU and memory stay with metrics-server", hpas(cpu, "a"), nil, 0, 0, "Nothing to compare"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := &fake{Client: &hpaclient.Client{}, hpas: tt.hpas, installed: tt.installed}
				r, err := Run(t.Context(), f, f, Options{Groups: []string{hpaclient.CustomGroup, hpaclient.ExternalGroup}, Tolerance: DefaultTolerance})
				if err != nil {
					t.Fatal(err)
				}
				var out strings.Builder
				r.Print(report.New(&out))
				text := strings.Join(strings.Fields(out.String()), " ")
				if int(f.asked.Load()) != tt.asked || r.Failures() != tt.failures || !strings.Contains(text, tt.says) {
					t.Errorf("%d requests and %d failures, want %d and %d, and %q in:\n%s", f.asked.Load(), r.Failures(), tt.asked, tt.failures, tt.says, &out)
				}
			})
		})
	}
}

package doctor

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/adapter/tools/report"
)

var denied = apierrors.NewForbidden(schema.GroupResource{Resource: "things"}, "", errors.New("not for you"))

func quantity(text string) *resource.Quantity { return new(resource.MustParse(text)) }

// workload is four ready pods, a to d, that each request one CPU, under an active HPA of 1 to 10.
func workload(metrics ...metric) facts {
	f := facts{hpa: &autoscaler.HPA{}, now: time.Now(), metrics: metrics, podsKnown: true}
	f.hpa.Namespace, f.hpa.Name = "shop", "web"
	f.hpa.Spec.ScaleTargetRef, f.hpa.Spec.MaxReplicas = autoscaler.Reference{Kind: "Deployment", Name: "web"}, 10
	f.hpa.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.ScalingActive, Status: corev1.ConditionTrue}}
	f.target = hpaclient.Target{Replicas: 4, Existing: 4, Selector: "app=web"}
	for name := range strings.SplitSeq("abcd", "") {
		f.pods = append(f.pods, corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: *quantity("1")}},
			}}},
			Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		})
	}
	return f
}

// total is an external metric with a target of 10 for each pod. An empty shown is <unknown>.
func total(value float64, shown string) metric {
	m := metric{answer: hpaclient.Answer{Value: value}, api: hpaclient.API{State: hpaclient.Available}}
	m.Type, m.Name, m.Target.AverageValue = autoscaler.External, "backlog", quantity("10")
	if shown != "" {
		m.Displayed.AverageValue = quantity(shown)
	}
	return m
}

func failed(err error) metric {
	m := total(0, "")
	m.Name, m.err = "broken", err
	return m
}

// cpu has a target of 50%.
func cpu(shown int32, pods map[string]float64) metric {
	m := metric{answer: hpaclient.Answer{Value: hpaclient.Mean(pods), Pods: pods}}
	m.Type, m.Name, m.Target.AverageUtilization, m.Displayed.AverageUtilization = autoscaler.Resource, "cpu", new(int32(50)), &shown
	return m
}

func codes(findings []finding) (all []code) {
	for _, f := range findings {
		all = append(all, f.Code)
	}
	return all
}

// The end-to-end tests produce each finding. These are the edges that they cannot hold still.
func TestDiagnose(t *testing.T) {
	even := map[string]float64{"a": 0.5, "b": 0.5, "c": 0.5, "d": 0.5}
	three := map[string]float64{"a": 0.5, "b": 0.5, "c": 0.5}
	broken := failed(errors.New("boom"))
	atMaximum := func(f *facts) {
		f.hpa.Spec.MaxReplicas = 4
		f.hpa.Status.Conditions = append(f.hpa.Status.Conditions, autoscalingv2.HorizontalPodAutoscalerCondition{
			Type: autoscalingv2.ScalingLimited, Status: corev1.ConditionTrue, Reason: "TooManyReplicas",
		})
	}
	for _, tt := range []struct {
		name    string
		metrics []metric
		change  func(*facts)
		want    []code
	}{
		{"a displayed value within a tenth of the live one matches", []metric{total(40, "10900m")}, nil, nil},
		{"one further off is suspect", []metric{total(40, "12")}, nil, []code{displayedValueStale}},
		{"a tiny value that the controller rounded up matches", []metric{total(0.001, "1m")}, nil, nil},
		{"a displayed average is per existing pod, during a rollout too", []metric{total(40, "8")}, func(f *facts) { f.target.Existing = 5 }, nil},
		{"CPU that leaves out a starting pod matches", []metric{cpu(20, map[string]float64{"a": 0.2, "b": 0.2, "c": 0.2, "d": 1.4})}, nil, nil},
		{"CPU that no pod comes near is suspect", []metric{cpu(90, even)}, nil, []code{displayedValueStale}},

		{"a pod that became ready a minute ago needs no value yet", []metric{cpu(50, three)},
			func(f *facts) { f.pods[3].Status.Conditions[0].LastTransitionTime.Time = f.now.Add(-time.Minute) }, nil},
		{"nor does one that is being deleted", []metric{cpu(50, three)}, func(f *facts) { f.pods[3].DeletionTimestamp = new(metav1.Now()) }, nil},
		{"a finished pod without requests fails the metric", []metric{cpu(50, three)}, func(f *facts) {
			f.pods[3].Status.Phase, f.pods[3].Spec.Containers[0].Resources.Requests = corev1.PodSucceeded, nil
			f.metrics[0].Displayed.AverageUtilization = nil
		}, []code{missingRequests}},
		{"pod-level memory leaves CPU to the containers that request it", []metric{cpu(50, even)}, func(f *facts) {
			f.pods[0].Spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceMemory: *quantity("1Gi")}}
			f.pods[0].Spec.Containers = append(f.pods[0].Spec.Containers, corev1.Container{Name: "logs"})
		}, nil},

		{"a failure blocks no scale-down at the minimum", []metric{total(1, ""), broken},
			func(f *facts) { f.hpa.Spec.MinReplicas = new(int32(4)) }, []code{metricFailing}},
		{"nor within the tolerance", []metric{total(36, ""), broken}, nil, []code{metricFailing}},
		{"nor within the HPA's own tolerance", []metric{total(30, ""), broken}, func(f *facts) {
			f.hpa.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleDown: &autoscalingv2.HPAScalingRules{Tolerance: quantity("0.3")}}
		}, []code{metricFailing}},
		{"nor if a metric that was not checked may hold the size", []metric{total(1, ""), broken, failed(denied)}, nil, []code{metricFailing, notChecked}},
		{"a metric that the user may not read is not a failure", []metric{total(1, ""), failed(denied)}, nil, []code{notChecked}},

		{"a workload at its maximum whose load has just fallen is not pinned", []metric{total(10, "")}, atMaximum, nil},
		{"without a live answer, the controller's word for it counts", []metric{failed(denied)}, atMaximum, []code{pinnedAtMaximum, notChecked}},
		{"one on its way up is not pinned yet", []metric{total(5000, "")}, nil, nil},
		{"a huge value does not overflow", []metric{total(9e15, "")}, atMaximum, []code{pinnedAtMaximum}},
		{"equal bounds are a choice, not a pin", []metric{total(5000, "")},
			func(f *facts) { f.hpa.Spec.MinReplicas, f.hpa.Spec.MaxReplicas = new(int32(4)), 4 }, []code{heldBySpec}},

		{"a custom resource without a selector cannot be scaled", []metric{total(40, "")}, func(f *facts) { f.target.Selector = "" }, []code{targetNotScalable}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			f := workload(tt.metrics...)
			if tt.change != nil {
				tt.change(&f)
			}
			if got := diagnose(f).Findings; !slices.Equal(codes(got), tt.want) {
				t.Errorf("got %+v, want %v", got, tt.want)
			}
		})
	}
}

func TestWatch(t *testing.T) {
	for _, tt := range []struct {
		name string
		// looks are the metric at each look; the last one lasts.
		looks []metric
		want  []code
		took  time.Duration
	}{
		{"a display that matches costs no time", []metric{total(40, "10")}, nil, 0},
		{"one that stays behind is stale", []metric{total(80, "10"), total(90, "10")}, []code{displayedValueStale}, DefaultWait},
		{"one that catches up is not", []metric{total(80, "10"), total(80, "10"), total(80, "20")}, nil, 7 * time.Second},
		{"nor is one that follows a moving metric", []metric{total(80, "10"), total(160, "20")}, nil, 3500 * time.Millisecond},
		{"nor one that the metric swings across", []metric{total(80, "10"), total(8, "10"), total(80, "10")}, nil, 3500 * time.Millisecond},
		{"an HPA that disappears is not judged", []metric{total(80, "10"), failed(denied)}, []code{notChecked}, 3500 * time.Millisecond},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				diagnoses, look, began := []diagnosis{diagnose(workload(tt.looks[0]))}, 0, time.Now()
				watch(t.Context(), diagnoses, Options{Wait: DefaultWait}, func(diagnosis) (diagnosis, error) {
					look = min(look+1, len(tt.looks)-1)
					return diagnose(workload(tt.looks[look])), tt.looks[look].err
				})
				if got, took := codes(diagnoses[0].Findings), time.Since(began); !slices.Equal(got, tt.want) || took != tt.took {
					t.Errorf("got %v after %s, want %v after %s", got, took, tt.want, tt.took)
				}
			})
		})
	}
}

func TestIsAmount(t *testing.T) {
	for want, names := range map[bool]string{
		true: `queue-depth sqs_backlog SQSQueueLength ApproximateNumberOfMessagesVisible kafka_consumergroup_lag
			http_requests_per_second requests-per-second RPS active_connections QUEUE_DEPTH
			pubsub.googleapis.com|subscription|num_undelivered_messages`,
		false: `latency-p99 http_request_duration_seconds ApproximateAgeOfOldestMessage queue_wait_ms consumer_lag_seconds
			RequestCountPerTarget messages_per_worker pod_memory_utilization requests_p95 queue_utilization
			failed_requests_ratio TargetResponseTime temperature flagship`,
	} {
		for name := range strings.FieldsSeq(names) {
			if isAmount(name) != want {
				t.Errorf("isAmount(%q) is not %v", name, want)
			}
		}
	}
}

func TestTheJSONIsStable(t *testing.T) {
	r := &Report{
		APIs:     []hpaclient.API{{Group: hpaclient.ExternalGroup, Version: "v1beta1", State: hpaclient.Available, Service: "ns/adapter"}},
		Findings: []finding{},
		HPAs:     []diagnosis{diagnose(workload(total(40, "10"), failed(denied)))},
	}
	var got strings.Builder
	if err := report.JSON.Write(&got, r); err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile("testdata/report.json")
	if diff := cmp.Diff(string(want), got.String()); err != nil || diff != "" {
		t.Errorf("programs read these fields; add to them, but change none: %v\n%s", err, diff)
	}
}

func TestEveryCodeIsDocumented(t *testing.T) {
	source, sourceErr := os.ReadFile("finding.go")
	page, pageErr := os.ReadFile("../../../docs/reference.md")
	declared := regexp.MustCompile(`code = "(\w+)"`).FindAllSubmatch(source, -1)
	if err := errors.Join(sourceErr, pageErr); err != nil || len(declared) == 0 {
		t.Fatalf("found %d codes: %v", len(declared), err)
	}
	for _, code := range declared {
		if !strings.Contains(string(page), "\n| `"+string(code[1])+"` |") {
			t.Errorf("docs/reference.md has no row for %s", code[1])
		}
	}
}

package autoscaler

import (
	"math"
	"math/rand/v2"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	average = autoscalingv2.AverageValueMetricType
	whole   = autoscalingv2.ValueMetricType
)

func steady(pods int32) Size { return Size{Replicas: pods, Existing: pods, Ready: pods} }

func reader(kind Type, targetType autoscalingv2.MetricTargetType, target float64, size Size) Reader {
	return Reader{Type: kind, TargetType: targetType, Target: target, MaxReplicas: 100, Tolerance: Tolerance{0.1, 0.1}, Size: size}
}

func TestAsks(t *testing.T) {
	for _, row := range []struct {
		name   string
		reader Reader
		value  float64
		want   int32
	}{
		{"an average target divides the total and rounds up", reader(External, average, 10, steady(2)), 51, 6},
		{"the upper tolerance is inclusive", reader(External, average, 10, steady(10)), 110, 10},
		{"a thousandth beyond it counts", reader(External, average, 10, steady(10)), 110.001, 12},
		{"the lower tolerance is inclusive", reader(External, average, 10, steady(10)), 90, 10},
		{"within tolerance it asks for the pods that exist", reader(External, average, 10, Size{Replicas: 8, Existing: 5}), 52, 5},
		{"no tolerance applies to an unknown number of pods", reader(External, average, 10, Size{Replicas: 20}), 185, 19},
		{"the noise of a sum adds no pod", reader(External, average, 0.1, steady(1)), 0.30000000000000004, 3},
		{"a tiny residue is a thousandth", reader(External, average, 10, steady(3)), 1e-12, 1},
		{"zero asks for none", reader(External, average, 10, steady(3)), 0, 0},
		{"zero at zero replicas asks for none", reader(External, average, 10, steady(0)), 0, 0},
		{"a value target multiplies the ready pods", reader(External, whole, 10, Size{Replicas: 8, Ready: 3}), 20, 6},
		{"a value target within tolerance keeps the size", reader(Object, whole, 10, Size{Replicas: 8, Ready: 3}), 11, 8},
		{"a value target at zero replicas has no tolerance", reader(External, whole, 10, steady(0)), 10.5, 2},
		{"a mean of pods multiplies them", reader(Pods, average, 10, steady(4)), 25, 10},
		{"an External average is clamped", reader(External, average, 0.1, steady(8)), 3e8, math.MaxInt32},
		{"a negative External average is taken for an overflow", reader(External, average, 10, steady(8)), -1, math.MaxInt32},
		{"an Object average overflows", reader(Object, average, 0.1, steady(8)), 3e8, 0},
		{"a value target overflows", reader(External, whole, 0.1, steady(8)), 3e8, 0},
	} {
		if got := row.reader.Asks(row.value); got != row.want {
			t.Errorf("%s: asks for %d, want %d", row.name, got, row.want)
		}
	}
}

func TestAsksOfPods(t *testing.T) {
	for _, row := range []struct {
		name                     string
		mean                     float64
		reporting, missing, want int32
	}{
		{"all pods report", 25, 4, 0, 10},
		{"going down, a missing pod is on target", 2, 2, 2, 3},
		{"going up, a missing pod is idle", 30, 2, 2, 6},
		{"idle pods never turn a rise into a fall", 15, 1, 3, 4},
		{"too few pods never turn a rise into a fall", 30, 1, 1, 4},
		{"too many pods never turn a fall into a rise", 5, 4, 4, 4},
		{"without missing pods, few pods do lower it", 15, 1, 0, 2},
	} {
		if got := reader(Pods, average, 10, steady(4)).AsksOfPods(row.mean, row.reporting, row.missing); got != row.want {
			t.Errorf("%s: asks for %d, want %d", row.name, got, row.want)
		}
	}
}

func TestKeepsAndCeilingHoldForAnyReader(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		pods := random.Int32N(100)
		r := reader([]Type{External, Object}[random.IntN(2)], []autoscalingv2.MetricTargetType{average, whole}[random.IntN(2)],
			float64(1+random.Int64N(int64(math.Pow10(random.IntN(10)))))/1000, Size{Replicas: pods, Ready: random.Int32N(pods + 1)})
		if got := r.Asks(r.Keeps()); got != pods || r.Lowers(r.Keeps()) {
			t.Fatalf("%+v: Keeps asks for %d", r, got)
		}
		for _, r.Ready = range []int32{1, 2 * r.MaxReplicas} {
			if got := r.Asks(r.Ceiling()); got < r.MaxReplicas {
				t.Fatalf("%+v: Ceiling asks for %d", r, got)
			}
		}
	}
}

func TestNewReaderPrefersTheTolerancesOfTheHPA(t *testing.T) {
	hpa := &HPA{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{Behavior: &autoscalingv2.HorizontalPodAutoscalerBehavior{
		ScaleUp: &autoscalingv2.HPAScalingRules{Tolerance: new(resource.MustParse("0.5"))},
	}}}
	metric := Metric{Type: External, Target: autoscalingv2.MetricTarget{Type: whole, AverageValue: new(resource.MustParse("1500m"))}}
	r := NewReader(hpa, metric, 0.2, steady(1))
	if r.Tolerance != (Tolerance{Down: 0.2, Up: 0.5}) || r.TargetType != average || r.Target != 1.5 {
		t.Errorf("got %+v", r)
	}
}

func TestSizeInStatus(t *testing.T) {
	synced := []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.AbleToScale}}
	for _, row := range []struct {
		name   string
		status autoscalingv2.HorizontalPodAutoscalerStatus
		want   int32
	}{
		{"just scaled up", autoscalingv2.HorizontalPodAutoscalerStatus{CurrentReplicas: 2, DesiredReplicas: 5}, 5},
		{"just scaled down", autoscalingv2.HorizontalPodAutoscalerStatus{CurrentReplicas: 5, DesiredReplicas: 2}, 5},
		{"at zero", autoscalingv2.HorizontalPodAutoscalerStatus{Conditions: synced}, 0},
		{"not synced yet", autoscalingv2.HorizontalPodAutoscalerStatus{}, 9},
	} {
		if got := SizeInStatus(&HPA{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{MaxReplicas: 9}, Status: row.status}); got != row.want {
			t.Errorf("%s: %d, want %d", row.name, got, row.want)
		}
	}
}

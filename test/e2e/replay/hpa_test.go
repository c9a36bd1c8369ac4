//go:build e2e

package replay_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/test/testbed"
)

// The controller's settings. A sync is long enough that a busy machine does not skip one. No window or
// period is a whole number of syncs, since the real controller may then take one sync more by chance.
const (
	syncPeriod = 3 * time.Second
	window     = 4 * time.Second
)

// scenario is a load in pods' worth, before and after a rise, and after the outage that follows.
type scenario struct {
	behavior         string
	low, high, after int32
}

// seeded has short ramps, to keep the test short.
func seeded(random *rand.Rand) scenario {
	rules := func(pods, percent int) string {
		policies := []string{
			fmt.Sprintf("{type: Pods, value: %d, periodSeconds: %d}", pods+random.IntN(2), 1+3*random.IntN(2)),
			fmt.Sprintf("{type: Percent, value: %d, periodSeconds: %d}", percent+random.IntN(30), 1+3*random.IntN(2)),
		}
		return fmt.Sprintf("{stabilizationWindowSeconds: %d, selectPolicy: %s, policies: [%s]}", 4*random.IntN(2),
			[]string{"Min", "Max"}[random.IntN(2)], strings.Join([][]string{policies, policies[:1], policies[1:]}[random.IntN(3)], ", "))
	}
	return scenario{fmt.Sprintf("{scaleUp: %s, scaleDown: %s}", rules(2, 55), rules(2, 30)), 2 + random.Int32N(2), 7 + random.Int32N(2), 2 + random.Int32N(2)}
}

func TestAReplayMatchesTheRealHPA(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	scenarios := []scenario{
		{`{scaleUp: {policies: [{type: Pods, value: 3, periodSeconds: 4}]}, scaleDown: {policies: [{type: Percent, value: 50, periodSeconds: 4}]}}`, 2, 10, 1},
		{`null`, 1, 9, 3},
	}
	random := rand.New(rand.NewPCG(14, 1))
	for range 6 {
		scenarios = append(scenarios, seeded(random))
	}

	cluster := testbed.StartCluster(t,
		"--horizontal-pod-autoscaler-sync-period="+syncPeriod.String(), "--horizontal-pod-autoscaler-downscale-stabilization="+window.String())
	feeder := prometheus.Feed(time.Second)
	defer feeder.Stop()
	each := func(do func(series string, s scenario)) {
		for i, s := range scenarios {
			do(fmt.Sprintf(`backlog{queue="web-%d"}`, i), s)
		}
		must(t, feeder.Flush(ctx))
	}
	each(func(series string, s scenario) { feeder.Set(series, 10*float64(s.low)) })
	config := configFor(prometheus, `- {name: backlog, prometheus: {query: 'sum(backlog{queue="<<queue>>"})'}, maxAge: 5s, cacheFor: 1s}`)
	_, err := cluster.Adapter(ctx, testbed.AdapterOptions{Config: config})
	must(t, err)

	var workloads []*testbed.Workload
	for i, s := range scenarios {
		spec := testbed.WorkloadSpec{Namespace: "shop", Name: fmt.Sprint("web-", i), Replicas: s.low, Pending: true}
		workload, err := cluster.Deploy(ctx, spec)
		must(t, err)
		spec.Metrics = []autoscalingv2.MetricSpec{testbed.ExternalMetric("backlog", "queue="+spec.Name, testbed.AverageValue("10"))}
		hpa := spec.HPA()
		must(t, yaml.UnmarshalStrict([]byte(s.behavior), &hpa.Spec.Behavior))
		_, err = cluster.Client.AutoscalingV2().HorizontalPodAutoscalers("shop").Create(ctx, hpa, metav1.CreateOptions{})
		must(t, err)
		workloads = append(workloads, workload)
	}
	for _, workload := range workloads {
		must(t, workload.WaitForActive(ctx))
	}

	since := time.Now()
	stop := watchSizes(t, cluster)
	settle := func(size func(scenario) int32) {
		each(func(series string, s scenario) { feeder.Set(series, 10*float64(size(s))) })
		for i, workload := range workloads {
			must(t, workload.WaitForReplicas(ctx, size(scenarios[i])))
		}
	}
	must(t, workloads[0].Holds(ctx, scenarios[0].low, 1))
	settle(func(s scenario) int32 { return s.high })
	each(func(series string, _ scenario) { feeder.Abandon(series) })
	_, err = workloads[0].WaitForFailure(ctx, "Stale")
	must(t, err)
	must(t, workloads[0].Holds(ctx, scenarios[0].high, 3))
	settle(func(s scenario) int32 { return s.after })
	must(t, workloads[0].Holds(ctx, scenarios[0].after, 2))
	watched := stop()

	hpas := replayJSON(t, "", "--config", file(t, config), "--kubeconfig", cluster.Kubeconfig, "-n", "shop", "--since", since.Format(time.RFC3339Nano),
		"--sync-period", syncPeriod.String(), "--downscale-stabilization", window.String())
	if len(hpas) != len(scenarios) {
		t.Fatalf("%d HPAs were replayed, want %d", len(hpas), len(scenarios))
	}
	for i, hpa := range hpas {
		got, want := slices.CompactFunc(hpa.Steps, func(a, b resize) bool { return a.Replicas == b.Replicas }), watched[hpa.Name]
		if sizes(got) != sizes(want) || hpa.Summary.SecondsHeld["Stale"] == 0 {
			t.Errorf("%+v: the replay gives %s, held for %v; the real HPA gave %s", scenarios[i], sizes(got), hpa.Summary.SecondsHeld, sizes(want))
			continue
		}
		var farthest time.Duration
		for j := 1; j < len(got); j++ {
			farthest = max(farthest, got[j].Time.Sub(want[j].Time).Abs())
		}
		if t.Logf("%s: %s, at most %s apart", hpa.Name, sizes(got), farthest); farthest > 2*syncPeriod {
			t.Errorf("%+v: the replay gives %v, the real HPA gave %v", scenarios[i], got, want)
		}
	}
}

// watchSizes records each Deployment's sizes until stop is called.
func watchSizes(t *testing.T, cluster *testbed.Cluster) (stop func() map[string][]resize) {
	watcher, err := cluster.Client.AppsV1().Deployments("shop").Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	must(t, err)
	done := make(chan map[string][]resize, 1)
	go func() {
		byName := map[string][]resize{}
		for event := range watcher.ResultChan() {
			if d, ok := event.Object.(*appsv1.Deployment); ok {
				if known := byName[d.Name]; len(known) == 0 || known[len(known)-1].Replicas != *d.Spec.Replicas {
					byName[d.Name] = append(known, resize{time.Now(), *d.Spec.Replicas})
				}
			}
		}
		done <- byName
	}()
	return func() map[string][]resize {
		watcher.Stop()
		return <-done
	}
}

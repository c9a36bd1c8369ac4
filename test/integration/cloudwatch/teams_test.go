package cloudwatch_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

// defineTeams gives each namespace a ConfigMap with these entries of metrics.
func (w world) defineTeams(tenants string, metrics map[string]string) {
	text := strings.Replace(rig.Backends, "metrics:\n", "    tenants: {namespaces: ['*']"+tenants+"}\n", 1)
	for namespace, entries := range metrics {
		text += fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: scaling, namespace: %s, labels: {plumbline/metrics: 'true'}}, data: {metrics.yaml: %q}}\n",
			namespace, "metrics:\n"+entries)
	}
	w.Load(text)
}

// divert answers the calls that mention a text in CloudWatch's place.
func (w world) divert(text string, handler http.Handler) {
	w.Interpose(func(reply http.ResponseWriter, request *http.Request, backend http.Handler) {
		body, _ := io.ReadAll(request.Body)
		if request.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(text)) {
			backend = handler
		}
		backend.ServeHTTP(reply, request)
	})
}

func TestTeamDoesNotHoldUpAnother(t *testing.T) {
	const many = 120
	hanging := func(w world) { w.divert("noisy-", failing(cwsim.Faults{Latency: time.Hour})) }
	same := func(int) string { return visibleKeys }
	for name, c := range map[string]struct {
		trouble func(w world)
		keys    func(i int) string
	}{
		"by reads that hang":         {hanging, same},
		"by reads of many periods":   {hanging, func(i int) string { return fmt.Sprintf("%s, period: %dm", visibleKeys, i+2) }},
		"by a call that is too long": {func(w world) { w.divert("noisy-", replying(http.StatusRequestEntityTooLarge, "text/plain", nil)) }, same},
		"by malformed reads": {
			func(w world) {
				w.SetFaults(cwsim.Faults{Malformed: texts(inFlight.Name), Vague: true, Latency: 200 * time.Millisecond})
			},
			func(int) string { return inFlightKeys },
		},
		"by misspelt names": {func(world) {}, func(i int) string { return strings.Replace(visibleKeys, visible.Name, fmt.Sprint("Typo", i), 1) }},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w world) {
				w.steady(visible, 30)
				w.steady(requests, 1000)
				var noise string
				for i := range many {
					noise += entry(fmt.Sprint("m", i), block(strings.Replace(c.keys(i), "orders", fmt.Sprint("noisy-", i), 1)))
				}
				w.defineTeams("", map[string]string{"noisy": noise, "shop": entry("busy", block(visibleKeys)) + entry("idle", block(failuresKeys)+ifRequests)})
				c.trouble(w)
				var wg sync.WaitGroup
				defer wg.Wait()
				for i := range many {
					wg.Go(func() {
						w.Engine.Answer(w.t.Context(), adapter.Request{Namespace: "noisy", Metric: fmt.Sprint("m", i)})
					})
				}
				time.Sleep(time.Millisecond)
				began := time.Now()
				rig.WantValue(w.t, w.External("busy", ""), 30)
				rig.WantValue(w.t, w.External("idle", ""), 0)
				if took := time.Since(began); took > 2*time.Second {
					w.t.Errorf("the other team waited for %v", took)
				}
			})
		})
	}
}

func TestTeamMistakeShowsAmongOthersMetrics(t *testing.T) {
	run(t, func(w world) {
		for i := range 30 {
			w.steady(with(memory, "Namespace", fmt.Sprint("other-", i)), 1)
		}
		w.steady(with(memory, "Namespace", "shop"), 61)
		w.SetFaults(cwsim.Faults{PageSize: 3})
		misspelt := strings.NewReplacer("default", "shop", "PodName", "Pod").Replace(memoryKeys)
		w.defineTeams(`, enforceDimensions: {Namespace: "<<namespace>>"}`, map[string]string{"shop": entry("m", block(misspelt)+ifAlways)})
		rig.WantError(w.t, w.External("m", ""), backends.DimensionMismatch, `Namespace="shop", PodName="shop"`)
	})
}

func TestQueueBelongsToTheLongestNamespace(t *testing.T) {
	run(t, func(w world) {
		w.steady(with(visible, "QueueName", "shop-orders"), 3)
		w.steady(with(visible, "QueueName", "shop-eu-orders"), 1000)
		const enforced = `, enforceDimensions: {QueueName: "<<namespace>>-*"}`
		metric := entry("m", block(anyQueueKeys))
		w.defineTeams(enforced, map[string]string{"shop": metric})
		rig.WantValue(w.t, w.External("m", "queue=shop-eu-orders"), 1000)
		rig.WantError(w.t, w.External("m", "queue=shop-order"), backends.DimensionMismatch, "shop-eu-orders")

		w.defineTeams(enforced, map[string]string{"shop": metric, "shop-eu": metric})
		rig.WantError(w.t, w.External("m", "queue=shop-eu-orders"), backends.BadSelector, "belongs to namespace shop-eu")
		slip := w.External("m", "queue=shop-order")
		if rig.WantError(w.t, slip, backends.DimensionMismatch, "shop-orders"); strings.Contains(fmt.Sprint(slip.Err), "shop-eu") {
			w.t.Errorf("the diagnosis names the other's queue: %v", slip.Err)
		}
		rig.WantValue(w.t, w.External("m", "queue=shop-orders"), 3)
		rig.WantValue(w.t, w.Engine.Answer(w.t.Context(), adapter.Request{Namespace: "shop-eu", Metric: "m", Selector: rig.Selector(w.t, "queue=shop-eu-orders")}), 1000)
	})
}

func TestShortPeriodCostsATeamNoMore(t *testing.T) {
	for name, policy := range map[string]string{"by itself": "", "with a short cacheFor": ", cacheFor: 1s", "with a short maxAge": ", maxAge: 2s"} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w world) {
				fine := memory
				fine.HighResolution = true
				w.steady(fine, 61)
				w.defineTeams("", map[string]string{"shop": entry("m", block(memoryKeys+", period: 1s")+policy)})
				w.poll(time.Minute, nil)
				w.ResetCounts()
				if w.poll(10*time.Minute, func(got adapter.Evaluation) { rig.WantValue(w.t, got, 61) }); w.Billed() > 10 {
					w.t.Errorf("%d billed reads in ten minutes, want 10", w.Billed())
				}
			})
		})
	}
}

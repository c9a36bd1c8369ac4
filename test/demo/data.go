package main

import (
	"math"
	"time"

	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/promtest"
)

// wave swings around a middle value once in each period.
func wave(middle, swing float64, period time.Duration) func(time.Time) float64 {
	return func(at time.Time) float64 {
		turns := float64(at.UnixNano()%int64(period)) / float64(period)
		return math.Round(middle + swing*math.Sin(2*math.Pi*turns))
	}
}

func fillPrometheus(prom *promtest.Server) {
	prom.Scrape(`queue_messages{namespace="default", queue="orders"}`, wave(120, 80, 5*time.Minute))
	prom.Scrape(`queue_messages{namespace="default", queue="mail"}`, wave(15, 10, 2*time.Minute))
	prom.SetCounter(`requests_total{service="shop", code="200"}`, 40)
	// Too old to scale on, yet recent enough that Prometheus still returns it.
	prom.Gauge(`batch_backlog`, 1000, promtest.Span{To: 2*time.Minute + promtest.Interval})
}

func fillCloudWatch(sim *cwsim.Sim) {
	memory := wave(60, 15, 10*time.Minute)
	sim.Generate(cwsim.Metric{
		Namespace: "ContainerInsights", Name: "pod_memory_utilization", Unit: "Percent",
		Dimensions: map[string]string{"ClusterName": "prod", "Namespace": "default", "PodName": "shop"},
	}, func(at time.Time) (float64, bool) { return memory(at), true })
}

package main

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/metrics/pkg/client/external_metrics"
)

// The HPA controller's defaults. Its limit of 20 requests a second is left out, as it would hide
// the adapter's.
const (
	workers = 5
	period  = 15 * time.Second
)

// poll is one request and its answer.
type poll struct {
	metric int
	// round counts the earlier polls of the same metric.
	round int
	// previous is when the last of them was asked.
	previous, asked, answered time.Time
	milli                     int64
	err                       error
}

// controller polls as the HPA controller does: a few workers on one queue, and each metric again a
// period after its answer.
type controller struct {
	client external_metrics.ExternalMetricsClient
	ask    asker
}

// asker says what to request for a metric in a round.
type asker func(metric, round int) (name string, selector labels.Set)

func newController(config *rest.Config, ask asker) (controller, error) {
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := external_metrics.NewForConfig(config)
	return controller{client, ask}, err
}

// run sends each poll on the channel that it returns, and closes that once ctx has ended.
func (c controller) run(ctx context.Context, metrics int) <-chan poll {
	type turn struct {
		metric, round int
		previous      time.Time
	}
	queue, polls := make(chan turn, metrics), make(chan poll, metrics)
	for i := range metrics {
		queue <- turn{metric: i}
	}
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case t := <-queue:
					name, selector := c.ask(t.metric, t.round)
					p := poll{metric: t.metric, round: t.round, previous: t.previous, asked: time.Now()}
					list, err := c.client.NamespacedMetrics(namespaceOf(t.metric)).List(name, selector.AsSelector())
					if p.answered, p.err = time.Now(), err; err == nil {
						p.milli = list.Items[0].Value.MilliValue()
					}
					polls <- p
					time.AfterFunc(period, func() { queue <- turn{t.metric, t.round + 1, p.asked} })
				}
			}
		})
	}
	go func() {
		group.Wait()
		close(polls)
	}()
	return polls
}

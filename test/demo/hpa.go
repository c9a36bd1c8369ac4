package main

import (
	"context"
	"fmt"
	"io"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/test/testbed"
)

const hpaConfig = `apiVersion: plumbline/v1
backends:
  - name: prom
    prometheus: {url: %q}
metrics:
  - name: queue-depth
    prometheus:
      query: sum(queue_messages{namespace="<<namespace>>", queue="<<queue>>"})
    maxAge: 10s
    cacheFor: 1s
`

const orders = `queue_messages{namespace="shop", queue="orders"}`

// hpaDemo is the running parts of the HPA demo.
type hpaDemo struct {
	prometheus *testbed.TSDB
	feeder     *testbed.Feeder
	worker     *testbed.Workload
}

// event is something that happens, and what the HPA should make of it.
type event struct {
	description string
	apply       func() error
	replicas    int32
	// cause, unless empty, is the reason for which the HPA should hold.
	cause string
}

func underHPA(ctx context.Context, bed *testbed.Bed, w io.Writer) error {
	out := report.New(w)
	out.Line(0, report.Faint("Starting etcd, kube-apiserver, kube-controller-manager, Prometheus and Plumbline..."))
	s, err := startHPADemo(ctx, bed)
	if err != nil {
		return err
	}
	out.Line(0, report.Plain("The HPA shop/worker wants one pod for every 10 messages in the queue."))

	messages := func(n float64) func() error {
		return func() error { s.feeder.Set(orders, n); return nil }
	}
	for _, e := range []event{
		{description: "60 messages are waiting.", apply: messages(60), replicas: 6},
		{
			description: "The queue's exporter dies. Prometheus goes on answering 60.",
			apply:       func() error { s.feeder.Abandon(orders); return nil },
			replicas:    6, cause: "Stale",
		},
		{description: "The exporter is back, with 40 messages.", apply: messages(40), replicas: 4},
		{description: "Prometheus goes down.", apply: s.prometheus.Stop, replicas: 4, cause: "BackendUnavailable"},
		{
			description: "Prometheus is back, with 20 messages.",
			apply:       func() error { s.feeder.Set(orders, 20); return s.prometheus.Start(ctx) },
			replicas:    2,
		},
	} {
		out.Blank()
		out.Line(0, report.Bold(e.description))
		if err := s.show(ctx, e, out); err != nil {
			return err
		}
	}
	return out.Err()
}

func startHPADemo(ctx context.Context, bed *testbed.Bed) (*hpaDemo, error) {
	cluster, err := bed.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	var s hpaDemo
	if s.prometheus, err = bed.Prometheus(ctx); err != nil {
		return nil, err
	}
	s.feeder = s.prometheus.Feed(time.Second)
	if _, err := cluster.Adapter(ctx, testbed.AdapterOptions{Config: fmt.Sprintf(hpaConfig, s.prometheus.URL)}); err != nil {
		return nil, err
	}
	s.worker, err = cluster.Deploy(ctx, testbed.WorkloadSpec{
		Namespace: "shop", Name: "worker",
		Metrics: []autoscalingv2.MetricSpec{testbed.ExternalMetric("queue-depth", "queue=orders", testbed.AverageValue("10"))},
	})
	return &s, err
}

// show reports only what it has seen the HPA do.
func (s *hpaDemo) show(ctx context.Context, e event, out *report.Printer) error {
	if err := e.apply(); err != nil {
		return err
	}
	if e.cause == "" {
		if err := s.worker.WaitForReplicas(ctx, e.replicas); err != nil {
			return err
		}
		out.Line(4, report.Good(fmt.Sprintf("The HPA scales to %d replicas.", e.replicas)))
		return nil
	}
	message, err := s.worker.WaitForFailure(ctx, e.cause)
	if err != nil {
		return err
	}
	if err := s.worker.Holds(ctx, e.replicas, 4); err != nil {
		return err
	}
	out.Line(4, report.Good(fmt.Sprintf("The HPA holds at %d replicas.", e.replicas)), report.Plain("kubectl describe hpa says:"))
	out.Line(4, report.Warn(message))
	return nil
}

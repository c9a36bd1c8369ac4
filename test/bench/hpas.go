package main

import (
	"context"

	"golang.org/x/sync/errgroup"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/test/testbed"
)

// workloadSize is halfway up the load's wave, so that half of all values would scale a workload down.
const workloadSize = (lowestLoad + highestLoad) / 2

// addHPAs gives each of the first metrics an HPA for the adapter to see. No controller acts on them.
func (s *stage) addHPAs(ctx context.Context, metrics int) error {
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(32)
	for ; s.hpas < metrics && ctx.Err() == nil; s.hpas++ {
		metric := s.hpas
		if metric == 0 || namespaceOf(metric) != namespaceOf(metric-1) {
			if err := s.cluster.Namespace(ctx, namespaceOf(metric)); err != nil {
				return err
			}
		}
		writers.Go(func() error { return s.addHPA(ctx, namespaceOf(metric), nameOf(metric)) })
	}
	return writers.Wait()
}

func (s *stage) addHPA(ctx context.Context, namespace, name string) error {
	target := autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewQuantity(loadUnit, resource.DecimalSI)}
	spec := testbed.WorkloadSpec{Namespace: namespace, Name: name, MaxReplicas: 2 * highestLoad, Metrics: []autoscalingv2.MetricSpec{testbed.ExternalMetric(name, "", target)}}
	hpas := s.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(namespace)
	hpa, err := hpas.Create(ctx, spec.HPA(), metav1.CreateOptions{})
	if err != nil {
		return err
	}
	hpa.Status.CurrentReplicas, hpa.Status.DesiredReplicas = workloadSize, workloadSize
	_, err = hpas.UpdateStatus(ctx, hpa, metav1.UpdateOptions{})
	return err
}

package main

import (
	"context"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/test/testbed"
)

// workloadSize is halfway up the load's wave, so that half of all values would scale a workload down.
const workloadSize = (lowestLoad + highestLoad) / 2

// addHPAs gives each of the first metrics an HPA for the adapter to see. No controller acts on them.
func (s stage) addHPAs(ctx context.Context, metrics int) error {
	if err := s.cluster.Namespace(ctx, "shop"); err != nil {
		return err
	}
	hpas := s.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers("shop")
	existing, err := hpas.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	target := autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewQuantity(loadUnit, resource.DecimalSI)}
	for i := len(existing.Items); i < metrics; i++ {
		name := fmt.Sprint("m", i)
		spec := testbed.WorkloadSpec{Namespace: "shop", Name: name, MaxReplicas: 2 * highestLoad, Metrics: []autoscalingv2.MetricSpec{testbed.ExternalMetric(name, "", target)}}
		hpa, err := hpas.Create(ctx, spec.HPA(), metav1.CreateOptions{})
		if err != nil {
			return err
		}
		hpa.Status.CurrentReplicas, hpa.Status.DesiredReplicas = workloadSize, workloadSize
		if _, err := hpas.UpdateStatus(ctx, hpa, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

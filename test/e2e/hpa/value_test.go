//go:build e2e

package hpa_test

import (
	"context"
	"fmt"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	kube "github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/test/testbed"
)

func TestAValueTargetIsReadWithItsReadyPods(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name    string
		pending bool
		as      *rest.Config
		ready   int32
	}{
		{"ready pods count", false, cluster.Config, 3},
		{"pending ones do not", true, cluster.Config, 0},
		// The HPA controller may list HPAs, but no Deployment.
		{"a workload that may not be watched has one", false, cluster.HPA.Config, 1},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			ns := namespace(t, "value")
			workload, err := cluster.Deploy(t.Context(), testbed.WorkloadSpec{
				Namespace: ns, Name: "web", Replicas: 3, Pending: row.pending,
				Metrics: []autoscalingv2.MetricSpec{testbed.ExternalMetric("Undefined", "", testbed.Value("10"))},
			})
			must(t, err)
			t.Cleanup(func() { _ = workload.DeleteHPA(context.Background()) })
			informers, err := kube.New(t.Context(), row.as, 0.25)
			must(t, err)
			eventually(t, func() error {
				readers, err := informers.Readers(t.Context(), autoscaler.Question{Type: autoscaler.External, Namespace: ns, Metric: "undefined"})
				if want := (autoscaler.Size{Replicas: 3, Ready: row.ready}); err == nil && (len(readers) != 1 || readers[0].Size != want || readers[0].Tolerance.Up != 0.25) {
					return fmt.Errorf("the readers are %+v, want one of size %+v with the controller's tolerance", readers, want)
				}
				return err
			})
		})
	}
}

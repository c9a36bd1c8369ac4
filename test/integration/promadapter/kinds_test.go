package promadapter_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
)

// crdCluster has namespaces, and lists a CRD while queues is set.
type crdCluster struct {
	discovery.ServerResourcesInterfaceWithContext
	queues atomic.Bool
}

func (c *crdCluster) ServerGroupsAndResourcesWithContext(context.Context) ([]*metav1.APIGroup, []*metav1.APIResourceList, error) {
	lists := []*metav1.APIResourceList{{GroupVersion: "v1", APIResources: []metav1.APIResource{{Name: "namespaces", Kind: "Namespace"}}}}
	if c.queues.Load() {
		lists = append(lists, &metav1.APIResourceList{GroupVersion: "example.com/v1", APIResources: []metav1.APIResource{{Name: "queues", Kind: "Queue"}}})
	}
	return nil, lists, nil
}

func TestTheClustersResources(t *testing.T) {
	for _, row := range []struct {
		name string
		// listed says, for each round of discovery, whether the cluster lists the CRD.
		listed []bool
		served bool
	}{
		{"a CRD installed later is known", []bool{false, false, true}, true},
		{"one that a starting API server leaves out is kept", []bool{true, true, false}, true},
		{"each time", []bool{true, false, true, false}, true},
		{"or found before the first relist", []bool{false, true}, true},
		{"one that stays away is forgotten", []bool{true, false, false}, false},
	} {
		scenario(t, row.name, func(_ *testing.T, s *setup) {
			in := &crdCluster{}
			in.queues.Store(row.listed[0])
			s.cluster = in
			s.prom.SetGauge(`depth{namespace="shop", queue="orders"}`, 40)
			s.serve(`rules: [{seriesQuery: depth, resources: {template: "<<.Resource>>"}, metricsQuery: "sum by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})"}]`)
			pauses := []time.Duration{30 * time.Second, 30 * time.Second, time.Minute}
			for i, listed := range row.listed[1:] {
				in.queues.Store(listed)
				pass(pauses[i])
			}
			if row.served {
				s.wantNames("namespaces/depth", "queues.example.com/depth")
				s.want("queues.example.com/orders/depth", "orders 40")
			} else {
				s.wantNames("namespaces/depth")
			}
		})
	}
}

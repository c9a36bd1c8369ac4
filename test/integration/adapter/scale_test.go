package adapter_test

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/memnet"
)

func TestCountingAWorkloadsPods(t *testing.T) {
	const deployments = "/apis/apps/v1/namespaces/shop/deployments/"
	bodies := map[string]string{
		"/apis/apps":              `{"preferredVersion": {"version": "v1"}}`,
		"/apis/apps/v1":           `{"resources": [{"name": "deployments", "kind": "Deployment", "namespaced": true}]}`,
		deployments + "web/scale": `{"spec": {"replicas": 9}, "status": {"replicas": 2, "selector": "app=web"}}`,
		deployments + "web":       `{"spec": {"replicas": 9, "selector": {"matchLabels": {"app": "web"}}}, "status": {"replicas": 4}}`,
	}
	tests := []struct {
		name, workload string
		forbidden      []string
		want           int32
		reason         backends.Reason
	}{
		{"the pods that exist, not those desired", "web", nil, 2, ""},
		{"with kube-metrics-adapter's role, which grants only the workload", "web", []string{"scale"}, 4, ""},
		{"with neither permission", "web", []string{"scale", "web"}, 0, backends.BackendDenied},
		{"a workload that does not exist", "wbe", nil, 0, backends.NoData},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			api := memnet.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch body := bodies[r.URL.Path]; {
				case slices.Contains(test.forbidden, path.Base(r.URL.Path)):
					w.WriteHeader(http.StatusForbidden)
				case body == "":
					w.WriteHeader(http.StatusNotFound)
				default:
					fmt.Fprint(w, body)
				}
			}))
			in, err := cluster.New(t.Context(), &rest.Config{Host: memnet.URL, Dial: api.Dial}, autoscaler.DefaultTolerance)
			if err != nil {
				t.Fatal(err)
			}
			got, err := in.Scale(t.Context(), "shop", autoscaler.Reference{APIVersion: "apps/v1", Kind: "Deployment", Name: test.workload})
			var reason backends.Reason
			if err != nil {
				reason = backends.AsError(err).Reason
			}
			if got.Existing != test.want || reason != test.reason {
				t.Errorf("got %+v, %v; want %d, %s", got, err, test.want, test.reason)
			}
		})
	}
}

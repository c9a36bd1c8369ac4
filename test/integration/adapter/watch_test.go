package adapter_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/test/memnet"
)

func TestOnlyTheMetadataOfResourcesInUseIsWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var watches atomic.Int32
		api := memnet.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch {
			case r.URL.Path == "/api/v1":
				fmt.Fprint(w, `{"resources": [{"name": "pods", "kind": "Pod", "namespaced": true}, {"name": "services", "kind": "Service"}]}`)
			case r.URL.Path != "/api/v1/pods" || !strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata"):
				t.Errorf("it asks for %s as %s", r.URL, r.Header.Get("Accept"))
			default:
				watches.Add(1)
				defer watches.Add(-1)
				for _, event := range [][2]string{
					{"ADDED", `"namespace": "shop", "name": "web"`},
					{"ADDED", `"namespace": "shop", "name": "leaving", "deletionTimestamp": "2000-01-01T00:00:00Z"`},
					{"ADDED", `"namespace": "bank", "name": "vault"`},
					{"BOOKMARK", `"annotations": {"k8s.io/initial-events-end": "true"}`},
				} {
					fmt.Fprintf(w, `{"type": %q, "object": {"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata",
						"metadata": {"resourceVersion": "1", %s}}}`, event[0], event[1])
				}
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			}
		}))
		in, err := cluster.New(t.Context(), &rest.Config{Host: memnet.URL, Dial: api.Dial}, autoscaler.DefaultTolerance)
		if err != nil {
			t.Fatal(err)
		}
		pods, err := in.Resource(t.Context(), "pods")
		if synctest.Wait(); err != nil || watches.Load() != 0 {
			t.Fatalf("%d watches before any object is asked for, and %v", watches.Load(), err)
		}
		for range 2 {
			if names, err := in.Objects(t.Context(), pods, "shop", labels.Everything()); !slices.Equal(names, []string{"web"}) || watches.Load() != 1 {
				t.Errorf("got %q, %v from %d watches", names, err, watches.Load())
			}
			if time.Sleep(11 * time.Minute); watches.Load() != 0 {
				t.Error("the watch outlives its use")
			}
		}
	})
}

package adapter_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/memnet"
)

// podServer is an API server with one pod, and an adapter's view of it.
type podServer struct {
	*testing.T
	view *cluster.Cluster
	// expires ends each watch as too old, on which an informer lists. Otherwise it watches again.
	expires bool

	mu    sync.Mutex
	state podServerState
	// refusals counts the lists that it has refused.
	refusals int
}

type podServerState struct {
	status int
	pod    string
	// ended is closed when another state follows.
	ended chan struct{}
}

func withPodServer(t *testing.T, name string, test func(*podServer)) {
	// These pace themselves by a time taken outside the bubble, and would sleep for years.
	utilruntime.ErrorHandlers = nil
	for ending, expires := range map[string]bool{"watches expire": true, "watches close": false} {
		t.Run(name+"/"+ending, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &podServer{T: t, expires: expires, state: podServerState{http.StatusOK, "old", make(chan struct{})}}
				var err error
				s.view, err = cluster.New(klog.NewContext(t.Context(), klog.Logger{}), &rest.Config{Host: memnet.URL, Dial: memnet.Serve(t, s).Dial}, autoscaler.DefaultTolerance)
				if err != nil {
					t.Fatal(err)
				}
				s.stays("old", time.Minute)
				test(s)
			})
		})
	}
}

// become ends the watches, and answers later requests with a status and a pod.
func (s *podServer) become(status int, pod string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.state.ended)
	s.state = podServerState{status, pod, make(chan struct{})}
}

func (s *podServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	watching := r.URL.Query().Has("watch")
	s.mu.Lock()
	state := s.state
	if state.status == http.StatusForbidden && !watching {
		s.refusals++
	}
	s.mu.Unlock()

	const object = `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": {"resourceVersion": %q, %s}}`
	// The pod's name also serves as the version of everything.
	pod := fmt.Sprintf(object, state.pod, fmt.Sprintf(`"namespace": "shop", "name": %q`, state.pod))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(state.status)
	const expired = `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`
	switch query := r.URL.Query(); {
	case state.status != http.StatusOK:
		return
	case !watching:
		fmt.Fprintf(w, `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList", "metadata": {"resourceVersion": %q}, "items": [%s]}`, state.pod, pod)
		return
	case query.Has("sendInitialEvents"):
		fmt.Fprintf(w, `{"type": "ADDED", "object": %s} {"type": "BOOKMARK", "object": %s}`,
			pod, fmt.Sprintf(object, state.pod, `"annotations": {"k8s.io/initial-events-end": "true"}`))
	case query.Get("resourceVersion") != state.pod:
		fmt.Fprint(w, expired)
		return
	}
	_ = http.NewResponseController(w).Flush()
	select {
	case <-state.ended:
		if s.expires {
			fmt.Fprint(w, expired)
		}
	case <-r.Context().Done():
	}
}

func (s *podServer) refused() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusals
}

// seen returns the pod that the adapter knows of, or the reason why it knows none.
func (s *podServer) seen() string {
	pods := cluster.Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("pods"), Namespaced: true}
	names, err := s.view.Objects(s.Context(), pods, "shop", labels.Everything())
	if err != nil {
		return string(backends.AsError(err).Reason)
	}
	return strings.Join(names, ",")
}

const pollEvery = 250 * time.Millisecond

func (s *podServer) stays(want string, d time.Duration) {
	s.Helper()
	for began := time.Now(); time.Since(began) < d; time.Sleep(pollEvery) {
		if got := s.seen(); got != want {
			s.Fatalf("after %s: got %s, want %s", time.Since(began), got, want)
		}
	}
}

// turns wants one answer to give way to another, with none between them.
func (s *podServer) turns(from, to string) {
	s.Helper()
	for began := time.Now(); ; time.Sleep(pollEvery) {
		got := s.seen()
		if got == to {
			return
		}
		if got != from || time.Since(began) > 2*time.Minute {
			s.Fatalf("after %s: got %s, want %s", time.Since(began), got, to)
		}
	}
}

func TestObjectsWhileTheAPIServerRefuses(t *testing.T) {
	const denied = string(backends.BackendDenied)
	withPodServer(t, "a start that refuses everybody fails no poll, however often", func(s *podServer) {
		for _, pods := range [][2]string{{"old", "new"}, {"new", "newer"}} {
			before := s.refused()
			s.become(http.StatusForbidden, "")
			if s.stays(pods[0], 20*time.Second); s.refused() == before {
				s.Fatal("nothing was refused")
			}
			s.become(http.StatusOK, pods[1])
			s.turns(pods[0], pods[1])
			s.stays(pods[1], 5*time.Minute)
		}
	})
	withPodServer(t, "nor after an outage so long that the next attempt is far off", func(s *podServer) {
		s.become(http.StatusServiceUnavailable, "")
		s.stays("old", 10*time.Minute)
		for s.become(http.StatusForbidden, ""); s.refused() == 0; {
			s.stays("old", time.Second)
		}
		s.become(http.StatusServiceUnavailable, "")
		s.stays("old", 2*time.Minute)
		s.become(http.StatusOK, "new")
		s.turns("old", "new")
	})
	for name, status := range map[string]int{"a revoked role": http.StatusForbidden, "a revoked token": http.StatusUnauthorized} {
		withPodServer(t, name+" is an error until it is mended", func(s *podServer) {
			s.become(status, "")
			s.turns("old", denied)
			s.stays(denied, time.Hour)
			s.become(http.StatusOK, "new")
			s.turns(denied, "new")
		})
	}
	withPodServer(t, "an outage does not bring back what was given up", func(s *podServer) {
		s.become(http.StatusForbidden, "")
		s.turns("old", denied)
		s.become(http.StatusServiceUnavailable, "")
		s.turns(denied, string(backends.BackendUnavailable))
	})
}

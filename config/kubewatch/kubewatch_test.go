package kubewatch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
)

var (
	forbidden = apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no rule"))
	notFound  = apierrors.NewNotFound(corev1.Resource("pods"), "")
)

// state is what an API server answers: its one pod, whose name is also the resource version, or errors.
type state struct {
	pod               string
	listErr, watchErr error
}

func failing(err error) state { return state{listErr: err, watchErr: err} }

type server struct {
	store cache.Store
	log   ktesting.Buffer

	mu       sync.Mutex
	state    state
	watchers []*watch.RaceFreeFakeWatcher
	calls    int
	reported error
}

func start(t *testing.T, first state) *server {
	logger := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(0)))
	s := &server{store: cache.NewStore(cache.MetaNamespaceKeyFunc), log: logger.GetSink().(ktesting.Underlier).GetBuffer(), state: first}
	ctx, stop := context.WithCancel(klog.NewContext(context.Background(), logger))
	var running sync.WaitGroup
	running.Go(func() { Run(ctx, Resource{Name: "pods", List: s.list, Watch: s.watch, Report: s.report}, s.store) })
	t.Cleanup(func() { stop(); running.Wait() })
	synctest.Wait()
	return s
}

// become ends every watch, as a restart does, and then lets time pass.
func (s *server) become(next state, lasting time.Duration) {
	s.mu.Lock()
	s.state = next
	for _, w := range s.watchers {
		w.Stop()
	}
	s.mu.Unlock()
	time.Sleep(lasting)
	synctest.Wait()
}

func (s *server) pod() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: s.state.pod, ResourceVersion: s.state.pod}}
}

func (s *server) list(context.Context, metav1.ListOptions) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls++
	return &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: s.state.pod}, Items: []corev1.Pod{*s.pod()}}, s.state.listErr
}

func (s *server) watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls++; s.state.watchErr != nil {
		return nil, s.state.watchErr
	}
	w := watch.NewRaceFreeFake()
	s.watchers = append(s.watchers, w)
	if options.SendInitialEvents != nil {
		end := s.pod()
		end.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		w.Add(s.pod())
		w.Action(watch.Bookmark, end)
	} else if options.ResourceVersion != s.state.pod {
		w.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
	}
	return w, nil
}

func (s *server) report(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reported = err
}

func (s *server) want(t *testing.T, reported error, pods ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := s.store.ListKeys(); !slices.Equal(got, pods) || !errors.Is(s.reported, reported) {
		t.Errorf("the copy has %q and the report is %v; want %q and %v", got, s.reported, pods, reported)
	}
}

func TestAChangeArrivesWithinTenSecondsOfTheServersReturn(t *testing.T) {
	for name, err := range map[string]error{
		"connections are refused":   syscall.ECONNREFUSED,
		"a load balancer answers":   apierrors.NewServiceUnavailable("no endpoints"),
		"the server sheds load":     apierrors.NewTooManyRequests("storage is initializing", 1),
		"the server knows no roles": forbidden,
	} {
		for _, outage := range []time.Duration{23 * time.Second, time.Hour} {
			t.Run(name+" for "+outage.String(), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := start(t, state{pod: "1"})
					time.Sleep(time.Minute)
					s.become(failing(err), outage)
					s.want(t, err, "1")
					s.become(failing(forbidden), 2*time.Second) // A server that starts has not yet read its roles.
					s.become(state{pod: "2"}, 8*time.Second)
					s.want(t, nil, "2")
					if lines := len(s.log.Data()); lines > 3 {
						t.Errorf("the outage took %d lines of the log", lines)
					}
				})
			})
		}
	}
}

func TestWithoutTheRightToWatchItLists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, state{pod: "1", watchErr: forbidden})
		s.want(t, nil, "1")
		s.become(state{pod: "2", watchErr: forbidden}, relistEvery)
		s.want(t, nil, "2")
		if s.calls > 6 || len(s.log.Data()) != 1 {
			t.Errorf("two rounds took %d calls, and logged\n%s", s.calls, s.log)
		}
	})
}

func TestAResourceThatTheClusterLacksHasNoObjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, failing(notFound))
		s.want(t, nil)
		s.become(state{pod: "1"}, 5*time.Second)
		s.want(t, nil, "1")
		s.become(failing(notFound), 5*time.Second)
		s.want(t, nil)
	})
}

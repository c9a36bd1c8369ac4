// Package promadapter_test runs prometheus-adapter's rules through the engine, over the embedded Prometheus.
package promadapter_test

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/discovery"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/config/file"
	"github.com/plumbline/plumbline/test/memnet"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

var (
	//go:embed testdata/catch-all.yaml
	catchAll string
	//go:embed testdata/shop.yaml
	shopRules string
)

var defaultFlags = prometheusadapter.Flags{URL: memnet.URL, RelistInterval: time.Minute}

type setup struct {
	tb     testing.TB
	prom   *promtest.Server
	env    backends.Env
	store  *config.Store
	source *prometheusadapter.Source
	file   *file.Source
	engine *adapter.Engine
	// cluster is nil unless a test sets it before serve.
	cluster discovery.ServerResourcesInterfaceWithContext

	mu       sync.Mutex
	requests []*http.Request
	hook     func(http.ResponseWriter, *http.Request) bool
}

func prepare(tb testing.TB, flags prometheusadapter.Flags) *setup {
	tb.Helper()
	s := &setup{tb: tb, prom: promtest.Start(tb), store: config.NewStore()}
	s.env = backends.Env{Dial: memnet.Serve(tb, s).Dial}
	var err error
	if s.source, err = prometheusadapter.New(s.store, flags, s.env); err != nil {
		tb.Fatal(err)
	}
	s.file = file.New("config.yaml", s.store, s.source.ReadRules())
	s.engine = adapter.New(s.store, adapter.Options{Env: s.env, Once: true})
	tb.Cleanup(s.engine.Close)
	return s
}

// scenario runs a test on a fake clock.
func scenario(t *testing.T, name string, test func(*testing.T, *setup)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, prepare(t, defaultFlags)) })
	})
}

func (s *setup) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r)
	hook := s.hook
	s.mu.Unlock()
	if hook == nil || !hook(w, r) {
		s.prom.ServeHTTP(w, r)
	}
}

// intercept keeps from Prometheus the requests for which hook returns true.
func (s *setup) intercept(hook func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

func (s *setup) received() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *setup) load(text string) {
	s.tb.Helper()
	if err := s.file.LoadBytes([]byte(text)); err != nil {
		s.tb.Fatal(err)
	}
}

// serve loads a file, and lets discovery run until the test ends.
func (s *setup) serve(text string) {
	s.tb.Helper()
	s.load(text)
	ctx, stop := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	var running sync.WaitGroup
	running.Go(func() { s.source.Run(ctx, s.cluster) })
	s.tb.Cleanup(func() { stop(); running.Wait() })
	synctest.Wait()
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// ask takes "metric" for an external one, else "resource/name/metric" with * for all objects, and
// then any selector after a question mark.
func (s *setup) ask(question string) adapter.Evaluation {
	path, selector, _ := strings.Cut(question, "?")
	request := adapter.Request{Namespace: rig.Namespace, Metric: path, Selector: rig.Selector(s.tb, selector)}
	if parts := strings.Split(path, "/"); len(parts) == 3 {
		request.Resource, request.Name, request.Metric = parts[0], strings.TrimSuffix(parts[1], "*"), parts[2]
	}
	return s.engine.Answer(s.tb.Context(), request)
}

// items writes an answer as the API would, each value after its object or labels.
func items(answer adapter.Evaluation) string {
	if answer.Err != nil {
		return answer.Err.Error()
	}
	var all []string
	for _, value := range answer.Values {
		subject, quantity := value.Object, adapter.Quantity(value.Number)
		if subject == "" {
			subject = value.Labels.Get("queue")
		}
		all = append(all, strings.TrimSpace(fmt.Sprintf("%s %g", subject, float64(quantity.MilliValue())/1000)))
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

func (s *setup) want(question, want string) {
	s.tb.Helper()
	if got := items(s.ask(question)); got != want {
		s.tb.Errorf("%s: got %s, want %s", question, got, want)
	}
}

func (s *setup) wantError(question string, reason backends.Reason, mentions ...string) {
	s.tb.Helper()
	rig.WantError(s.tb, s.ask(question), reason, mentions...)
}

func (s *setup) wantNames(want ...string) {
	s.tb.Helper()
	var got []string
	for _, d := range s.store.Catalog().Definitions() {
		got = append(got, strings.TrimPrefix(d.Resource+"/"+d.Name, "/"))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		s.tb.Errorf("names (-want +got):\n%s", diff)
	}
}

func (s *setup) wantProblems(mentions ...string) {
	s.tb.Helper()
	problems := s.store.Catalog().Problems()
	if !slices.EqualFunc(problems, mentions, func(p config.Problem, text string) bool { return strings.Contains(p.String(), text) }) {
		s.tb.Errorf("got the problems %q, want %q", problems, mentions)
	}
}

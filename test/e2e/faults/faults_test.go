//go:build e2e

// Package faults_test breaks what surrounds a running adapter, under load.
package faults_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/testbed"
)

var cluster *testbed.Cluster

func TestMain(m *testing.M) {
	testbed.Main(m, func(ctx context.Context, bed *testbed.Bed) (err error) {
		cluster, err = bed.Cluster(ctx)
		return err
	})
}

const (
	namespace = "shop"
	levelPath = "/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/level"
	podsPath  = "/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop/pods/*/busy"
)

type scene struct {
	*testbed.Adapter
	prometheus *promtest.Server
	// config returns a configuration in which level is 42 times a factor.
	config func(factor int) string
	// aggregator calls the adapter as kube-apiserver does for the HPA controller.
	aggregator *testbed.Identity
}

func start(t *testing.T, flags ...string) scene {
	s := scene{prometheus: promtest.Start(t)}
	s.prometheus.SetGauge("level", 42)
	server := httptest.NewServer(s.prometheus)
	t.Cleanup(server.Close)
	s.config = func(factor int) string {
		return fmt.Sprintf(`apiVersion: plumbline/v1
backends: [{name: prom, prometheus: {url: %q, timeout: 30s}, defaults: {cacheFor: 0s}}]
metrics:
  - {name: level, prometheus: {query: level * %d}}
  - {name: busy, object: {resource: pods, label: pod}, prometheus: {query: 'busy{namespace="<<namespace>>"}'}}
`, server.URL, factor)
	}
	var err error
	s.Adapter, err = cluster.Adapter(t.Context(), testbed.AdapterOptions{Config: s.config(1), Resources: []string{"pods"}, Flags: flags})
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, errors.Join(s.Unregister(context.Background()), s.Stop())) })
	s.aggregator = &testbed.Identity{Config: cluster.Aggregator(s.URL, cluster.HPA)}
	s.aggregator.Client, err = kubernetes.NewForConfig(s.aggregator.Config)
	testbed.Must(t, err)
	return s
}

func (s scene) answers(path string, texts ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		// A retry would hide a failed request.
		body, err := s.aggregator.Client.CoreV1().RESTClient().Get().RequestURI(path).MaxRetries(0).DoRaw(ctx)
		for _, text := range texts {
			if err == nil && strings.Contains(string(body), text) {
				return nil
			}
		}
		return fmt.Errorf("got %s, %w; want one of %q", body, err, texts)
	}
}

// load has five workers repeat a request, none of which may fail. The function that it returns
// waits for those under way.
func load(t *testing.T, request func(context.Context) error) (stop func()) {
	testbed.Must(t, request(t.Context()))
	var stopped atomic.Bool
	var answered atomic.Int64
	var workers sync.WaitGroup
	for range 5 {
		workers.Go(func() {
			for ; !stopped.Load(); time.Sleep(20 * time.Millisecond) {
				if err := request(context.Background()); err != nil {
					t.Errorf("after %d answers: %v", answered.Load(), err)
					return
				}
				answered.Add(1)
			}
		})
	}
	stop = sync.OnceFunc(func() {
		stopped.Store(true)
		if workers.Wait(); answered.Load() == 0 {
			t.Error("there was no load")
		}
	})
	t.Cleanup(stop)
	return stop
}

func TestSIGTERMFailsNoRequest(t *testing.T) {
	s := start(t, "--shutdown-delay=4s")
	// Each request outlasts the delay, so the last are under way when the listener closes.
	s.prometheus.Behave(promtest.Behavior{Delay: 6 * time.Second})
	stop := load(t, s.answers(levelPath, `"42"`))
	calls := s.prometheus.Calls()
	testbed.Must(t, testbed.Eventually(t.Context(), func(context.Context) error {
		if s.prometheus.Calls() == calls {
			return errors.New("no request is under way")
		}
		return nil
	}))

	ended := make(chan error, 1)
	go func() { ended <- s.Stop() }()
	testbed.Must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		if s.answers("/readyz", "ok")(ctx) == nil {
			return errors.New("it is still ready")
		}
		return nil
	}))
	// An endpoint leaves its Service a moment after it stops being ready, so one more request comes.
	late := make(chan error, 1)
	go func() { late <- s.answers(levelPath, `"42"`)(t.Context()) }()
	stop()
	testbed.Must(t, errors.Join(<-late, <-ended))
}

func TestTheFirstRequestAfterReadyIsAnswered(t *testing.T) {
	s := start(t)
	for range 3 {
		testbed.Must(t, s.Stop())
		testbed.Must(t, s.Launch())
		// Eventually's growing pauses would miss the first moments of readiness.
		testbed.Must(t, wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			return s.answers("/readyz", "ok")(ctx) == nil, nil
		}))
		testbed.Must(t, s.answers(levelPath, `"42"`)(t.Context()))
	}
}

func TestReloadsFailNoRequest(t *testing.T) {
	s := start(t)
	load(t, s.answers(levelPath, `"42"`, `"84"`))
	for _, factor := range []int{2, 1, 2} {
		testbed.Must(t, s.SetConfig(s.config(factor)))
		testbed.Must(t, testbed.Eventually(t.Context(), s.answers(levelPath, fmt.Sprintf(`"%d"`, 42*factor))))
	}
	testbed.Must(t, s.SetConfig("apiVersion: plumbline/v1\nmetrics: [{name: level,"))
	testbed.Must(t, testbed.Eventually(t.Context(), func(context.Context) error {
		if !strings.Contains(s.Log(), "last good") {
			return errors.New("the broken file is not noticed")
		}
		return nil
	}))
	testbed.Must(t, s.answers(levelPath, `"84"`)(t.Context()))
}

func TestACertificateRotatesWithoutARestart(t *testing.T) {
	s := start(t)
	serial := func() string {
		// The load verifies the certificate. This only reads its number.
		conn, err := tls.Dial("tcp", strings.TrimPrefix(s.URL, "https://"), &tls.Config{InsecureSkipVerify: true})
		testbed.Must(t, err)
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].SerialNumber.String()
	}
	load(t, s.answers(levelPath, `"42"`))
	old := serial()
	testbed.Must(t, s.RotateCertificate())
	testbed.Must(t, testbed.Eventually(t.Context(), func(context.Context) error {
		if serial() == old {
			return errors.New("the old certificate is served")
		}
		return nil
	}))
	if value, err := cluster.HPA.External(namespace, "level", ""); value != 42 {
		t.Errorf("through kube-apiserver: %v, %v", value, err)
	}
}

func TestKubeAPIServerRestarts(t *testing.T) {
	s := start(t)
	workload, err := cluster.Deploy(t.Context(), testbed.WorkloadSpec{Namespace: namespace, Name: "web", Replicas: 1})
	testbed.Must(t, err)
	// allServed publishes a value for each pod, and wants them in the answer.
	allServed := func(count int) func(context.Context) error {
		return func(ctx context.Context) error {
			pods, err := workload.Pods(ctx)
			if len(pods) != count {
				return fmt.Errorf("%d pods: %w", len(pods), err)
			}
			for _, pod := range pods {
				s.prometheus.SetGauge(fmt.Sprintf(`busy{namespace=%q, pod=%q}`, namespace, pod), 7)
				err = errors.Join(err, s.answers(podsPath, pod)(ctx))
			}
			return err
		}
	}
	testbed.Must(t, testbed.Eventually(t.Context(), allServed(1)))
	load(t, s.answers(levelPath, `"42"`))
	load(t, s.answers(podsPath, `"7"`))

	cluster.APIServer.Kill()
	testbed.Must(t, s.answers("/readyz", "ok")(t.Context()))
	testbed.Must(t, cluster.APIServer.Start(t.Context()))

	testbed.Must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error { return workload.Scale(ctx, 2) }))
	testbed.Must(t, testbed.Eventually(t.Context(), allServed(2)))
	testbed.Must(t, testbed.Eventually(t.Context(), func(context.Context) error {
		_, err := cluster.HPA.External(namespace, "level", "")
		return err
	}))
}

// Package usage_test reads the CPU and memory of pods and nodes from the embedded Prometheus.
package usage_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/adapter/server/usage"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/config/file"
	"github.com/plumbline/plumbline/test/memnet"
	"github.com/plumbline/plumbline/test/promtest"
)

const (
	cpuSeries    = "container_cpu_usage_seconds_total"
	memorySeries = "container_memory_working_set_bytes"
)

// steady is a series that has been scraped all along.
var steady = promtest.Span{From: 20 * time.Minute}

// setup is a reader over a Prometheus, and its own cluster.
type setup struct {
	usage.Reader
	tb          testing.TB
	prom        *promtest.Server
	file        *file.Source
	pods, nodes []*cluster.Consumer
}

// start serves metrics.k8s.io from a file, which may be without resourceRules.
func start(tb testing.TB, text string, options adapter.Options) *setup {
	tb.Helper()
	s, store := &setup{tb: tb, prom: promtest.Start(tb)}, config.NewStore()
	options.Env = backends.Env{Dial: memnet.Serve(tb, s.prom).Dial}
	source, err := prometheusadapter.New(store, prometheusadapter.Flags{}, options.Env)
	if err != nil {
		tb.Fatal(err)
	}
	s.file = file.New("config.yaml", store, source.ReadRules())
	s.load(text)
	source.RequireUsage()
	s.Reader = usage.Reader{Engine: adapter.New(store, options), Cluster: s}
	tb.Cleanup(s.Engine.Close)
	return s
}

func (s *setup) load(text string) {
	s.tb.Helper()
	if err := s.file.LoadBytes([]byte("backends: [{name: prom, prometheus: {url: '" + memnet.URL + "', timeout: 5m}}]\n" + text)); err != nil {
		s.tb.Fatal(err)
	}
}

func (s *setup) Nodes(context.Context) ([]*cluster.Consumer, error) { return s.nodes, nil }

func (s *setup) RunningPods(_ context.Context, namespace string) ([]*cluster.Consumer, error) {
	return slices.DeleteFunc(slices.Clone(s.pods), func(pod *cluster.Consumer) bool { return namespace != "" && pod.Namespace != namespace }), nil
}

// addPod adds one, such as "shop/web-1", that is labelled app=web.
func (s *setup) addPod(path string, containers ...string) {
	namespace, name, _ := strings.Cut(path, "/")
	app, _, _ := strings.Cut(name, "-")
	s.pods = append(s.pods, &cluster.Consumer{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": app}}, Containers: containers,
	})
}

// labelsOf returns those of a container, such as "shop/web-1/app", with more if there are any.
func labelsOf(container string, more ...string) string {
	parts := strings.Split(container, "/")
	return "{" + strings.Join(append(more, fmt.Sprintf("namespace=%q,pod=%q,container=%q", parts[0], parts[1], parts[2])), ",") + "}"
}

// use writes both series of a container or a node.
func (s *setup) use(labels string, cores, bytes float64, span promtest.Span) {
	s.prom.Counter(cpuSeries+labels, cores, span)
	s.prom.Gauge(memorySeries+labels, bytes, span)
}

// read returns a line for each item and each omission, or the error.
func (s *setup) read(request usage.Request) string {
	answer, err := s.Read(s.tb.Context(), request)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, item := range answer.Items {
		line := strings.TrimPrefix(item.Namespace+"/"+item.Name, "/")
		for _, amount := range item.Amounts {
			line += fmt.Sprintf(" %.3g:%g", amount.CPU, amount.Memory)
		}
		lines = append(lines, line)
	}
	for _, omission := range answer.LeftOut {
		lines = append(lines, fmt.Sprintf("not %s: %v", omission.Name, omission.Err))
	}
	return strings.Join(lines, "\n")
}

// want checks a read against a text in which … stands for any part of a line.
func (s *setup) want(request usage.Request, want string) {
	s.tb.Helper()
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + "$"
	if got := s.read(request); !regexp.MustCompile(pattern).MatchString(got) {
		s.tb.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

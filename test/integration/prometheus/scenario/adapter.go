package scenario

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
)

// Adapter is a backend with an engine in front of it, which remembers what it learns from poll to poll.
type Adapter struct {
	backends.Backend
	engine  *adapter.Engine
	cluster *caseCluster
}

// Connect puts an engine in front of a backend, until the test ends. It leaves the backend open.
func Connect(tb testing.TB, backend backends.Backend) *Adapter {
	a := &Adapter{Backend: backend, cluster: &caseCluster{}}
	a.engine = adapter.New(config.NewStore(), adapter.Options{Cluster: a.cluster})
	tb.Cleanup(a.engine.Close)
	return a
}

// lent is the settings of a backend that is open already, and that the engine must not close.
type lent struct{ backends.Backend }

func (l lent) Open(backends.Env) backends.Backend { return l }
func (lent) Validate() []backends.Problem         { return nil }
func (lent) Address() string                      { return "" }
func (lent) Close()                               {}

// caseCluster has the pods and the HPA of the case that is being asked.
type caseCluster struct {
	adapter.Cluster
	asked Case
}

func (*caseCluster) Resource(context.Context, string) (cluster.Resource, error) {
	return cluster.Resource{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "pods"}, Kind: "Pod", Namespaced: true}, nil
}

func (c *caseCluster) Objects(context.Context, cluster.Resource, string, labels.Selector) ([]string, error) {
	return c.asked.Pods, nil
}

func (c *caseCluster) Readers(_ context.Context, question autoscaler.Question) ([]autoscaler.Reader, error) {
	if n := c.asked.Replicas; n > 0 {
		return []autoscaler.Reader{{Type: question.Type, Target: 100, MaxReplicas: 100, Size: autoscaler.Size{Replicas: n, Ready: n}}}, nil
	}
	return nil, nil
}

func (c Case) definition(tb testing.TB) *config.Definition {
	tb.Helper()
	d := &config.Definition{
		Identity: config.Identity{Name: "metric"}, Max: config.MaxValue, MinCoverage: 0.9,
		MaxAge: cmp.Or(c.MaxAge, 2*time.Minute), ZeroOnEmpty: c.ZeroIf != "", ZeroOnNaN: c.ZeroIf != "",
	}
	if c.Pods != nil {
		d.Resource, d.ObjectLabel = "pods", "pod"
	}
	opts := backends.Options{MaxAge: c.MaxAge, ObjectLabel: d.ObjectLabel}
	if c.Team {
		d.Team, d.Scope, opts.Tenant = true, Namespace, &backends.Tenant{Namespace: Namespace, Label: "namespace"}
	}
	var problems []backends.Problem
	if d.Template, problems = prometheus.Compile(prometheus.Spec{Query: c.Query, ValidIf: c.ValidIf, Verbatim: c.Verbatim}, c.ZeroIf, opts); len(problems) > 0 {
		tb.Fatalf("compiling %s: %v", c.Query, problems)
	}
	return d
}

// Resolve compiles the case's metric and resolves it.
func (c Case) Resolve(tb testing.TB) backends.Query {
	tb.Helper()
	query, err := c.definition(tb).Template.Resolve(backends.Request{Namespace: Namespace})
	if err != nil {
		tb.Fatal(err)
	}
	return query
}

// Outcome is the adapter's answer to a case.
type Outcome struct {
	// Answer has the form of Case.Want.
	Answer string
	// Said is every message, doubt and warning about the data.
	Said    string
	Time    time.Time
	Reading backends.Reading
}

// Ask polls the case's metric. A backend that is no [Adapter] gets one for this poll alone.
func (c Case) Ask(tb testing.TB, backend backends.Backend) Outcome {
	tb.Helper()
	a, connected := backend.(*Adapter)
	if !connected {
		a = Connect(tb, backend)
	}
	d := c.definition(tb)
	d.Backend, a.cluster.asked = &config.Backend{Name: "prom", Settings: lent{a.Backend}}, c
	got := a.engine.Try(tb.Context(), d, adapter.Request{Namespace: Namespace})

	outcome := Outcome{Said: strings.Join(got.Warnings(), "\n"), Reading: got.Result.Reading}
	if got.Err != nil {
		outcome.Answer, outcome.Said = string(got.Err.Reason), outcome.Said+got.Err.Error()
		return outcome
	}
	answers := map[string]string{}
	for _, omission := range got.Omitted {
		answers[omission.Object] = string(omission.Err.Reason)
	}
	for _, v := range got.Values {
		answers[v.Object], outcome.Time = fmt.Sprintf("%.4g", v.Number), v.Time
		if v.AtLeast() {
			answers[v.Object], outcome.Said = ">="+answers[v.Object], outcome.Said+fmt.Sprint(v.Doubts)
		}
	}
	var parts []string
	for _, object := range slices.Sorted(maps.Keys(answers)) {
		parts = append(parts, strings.TrimPrefix(object+"="+answers[object], "="))
	}
	outcome.Answer = strings.Join(parts, " ")
	return outcome
}

// Check asks twice. The second poll must say the same, and cost one call if the first left no doubt.
// The data's ages count from written, and calls counts the server's.
func (c Case) Check(t *testing.T, backend backends.Backend, written time.Time, calls func() int) {
	t.Helper()
	var first Outcome
	for poll := range 2 {
		before := calls()
		got := c.Ask(t, backend)
		if got.Answer != c.Want || !strings.Contains(got.Said, c.Says) || (c.Hides != "" && strings.Contains(got.Said, c.Hides)) {
			t.Fatalf("poll %d: got %s, want %s, saying %q and not %q\nsaid: %s\ninputs: %s\nsent: %s",
				poll, got.Answer, c.Want, c.Says, c.Hides, got.Said, describe(got.Reading), got.Reading.Sent)
		}
		if want := written.Add(-c.Age); c.Age != 0 && got.Time.Sub(want).Abs() > time.Second {
			t.Errorf("poll %d: the sample's time is %v, want %v", poll, got.Time, want)
		}
		if poll == 0 {
			first = got
			continue
		}
		if got.Said != first.Said {
			t.Errorf("the second poll said %s, the first %s", got.Said, first.Said)
		}
		if n := calls() - before; n != 1 && !got.Reading.Audited {
			t.Errorf("the second poll took %d calls, want 1", n)
		}
	}
}

func describe(reading backends.Reading) string {
	var text strings.Builder
	for _, input := range reading.Inputs {
		for _, object := range slices.Sorted(maps.Keys(input.Samples))[:min(len(input.Samples), 4)] {
			samples := input.Samples[object]
			fmt.Fprintf(&text, "\n  %s %q: %+v", input.Name, object, samples)
			if fill := samples.Fill; fill != nil {
				fmt.Fprintf(&text, " %+v %+v", *fill, fill.Slopes)
			}
		}
	}
	return text.String()
}

package usage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// concurrentQueries leaves most of the 20 queries that Prometheus runs at once to the HPAs.
const concurrentQueries = 4

// objectsOf returns the names by which the engine knows a node, or the containers of a pod.
func objectsOf(c *cluster.Consumer) []string {
	if c.Namespace == "" {
		return []string{c.Name}
	}
	objects := make([]string, len(c.Containers))
	for i, container := range c.Containers {
		objects[i] = c.Namespace + "/" + c.Name + "/" + container
	}
	return objects
}

// measured is the CPU or the memory of objects.
type measured struct {
	metric  string
	window  time.Duration
	values  map[string]verdict.Value
	omitted map[string]*backends.Error
}

func (m *measured) of(object string) (verdict.Value, *backends.Error) {
	if value, found := m.values[object]; found {
		return value, nil
	}
	failure := backends.Error{Reason: backends.NoData, Seen: "there is no series", Fix: "check that Prometheus scrapes its kubelet"}
	if omitted := m.omitted[object]; omitted != nil {
		failure = *omitted
	}
	failure.Seen = fmt.Sprintf("for the %s of %s, %s", m.metric, object, failure.Seen)
	return verdict.Value{}, &failure
}

// measure asks the engine for the CPU and the memory of each shard.
func (r Reader) measure(ctx context.Context, request Request, shards []shard) (cpu, memory *measured, err *backends.Error) {
	type answer struct {
		into *measured
		adapter.Evaluation
	}
	cpu = &measured{metric: config.CPU, values: map[string]verdict.Value{}, omitted: map[string]*backends.Error{}}
	memory = &measured{metric: config.Memory, values: map[string]verdict.Value{}, omitted: map[string]*backends.Error{}}
	var answers []*answer
	var queries errgroup.Group
	queries.SetLimit(concurrentQueries)
	for _, s := range shards {
		var objects []string
		for _, c := range s.consumers {
			objects = append(objects, objectsOf(c)...)
		}
		slices.Sort(objects)
		for _, m := range []*measured{cpu, memory} {
			a := &answer{into: m}
			answers = append(answers, a)
			queries.Go(func() error {
				a.Evaluation = r.Engine.AnswerUsage(ctx, adapter.Request{
					Namespace: s.namespace, Selector: s.selector(), Metric: m.metric,
					Resource: request.Resource, Name: request.Name, Objects: request.Selector,
				}, objects)
				return nil
			})
		}
	}
	_ = queries.Wait() // Failures are in the answers, whose order does not change from poll to poll.

	for _, a := range answers {
		if a.Err != nil && len(a.Omitted) == 0 {
			return nil, nil, a.Err
		}
		a.into.window = a.Definition.Window
		for _, value := range a.Values {
			a.into.values[value.Object] = value
		}
		for _, omission := range a.Omitted {
			a.into.omitted[omission.Object] = omission.Err
		}
	}
	return cpu, memory, nil
}

// consumersIn returns the pods or nodes that the results name. It is the reverse of objectsOf.
func consumersIn(results ...*measured) []*cluster.Consumer {
	var objects []string
	for _, m := range results {
		objects = slices.AppendSeq(slices.AppendSeq(objects, maps.Keys(m.values)), maps.Keys(m.omitted))
	}
	slices.Sort(objects)
	var consumers []*cluster.Consumer
	for _, object := range slices.Compact(objects) {
		parts := strings.SplitN(object, "/", 3)
		if len(parts) < 3 {
			consumers = append(consumers, &cluster.Consumer{ObjectMeta: metav1.ObjectMeta{Name: object}})
			continue
		}
		if last := len(consumers) - 1; last < 0 || consumers[last].Namespace != parts[0] || consumers[last].Name != parts[1] {
			consumers = append(consumers, &cluster.Consumer{ObjectMeta: metav1.ObjectMeta{Namespace: parts[0], Name: parts[1]}})
		}
		pod := consumers[len(consumers)-1]
		pod.Containers = append(pod.Containers, parts[2])
	}
	return consumers
}

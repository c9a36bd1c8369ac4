// Package usage puts together the CPU and memory of pods and nodes, as metrics.k8s.io serves them.
//
// The engine judges the CPU and the memory of each container and node like any other metric. A pod or
// a node is served only if none of its numbers is missing, since an HPA takes a part for the whole.
package usage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/adapter/internal/caution"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// Cluster is what a Reader asks of Kubernetes. The methods are those of [cluster.Cluster].
type Cluster interface {
	RunningPods(ctx context.Context, namespace string) ([]*cluster.Consumer, error)
	Nodes(ctx context.Context) ([]*cluster.Consumer, error)
}

// Reader is safe for concurrent use.
type Reader struct {
	Engine *adapter.Engine
	// Cluster is nil outside one. The pods and nodes are then those that the results name.
	Cluster Cluster
}

// Request asks for the usage of pods or of nodes.
type Request struct {
	// Resource is config.PodUsage or config.NodeUsage.
	Resource string
	// The rest narrow the request, unless they are empty or nil.
	Namespace, Name string
	Selector        labels.Selector
	// Fields may use metadata.name and metadata.namespace.
	Fields fields.Selector
}

func (r Request) selects(c *cluster.Consumer) bool {
	return (r.Name == "" || r.Name == c.Name) && (r.Selector == nil || r.Selector.Matches(labels.Set(c.Labels))) &&
		(r.Fields == nil || r.Fields.Matches(fields.Set{"metadata.name": c.Name, "metadata.namespace": c.Namespace}))
}

// Answer has each pod or node that a request selects in one of its lists, in order of namespace and name.
type Answer struct {
	Items   []Item
	LeftOut []Omission
}

// Cautions says why the first few are left out, and counts the rest.
func (a Answer) Cautions() []caution.Caution {
	const named = 5
	var cautions []caution.Caution
	for _, o := range a.LeftOut[:min(named, len(a.LeftOut))] {
		cautions = append(cautions, caution.Caution{Kind: caution.LeftOut, Seen: o.Name + ": " + o.Err.Seen, Fix: o.Err.Fix})
	}
	if more := len(a.LeftOut) - named; more > 0 {
		cautions = append(cautions, caution.Caution{Kind: caution.LeftOut, Seen: fmt.Sprintf("%d more", more), Fix: "ask for one by its name to see why"})
	}
	return cautions
}

// Item is the usage of one pod or node.
type Item struct {
	*cluster.Consumer
	// Amounts has one entry for each of a pod's Containers, or one for a node.
	Amounts []Amount
	// Time is that of the oldest sample behind them. CPU was measured in the Window before it.
	Time   time.Time
	Window time.Duration
}

// Amount is CPU in cores, and memory in bytes.
type Amount struct{ CPU, Memory float64 }

// Omission is a pod or a node for which some number cannot be trusted.
type Omission struct {
	*cluster.Consumer
	Err *backends.Error
}

// Read answers a request. It fails if a query does, or if all that the request selects is left out.
func (r Reader) Read(ctx context.Context, request Request) (Answer, *backends.Error) {
	shards, err := r.plan(ctx, request)
	if err != nil {
		return Answer{}, err
	}
	cpu, memory, err := r.measure(ctx, request, shards)
	if err != nil {
		return Answer{}, err
	}
	var selected []*cluster.Consumer
	for _, s := range shards {
		selected = append(selected, s.consumers...)
	}
	if r.Cluster == nil {
		selected = slices.DeleteFunc(consumersIn(cpu, memory), func(c *cluster.Consumer) bool { return !request.selects(c) })
	}
	slices.SortFunc(selected, func(a, b *cluster.Consumer) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})

	var answer Answer
	for _, c := range selected {
		if item, err := itemOf(c, cpu, memory); err != nil {
			answer.LeftOut = append(answer.LeftOut, Omission{c, err})
		} else {
			answer.Items = append(answer.Items, item)
		}
	}
	if len(answer.Items) == 0 && len(answer.LeftOut) > 0 {
		// NoData may only be a pod that has just started, so any other reason is the better one to give.
		other := slices.IndexFunc(answer.LeftOut, func(o Omission) bool { return o.Err.Reason != backends.NoData })
		return Answer{}, answer.LeftOut[max(other, 0)].Err
	}
	return answer, nil
}

// plan returns the shards that hold what a request selects, each with only that.
func (r Reader) plan(ctx context.Context, request Request) ([]shard, *backends.Error) {
	if r.Cluster == nil {
		if adapter.Text(request.Selector) != "" {
			return nil, backends.Errorf(backends.BadSelector, "leave out labelSelector", "objects cannot be selected by label without a cluster")
		}
		return []shard{{namespace: request.Namespace}}, nil
	}
	var shards []shard
	if request.Resource == config.NodeUsage {
		nodes, err := r.Cluster.Nodes(ctx)
		if err != nil {
			return nil, backends.AsError(err)
		}
		shards = []shard{{consumers: nodes}}
	} else {
		pods, err := r.Cluster.RunningPods(ctx, request.Namespace)
		if err != nil {
			return nil, backends.AsError(err)
		}
		shards = shardsOf(pods)
	}
	for i, s := range shards {
		shards[i].consumers = slices.DeleteFunc(slices.Clone(s.consumers), func(c *cluster.Consumer) bool {
			return !request.selects(c) || len(objectsOf(c)) == 0
		})
	}
	return slices.DeleteFunc(shards, func(s shard) bool { return len(s.consumers) == 0 }), nil
}

func itemOf(c *cluster.Consumer, cpu, memory *measured) (Item, *backends.Error) {
	item := Item{Consumer: c, Window: cpu.window}
	for _, object := range objectsOf(c) {
		cores, cpuErr := cpu.of(object)
		bytes, memoryErr := memory.of(object)
		if err := cmp.Or(cpuErr, memoryErr); err != nil {
			return Item{}, err
		}
		item.Amounts = append(item.Amounts, Amount{CPU: cores.Number, Memory: bytes.Number})
		for _, sample := range []time.Time{cores.Time, bytes.Time} {
			if item.Time.IsZero() || sample.Before(item.Time) {
				item.Time = sample
			}
		}
	}
	return item, nil
}

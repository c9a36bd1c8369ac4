package kubemetricsadapter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/follow"
)

// Options are the administrator's settings.
type Options struct {
	Servers
	// Interval stands in for the annotation of that name. Zero leaves it to the backend.
	Interval time.Duration
}

// Start serves the queries in every HPA's annotations to its own namespace, until ctx ends. It fails
// only on a mistake in the options.
func Start(ctx context.Context, store *config.Store, client kubernetes.Interface, options Options) error {
	declared, err := options.Backends()
	if err != nil {
		return err
	}
	s := source{Options: options, count: countPods(ctx, client)}
	follow.Start(ctx, store, follow.Source[*autoscalingv2.HorizontalPodAutoscaler, HPA]{
		Name:     "HPA annotations",
		Backends: declared,
		Read: func(object *autoscalingv2.HorizontalPodAutoscaler) (HPA, bool) {
			hpa := Read(object)
			return hpa, len(hpa.Queries) > 0
		},
		Declare: s.declare,
	}, client.AutoscalingV2().HorizontalPodAutoscalers(metav1.NamespaceAll), client)
	return nil
}

type source struct {
	Options
	count counter
}

// route leads from one question to the query of the HPA that asks it.
type route struct {
	Query
	hpa *HPA
	// backend is nil if there is a problem.
	backend *config.Backend
	// away is true if that is not the backend of the metric as a whole.
	away bool
}

func (r route) origin() string { return "hpa/" + r.hpa.Namespace + "/" + r.hpa.Name }

// declare makes one metric of all routes that share a name.
func (s source) declare(hpas []HPA, list follow.Backends) []config.Declaration {
	var (
		order  []config.Identity
		shared = map[config.Identity][]route{}
	)
	for i := range hpas {
		for _, q := range hpas[i].Queries {
			id := config.Identity{Resource: q.Resource, Name: q.Metric}
			if id.Resource == "" {
				id.Name = strings.ToLower(id.Name)
			}
			if shared[id] == nil {
				order = append(order, id)
			}
			shared[id] = append(shared[id], s.route(&hpas[i], q, list))
		}
	}
	metrics := make([]config.Declaration, len(order))
	for i, id := range order {
		metrics[i] = s.metric(shared[id])
	}
	return metrics
}

func (s source) route(hpa *HPA, q Query, list follow.Backends) route {
	r := route{Query: q, hpa: hpa}
	if r.Problem == "" && q.PerReplica && !countable(hpa.Target) {
		r.Problem = fmt.Sprintf("per-replica needs a Deployment or a StatefulSet, not a %s; remove it, and use an AverageValue target", message.Quote(hpa.Target.Kind))
	}
	if r.Problem == "" {
		var err error
		if r.backend, err = s.choose(list, hpa.Namespace, q); err != nil {
			r.Problem = err.Error()
		}
	}
	return r
}

func (s source) metric(all []route) config.Declaration {
	first := all[0]
	d := config.Declaration{Spec: config.MetricSpec{Name: first.Metric}, Place: config.Place{Origin: first.origin()}}
	if first.Resource != "" {
		d.Spec.Object = &config.Object{Resource: first.Resource}
	}
	for _, r := range all {
		for _, key := range r.hpa.Unused {
			d.Warnings = append(d.Warnings, r.origin()+": the annotation "+message.Clip(key, 320)+" has no effect")
		}
	}
	d.Warnings = slices.Compact(d.Warnings)
	routes := distinct(all)
	home := slices.IndexFunc(routes, func(r route) bool { return r.Problem == "" })
	if home < 0 {
		for _, r := range routes {
			d.Problems = append(d.Problems, config.Problem{Source: r.origin(), Message: message.Clip(r.Problem, backends.MaxMessage)})
		}
		return d
	}
	follow.Assign(&d, routes[home].backend)
	d.Variation = spread(routes, routes[home].backend)
	d.Spec.CacheFor = s.cacheFor(all)
	d.Compiler = &config.Compiler{Kind: collector, Digest: digest(routes), Compile: func(options backends.Options) (backends.Template, []backends.Problem) {
		return compile(routes, options, s.count)
	}}
	return d
}

// distinct keeps one route for each question. If two HPAs ask alike and mean different things, either
// answer would be wrong for one of them.
func distinct(all []route) []route {
	var routes []route
	at := map[question]int{}
	for _, r := range all {
		i, seen := at[r.question]
		if !seen {
			at[r.question], routes = len(routes), append(routes, r)
		} else if first := &routes[i]; first.Problem == "" && first.meaning() != r.meaning() {
			first.Problem = fmt.Sprintf("HPA %s asks for the same metric with the same %s, and describes it differently; add a label to the selector of one", r.hpa.Name, r.question)
		}
	}
	return routes
}

// meaning is equal for routes that give the same answer.
func (r route) meaning() string {
	if r.Problem != "" {
		return r.Problem
	}
	text := fmt.Sprintf("%q %q", r.PromQL, r.backend.Name)
	if r.PerReplica {
		text += fmt.Sprintf(" %q %q", r.hpa.Target.Kind, r.hpa.Target.Name)
	}
	return text
}

func digest(routes []route) string {
	var text strings.Builder
	for _, r := range routes {
		fmt.Fprintf(&text, "%q %q %q %q\n", r.hpa.Name, r.question.object, r.question.selector, r.meaning())
	}
	return text.String()
}

// cacheFor is the shortest interval, so that no HPA gets an older reading than it has asked for.
func (s source) cacheFor(routes []route) *backends.Duration {
	var intervals []time.Duration
	for _, r := range routes {
		if r.Problem == "" {
			intervals = append(intervals, cmp.Or(r.Interval, s.Interval))
		}
	}
	if shortest := slices.Min(intervals); shortest > 0 {
		return new(backends.Duration(shortest))
	}
	return nil
}

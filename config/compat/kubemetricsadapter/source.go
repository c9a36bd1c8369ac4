package kubemetricsadapter

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/kubesource"
	"github.com/plumbline/plumbline/config/kubewatch"
)

const sourceName = "HPA annotations"

// maxUnused bounds the annotations without effect that each of an HPA's metrics warns of.
const maxUnused = 10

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
	if len(declared) > 0 {
		store.Set(sourceName+" flags", "", config.Content{Backends: declared})
	}
	hpas := client.AutoscalingV2().HorizontalPodAutoscalers(metav1.NamespaceAll)
	go kubesource.New(store, kubesource.Format[*autoscalingv2.HorizontalPodAutoscaler, HPA]{
		Name: sourceName,
		Resource: kubewatch.Resource{
			Name: "HPAs", Client: client, Watch: hpas.Watch,
			List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return hpas.List(ctx, options)
			},
		},
		Read: func(object *autoscalingv2.HorizontalPodAutoscaler) (HPA, bool) {
			hpa := Read(object)
			return hpa, len(hpa.Queries) > 0
		},
		NewNamespace: kubesource.Imports(sourceName, options.declare),
	}).Run(ctx)
	return nil
}

// declare makes a metric of each distinct request that a namespace's HPAs make.
func (o Options) declare(hpas []HPA, list []*config.Backend) []config.Declaration {
	type request struct{ resource, metric, key string }
	var metrics []config.Declaration
	at := map[request]int{}
	for _, hpa := range hpas {
		for _, q := range hpa.Queries {
			d, r := o.metric(hpa, q, list), request{q.Resource, q.Metric, q.request}
			if q.Resource == "" {
				r.metric = strings.ToLower(r.metric)
			}
			if i, seen := at[r]; seen {
				merge(&metrics[i], d, hpa.name)
			} else {
				at[r], metrics = len(metrics), append(metrics, d)
			}
		}
	}
	return metrics
}

func (o Options) metric(hpa HPA, q Query, list []*config.Backend) config.Declaration {
	d := config.Declaration{
		Spec:   config.MetricSpec{Name: q.Metric, Prometheus: &prometheus.Spec{Query: q.PromQL}},
		Place:  config.Place{Origin: "hpa/" + hpa.namespace + "/" + hpa.name},
		Import: &config.Import{Kind: collector, Compile: q.compile, Request: q.request},
	}
	if q.Resource != "" {
		d.Spec.Object = &config.Object{Resource: q.Resource}
	}
	if interval := cmp.Or(q.Interval, o.Interval); interval > 0 {
		d.Spec.CacheFor = new(backends.Duration(interval))
	}
	for _, key := range hpa.Unused[:min(len(hpa.Unused), maxUnused)] {
		d.Import.Warnings = append(d.Import.Warnings, d.Place.Origin+": the annotation "+message.Clip(key, 320)+" has no effect")
	}
	if q.PerReplica {
		d.Import.PerReplica = &autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: hpa.target.Kind, Name: hpa.target.Name}
	}
	backend, err := o.choose(list, hpa.namespace, q)
	kubesource.Assign(&d, backend)
	switch kind := hpa.target.Kind; {
	case q.Problem != "":
		refuse(&d, q.Problem)
	case q.PerReplica && kind != "Deployment" && kind != "StatefulSet":
		refuse(&d, fmt.Sprintf("per-replica needs a Deployment or a StatefulSet, not a %s; remove it, and use an AverageValue target", message.Quote(kind)))
	case err != nil:
		refuse(&d, err.Error())
	}
	return d
}

func refuse(d *config.Declaration, why string) {
	d.Import.Problems = config.ProblemsIn(d.Place.Origin, config.Problem{Message: why})
}

// merge adds another HPA's metric to one for the same request. If they mean different things, either
// answer would be wrong for one of the two. Otherwise the shorter interval holds.
func merge(d *config.Declaration, other config.Declaration, hpa string) {
	switch {
	case len(d.Import.Problems) > 0:
	case len(other.Import.Problems) > 0 || other.Spec.Prometheus.Query != d.Spec.Prometheus.Query || other.Spec.Backend != d.Spec.Backend ||
		!ptr.Equal(other.Import.PerReplica, d.Import.PerReplica):
		refuse(d, fmt.Sprintf("HPA %s asks for the same metric with the same %s, and describes it differently; add a label to the selector of one", hpa, d.Import.Request))
	case other.Spec.CacheFor == nil || d.Spec.CacheFor != nil && *other.Spec.CacheFor < *d.Spec.CacheFor:
		d.Spec.CacheFor = other.Spec.CacheFor
	}
}

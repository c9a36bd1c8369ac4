package cloudwatchadapter

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/kubesource"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
	"github.com/plumbline/plumbline/config/kubewatch"
)

// backendKind is also the name of the backend that stands in where the file has none of that kind.
const backendKind = "cloudwatch"

const sourceName = "ExternalMetrics"

// Resource is what the adapter must be allowed to list and watch.
var Resource = schema.GroupVersionResource{Group: Group, Version: "v1alpha1", Resource: "externalmetrics"}

// Start serves every ExternalMetric to its own namespace, until ctx ends.
func Start(ctx context.Context, store *config.Store, client dynamic.Interface, roles Roles) {
	store.Set(sourceName+" flags", "", config.Content{Backends: []config.BackendDeclaration{{
		Spec:  config.BackendSpec{Name: backendKind, CloudWatch: &cloudwatch.Settings{}},
		Place: config.Place{Origin: "--watch-externalmetrics"},
		Rank:  config.Imported,
	}}})
	objects := client.Resource(Resource)
	go kubesource.New(store, kubesource.Format[*unstructured.Unstructured, object]{
		Name: sourceName,
		Resource: kubewatch.Resource{
			Name: sourceName, Client: client, Watch: objects.Watch,
			List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return objects.List(ctx, options)
			},
		},
		Read: readObject,
		NewNamespace: kubesource.Imports(sourceName, func(objects []object, list []*config.Backend) []config.Declaration {
			metrics := make([]config.Declaration, len(objects))
			for i, o := range objects {
				metrics[i] = o.declare(list, roles)
			}
			return metrics
		}),
	}).Run(ctx)
}

// Unconfined returns the backend that any ExternalMetric could read without restriction, or nil.
func Unconfined(list []*config.Backend) *config.Backend {
	if b := kubesource.DefaultBackend(list, backendKind, ""); b != nil && b.Tenants == nil && len(b.Problems) == 0 {
		return b
	}
	return nil
}

type object struct {
	namespace, name string
	Metric
	// claim is nil unless the other namespaces decide whether the role may be used.
	claim *claim
}

func readObject(u *unstructured.Unstructured) (object, bool) {
	o := object{namespace: u.GetNamespace(), name: u.GetName()}
	text, _ := json.Marshal(u.Object["spec"]) // It was decoded from JSON.
	switch roots, problem := strictyaml.Parse(text, config.TeamLimits); {
	case problem != nil:
		o.Problems = []backends.Problem{{Path: []string{"spec"}, Message: problem.Message}}
	case len(roots) == 0:
		o.Metric = Read(nil)
	default:
		o.Metric = Read(roots[0])
	}
	return o, true
}

func (o object) declare(list []*config.Backend, roles Roles) config.Declaration {
	d := config.Declaration{
		Spec:   config.MetricSpec{Name: o.name, CloudWatch: &o.Query},
		Place:  config.Place{Origin: "externalmetric/" + o.namespace + "/" + o.name},
		Import: &config.Import{Kind: backendKind, Digest: o.RoleARN, Warnings: o.Warnings},
	}
	backend := kubesource.DefaultBackend(list, backendKind, o.namespace)
	kubesource.Assign(&d, backend)
	problems := o.Problems
	var allowed bool
	if allowed, o.claim = roles.allow(o.namespace, o.RoleARN); o.RoleARN != "" && !allowed {
		problems = append(slices.Clip(problems), backends.Problem{Path: []string{"spec", "roleArn"},
			Message: "this namespace may not use that role; ask the administrator to allow it with --externalmetrics-allowed-roles"})
	} else if o.RoleARN != "" {
		d.Import.Variation = &config.Variation{Name: o.RoleARN, Apply: o.assumeRole}
	}
	d.Import.Problems = config.ProblemsIn(d.Place.Origin, problems...)
	// A team's query may not have a region, so one that only repeats the backend's is left out.
	if backend != nil && o.Region != regionOf(backend) {
		o.Query.Region = o.Region
	}
	d.Import.Compile = o.compile
	return d
}

func regionOf(b *config.Backend) string {
	settings, ok := b.Settings.(*cloudwatch.Settings)
	if !ok {
		return ""
	}
	return cmp.Or(settings.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
}

// assumeRole replaces the backend's own role, and drops the external id that belongs to it.
func (o object) assumeRole(configured backends.Settings) backends.Settings {
	settings := *configured.(*cloudwatch.Settings)
	if settings.RoleARN != o.RoleARN {
		settings.RoleARN, settings.ExternalID = o.RoleARN, ""
	}
	return &settings
}

func (o object) compile(options backends.Options) (backends.Template, []backends.Problem) {
	template, problems := cloudwatch.Compile(o.Query, nil, options)
	if len(problems) == 0 {
		if o.claim != nil {
			template = claimedRole{template, o.claim}
		}
		// The name alone says which metric is meant, and HPAs carry selectors that never had an effect.
		return kubesource.WithoutSelector{Template: template}, nil
	}
	for i, problem := range problems {
		problems[i].Path = pathInObject(problem.Path)
	}
	return nil, problems
}

// pathInObject turns the path of a problem in a cloudwatch block into one that the object's author can follow.
func pathInObject(path []string) []string {
	switch {
	case slices.Equal(path, []string{"region"}):
		return []string{"spec", "region"}
	case len(path) > 1 && path[0] == "inputs":
		return slices.Concat([]string{"spec", "queries[" + path[1] + "]"}, path[2:])
	}
	return []string{"spec", "queries", strings.Join(path, ".")}
}

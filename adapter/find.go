package adapter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/adapter/internal/cache"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

// maxEcho is the room that a caller's own text gets in a message.
const maxEcho = 120

// find starts an evaluation with the definition that answers the request, if there is one.
func (e *Engine) find(ctx context.Context, request Request) Evaluation {
	found := e.findByName(ctx, request)
	if found.Definition != nil {
		found.Definition, found.Err = found.Definition.For(request.Name, request.Selector)
	}
	return found
}

func (e *Engine) findByName(ctx context.Context, request Request) Evaluation {
	found := Evaluation{Request: request, AskedAt: time.Now()}
	if !e.store.Synced() {
		found.Err = backends.Errorf(backends.BackendUnavailable,
			"wait a moment; if it lasts, the adapter's log says what it cannot list",
			"the adapter has not yet read all metric definitions from the cluster")
		return found
	}
	catalog := e.store.Catalog()
	if request.Resource == "" {
		found.Definition = catalog.Lookup(request.Namespace, "", request.Metric)
		return found
	}
	named := catalog.Named(request.Namespace, request.Metric)
	if len(named) == 0 || (config.Identity{Resource: strings.ToLower(request.Resource)}).IsUsage() {
		return found
	}
	if found.Described, found.Err = e.resource(ctx, request.Resource); found.Err != nil {
		return found
	}
	// An HPA can ask this by spelling the kind in lower case, and the controller may read everything.
	if found.Described == cluster.Namespaces && request.Namespace != "" && request.Name != request.Namespace {
		found.Err = backends.Errorf(backends.BadSelector, "describe the HPA's own namespace, with kind: Namespace",
			"namespace %s asks about other namespaces", request.Namespace)
		return found
	}
	resource := found.Described.String()
	for _, definition := range named {
		if definition.Name == request.Metric && definition.Resource != resource && e.describes(ctx, definition, found.Described) {
			found.Definition = definition
		}
	}
	if exact := catalog.Lookup(request.Namespace, resource, request.Metric); exact != nil {
		found.Definition = exact
	}
	if found.Definition == nil && found.Described == cluster.Namespaces {
		found.Definition = catalog.Lookup(request.Namespace, "", request.Metric)
	}
	return found
}

// describes reports whether a definition names a resource loosely: in the singular, or without its
// group. A bare word that the core group has, such as "services", means that resource only.
func (e *Engine) describes(ctx context.Context, definition *config.Definition, resource cluster.Resource) bool {
	written := schema.ParseGroupResource(definition.Resource)
	switch {
	case definition.Resource == "" || definition.IsUsage() || !resource.Called(written.Resource):
		return false
	case written.Group != "" || resource.Group == "":
		return written.Group == resource.Group
	}
	_, err := e.resource(ctx, written.Resource)
	return err != nil && err.Reason == backends.NotConfigured
}

func (e *Engine) resource(ctx context.Context, name string) (cluster.Resource, *backends.Error) {
	switch {
	case name == cluster.Namespaces.String():
		return cluster.Namespaces, nil
	case e.options.Cluster == nil:
		unknownKind := schema.ParseGroupResource(strings.ToLower(name)).WithVersion("")
		return cluster.Resource{GroupVersionResource: unknownKind, Namespaced: true}, nil
	}
	resource, err := e.options.Cluster.Resource(ctx, name)
	return resource, backends.AsError(err)
}

// notConfigured is the answer to a request that found no definition. It is remembered until the
// catalog changes, since the search for a near name reads every definition.
func (e *Engine) notConfigured(request Request) *backends.Error {
	key := request.key()
	failure, known := e.unknown.Get(key)
	if known {
		return failure
	}
	if failure = e.explainUnknown(request); failure.Reason == backends.NotConfigured && len(key) <= maxRequestKey {
		e.unknown.Set(key, expiring.Share{}, cache.Idle, failure)
	}
	return failure
}

// explainUnknown mentions only metrics that the request's namespace may read.
func (e *Engine) explainUnknown(request Request) *backends.Error {
	catalog := e.store.Catalog()
	failure := backends.Errorf(backends.NotConfigured, "add it to the adapter's configuration, or correct the name in the HPA",
		"there is no %s %q", message.Clip(kindOfMetric(request.Resource), maxEcho), message.Clip(request.Metric, maxEcho))
	if request.Namespace != "" {
		failure.Seen += " for namespace " + request.Namespace
	}
	// A source that learns its names from a backend may have this one yet.
	for _, source := range e.store.Status() {
		if source.LoadedAt.IsZero() {
			return backends.Errorf(backends.BackendUnavailable, "this mends by itself once that succeeds",
				"%s so far, and the %s has not finished: %s", failure.Seen, source.Name, cmp.Or(source.Error, "it is under way"))
		}
	}

	var names, kinds []string
	for _, d := range catalog.Definitions() {
		switch {
		case !d.ReadableFrom(request.Namespace) || d.IsUsage():
		case d.Resource == request.Resource || (d.Resource == "" && request.Resource == cluster.Namespaces.String()):
			names = append(names, d.Name)
		case strings.EqualFold(d.Name, request.Metric):
			kinds = append(kinds, kindOfMetric(d.Resource))
		}
	}
	if len(kinds) > 0 {
		slices.Sort(kinds)
		failure.Seen += ", only the " + strings.Join(slices.Compact(kinds), " and ") + " of that name"
		failure.Fix = "change the metric's type in the HPA, or its object.resource and object.label in the adapter's configuration"
	} else if near := message.Nearest(request.Metric, names, 1); len(near) > 0 {
		failure.Fix = fmt.Sprintf("did you mean %q? If not, add it to the adapter's configuration", near[0])
	}
	return failure
}

func kindOfMetric(resource string) string {
	if resource == "" {
		return "external metric"
	}
	return resource + " metric"
}

// Package follow keeps a store in step with Kubernetes objects that declare metrics, each for its own
// namespace.
package follow

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/config"
)

const (
	// absentInterval is how often a resource that the cluster lacks is asked for again.
	absentInterval = 5 * time.Second
	// maxMetrics bounds what one source declares for one namespace. Under a tenants block, the lower
	// config.MaxTeamMetrics applies too.
	maxMetrics = 5000
)

// Client reads one resource in all namespaces. L is the type of its list.
type Client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Source is one format of objects. O is the type of an object, and T that of its meaning.
type Source[O Object, T any] struct {
	// Name is what the store and the log know it by.
	Name string
	// Backends are in force from the start.
	Backends []config.BackendDeclaration
	// Read returns what an object means, or false if it declares nothing. Only that is kept in
	// memory, and an update that leaves it deeply equal is no change.
	Read func(O) (T, bool)
	// Declare turns the objects of a namespace, oldest first, into metrics. It is called again when
	// one of them changes, or a backend does.
	Declare func(objects []T, backends Backends) []config.Declaration
}

// Object is a Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Start makes the store await the source, and keeps it up to date until ctx ends. Clientset is what
// the client came from, and tells whether it can stream its first list.
func Start[O Object, T any, L runtime.Object](ctx context.Context, store *config.Store, source Source[O, T], client Client[L], clientset any) {
	// Under the source's own name, this would count as its first delivery.
	if len(source.Backends) > 0 {
		store.Set(source.Name+" flags", "", config.Content{Backends: source.Backends})
	}
	store.Await(source.Name)
	f := &follower[O, T]{Source: source, store: store, objects: newTable(source.Read), logged: map[string][]config.Problem{}}
	// A change to a backend may bring problems to log.
	store.OnChange(func(*config.Catalog) { f.objects.wake() })
	lister := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return f.list(ctx, func() (runtime.Object, error) { return client.List(ctx, options) })
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			watcher, err := client.Watch(ctx, options)
			// A server that cannot stream the first list refuses that, and is then asked for a plain one.
			if err == nil || options.SendInitialEvents == nil {
				f.record("watch", err)
			}
			return watcher, err
		},
	}, clientset)
	go cache.NewReflectorWithOptions(lister, nil, f.objects, cache.ReflectorOptions{Name: source.Name, TypeDescription: source.Name}).RunWithContext(ctx)
	go f.run(ctx)
}

type follower[O Object, T any] struct {
	Source[O, T]
	store   *config.Store
	objects *table[O, T]

	// logged belongs to run. It has each namespace with an object.
	logged map[string][]config.Problem
}

// list waits for a resource that the cluster lacks. Until its CRD is installed there are no objects,
// which is a complete answer, and must not keep the adapter unready.
func (f *follower[O, T]) list(ctx context.Context, call func() (runtime.Object, error)) (runtime.Object, error) {
	absent := sync.OnceFunc(func() {
		klog.FromContext(ctx).Info("The cluster has no such resource; it is served once its CRD is installed", "source", f.Name)
		f.store.Fail(f.Name, nil)
		f.objects.replace(nil)
	})
	for {
		list, err := call()
		if !apierrors.IsNotFound(err) {
			f.record("list", err)
			return list, err
		}
		absent()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(absentInterval):
		}
	}
}

func (f *follower[O, T]) record(verb string, err error) {
	if err != nil {
		err = fmt.Errorf("cannot %s %s: %w", verb, f.Name, err)
	}
	f.store.Fail(f.Name, err)
}

func (f *follower[O, T]) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.objects.woken:
			f.deliver()
			f.log(klog.FromContext(ctx))
		}
	}
}

// deliver puts all that has changed in force at once, so a burst of changes costs one swap.
func (f *follower[O, T]) deliver() {
	changed := f.objects.take()
	if len(changed) == 0 {
		return
	}
	f.store.Batch(func() {
		for namespace, entries := range changed {
			f.store.Set(f.Name, namespace, f.content(namespace, entries))
			if len(entries) == 0 {
				delete(f.logged, namespace)
			} else if f.logged[namespace] == nil {
				f.logged[namespace] = []config.Problem{}
			}
		}
	})
}

func (f *follower[O, T]) content(namespace string, entries []entry[T]) config.Content {
	if len(entries) == 0 {
		return config.Content{}
	}
	objects := make([]T, len(entries))
	for i, e := range entries {
		objects[i] = e.meaning
	}
	return config.Content{Created: entries[0].created, Derive: func(list []*config.Backend) (metrics []config.Declaration, problems []config.Problem) {
		if metrics = f.Declare(objects, list); len(metrics) > maxMetrics {
			problems = []config.Problem{{Source: metrics[maxMetrics].Place.At(), Message: fmt.Sprintf(
				"namespace %s has reached its limit of %d metrics from %s, so this one and the newer ones are left out; remove some", namespace, maxMetrics, f.Name)}}
			metrics = metrics[:maxMetrics]
		}
		for i := range metrics {
			metrics[i].Scope, metrics[i].Rank = namespace, config.Imported
		}
		return metrics, problems
	}}
}

// log reports each problem once.
func (f *follower[O, T]) log(logger klog.Logger) {
	catalog := f.store.Catalog()
	for _, namespace := range slices.Sorted(maps.Keys(f.logged)) {
		problems := catalog.ProblemsOf(f.Name, namespace)
		if slices.EqualFunc(problems, f.logged[namespace], config.Problem.Equal) {
			continue
		}
		for _, problem := range problems {
			if !slices.ContainsFunc(f.logged[namespace], problem.Equal) {
				logger.Error(nil, "Faulty configuration", "source", problem.Source, "metric", problem.Metric, "problem", problem.Message)
			}
		}
		f.logged[namespace] = problems
	}
}

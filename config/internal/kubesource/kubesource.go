// Package kubesource keeps a store in step with Kubernetes objects that declare metrics, each for its
// own namespace.
package kubesource

import (
	"context"
	"fmt"
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/kubewatch"
)

// Format is one kind of object that declares metrics. O is the type of an object, and T that of what
// is kept of it.
type Format[O metav1.Object, T any] struct {
	// Name is what the store knows the source by.
	Name string
	// Resource is what to watch. Its Report is set here.
	Resource kubewatch.Resource
	// Read returns what matters of an object, or false if nothing does. An update that leaves it
	// deeply equal is no change. All namespaces wait for Read, so it must be cheap.
	Read func(O) (T, bool)
	// NewNamespace is called when a namespace gets its first object.
	NewNamespace func(name string) Namespace[T]
}

// Namespace turns the objects of one namespace into content. Calls of its methods never overlap.
type Namespace[T any] interface {
	// Declare takes all objects, oldest first, and returns the parts that have changed, by name.
	// Empty content removes a part.
	Declare([]Entry[T]) map[string]config.Content
	// Report follows each new catalog, since problems also change with other sources and the backends.
	Report(klog.Logger, *config.Catalog)
}

// Source follows the objects of one format in every namespace.
type Source[O metav1.Object, T any] struct {
	format  Format[O, T]
	store   *config.Store
	objects *table[O, T]
}

// New returns a source that the store awaits until Run has listed every object.
func New[O metav1.Object, T any](store *config.Store, format Format[O, T]) *Source[O, T] {
	s := &Source[O, T]{format: format, store: store, objects: newTable(format.Read)}
	s.format.Resource.Report = func(err error) {
		if err != nil {
			err = fmt.Errorf("cannot list %s: %w", format.Resource.Name, err)
		}
		store.Fail(format.Name, err)
	}
	store.Await(format.Name)
	store.OnChange(func(*config.Catalog) { s.objects.wake() })
	return s
}

// Run keeps the store up to date until ctx ends. The first list takes effect in one swap. From then
// on each namespace is compiled by itself, so that a costly one delays no other.
func (s *Source[O, T]) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { kubewatch.Run(ctx, s.format.Resource, s.objects) })
	namespaces := map[string]Namespace[T]{}
	// Finding no object is a delivery too.
	first := map[string]config.Content{"": {}}
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.objects.woken:
		}
		changed, listed := s.objects.take()
		for name, entries := range changed {
			namespace := namespaces[name]
			if namespace == nil {
				namespace = s.format.NewNamespace(name)
			}
			if namespaces[name] = namespace; len(entries) == 0 {
				delete(namespaces, name)
			}
			if first != nil {
				maps.Copy(first, namespace.Declare(entries))
				s.objects.release(name)
				continue
			}
			running.Go(func() {
				defer s.objects.release(name)
				s.store.SetParts(s.format.Name, namespace.Declare(entries))
			})
		}
		if first != nil && listed {
			s.store.SetParts(s.format.Name, first)
			first = nil
		}
		for name, namespace := range namespaces {
			if !s.objects.isTaken(name) {
				namespace.Report(klog.FromContext(ctx), s.store.Catalog())
			}
		}
	}
}

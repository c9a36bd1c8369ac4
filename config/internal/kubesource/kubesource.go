// Package kubesource keeps a store in step with Kubernetes objects that declare metrics, each for its
// own namespace.
package kubesource

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/budget"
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
	// Declare takes all objects, oldest first, and returns their parts by name. Empty content removes a
	// part. It keeps only the metrics whose size the account has taken.
	Declare([]Entry[T], *budget.Account) map[string]config.Content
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

// member is a namespace that has objects, with the memory of their metrics.
type member[T any] struct {
	Namespace[T]
	memory *budget.Account
}

func (m member[T]) declare(entries []Entry[T]) (parts map[string]config.Content) {
	m.memory.Recount(func() { parts = m.Declare(entries, m.memory) })
	return parts
}

// Run keeps the store up to date until ctx ends. The first list takes effect in one swap. From then
// on each namespace is compiled by itself, so that a costly one delays no other.
func (s *Source[O, T]) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { kubewatch.Run(ctx, s.format.Resource, s.objects) })
	members, delivered := map[string]member[T]{}, false
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.objects.woken:
		}
		changed, listed := s.objects.take()
		for name := range changed {
			if _, known := members[name]; !known {
				members[name] = member[T]{s.format.NewNamespace(name), s.store.Budget.Open()}
			}
		}
		if listed && !delivered {
			s.store.SetParts(s.format.Name, declareFirst(members, changed))
		}
		for name, entries := range changed {
			m := members[name]
			if len(entries) == 0 {
				delete(members, name)
			}
			if !delivered {
				s.objects.release(name)
				continue
			}
			running.Go(func() {
				defer s.objects.release(name)
				s.store.SetParts(s.format.Name, m.declare(entries))
			})
		}
		delivered = listed
		for name, m := range members {
			if s.objects.isTaken(name) {
				continue
			}
			if m.Report(klog.FromContext(ctx), s.store.Catalog()); m.memory.HasRoomAgain() {
				s.objects.touch(name)
			}
		}
	}
}

// declareFirst returns the parts of the first list. If they do not all fit in memory, the smallest
// namespaces go first, since nothing tells which metrics were in force before a restart.
func declareFirst[T any](members map[string]member[T], entries map[string][]Entry[T]) map[string]config.Content {
	parts := map[string]config.Content{"": {}} // The source counts as loaded even if it has no object.
	names := slices.Sorted(maps.Keys(entries))
	declareAll := func() {
		for _, name := range names {
			maps.Copy(parts, members[name].declare(entries[name]))
		}
	}
	if declareAll(); slices.ContainsFunc(names, func(name string) bool { return members[name].memory.Refused() }) {
		slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(members[a].memory.Wanted(), members[b].memory.Wanted()) })
		for _, name := range names {
			maps.Copy(parts, members[name].declare(nil))
		}
		declareAll()
	}
	return parts
}

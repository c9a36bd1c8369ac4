package kubesource

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Entry is what is kept of one object.
type Entry[T any] struct {
	Name    string
	Created time.Time
	// Version is the resource version at which Value last changed.
	Version string
	Value   T
}

// table is the watch's store. It keeps an entry in place of each object, and notes the namespaces in
// which one has changed.
type table[O metav1.Object, T any] struct {
	read  func(O) (T, bool)
	woken chan struct{}

	mu         sync.Mutex
	listed     bool
	namespaces map[string]map[string]Entry[T]
	// changed holds the namespaces that are to be taken, and taken those that are being worked on.
	changed, taken map[string]bool
}

func newTable[O metav1.Object, T any](read func(O) (T, bool)) *table[O, T] {
	return &table[O, T]{
		read: read, woken: make(chan struct{}, 1),
		namespaces: map[string]map[string]Entry[T]{}, changed: map[string]bool{}, taken: map[string]bool{},
	}
}

func (t *table[O, T]) wake() {
	select {
	case t.woken <- struct{}{}:
	default:
	}
}

func (t *table[O, T]) Add(item any) error { return t.Update(item) }
func (t *table[O, T]) Resync() error      { return nil }

func (t *table[O, T]) Update(item any) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if object, ok := item.(O); ok {
		t.put(object)
	}
	return nil
}

func (t *table[O, T]) Delete(item any) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if object, ok := item.(O); ok {
		t.remove(object.GetNamespace(), object.GetName())
	}
	return nil
}

func (t *table[O, T]) Replace(items []any, _ string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	exists := map[[2]string]bool{}
	for _, item := range items {
		if object, ok := item.(O); ok {
			exists[[2]string{object.GetNamespace(), object.GetName()}] = true
			t.put(object)
		}
	}
	for namespace, entries := range t.namespaces {
		for name := range entries {
			if !exists[[2]string{namespace, name}] {
				t.remove(namespace, name)
			}
		}
	}
	t.listed = true
	t.wake()
	return nil
}

func (t *table[O, T]) put(object O) {
	namespace, name, created := object.GetNamespace(), object.GetName(), object.GetCreationTimestamp().UTC()
	value, matters := t.read(object)
	// A CRD of the same name may be cluster-scoped, and would then define metrics for everyone.
	if !matters || namespace == "" {
		t.remove(namespace, name)
		return
	}
	if before, known := t.namespaces[namespace][name]; known && before.Created.Equal(created) && reflect.DeepEqual(before.Value, value) {
		return
	}
	if t.namespaces[namespace] == nil {
		t.namespaces[namespace] = map[string]Entry[T]{}
	}
	t.namespaces[namespace][name] = Entry[T]{name, created, object.GetResourceVersion(), value}
	t.changed[namespace] = true
	t.wake()
}

func (t *table[O, T]) remove(namespace, name string) {
	if _, known := t.namespaces[namespace][name]; !known {
		return
	}
	if delete(t.namespaces[namespace], name); len(t.namespaces[namespace]) == 0 {
		delete(t.namespaces, namespace)
	}
	t.changed[namespace] = true
	t.wake()
}

// touch makes a namespace count as changed.
func (t *table[O, T]) touch(namespace string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed[namespace] = true
	t.wake()
}

// take returns the entries, oldest first, of each namespace that has changed, and whether there has
// been a complete list. Until then it returns none. A namespace is not returned again until it has been released.
func (t *table[O, T]) take() (changed map[string][]Entry[T], listed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changed = map[string][]Entry[T]{}
	for namespace := range t.changed {
		if t.taken[namespace] || !t.listed {
			continue
		}
		delete(t.changed, namespace)
		t.taken[namespace] = true
		changed[namespace] = slices.SortedFunc(maps.Values(t.namespaces[namespace]), func(a, b Entry[T]) int {
			return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
		})
	}
	return changed, t.listed
}

func (t *table[O, T]) release(namespace string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.taken, namespace)
	t.wake()
}

func (t *table[O, T]) isTaken(namespace string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.taken[namespace]
}

package follow

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"
)

// table is the reflector's store. It keeps the meaning of each object in place of the object, and
// notes the namespaces in which one has changed.
type table[O Object, T any] struct {
	read  func(O) (T, bool)
	woken chan struct{}

	mu         sync.Mutex
	namespaces map[string]map[string]entry[T]
	dirty      map[string]bool
}

type entry[T any] struct {
	name    string
	created time.Time
	meaning T
}

func newTable[O Object, T any](read func(O) (T, bool)) *table[O, T] {
	return &table[O, T]{read: read, woken: make(chan struct{}, 1), namespaces: map[string]map[string]entry[T]{}, dirty: map[string]bool{}}
}

func (t *table[O, T]) wake() {
	select {
	case t.woken <- struct{}{}:
	default:
	}
}

func (t *table[O, T]) Add(item any) error    { return t.change(item, true) }
func (t *table[O, T]) Update(item any) error { return t.change(item, true) }
func (t *table[O, T]) Delete(item any) error { return t.change(item, false) }
func (t *table[O, T]) Resync() error         { return nil }

func (t *table[O, T]) Replace(items []any, _ string) error {
	t.replace(items)
	return nil
}

func (t *table[O, T]) change(item any, exists bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if object, ok := item.(O); ok && t.put(object, exists) {
		t.dirty[object.GetNamespace()] = true
		t.wake()
	}
	return nil
}

func (t *table[O, T]) put(object O, exists bool) (changed bool) {
	namespace, e := object.GetNamespace(), entry[T]{name: object.GetName(), created: object.GetCreationTimestamp().UTC()}
	if exists {
		e.meaning, exists = t.read(object)
	}
	before, existed := t.namespaces[namespace][e.name]
	switch {
	case namespace == "":
		// A CRD of the same name may be cluster-scoped, and would then define metrics for everyone.
		return false
	case !exists:
		if delete(t.namespaces[namespace], e.name); len(t.namespaces[namespace]) == 0 {
			delete(t.namespaces, namespace)
		}
		return existed
	case t.namespaces[namespace] == nil:
		t.namespaces[namespace] = map[string]entry[T]{}
	}
	t.namespaces[namespace][e.name] = e
	return !reflect.DeepEqual(before, e)
}

func (t *table[O, T]) replace(items []any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.namespaces
	t.namespaces = map[string]map[string]entry[T]{}
	for _, item := range items {
		if object, ok := item.(O); ok {
			t.put(object, true)
		}
	}
	for _, version := range []map[string]map[string]entry[T]{before, t.namespaces} {
		for namespace := range version {
			if !reflect.DeepEqual(before[namespace], t.namespaces[namespace]) {
				t.dirty[namespace] = true
			}
		}
	}
	t.dirty[""] = true // Finding no object is a delivery too.
	t.wake()
}

// take returns the entries, oldest first, of each namespace that has changed.
func (t *table[O, T]) take() map[string][]entry[T] {
	t.mu.Lock()
	defer t.mu.Unlock()
	taken := make(map[string][]entry[T], len(t.dirty))
	for namespace := range t.dirty {
		taken[namespace] = slices.SortedFunc(maps.Values(t.namespaces[namespace]), func(a, b entry[T]) int {
			return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.name, b.name))
		})
	}
	clear(t.dirty)
	return taken
}

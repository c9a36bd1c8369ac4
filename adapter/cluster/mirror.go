package cluster

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// mirrorIdle is how long a resource is watched after it was last needed.
const mirrorIdle = 10 * time.Minute

// relistEvery is how often a resource is listed if it may not be watched.
const relistEvery = 10 * time.Second

// refusalGrace is how long refusals must go on before a copy is given up. An API server that is
// starting refuses everybody until it has read its roles.
const refusalGrace = 30 * time.Second

// mirror is a local copy of all objects of one resource. Once synced, it outlives a restart of the
// API server, but not the loss of the right to renew it.
type mirror struct {
	informer cache.SharedIndexInformer
	started  time.Time
	idle     *time.Timer
	// discard ends the mirror, so that the next request starts an empty one.
	discard func()

	mu sync.Mutex
	// failure is that of the latest list or watch, or nil.
	failure error
	// refusedSince is the time of the first refusal since the last success, or zero.
	refusedSince time.Time
}

// origin says what a mirror copies.
type origin struct {
	list    cache.ListWithContextFunc
	watch   cache.WatchFuncWithContext
	example runtime.Object
	// trim drops whatever the adapter never reads.
	trim     cache.TransformFunc
	indexers cache.Indexers
}

// mirrored returns the objects of a resource, and starts to watch them if need be.
func (c *Cluster) mirrored(ctx context.Context, key mirrorKey, from func() origin) (cache.Indexer, error) {
	c.mu.Lock()
	m := c.mirrors[key]
	if m == nil || !m.idle.Stop() {
		m = c.start(key, from())
		c.mirrors[key] = m
	}
	m.idle.Reset(mirrorIdle)
	c.mu.Unlock()

	// Only the first polls wait. Later ones would hold up the HPA controller for the same error.
	ctx, cancel := context.WithDeadline(ctx, m.started.Add(timeout))
	defer cancel()
	_ = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		return m.informer.HasSynced() || refused(m.err()), nil
	})
	if err := m.err(); !m.informer.HasSynced() {
		return nil, failed("list and watch "+key.resource.GroupResource().String(), err)
	}
	return m.informer.GetIndexer(), nil
}

func (c *Cluster) start(key mirrorKey, from origin) *mirror {
	m := &mirror{started: time.Now()}
	m.informer = cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := from.list(ctx, options)
			m.record(err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := from.watch(ctx, options)
			// Some roles written for other adapters grant list, but not watch.
			if apierrors.IsForbidden(err) {
				if options.SendInitialEvents != nil {
					return nil, err // The informer goes on to list.
				}
				return m.relist(ctx, from), nil
			}
			m.record(err)
			return events, err
		},
	}, from.example, 0, from.indexers)
	_ = m.informer.SetTransform(from.trim) // It fails only on a running informer.

	ctx, stop := context.WithCancel(c.life)
	m.discard = func() {
		stop()
		c.mu.Lock()
		defer c.mu.Unlock()
		m.idle.Stop()
		if c.mirrors[key] == m {
			delete(c.mirrors, key)
		}
	}
	m.idle = time.AfterFunc(mirrorIdle, m.discard)
	go m.informer.RunWithContext(ctx)
	return m
}

// relist stands in for a watch. After a pause it lists once, tells what has changed, and ends, so
// that the informer tries a real watch again.
func (m *mirror) relist(ctx context.Context, from origin) watch.Interface {
	events := make(chan watch.Event)
	watcher := watch.NewProxyWatcher(events)
	send := func(kind watch.EventType, object runtime.Object) {
		select {
		case events <- watch.Event{Type: kind, Object: object}:
		case <-watcher.StopChan():
		}
	}
	go func() {
		defer close(events)
		select {
		case <-time.After(relistEvery):
		case <-watcher.StopChan():
			return
		}
		// Version 0 is served from the API server's cache.
		list, err := from.list(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if m.record(err); err != nil {
			return
		}
		listed, _ := meta.ExtractListWithAlloc(list) // It fails only on what is no list.
		unlisted := map[cache.ObjectName]metav1.Object{}
		for _, item := range m.informer.GetStore().List() {
			unlisted[cache.MetaObjectToName(item.(metav1.Object))] = item.(metav1.Object)
		}
		for _, item := range listed {
			name := cache.MetaObjectToName(item.(metav1.Object))
			if known := unlisted[name]; known == nil || known.GetResourceVersion() != item.(metav1.Object).GetResourceVersion() {
				send(watch.Modified, item)
			}
			delete(unlisted, name)
		}
		for _, gone := range unlisted {
			send(watch.Deleted, gone.(runtime.Object).DeepCopyObject())
		}
	}()
	return watcher
}

// record notes the outcome of a list or watch. It takes a second refusal to end the grace: after a
// long outage, the informer's next attempt may be a minute away.
func (m *mirror) record(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch m.failure = err; {
	case err == nil:
		m.refusedSince = time.Time{}
	case !refused(err):
	case m.refusedSince.IsZero():
		m.refusedSince = time.Now()
	case time.Since(m.refusedSince) >= refusalGrace:
		m.discard()
	}
}

func (m *mirror) err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.failure
}

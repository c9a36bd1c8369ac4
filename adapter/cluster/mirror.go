package cluster

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// mirrorIdle is how long a resource is watched after it was last needed.
const mirrorIdle = 10 * time.Minute

// mirror is a local copy of all objects of one resource.
type mirror struct {
	informer cache.SharedIndexInformer
	started  time.Time
	idle     *time.Timer
	// failure is that of the latest list or watch, or nil.
	failure atomic.Pointer[error]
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
		return m.informer.HasSynced() || apierrors.IsForbidden(m.err()), nil
	})
	// A synced copy outlives a restart of the API server, but not the loss of the right to renew it.
	if err := m.err(); !m.informer.HasSynced() || apierrors.IsForbidden(err) {
		return nil, failed("list and watch "+key.resource.GroupResource().String(), err)
	}
	return m.informer.GetIndexer(), nil
}

func (c *Cluster) start(key mirrorKey, from origin) *mirror {
	m := &mirror{started: time.Now()}
	m.informer = cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := from.list(ctx, options)
			m.failure.Store(&err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := from.watch(ctx, options)
			m.failure.Store(&err)
			return events, err
		},
	}, from.example, 0, from.indexers)
	_ = m.informer.SetTransform(from.trim) // It fails only on a running informer.

	ctx, stop := context.WithCancel(c.life)
	m.idle = time.AfterFunc(mirrorIdle, func() {
		stop()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.mirrors[key] == m {
			delete(c.mirrors, key)
		}
	})
	go m.informer.RunWithContext(ctx)
	return m
}

func (m *mirror) err() error {
	if failure := m.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

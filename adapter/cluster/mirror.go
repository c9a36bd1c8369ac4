package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/plumbline/plumbline/config/kubewatch"
)

// mirrorIdle is how long a resource is watched after it was last needed.
const mirrorIdle = 10 * time.Minute

// refusalGrace is how long refusals must go on before a copy is given up. An API server that is
// starting refuses everybody until it has read its roles.
const refusalGrace = 30 * time.Second

// mirror is a local copy of all objects of one resource. Once synced, it outlives a restart of the
// API server, but not the loss of the right to renew it.
type mirror struct {
	cache.Indexer
	trim    cache.TransformFunc
	synced  atomic.Bool
	started time.Time
	idle    *time.Timer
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
	list  cache.ListWithContextFunc
	watch cache.WatchFuncWithContext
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
		return m.synced.Load() || refused(m.err()), nil
	})
	if err := m.err(); !m.synced.Load() {
		return nil, failed("list and watch "+key.resource.GroupResource().String(), err)
	}
	return m.Indexer, nil
}

func (c *Cluster) start(key mirrorKey, from origin) *mirror {
	m := &mirror{Indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, from.indexers, cache.WithTransformer(from.trim)), trim: from.trim, started: time.Now()}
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
	go kubewatch.Run(ctx, kubewatch.Resource{Name: key.resource.GroupResource().String(), List: from.list, Watch: from.watch, Report: m.record}, m)
	return m
}

// Replace takes a complete list.
func (m *mirror) Replace(objects []any, version string) error {
	defer m.synced.Store(true)
	return m.Indexer.Replace(objects, version)
}

// Transformer lets a first list that is streamed be trimmed as it arrives.
func (m *mirror) Transformer() cache.TransformFunc { return m.trim }

// record notes the outcome of a list or watch.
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

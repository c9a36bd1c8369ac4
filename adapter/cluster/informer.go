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

// informerIdle is how long a resource is watched after it was last needed.
const informerIdle = 10 * time.Minute

// refusalGrace is how long refusals must go on before a copy is given up. An API server that is
// starting refuses everybody until it has read its roles.
const refusalGrace = 30 * time.Second

// informer is a local copy of all objects of one resource. Once synced, it outlives a restart of the
// API server, but not the loss of the right to renew it.
type informer struct {
	cache.Indexer
	trim    cache.TransformFunc
	synced  atomic.Bool
	started time.Time
	idle    *time.Timer
	// discard ends the informer, so that the next request starts an empty one.
	discard func()

	mu sync.Mutex
	// failure is that of the latest list or watch, or nil.
	failure error
	// refusedSince is the time of the first refusal since the last success, or zero.
	refusedSince time.Time
}

// listWatch says what an informer copies.
type listWatch struct {
	list  cache.ListWithContextFunc
	watch cache.WatchFuncWithContext
	// trim drops whatever the adapter never reads.
	trim     cache.TransformFunc
	indexers cache.Indexers
}

// indexed returns the objects of a resource, and starts to watch them if need be.
func (c *Cluster) indexed(ctx context.Context, key informerKey, from func() listWatch) (cache.Indexer, error) {
	c.mu.Lock()
	inf := c.informers[key]
	if inf == nil || !inf.idle.Stop() {
		inf = c.start(key, from())
		c.informers[key] = inf
	}
	inf.idle.Reset(informerIdle)
	c.mu.Unlock()
	if inf.synced.Load() {
		return inf.Indexer, nil
	}
	// Only the first polls wait. Later ones would hold up the HPA controller for the same error.
	ctx, cancel := context.WithDeadline(ctx, inf.started.Add(timeout))
	defer cancel()
	_ = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		return inf.synced.Load() || refused(inf.err()), nil
	})
	if err := inf.err(); !inf.synced.Load() {
		return nil, failed("list and watch "+key.resource.GroupResource().String(), err)
	}
	return inf.Indexer, nil
}

func (c *Cluster) start(key informerKey, from listWatch) *informer {
	inf := &informer{Indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, from.indexers, cache.WithTransformer(from.trim)), trim: from.trim, started: time.Now()}
	ctx, stop := context.WithCancel(c.life)
	inf.discard = func() {
		stop()
		c.mu.Lock()
		defer c.mu.Unlock()
		inf.idle.Stop()
		if c.informers[key] == inf {
			delete(c.informers, key)
		}
	}
	inf.idle = time.AfterFunc(informerIdle, inf.discard)
	go kubewatch.Run(ctx, kubewatch.Resource{Name: key.resource.GroupResource().String(), List: from.list, Watch: from.watch, Report: inf.record}, inf)
	return inf
}

// Replace takes a complete list.
func (inf *informer) Replace(objects []any, version string) error {
	defer inf.synced.Store(true)
	return inf.Indexer.Replace(objects, version)
}

// Transformer lets a first list that is streamed be trimmed as it arrives.
func (inf *informer) Transformer() cache.TransformFunc { return inf.trim }

// record notes the outcome of a list or watch.
func (inf *informer) record(err error) {
	inf.mu.Lock()
	defer inf.mu.Unlock()
	switch inf.failure = err; {
	case err == nil:
		inf.refusedSince = time.Time{}
	case !refused(err):
	case inf.refusedSince.IsZero():
		inf.refusedSince = time.Now()
	case time.Since(inf.refusedSince) >= refusalGrace:
		inf.discard()
	}
}

func (inf *informer) err() error {
	inf.mu.Lock()
	defer inf.mu.Unlock()
	return inf.failure
}

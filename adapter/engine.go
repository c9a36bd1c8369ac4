// Package adapter turns a request into an answer.
//
// A request flows one way: catalog, resolved query, cache, backend, verdict, Quantity. Every API
// and command go through an [Engine], so all of them see the same numbers and the same errors.
package adapter

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/adapter/internal/cache"
	"github.com/plumbline/plumbline/adapter/internal/gather"
	"github.com/plumbline/plumbline/adapter/internal/history"
	"github.com/plumbline/plumbline/adapter/internal/pool"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/expiring"
	"github.com/plumbline/plumbline/config"
)

const sweepEvery = 30 * time.Second

// Cluster is what the engine asks of Kubernetes. The methods are those of [cluster.Cluster].
type Cluster interface {
	Resource(ctx context.Context, name string) (cluster.Resource, error)
	Objects(ctx context.Context, resource cluster.Resource, namespace string, selector labels.Selector) ([]string, error)
	NamespaceNames(ctx context.Context) ([]string, error)
	Exists(ctx context.Context, resource cluster.Resource, namespace, name string) (bool, error)
	Readers(ctx context.Context, question autoscaler.Question) ([]autoscaler.Reader, error)
	Scale(ctx context.Context, namespace string, workload autoscaler.Reference) (autoscaler.Size, error)
}

// Observer is told of the engine's work. Its methods must not block.
type Observer interface {
	// Answered follows each call of Answer.
	Answered(Evaluation)
	// Retain follows each change of the catalog, with the definitions now in force.
	Retain([]*config.Definition)
	// Panicked follows each fetch that did.
	Panicked(*config.Backend)
	// Meter returns what counts a backend's calls.
	Meter(*config.Backend) backends.Meter
}

// Options are all optional.
type Options struct {
	// Cluster is nil outside one. Custom metrics then describe whichever objects their result
	// names, and no fallback applies.
	Cluster  Cluster
	Observer Observer
	// Once is for a command that asks each question once. Nothing is then fetched ahead, and each
	// request waits for its own fetch, however others have fared.
	Once bool
	// Env is lent to each backend, with the Observer's Meter.
	Env backends.Env
}

// Engine is safe for concurrent use.
type Engine struct {
	store   *config.Store
	options Options
	pool    *pool.Pool
	cache   *cache.Cache
	history *history.History[Evaluation]
	timers  fallbackTimers
	// unknown holds the NotConfigured error of each request that found no definition.
	unknown  *expiring.Table[*backends.Error]
	gatherer *gather.Gatherer
	peaks    peaks
	stop     context.CancelFunc
}

// New returns an engine that follows the store's catalog until Close.
func New(store *config.Store, options Options) *Engine {
	ctx, stop := context.WithCancel(context.Background())
	e := &Engine{gatherer: gather.New(), peaks: newPeaks(),
		store: store, options: options, stop: stop,
		history: history.New[Evaluation](cache.MaxEntries, cache.Idle),
		timers:  newFallbackTimers(),
		unknown: expiring.NewTable[*backends.Error](maxUnknown, nil),
	}
	e.pool = pool.New(func(backend *config.Backend) backends.Env {
		env := options.Env
		if options.Observer != nil {
			env.Meter = options.Observer.Meter(backend)
		}
		return env
	}, func(backend *config.Backend) {
		if options.Observer != nil {
			options.Observer.Panicked(backend)
		}
	})
	e.cache = cache.New(e.pool)
	changed := make(chan struct{}, 1)
	store.OnChange(func(*config.Catalog) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	e.retain()
	go e.cleanUp(ctx, changed)
	return e
}

// cleanUp lets go of what the catalog no longer has, and of what nobody asks for. No answer waits on
// it: a changed metric has another key in the cache.
func (e *Engine) cleanUp(ctx context.Context, changed <-chan struct{}) {
	sweep := time.NewTicker(sweepEvery)
	defer sweep.Stop()
	for {
		select {
		case <-changed:
			e.retain()
		case <-sweep.C:
			e.cache.Sweep()
			e.history.Sweep()
		case <-ctx.Done():
			return
		}
	}
}

func (e *Engine) retain() {
	definitions := e.store.Catalog().Definitions()
	e.cache.Retain(definitions)
	e.pool.Retain(definitions)
	e.timers.retain(definitions)
	e.forgetRemoved(definitions)
	e.unknown.Retain(func(*backends.Error) bool { return false })
	if e.options.Observer != nil {
		e.options.Observer.Retain(definitions)
	}
}

// Close ends all background work.
func (e *Engine) Close() {
	e.stop()
	e.cache.Close()
	e.pool.Retain(nil)
}

// Answer evaluates a request as a poll: it is recorded, and may get the metric's fallback.
// The result has either Values or Err, or both if the values are the fallback.
func (e *Engine) Answer(ctx context.Context, request Request) Evaluation {
	evaluation := e.find(ctx, request)
	switch {
	case evaluation.Err != nil:
	case evaluation.Definition == nil:
		evaluation.Err = e.notConfigured(request)
	default:
		e.evaluate(ctx, &evaluation)
	}
	e.fallBack(ctx, &evaluation)
	e.record(&evaluation)
	if e.options.Observer != nil {
		e.options.Observer.Answered(evaluation)
	}
	return evaluation
}

// Try evaluates one definition for a request's namespace, objects and selector. Nothing is
// recorded, and no fallback hides a failure.
func (e *Engine) Try(ctx context.Context, definition *config.Definition, request Request) Evaluation {
	request.Metric, request.Resource = definition.Name, definition.Resource
	evaluation := Evaluation{Request: request, Definition: definition, AskedAt: time.Now()}
	if definition.Resource != "" {
		evaluation.Described, evaluation.Err = e.resource(ctx, definition.Resource)
	}
	if evaluation.Err == nil {
		e.evaluate(ctx, &evaluation)
	}
	return evaluation
}

// Store is where the engine's catalog comes from.
func (e *Engine) Store() *config.Store { return e.store }

// Health says how fetches from a backend have gone.
func (e *Engine) Health(backend *config.Backend) pool.Health { return e.pool.Health(backend) }

// CacheEntries counts the queries that the cache holds.
func (e *Engine) CacheEntries() int { return e.cache.Len() }

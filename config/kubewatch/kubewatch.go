// Package kubewatch keeps a local copy of one Kubernetes resource up to date. It is the adapter's one
// watch loop, for the sources of metrics and for the objects that metrics describe.
package kubewatch

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// The pauses between attempts do not grow. After a restart of kube-apiserver it takes up to three
// attempts to get a watch going, and client-go's own backoff would put a minute between them.
const (
	// retryAfter is stretched by up to as much again, so that replicas do not call in step.
	retryAfter = time.Second
	// retryRefusedAfter is for a missing permission or CRD, which may stay missing for good.
	retryRefusedAfter = 4 * time.Second
	// relistEvery is for a resource that can be listed but not watched, as under some other adapters' roles.
	relistEvery = 10 * time.Second
)

// Resource says what to copy.
type Resource struct {
	// Name is for the log, such as "pods".
	Name  string
	List  cache.ListWithContextFunc
	Watch cache.WatchFuncWithContext
	// Client is what List and Watch belong to. It may be nil, unless it cannot stream a first list.
	Client any
	// Report is told the error of each attempt that fails, and nil after each that succeeds.
	Report func(error)
}

// Run keeps store in step with the resource until ctx ends. While kube-apiserver is away, store
// keeps what it has. A resource that the cluster lacks has no objects, until its CRD is installed.
func Run(ctx context.Context, resource Resource, store cache.ReflectorStore) {
	l := &loop{Resource: resource, store: store, logger: klog.FromContext(ctx).WithValues("resource", resource.Name)}
	calls := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: l.list, WatchFuncWithContext: l.watch}, resource.Client)
	reflector := cache.NewReflectorWithOptions(calls, nil, store, cache.ReflectorOptions{
		Name: resource.Name, TypeDescription: resource.Name, Backoff: &wait.Backoff{Duration: retryAfter, Jitter: 1},
	})
	for ctx.Err() == nil {
		pause := l.pauseAfter(reflector.ListAndWatchWithContext(ctx))
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

type loop struct {
	Resource
	store  cache.ReflectorStore
	logger klog.Logger
	// justListed is true from a list that succeeds until a watch does, or the attempt ends.
	justListed atomic.Bool
	// logged is the last trouble that was logged, and nil while there is none.
	logged atomic.Pointer[string]
}

func (l *loop) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	list, err := l.List(ctx, options)
	l.justListed.Store(err == nil)
	switch {
	case err == nil:
		l.Report(nil)
	case apierrors.IsNotFound(err):
		l.logOnce("The cluster has no such resource; it is read once its CRD is installed", nil)
		l.Report(nil)
		_ = l.store.Replace(nil, "") // Only an object can make a store fail.
	case ctx.Err() == nil:
		l.fail(err)
	}
	return list, err
}

func (l *loop) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events, err := l.Watch(ctx, options)
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		l.justListed.Store(false)
		l.logged.Store(nil)
		l.Report(nil)
	case answered && !apierrors.IsTooManyRequests(err):
		// A list comes next, and tells whether the copy can be renewed without this watch.
	case ctx.Err() == nil:
		l.fail(err)
	}
	return events, err
}

func (l *loop) fail(err error) {
	l.logOnce("Cannot read the resource; trying again every few seconds", err)
	l.Report(err)
}

// pauseAfter is the wait between an attempt that ended with err and the next.
func (l *loop) pauseAfter(err error) time.Duration {
	switch listed := l.justListed.Swap(false); {
	case listed && err != nil:
		l.logOnce("Cannot watch the resource, so it is listed every "+relistEvery.String(), err)
		return relistEvery
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err), apierrors.IsNotFound(err):
		return retryRefusedAfter
	default:
		return wait.Jitter(retryAfter, 1)
	}
}

// logOnce logs a trouble when it begins or changes its kind, and not at every attempt.
func (l *loop) logOnce(text string, err error) {
	trouble := text + string(apierrors.ReasonForError(err))
	if last := l.logged.Swap(&trouble); last != nil && *last == trouble {
		return
	}
	if err == nil {
		l.logger.Info(text)
	} else {
		l.logger.Error(err, text)
	}
}

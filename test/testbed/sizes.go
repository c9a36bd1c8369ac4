package testbed

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// RecordSizes watches the Deployment until ctx ends. The function that it
// returns lists each size that the Deployment has been given, in order,
// beginning with the present one.
func (w *Workload) RecordSizes(ctx context.Context) (func() []int32, error) {
	first, err := w.Deployment(ctx)
	if err != nil {
		return nil, err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, first.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = "metadata.name=" + w.Name
			return w.cluster.Client.AppsV1().Deployments(w.Namespace).Watch(ctx, options)
		},
	})
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	sizes := []int32{*first.Spec.Replicas}
	go func() {
		for event := range watcher.ResultChan() {
			if d, ok := event.Object.(*appsv1.Deployment); ok {
				mu.Lock()
				sizes = append(sizes, *d.Spec.Replicas)
				mu.Unlock()
			}
		}
	}()
	return func() []int32 {
		mu.Lock()
		defer mu.Unlock()
		return slices.Compact(slices.Clone(sizes))
	}, nil
}

// WaitForSyncs waits until the HPA controller has completed this many more
// syncs of the workload's HPA.
func (w *Workload) WaitForSyncs(ctx context.Context, syncs int) error {
	first, err := w.syncsBegun()
	if err != nil {
		return err
	}
	return w.wait(ctx, func(context.Context) error {
		begun, err := w.syncsBegun()
		if err == nil && begun-first <= syncs { // a sync is complete once the next has begun
			err = fmt.Errorf("the HPA controller began %d syncs; want %d complete", begun-first, syncs)
		}
		return err
	})
}

// Holds checks that the Deployment is at this many replicas, and that nothing
// resizes it even briefly while the HPA controller completes this many syncs.
func (w *Workload) Holds(ctx context.Context, replicas int32, syncs int) error {
	before, err := w.Deployment(ctx)
	if err != nil {
		return err
	}
	if err := w.WaitForSyncs(ctx, syncs); err != nil {
		return err
	}
	// Every resize raises the generation.
	now, err := w.Deployment(ctx)
	if err == nil && (*now.Spec.Replicas != replicas || now.Generation != before.Generation) {
		err = fmt.Errorf("%d replicas after %d resizes; want it to hold at %d", *now.Spec.Replicas, now.Generation-before.Generation, replicas)
	}
	return w.explain(ctx, err)
}

func (w *Workload) syncsBegun() (int, error) {
	audit, err := os.ReadFile(w.cluster.file("audit.log"))
	return bytes.Count(audit, fmt.Appendf(nil, `/namespaces/%s/deployments/%s/scale"`, w.Namespace, w.Name)), err
}

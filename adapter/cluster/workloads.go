package cluster

import (
	"context"
	"path"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
)

// watchedWorkload is all that is kept of a Deployment, or of whatever else an HPA scales.
type watchedWorkload struct {
	objectName
	ready int32
}

// readyPods returns the status.readyReplicas of a workload: watching workloads costs far less than
// watching pods. A workload that may not be watched, or does not say, counts as one ready pod, which
// is the fewest with which a value makes any difference.
func (c *Cluster) readyPods(ctx context.Context, namespace string, workload autoscaler.Reference) int32 {
	const unknown = 1
	resource, err := c.Resource(ctx, autoscaler.KindOf(workload).String())
	if err != nil {
		return unknown
	}
	workloads, err := c.indexed(ctx, informerKey{resource: resource.GroupVersionResource, whole: true}, func() listWatch { return c.workloadListWatch(resource) })
	if err != nil {
		return unknown
	}
	item, _, _ := workloads.GetByKey(cache.NewObjectName(namespace, workload.Name).String()) // A local store cannot fail.
	watched, found := item.(*watchedWorkload)
	switch {
	case !found:
		return unknown
	case resource.Group == "apps": // These leave out a count of 0.
		return watched.ready
	}
	return max(watched.ready, unknown)
}

func (c *Cluster) workloadListWatch(resource Resource) listWatch {
	client := c.dynamic.Resource(resource.GroupVersionResource)
	return listWatch{
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		watch: client.Watch,
		trim: trimmer(func(workload *unstructured.Unstructured) *watchedWorkload {
			ready, _, _ := unstructured.NestedInt64(workload.Object, "status", "readyReplicas") // Anything else is 0.
			return &watchedWorkload{nameOf(workload), int32(ready)}
		}),
	}
}

// Scale reads the present size of a workload from the API server, without its ready pods.
func (c *Cluster) Scale(ctx context.Context, namespace string, workload autoscaler.Reference) (autoscaler.Size, error) {
	resource, err := c.Resource(ctx, autoscaler.KindOf(workload).String())
	if err != nil {
		return autoscaler.Size{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	at := path.Join(root(resource.GroupVersion()), "namespaces", namespace, resource.Resource, workload.Name)
	scale, err := get[autoscalingv1.Scale](ctx, c, path.Join(at, "scale"))
	// kube-metrics-adapter's role grants the workload but not its scale. Both have the counts in the same fields.
	if apierrors.IsForbidden(err) && resource.Group == "apps" {
		scale, err = get[autoscalingv1.Scale](ctx, c, at)
	}
	if apierrors.IsNotFound(err) {
		return autoscaler.Size{}, backends.Errorf(backends.NoData, "correct scaleTargetRef in the HPA", "there is no %s named %q", workload.Kind, workload.Name)
	} else if err != nil {
		return autoscaler.Size{}, failed("get "+resource.String()+"/scale", err)
	}
	return autoscaler.Size{Replicas: scale.Spec.Replicas, Existing: scale.Status.Replicas}, nil
}

package cluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Consumer is a pod or a node: something that uses CPU and memory. It is shared, so nobody changes it.
type Consumer struct {
	// ObjectMeta has the namespace, the name and the labels.
	metav1.ObjectMeta
	// Containers are those that make up a pod's usage. A node has none.
	Containers []string
}

// RunningPods returns those of a namespace, or of all if it is empty, in no order. Pods that are being
// deleted are not among them.
func (c *Cluster) RunningPods(ctx context.Context, namespace string) ([]*Consumer, error) {
	key := informerKey{resource: corev1.SchemeGroupVersion.WithResource("pods"), whole: true}
	pods, err := c.indexed(ctx, key, c.runningPodsListWatch)
	if err != nil {
		return nil, err
	}
	var items []any
	if namespace == "" {
		items = pods.List()
	} else {
		items, _ = pods.ByIndex(cache.NamespaceIndex, namespace) // It fails only on an unknown index.
	}
	running := make([]*Consumer, 0, len(items))
	for _, item := range items {
		if pod := item.(*Consumer); pod.DeletionTimestamp == nil {
			running = append(running, pod)
		}
	}
	return running, nil
}

// Nodes returns them all, in no order.
func (c *Cluster) Nodes(ctx context.Context) ([]*Consumer, error) {
	objects, err := c.metadataOf(ctx, Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("nodes")})
	if err != nil {
		return nil, err
	}
	var nodes []*Consumer
	for _, item := range objects.List() {
		node := item.(*metav1.PartialObjectMetadata)
		nodes = append(nodes, &Consumer{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}})
	}
	return nodes, nil
}

// runningPodsListWatch reads whole pods, since only the spec tells that a container has no series at all.
func (c *Cluster) runningPodsListWatch() listWatch {
	const running = "status.phase=" + string(corev1.PodRunning)
	client := c.client.CoreV1().Pods(metav1.NamespaceAll)
	return listWatch{
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = running
			return client.List(ctx, options)
		},
		watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = running
			return client.Watch(ctx, options)
		},
		indexers: cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc},
		trim: trimmer(func(pod *corev1.Pod) *Consumer {
			return &Consumer{Containers: containersOf(pod), ObjectMeta: metav1.ObjectMeta{
				Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels,
				ResourceVersion: pod.ResourceVersion, DeletionTimestamp: pod.DeletionTimestamp,
			}}
		}),
	}
}

// containersOf returns a pod's containers and sidecars, less those that have ended for good.
func containersOf(pod *corev1.Pod) []string {
	var names []string
	for _, c := range pod.Spec.Containers {
		ended := pod.Spec.RestartPolicy != corev1.RestartPolicyAlways && slices.ContainsFunc(pod.Status.ContainerStatuses,
			func(status corev1.ContainerStatus) bool {
				return status.Name == c.Name && status.State.Terminated != nil
			})
		if !ended {
			names = append(names, c.Name)
		}
	}
	for _, c := range pod.Spec.InitContainers {
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			names = append(names, c.Name)
		}
	}
	return names
}

package testbed

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

// RunLabel set to "true" on a pod has the cluster mark it Running and Ready,
// as a kubelet would. Other pods stay Pending.
const RunLabel = "testbed/run"

const runningStatus = `{"status": {"phase": "Running", "startTime": "2020-01-01T00:00:00Z",
	"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:01:00Z"}]}}`

// MarkRunning marks a pod Running and Ready since long ago.
func (c *Cluster) MarkRunning(ctx context.Context, namespace, pod string) error {
	_, err := c.Client.CoreV1().Pods(namespace).Patch(ctx, pod, types.MergePatchType, []byte(runningStatus), metav1.PatchOptions{}, "status")
	return err
}

func (c *Cluster) startKubelet() error {
	ctx, cancel := context.WithCancel(context.Background())
	const retryAfter = 5 * time.Second
	factory := informers.NewSharedInformerFactoryWithOptions(c.Client, retryAfter, informers.WithTweakListOptions(func(o *metav1.ListOptions) {
		o.LabelSelector, o.FieldSelector = RunLabel+"=true", "status.phase=Pending"
	}))
	c.bed.onClose(func() { cancel(); factory.Shutdown() })

	pods := factory.Core().V1().Pods()
	run := func(object any) {
		pod := object.(*corev1.Pod)
		if _, err := pods.Lister().Pods(pod.Namespace).Get(pod.Name); err == nil { // still pending
			_ = c.MarkRunning(ctx, pod.Namespace, pod.Name) // tried again at the next resync
		}
	}
	_, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    run,
		UpdateFunc: func(_, object any) { run(object) },
	})
	factory.Start(ctx.Done())
	return err
}

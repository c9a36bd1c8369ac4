package kubemetricsadapter

import (
	"context"
	"fmt"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// countTimeout keeps a slow API server from holding up one of the HPA controller's few workers.
const countTimeout = 2 * time.Second

// counter returns the number of pods of an HPA's target.
type counter func(*HPA) (int32, error)

func countable(target autoscalingv2.CrossVersionObjectReference) bool {
	return target.Kind == "Deployment" || target.Kind == "StatefulSet"
}

// countPods asks the API server at each poll. The HPA's own status is one sync behind, and a value
// divided by the count before a scale-up would ask for that scale-up again.
func countPods(ctx context.Context, client kubernetes.Interface) counter {
	return func(hpa *HPA) (int32, error) {
		ctx, cancel := context.WithTimeout(ctx, countTimeout)
		defer cancel()
		pods, err := readScale(ctx, client, hpa)
		if apierrors.IsForbidden(err) {
			pods, err = readWorkload(ctx, client, hpa)
		}
		workload := hpa.Target.Kind + " " + message.Quote(hpa.Target.Name)
		switch {
		case apierrors.IsNotFound(err):
			return 0, backends.Errorf(backends.NoData, "correct scaleTargetRef in the HPA", "per-replica finds no %s", workload)
		case apierrors.IsForbidden(err):
			return 0, backends.Errorf(backends.BackendDenied, "let the adapter get deployments/scale and statefulsets/scale",
				"per-replica may not count the pods of %s", workload)
		case err != nil:
			return 0, backends.Errorf(backends.BackendUnavailable, "check the Kubernetes API server", "per-replica cannot count the pods of %s", workload)
		case pods == 0:
			return 0, backends.Errorf(backends.NotANumber, "remove per-replica, and use an AverageValue target",
				"per-replica divides by the pods of %s, and it has none", workload)
		}
		return pods, nil
	}
}

func readScale(ctx context.Context, client kubernetes.Interface, hpa *HPA) (int32, error) {
	get := client.AppsV1().Deployments(hpa.Namespace).GetScale
	if hpa.Target.Kind == "StatefulSet" {
		get = client.AppsV1().StatefulSets(hpa.Namespace).GetScale
	}
	scale, err := get(ctx, hpa.Target.Name, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	return scale.Status.Replicas, nil
}

// readWorkload is for an adapter that still has kube-metrics-adapter's role, which grants the workload
// but not its scale.
func readWorkload(ctx context.Context, client kubernetes.Interface, hpa *HPA) (int32, error) {
	if hpa.Target.Kind == "StatefulSet" {
		set, err := client.AppsV1().StatefulSets(hpa.Namespace).Get(ctx, hpa.Target.Name, metav1.GetOptions{})
		if err != nil {
			return 0, err
		}
		return set.Status.Replicas, nil
	}
	deployment, err := client.AppsV1().Deployments(hpa.Namespace).Get(ctx, hpa.Target.Name, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	return deployment.Status.Replicas, nil
}

// perReplica divides within the query, so that a cached reading is never served for another count.
func perReplica(r route, options backends.Options, count counter) resolver {
	var (
		mu       sync.Mutex
		divisor  int32
		template backends.Template
	)
	return func(request backends.Request) (backends.Query, error) {
		pods, err := count(r.hpa)
		if err != nil {
			return nil, err
		}
		mu.Lock()
		defer mu.Unlock()
		if pods != divisor {
			divided := r
			// The query has been parsed by itself, and the line break ends any comment in it.
			divided.PromQL = fmt.Sprintf("(%s\n) / %d", r.PromQL, pods)
			compiled, problem := divided.compile(options)
			if problem != "" {
				return nil, backends.Errorf(backends.InvalidConfig, "correct the HPA's annotations", "%s: %s", r.origin(), problem)
			}
			divisor, template = pods, compiled
		}
		return template.Resolve(request)
	}
}

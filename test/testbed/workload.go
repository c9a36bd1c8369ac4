package testbed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// WorkloadSpec describes a Deployment whose pods are labelled app=Name.
type WorkloadSpec struct {
	Namespace, Name string
	// Replicas is the number to begin with: 1 unless set.
	Replicas int32
	// MaxReplicas is the HPA's upper bound: 10 unless set. The lower is 1.
	MaxReplicas int32
	// Metrics, if there are any, give the Deployment an HPA of the same name.
	Metrics []autoscalingv2.MetricSpec
	// Pending keeps the pods from being marked Running and Ready.
	Pending bool
}

// Deployment is the object that Deploy creates, for a test that needs a variation.
func (s WorkloadSpec) Deployment() *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(cmp.Or(s.Replicas, 1)),
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": s.Name}},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": s.Name, RunLabel: strconv.FormatBool(!s.Pending)}},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "never-pulled"}}},
			},
		},
	}
}

// HPA is the object that Deploy creates, for a test that needs a variation.
func (s WorkloadSpec) HPA() *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: Object{APIVersion: "apps/v1", Kind: "Deployment", Name: s.Name},
			MaxReplicas:    cmp.Or(s.MaxReplicas, 10),
			Metrics:        s.Metrics,
		},
	}
}

// Workload is a Deployment and the HPA of the same name. When one of its waits
// fails, the error includes what `kubectl describe hpa` would show.
type Workload struct {
	Namespace, Name string

	cluster *Cluster
}

// Workload refers to objects that were created in some other way than Deploy.
func (c *Cluster) Workload(namespace, name string) *Workload {
	return &Workload{Namespace: namespace, Name: name, cluster: c}
}

// Deploy creates the namespace if it is missing, then the Deployment, and,
// once its pods exist, the HPA.
func (c *Cluster) Deploy(ctx context.Context, spec WorkloadSpec) (*Workload, error) {
	if err := c.Namespace(ctx, spec.Namespace); err != nil {
		return nil, err
	}
	deployment := spec.Deployment()
	if _, err := c.Client.AppsV1().Deployments(spec.Namespace).Create(ctx, deployment, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	w := c.Workload(spec.Namespace, spec.Name)
	if err := w.WaitForReplicas(ctx, *deployment.Spec.Replicas); err != nil || len(spec.Metrics) == 0 {
		return w, err
	}
	_, err := c.Client.AutoscalingV2().HorizontalPodAutoscalers(spec.Namespace).Create(ctx, spec.HPA(), metav1.CreateOptions{})
	return w, err
}

// HPA reads the workload's HPA.
func (w *Workload) HPA(ctx context.Context) (*autoscalingv2.HorizontalPodAutoscaler, error) {
	return w.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
}

// DeleteHPA deletes the workload's HPA, which ends its polling.
func (w *Workload) DeleteHPA(ctx context.Context) error {
	return w.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(w.Namespace).Delete(ctx, w.Name, metav1.DeleteOptions{})
}

// Scale resizes the Deployment by hand, as `kubectl scale` does.
func (w *Workload) Scale(ctx context.Context, replicas int32) error {
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
	_, err := w.cluster.Client.AppsV1().Deployments(w.Namespace).Patch(ctx, w.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// Deployment reads the workload's Deployment.
func (w *Workload) Deployment(ctx context.Context) (*appsv1.Deployment, error) {
	return w.cluster.Client.AppsV1().Deployments(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
}

// Pods returns the names of the workload's pods, sorted.
func (w *Workload) Pods(ctx context.Context) ([]string, error) {
	list, err := w.cluster.Client.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=" + w.Name})
	if err != nil {
		return nil, err
	}
	names := make([]string, len(list.Items))
	for i, pod := range list.Items {
		names[i] = pod.Name
	}
	slices.Sort(names)
	return names, nil
}

// WaitForReplicas waits until the Deployment wants and has exactly this many
// pods, all of them ready unless the workload is Pending.
func (w *Workload) WaitForReplicas(ctx context.Context, want int32) error {
	return w.wait(ctx, func(ctx context.Context) error {
		d, err := w.Deployment(ctx)
		if err != nil {
			return err
		}
		ready := d.Status.ReadyReplicas == want || d.Spec.Template.Labels[RunLabel] != "true"
		if *d.Spec.Replicas != want || d.Status.Replicas != want || !ready {
			return fmt.Errorf("%d replicas desired, %d exist, %d ready; want %d", *d.Spec.Replicas, d.Status.Replicas, d.Status.ReadyReplicas, want)
		}
		return nil
	})
}

// WaitForActive waits until the HPA can compute a replica count from its metrics.
func (w *Workload) WaitForActive(ctx context.Context) error {
	_, err := w.waitForCondition(ctx, corev1.ConditionTrue)
	return err
}

// WaitForFailure waits until the HPA is inactive with a message that contains
// every text, and returns that message.
func (w *Workload) WaitForFailure(ctx context.Context, texts ...string) (string, error) {
	return w.waitForCondition(ctx, corev1.ConditionFalse, texts...)
}

// waitForCondition waits until the HPA's ScalingActive has this status and a
// message that contains every text, and returns that message.
func (w *Workload) waitForCondition(ctx context.Context, status corev1.ConditionStatus, texts ...string) (string, error) {
	var message string
	err := w.wait(ctx, func(ctx context.Context) error {
		hpa, err := w.HPA(ctx)
		if err != nil {
			return err
		}
		for _, condition := range hpa.Status.Conditions {
			if condition.Type == autoscalingv2.ScalingActive && condition.Status == status && containsAll(condition.Message, texts) {
				message = condition.Message
				return nil
			}
		}
		return fmt.Errorf("no condition ScalingActive=%s that says %q", status, texts)
	})
	return message, err
}

// WaitForEvent waits for an event on the HPA whose message contains every text.
// The controller records about 25 events for an HPA and then one every five
// minutes, so prefer conditions once an HPA has been failing for a while.
func (w *Workload) WaitForEvent(ctx context.Context, texts ...string) error {
	return w.wait(ctx, func(ctx context.Context) error {
		events, err := w.events(ctx)
		if err != nil || slices.ContainsFunc(events, func(e corev1.Event) bool { return containsAll(e.Message, texts) }) {
			return err
		}
		return fmt.Errorf("no event that says %q", texts)
	})
}

func (w *Workload) events(ctx context.Context) ([]corev1.Event, error) {
	return w.cluster.Events(ctx, w.Namespace, "HorizontalPodAutoscaler", w.Name)
}

// Events returns the events about one object.
func (c *Cluster) Events(ctx context.Context, namespace, kind, name string) ([]corev1.Event, error) {
	list, err := c.Client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{
		FieldSelector: "involvedObject.kind=" + kind + ",involvedObject.name=" + name,
	})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func containsAll(message string, texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(message, text) })
}

func (w *Workload) wait(ctx context.Context, check func(context.Context) error) error {
	return w.explain(ctx, Eventually(ctx, check))
}

// explain adds the HPA's conditions and events to an error.
func (w *Workload) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	var details strings.Builder
	if hpa, err := w.HPA(ctx); err == nil {
		for _, c := range hpa.Status.Conditions {
			fmt.Fprintf(&details, "\n  condition %s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message)
		}
	}
	events, _ := w.events(ctx) // the error stands without them
	for _, e := range events {
		fmt.Fprintf(&details, "\n  event %s (x%d): %s", e.Reason, e.Count, e.Message)
	}
	return fmt.Errorf("%s/%s: %w%s", w.Namespace, w.Name, err, &details)
}

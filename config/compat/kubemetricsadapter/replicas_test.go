package kubemetricsadapter

import (
	"errors"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/plumbline/plumbline/backends"
)

func TestCountingPods(t *testing.T) {
	objects := map[string]runtime.Object{
		"deployments/scale":  &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 9}, Status: autoscalingv1.ScaleStatus{Replicas: 2}},
		"statefulsets/scale": &autoscalingv1.Scale{Status: autoscalingv1.ScaleStatus{Replicas: 3}},
		"deployments/":       &appsv1.Deployment{Status: appsv1.DeploymentStatus{Replicas: 4}},
		"statefulsets/":      &appsv1.StatefulSet{Status: appsv1.StatefulSetStatus{Replicas: 5}},
	}
	tests := []struct {
		name, kind string
		granted    []string
		want       int32
		reason     backends.Reason
	}{
		{"the pods that exist, not those desired", "Deployment", []string{"deployments/scale"}, 2, ""},
		{"a StatefulSet's", "StatefulSet", []string{"statefulsets/scale"}, 3, ""},
		{"with the old adapter's role", "Deployment", []string{"deployments/"}, 4, ""},
		{"a StatefulSet's with that role", "StatefulSet", []string{"statefulsets/"}, 5, ""},
		{"with neither permission", "Deployment", nil, 0, backends.BackendDenied},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			client := &fake.Clientset{}
			client.AddReactor("get", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
				if asked := action.GetResource().Resource + "/" + action.GetSubresource(); slices.Contains(test.granted, asked) {
					return true, objects[asked], nil
				}
				return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "web", errors.New("no rule"))
			})
			got, err := countPods(t.Context(), client)(&HPA{Target: autoscalingv2.CrossVersionObjectReference{Kind: test.kind, Name: "web"}})
			var reason backends.Reason
			if err != nil {
				reason = backends.AsError(err).Reason
			}
			if got != test.want || reason != test.reason {
				t.Errorf("got %d, %v; want %d, %s", got, err, test.want, test.reason)
			}
		})
	}
}

package hpaclient

import (
	"context"
	"errors"
	"path"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter/autoscaler"
)

// ErrNotScalable says that a target's kind has no scale subresource.
var ErrNotScalable = errors.New("its kind has no scale subresource")

// Target is the workload that an HPA scales.
type Target struct {
	// Replicas is how many pods it should have, and Existing how many it has.
	Replicas, Existing int32
	// Selector selects its pods. It is empty if a custom resource reports none.
	Selector string
	// Instead is set if the HPA names a version that is no longer served, of a group that still is.
	// The controller then uses this one.
	Instead string
}

// Target reads the scale of an HPA's target. Beside the server's errors, it returns a *KindError
// or ErrNotScalable.
func (c *Client) Target(ctx context.Context, hpa *autoscaler.HPA) (Target, error) {
	ref := hpa.Spec.ScaleTargetRef
	resource, unknown := c.kinds.resource(ref)
	if unknown != nil {
		return Target{}, unknown
	}
	version := resource.GroupVersion()
	if !c.kinds.serves(version, resource.Resource+"/scale") {
		return Target{}, ErrNotScalable
	}
	root := "/apis"
	if version.Group == "" {
		root = "/api"
	}
	var scale autoscalingv1.Scale
	err := c.kube.AutoscalingV1().RESTClient().Get().AbsPath(path.Join(root, version.String())).
		Namespace(hpa.Namespace).Resource(resource.Resource).Name(ref.Name).SubResource("scale").Do(ctx).Into(&scale)
	if err != nil {
		return Target{}, err
	}
	target := Target{Replicas: scale.Spec.Replicas, Existing: scale.Status.Replicas, Selector: scale.Status.Selector}
	if !c.kinds.serves(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupVersion(), resource.Resource) {
		target.Instead = version.String()
	}
	return target, nil
}

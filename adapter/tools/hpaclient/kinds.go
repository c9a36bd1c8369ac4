package hpaclient

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/restmapper"

	"github.com/plumbline/plumbline/adapter/autoscaler"
)

// KindError says that the cluster does not serve a reference's kind in the reference's group.
type KindError struct {
	autoscaler.Reference
	// Instead is an apiVersion in which the cluster does serve that kind, if there is one.
	Instead string
}

func (e *KindError) Error() string {
	return fmt.Sprintf("this cluster has no kind %s in apiVersion %q", e.Kind, e.APIVersion)
}

// kinds is what discovery says that the cluster serves.
type kinds struct {
	groups []*restmapper.APIGroupResources
	mapper meta.RESTMapper
}

// discover leaves out the groups that do not answer, as the controller's discovery does.
func discover(ctx context.Context, client discovery.DiscoveryInterfaceWithContext) (kinds, error) {
	groups, err := restmapper.GetAPIGroupResourcesWithContext(ctx, client)
	if err != nil {
		return kinds{}, err
	}
	return kinds{groups, restmapper.NewDiscoveryRESTMapper(groups)}, nil
}

// resource ignores the version in the reference, as the controller does.
func (k kinds) resource(ref autoscaler.Reference) (schema.GroupVersionResource, *KindError) {
	mapping, err := k.mapper.RESTMapping(autoscaler.KindOf(ref))
	if err == nil {
		return mapping.Resource, nil
	}
	for _, group := range k.groups {
		preferred := group.Group.PreferredVersion
		if slices.ContainsFunc(group.VersionedResources[preferred.Version], func(r metav1.APIResource) bool {
			return r.Kind == ref.Kind && !strings.Contains(r.Name, "/")
		}) {
			return schema.GroupVersionResource{}, &KindError{Reference: ref, Instead: preferred.GroupVersion}
		}
	}
	return schema.GroupVersionResource{}, &KindError{Reference: ref}
}

// serves reports whether a version has a resource, or a subresource such as deployments/scale.
func (k kinds) serves(version schema.GroupVersion, resource string) bool {
	return slices.ContainsFunc(k.groups, func(group *restmapper.APIGroupResources) bool {
		return group.Group.Name == version.Group &&
			slices.ContainsFunc(group.VersionedResources[version.Version], func(r metav1.APIResource) bool { return r.Name == resource })
	})
}

// metricsAPIs is for a caller who may not list APIServices. Discovery lists a group that does not
// answer without versions.
func (k kinds) metricsAPIs() []API {
	var apis []API
	for _, group := range k.groups {
		name := group.Group.Name
		if !slices.Contains(metricsGroups, name) {
			continue
		}
		if len(group.Group.Versions) == 0 {
			apis = append(apis, API{Group: name, State: Unavailable})
		}
		for i, version := range group.Group.Versions {
			apis = append(apis, API{Group: name, Version: version.Version, State: Available, priority: -i})
		}
	}
	return apis
}

package cluster

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plumbline/plumbline/backends"
)

const (
	maxGroups = 512
	// A group is discovered again after refreshFound, or after refreshMissing if it lacked what was
	// asked for, so that a CRD installed later is soon known.
	refreshFound   = 5 * time.Minute
	refreshMissing = 2 * time.Second
)

// Resource is a type of object.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
}

// Namespaces is the resource of Namespace objects.
var Namespaces = Resource{
	GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"},
	Kind:                 "Namespace",
}

// String reads "pods" or "ingresses.networking.k8s.io".
func (r Resource) String() string { return r.GroupResource().String() }

// Called reports whether a word, without a group, is the resource's plural or its kind.
func (r Resource) Called(word string) bool {
	return strings.EqualFold(word, r.Resource) || strings.EqualFold(word, r.Kind)
}

// group is the resources of one API group, those of its preferred version first.
type group struct {
	resources  []Resource
	discovered time.Time
}

// Resource finds a resource by its plural or kind, with its group, as in "deployments.apps".
//
// It discovers only that group. Full discovery would include the metrics APIs, which is to say the
// adapter itself.
func (c *Cluster) Resource(ctx context.Context, name string) (Resource, error) {
	wanted := schema.ParseGroupResource(strings.ToLower(name))
	find := func(g *group) int {
		return slices.IndexFunc(g.resources, func(r Resource) bool { return r.Called(wanted.Resource) })
	}
	known, refresh := &group{}, refreshMissing
	if cached, found := c.groups.Get(wanted.Group); found {
		known = cached.(*group)
	}
	if find(known) >= 0 {
		refresh = refreshFound
	}
	if time.Since(known.discovered) >= refresh {
		resources, err := c.discover(ctx, wanted.Group)
		if err != nil {
			if find(known) < 0 {
				return Resource{}, failed("discover "+wanted.String(), err)
			}
			resources = known.resources // Resources change far less often than API servers restart.
		}
		known = &group{resources: resources, discovered: time.Now()}
		c.groups.Add(wanted.Group, known, time.Hour)
	}
	if i := find(known); i >= 0 {
		return known.resources[i], nil
	}
	return Resource{}, backends.Errorf(backends.NotConfigured,
		"name it by its plural and group, as in ingresses.networking.k8s.io, or install its CRD",
		"the cluster has no resource %q", name)
}

func (c *Cluster) discover(ctx context.Context, name string) ([]Resource, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	versions := []metav1.GroupVersionForDiscovery{{Version: "v1"}}
	if name != "" {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, nil
		}
		found, err := get[metav1.APIGroup](ctx, c, path.Join("/apis", name))
		if apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		versions = slices.DeleteFunc(found.Versions, func(v metav1.GroupVersionForDiscovery) bool { return v == found.PreferredVersion })
		versions = slices.Insert(versions, 0, found.PreferredVersion)
	}
	var resources []Resource
	for _, version := range versions {
		groupVersion := schema.GroupVersion{Group: name, Version: version.Version}
		list, err := get[metav1.APIResourceList](ctx, c, root(groupVersion))
		if err != nil {
			return nil, err
		}
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") {
				resources = append(resources, Resource{groupVersion.WithResource(r.Name), r.Kind, r.Namespaced})
			}
		}
	}
	return resources, nil
}

func root(groupVersion schema.GroupVersion) string {
	if groupVersion.Group == "" {
		return path.Join("/api", groupVersion.Version)
	}
	return path.Join("/apis", groupVersion.String())
}

// get reads a path of the API server as JSON, which every resource speaks.
func get[T any](ctx context.Context, c *Cluster, at string) (T, error) {
	var object T
	body, err := c.client.Discovery().RESTClient().Get().AbsPath(at).
		SetHeader("Accept", "application/json").MaxRetries(0).Do(ctx).Raw()
	if err != nil {
		return object, err
	}
	return object, json.Unmarshal(body, &object)
}

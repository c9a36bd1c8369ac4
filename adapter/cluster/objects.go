package cluster

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Objects returns, in order, the names of the objects that a selector matches, less those that are
// being deleted. The namespace is ignored for a resource that has none.
func (c *Cluster) Objects(ctx context.Context, resource Resource, namespace string, selector labels.Selector) ([]string, error) {
	objects, err := c.metadataOf(ctx, resource)
	if err != nil {
		return nil, err
	}
	var items []any
	if resource.Namespaced {
		items, _ = objects.ByIndex(cache.NamespaceIndex, namespace) // It fails only on an unknown index.
	} else {
		items = objects.List()
	}
	var names []string
	for _, item := range items {
		if o := item.(*metav1.PartialObjectMetadata); o.DeletionTimestamp == nil && selector.Matches(labels.Set(o.Labels)) {
			names = append(names, o.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// Exists reports whether there is such an object.
func (c *Cluster) Exists(ctx context.Context, resource Resource, namespace, name string) (bool, error) {
	objects, err := c.metadataOf(ctx, resource)
	if err != nil {
		return false, err
	}
	if !resource.Namespaced {
		namespace = ""
	}
	_, found, _ := objects.GetByKey(cache.NewObjectName(namespace, name).String()) // A local store cannot fail.
	return found, nil
}

// NamespaceNames returns all namespaces, in no order. One that is being deleted still exists.
func (c *Cluster) NamespaceNames(ctx context.Context) ([]string, error) {
	namespaces, err := c.metadataOf(ctx, Namespaces)
	if err != nil {
		return nil, err
	}
	return namespaces.ListKeys(), nil
}

func (c *Cluster) metadataOf(ctx context.Context, resource Resource) (cache.Indexer, error) {
	return c.indexed(ctx, informerKey{resource: resource.GroupVersionResource}, func() listWatch {
		client := c.metadata.Resource(resource.GroupVersionResource)
		return listWatch{
			list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return client.List(ctx, options)
			},
			watch:    client.Watch,
			indexers: cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc},
			trim: trimmer(func(o *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
				o.Annotations, o.ManagedFields, o.OwnerReferences, o.Finalizers = nil, nil, nil, nil
				return o
			}),
		}
	})
}

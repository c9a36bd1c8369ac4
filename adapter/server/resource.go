package server

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/metrics/pkg/apis/metrics"
	"k8s.io/metrics/pkg/apis/metrics/install"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/server/usage"
	"github.com/plumbline/plumbline/config"
)

// resourceGroup is metrics.k8s.io, in the versions v1 and v1beta1.
func resourceGroup(reader usage.Reader) *genericapiserver.APIGroupInfo {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	group := genericapiserver.NewDefaultAPIGroupInfo(metrics.GroupName, scheme, metav1.ParameterCodec, serializer.NewCodecFactory(scheme))
	for _, version := range group.PrioritizedVersions {
		group.VersionedResourcesStorageMap[version.Version] = map[string]rest.Storage{
			"pods":  podStorage{usageStorage{reader, config.PodUsage}},
			"nodes": nodeStorage{usageStorage{reader, config.NodeUsage}},
		}
	}
	return &group
}

// usageStorage is what pods and nodes have in common.
type usageStorage struct {
	reader   usage.Reader
	resource string
}

func (usageStorage) Destroy()                {}
func (s usageStorage) NamespaceScoped() bool { return s.resource == config.PodUsage }

func (s usageStorage) get(ctx context.Context, name string) (usage.Item, error) {
	answer, err := s.reader.Read(ctx, usage.Request{Resource: s.resource, Namespace: request.NamespaceValue(ctx), Name: name})
	switch {
	case err != nil:
		return usage.Item{}, status(err)
	case len(answer.Items) == 0:
		return usage.Item{}, apierrors.NewNotFound(schema.ParseGroupResource(s.resource), name)
	}
	return answer.Items[0], nil
}

func (s usageStorage) list(ctx context.Context, options *internalversion.ListOptions) ([]usage.Item, error) {
	answer, err := s.reader.Read(ctx, usage.Request{
		Resource: s.resource, Namespace: request.NamespaceValue(ctx), Selector: options.LabelSelector, Fields: options.FieldSelector,
	})
	if err != nil {
		return nil, status(err)
	}
	warn(ctx, answer.Cautions)
	return answer.Items, nil
}

type podStorage struct{ usageStorage }

func (podStorage) New() runtime.Object     { return &metrics.PodMetrics{} }
func (podStorage) NewList() runtime.Object { return &metrics.PodMetricsList{} }
func (podStorage) GetSingularName() string { return "" } // "pod" would be ambiguous to kubectl.

func (s podStorage) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	item, err := s.get(ctx, name)
	if err != nil {
		return nil, err
	}
	return new(podMetrics(item)), nil
}

func (s podStorage) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	items, err := s.list(ctx, options)
	list := &metrics.PodMetricsList{Items: make([]metrics.PodMetrics, len(items))}
	for i, item := range items {
		list.Items[i] = podMetrics(item)
	}
	return list, err
}

type nodeStorage struct{ usageStorage }

func (nodeStorage) New() runtime.Object     { return &metrics.NodeMetrics{} }
func (nodeStorage) NewList() runtime.Object { return &metrics.NodeMetricsList{} }
func (nodeStorage) GetSingularName() string { return "" }

func (s nodeStorage) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	item, err := s.get(ctx, name)
	if err != nil {
		return nil, err
	}
	return new(nodeMetrics(item)), nil
}

func (s nodeStorage) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	items, err := s.list(ctx, options)
	list := &metrics.NodeMetricsList{Items: make([]metrics.NodeMetrics, len(items))}
	for i, item := range items {
		list.Items[i] = nodeMetrics(item)
	}
	return list, err
}

func podMetrics(item usage.Item) metrics.PodMetrics {
	pod := metrics.PodMetrics{ObjectMeta: metadataOf(item), Timestamp: metav1.NewTime(item.Time), Window: metav1.Duration{Duration: item.Window}}
	for i, amount := range item.Amounts {
		pod.Containers = append(pod.Containers, metrics.ContainerMetrics{Name: item.Containers[i], Usage: resourceList(amount)})
	}
	return pod
}

func nodeMetrics(item usage.Item) metrics.NodeMetrics {
	return metrics.NodeMetrics{
		ObjectMeta: metadataOf(item), Timestamp: metav1.NewTime(item.Time), Window: metav1.Duration{Duration: item.Window},
		Usage: resourceList(item.Amounts[0]),
	}
}

func metadataOf(item usage.Item) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: item.Namespace, Name: item.Name, Labels: item.Labels, CreationTimestamp: metav1.Now()}
}

func resourceList(amount usage.Amount) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: adapter.Quantity(amount.CPU), corev1.ResourceMemory: adapter.Quantity(amount.Memory)}
}

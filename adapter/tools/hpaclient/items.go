package hpaclient

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	customv1beta1 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta1"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	resourcev1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/plumbline/plumbline/adapter/autoscaler"
)

func externalItems(result rest.Result) ([]Item, error) {
	var list externalv1beta1.ExternalMetricValueList
	if err := result.Into(&list); err != nil {
		return nil, err
	}
	items := make([]Item, len(list.Items))
	for i, item := range list.Items {
		items[i] = Item{Value: item.Value, Labels: item.MetricLabels}
	}
	return items, nil
}

func customItems(result rest.Result) ([]Item, error) {
	if err := result.Error(); err != nil {
		return nil, err
	}
	object, err := result.Get()
	if err != nil {
		return nil, err
	}
	var items []Item
	switch list := object.(type) {
	case *customv1beta1.MetricValueList:
		for _, item := range list.Items {
			items = append(items, Item{item.DescribedObject.Name, item.Value, matchLabels(item.Selector)})
		}
	case *customv1beta2.MetricValueList:
		for _, item := range list.Items {
			items = append(items, Item{item.DescribedObject.Name, item.Value, matchLabels(item.Metric.Selector)})
		}
	default:
		return nil, fmt.Errorf("the answer is a %T, not a MetricValueList", object)
	}
	return items, nil
}

func matchLabels(selector *metav1.LabelSelector) map[string]string {
	if selector == nil {
		return nil
	}
	return selector.MatchLabels
}

// resourceItems leaves out a pod unless every container in question reports the resource.
func resourceItems(result rest.Result, q autoscaler.Question) ([]Item, error) {
	var list resourcev1beta1.PodMetricsList
	if err := result.Into(&list); err != nil {
		return nil, err
	}
	var items []Item
	for _, pod := range list.Items {
		item, asked, reported := Item{Object: pod.Name}, 0, 0
		for _, container := range pod.Containers {
			if q.Container != "" && container.Name != q.Container {
				continue
			}
			asked++
			if usage, ok := container.Usage[corev1.ResourceName(q.Metric)]; ok {
				item.Value.Add(usage)
				reported++
			}
		}
		if asked > 0 && reported == asked {
			items = append(items, item)
		}
	}
	return items, nil
}

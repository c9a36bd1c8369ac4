package cluster

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// trimmer makes an informer keep only what trim returns. An object may pass through it twice.
func trimmer[Whole, Kept any](trim func(Whole) Kept) cache.TransformFunc {
	return func(item any) (any, error) {
		if whole, ok := item.(Whole); ok {
			return trim(whole), nil
		}
		return item, nil
	}
}

// objectName gives a trimmed object its key in an informer, in a seventh of an ObjectMeta's room.
type objectName struct{ namespace, name string }

func nameOf(object metav1.Object) objectName {
	return objectName{object.GetNamespace(), object.GetName()}
}

// GetObjectMeta implements metav1.ObjectMetaAccessor.
func (n objectName) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: n.namespace, Name: n.name}
}

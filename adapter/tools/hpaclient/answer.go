package hpaclient

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/internal/caution"
	"github.com/plumbline/plumbline/backends"
)

// Item is one entry in an adapter's answer.
type Item struct {
	// Object names the pod or other object that it describes.
	Object string
	Value  resource.Quantity
	Labels map[string]string
}

// Answer is what the controller makes of the items.
type Answer struct {
	// Value is the total of an External or Object metric. For any other it is the mean of Pods.
	Value float64
	// Pods has each pod's value, for a metric that is per pod.
	Pods map[string]float64
	// Negative is true if any item is below zero.
	Negative bool
	// Fallback is true if Plumbline served its fallback and not a measurement.
	Fallback bool
	// AtLeast is true if Plumbline marked any item as a lower bound.
	AtLeast bool
	// Cautions are those that Plumbline sent with its answer, or with its error.
	Cautions []caution.Caution
}

// Read adds up items as the controller does, in thousandths, and refuses what it refuses.
func Read(q autoscaler.Question, items []Item) (Answer, error) {
	switch {
	case len(items) == 0:
		return Answer{}, errors.New("the answer has no items")
	case q.Type == autoscaler.Object && len(items) > 1:
		return Answer{}, fmt.Errorf("the answer has %d items, and an Object metric needs exactly one", len(items))
	}
	var answer Answer
	if q.Pods != "" {
		answer.Pods = make(map[string]float64, len(items))
	}
	var total float64
	for _, item := range items {
		milli := float64(item.Value.MilliValue())
		if total += milli; answer.Pods != nil {
			answer.Pods[item.Object] = milli / 1000 // of several items for one pod, the last counts
		}
		answer.Negative = answer.Negative || item.Value.Sign() < 0
		answer.AtLeast = answer.AtLeast || item.Labels[adapter.AtLeastLabel] == "true"
		answer.Fallback = answer.Fallback || item.Labels[adapter.FallbackLabel] == "true"
	}
	if answer.Value = total / 1000; answer.Pods != nil {
		answer.Value = Mean(answer.Pods)
	}
	return answer, nil
}

// Counted returns the values that enter the controller's average. It drops those of pods that are
// pending, failed or being deleted, but not those of pods that it does not know.
func (a Answer) Counted(pods []corev1.Pod) map[string]float64 {
	values := maps.Clone(a.Pods)
	for i := range pods {
		if pod := &pods[i]; pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodPending {
			delete(values, pod.Name)
		}
	}
	return values
}

// Mean is the average of some pods' values. There must be one.
func Mean(values map[string]float64) float64 {
	var total float64
	for _, value := range slices.Sorted(maps.Values(values)) { // in one order, for the same last digit
		total += value
	}
	return total / float64(len(values))
}

// ReasonOf returns the reason with which one of Plumbline's errors begins, or "" for any other.
func ReasonOf(err error) backends.Reason {
	word, _, _ := strings.Cut(err.Error(), ": ")
	if reason := backends.Reason(word); slices.Contains(backends.Reasons(), reason) {
		return reason
	}
	return ""
}

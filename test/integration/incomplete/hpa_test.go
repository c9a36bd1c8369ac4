package incomplete_test

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/cluster"
)

const (
	target           = 100
	minSize, maxSize = 2, 24
)

// hpa is an HPA with one metric, and all of the cluster that the adapter sees.
type hpa struct {
	// Cluster is nil: the methods that these metrics need are below.
	adapter.Cluster

	window time.Duration
	asked  []recommendation

	mu     sync.Mutex
	reader autoscaler.Reader
	pods   []string
}

type recommendation struct {
	at   time.Time
	size int32
}

func newHPA(perPod bool, size int32, window time.Duration) *hpa {
	h := &hpa{window: window, reader: autoscaler.Reader{
		HPA: "shop", MaxReplicas: maxSize, Type: autoscaler.External, Target: target,
		Tolerance: autoscaler.Tolerance{Down: autoscaler.DefaultTolerance, Up: autoscaler.DefaultTolerance},
	}}
	if perPod {
		h.reader.Type = autoscaler.Pods
	}
	h.resize(size)
	return h
}

func (h *hpa) size() int32 { return h.reader.Replicas }

func (h *hpa) resize(size int32) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reader.Size = autoscaler.Size{Replicas: size, Existing: size, Ready: size}
}

func (h *hpa) setPods(pods []*pod) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pods = nil
	for _, p := range pods {
		h.pods = append(h.pods, p.name)
	}
	slices.Sort(h.pods)
}

// asks is the size that an answer with values makes the HPA ask for.
func (h *hpa) asks(answer adapter.Evaluation) int32 {
	value, _ := answer.Value()
	if h.reader.Type == autoscaler.Pods {
		return h.reader.AsksOfPods(value.Number, int32(len(answer.Values)), int32(len(h.pods)-len(answer.Values)))
	}
	return h.reader.Asks(value.Number)
}

// follow gives the workload the highest size that was asked for within the window.
func (h *hpa) follow(asks int32) {
	h.asked = slices.DeleteFunc(h.asked, func(r recommendation) bool { return time.Since(r.at) > h.window })
	h.asked = append(h.asked, recommendation{time.Now(), asks})
	for _, r := range h.asked {
		asks = max(asks, min(r.size, h.size()))
	}
	h.resize(min(max(asks, minSize), maxSize))
}

func (*hpa) Resource(context.Context, string) (cluster.Resource, error) {
	return cluster.Resource{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "pods"}, Kind: "Pod", Namespaced: true}, nil
}

func (h *hpa) Objects(context.Context, cluster.Resource, string, labels.Selector) ([]string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pods, nil
}

func (h *hpa) Readers(context.Context, autoscaler.Question) ([]autoscaler.Reader, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return []autoscaler.Reader{h.reader}, nil
}

// Package cluster tells the adapter what exists in Kubernetes: resources, live objects and HPAs.
//
// It only reads, and watches nothing until it is first asked about it. Every error it returns is a
// *backends.Error.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/backends"
)

// timeout bounds each wait for the API server, during which one of the HPA's few workers waits too.
const timeout = 3 * time.Second

// Cluster is safe for concurrent use.
type Cluster struct {
	life      context.Context
	client    kubernetes.Interface
	metadata  metadata.Interface
	dynamic   dynamic.Interface
	tolerance float64
	// groups holds a *group for each API group that was asked about.
	groups *cache.LRUExpireCache

	mu        sync.Mutex
	informers map[informerKey]*informer
}

// informerKey keeps the informer of whole HPAs apart from that of their metadata.
type informerKey struct {
	resource schema.GroupVersionResource
	whole    bool
}

// New makes no call yet. Its watches end with ctx. The tolerance is the HPA controller's.
func New(ctx context.Context, config *rest.Config, tolerance float64) (*Cluster, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("creating the Kubernetes client: %w", err)
	}
	metadataClient, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("creating the Kubernetes metadata client: %w", err)
	}
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("creating the Kubernetes dynamic client: %w", err)
	}
	return &Cluster{
		life: ctx, client: client, metadata: metadataClient, dynamic: dynamicClient, tolerance: tolerance,
		groups: cache.NewLRUExpireCache(maxGroups), informers: map[informerKey]*informer{},
	}, nil
}

func refused(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

// failed explains an error of the API server. The action reads "list and watch pods".
func failed(action string, err error) *backends.Error {
	if refused(err) {
		return backends.Errorf(backends.BackendDenied, "grant that in the adapter's ClusterRole",
			"Kubernetes does not let the adapter %s", action)
	}
	// Network errors name ports and attempts, which differ from poll to poll.
	cause := "no answer in time"
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		cause = status.Error()
	} else if network, ok := errors.AsType[*net.OpError](err); ok && !network.Timeout() {
		cause = network.Err.Error()
	}
	return backends.Errorf(backends.BackendUnavailable, "check kube-apiserver; this mends by itself once it answers",
		"the adapter could not %s: %s", action, cause)
}

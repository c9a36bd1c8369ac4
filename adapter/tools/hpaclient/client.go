// Package hpaclient reads a cluster as the HPA controller does: an HPA's target, its pods, and its
// metrics from whichever adapter is installed. It never writes.
package hpaclient

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/adapter/autoscaler"
)

const (
	// workers is how many calls Each has under way at once. That bounds the load on the cluster, so
	// the client has no rate limit of its own.
	workers = 8

	defaultTimeout = 15 * time.Second
	pageSize       = 500
)

// Client is safe for concurrent use. It knows the kinds and APIs that the cluster had at Connect.
type Client struct {
	// APIs lists each metrics APIService, and each metrics group that has none.
	APIs []API
	// APIServicesErr is why the APIServices could not be read, if so. APIs then comes from
	// discovery, which names neither owners nor causes.
	APIServicesErr error

	kube    kubernetes.Interface
	metrics rest.Interface
	kinds   kinds
	timeout time.Duration
	// timeouts counts, for each metrics group, the requests in a row that got no answer.
	timeouts map[string]*atomic.Int32
}

// Connect makes the cluster-wide look-ups, once. Each request gets the configuration's timeout, or
// 15 seconds.
func Connect(ctx context.Context, config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.Timeout = cmp.Or(max(config.Timeout, 0), defaultTimeout)
	config.WarningHandler = rest.NoWarnings{}
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + ", */*"

	c := &Client{timeout: config.Timeout, timeouts: map[string]*atomic.Int32{}}
	for _, group := range metricsGroups {
		c.timeouts[group] = new(atomic.Int32)
	}
	var err error
	if c.kube, err = kubernetes.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("preparing a client: %w", err)
	}
	if c.metrics, err = metricsClient(config); err != nil {
		return nil, fmt.Errorf("preparing a client: %w", err)
	}
	if c.kinds, err = discover(ctx, c.kube.Discovery()); err != nil {
		return nil, fmt.Errorf("reaching the cluster at %s: %w", config.Host, err)
	}
	if c.APIs, c.APIServicesErr = c.apiServices(ctx); c.APIServicesErr != nil {
		c.APIs = c.kinds.metricsAPIs()
	}
	c.APIs = withMissing(c.APIs)
	return c, nil
}

// HPAs lists the HPAs of a namespace, or of all if it is empty, by namespace and name.
func (c *Client) HPAs(ctx context.Context, namespace string) ([]autoscaler.HPA, error) {
	var all []autoscaler.HPA
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := c.kube.AutoscalingV2().HorizontalPodAutoscalers(namespace).List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("listing HPAs: %w", err)
		}
		all = append(all, page.Items...)
		if options.Continue = page.Continue; page.Continue == "" {
			break
		}
	}
	slices.SortFunc(all, func(a, b autoscaler.HPA) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return all, nil
}

// HPA reads one HPA.
func (c *Client) HPA(ctx context.Context, namespace, name string) (*autoscaler.HPA, error) {
	return c.kube.AutoscalingV2().HorizontalPodAutoscalers(namespace).Get(ctx, name, metav1.GetOptions{})
}

// Pods lists the pods that a target selects, from kube-apiserver's cache.
func (c *Client) Pods(ctx context.Context, namespace string, target Target) ([]corev1.Pod, error) {
	list, err := c.kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: target.Selector, ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Warnings lists the warning events of an HPA.
func (c *Client) Warnings(ctx context.Context, hpa *autoscaler.HPA) ([]corev1.Event, error) {
	list, err := c.kube.CoreV1().Events(hpa.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: "type=Warning,involvedObject.uid=" + string(hpa.UID),
	})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Each calls do for 0 to n-1, as many at a time as a cluster can take without noticing.
func Each(n int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range n {
		group.Go(func() error { do(i); return nil })
	}
	_ = group.Wait() // do cannot fail
}

// Denied reports whether err refuses the caller a permission, and so says nothing about what the
// HPA controller is told. An adapter that takes the caller for anonymous is not such a case: it
// fails to recognise kube-apiserver, and refuses the controller too.
func Denied(err error) bool {
	return apierrors.IsForbidden(err) && !strings.Contains(err.Error(), `"system:anonymous"`)
}

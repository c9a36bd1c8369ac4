package hpaclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	customv1beta1 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta1"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	resourcev1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/internal/caution"
)

// maxTimeouts is how many requests in a row an API may leave unanswered. Without a limit, a hanging
// adapter would cost a timeout for each HPA of the cluster.
const maxTimeouts = 2 * workers

// ErrNotAsked says that a question was not sent, because its API has stopped answering.
var ErrNotAsked = fmt.Errorf("not asked, because the last %d requests to its API timed out", maxTimeouts)

// metricsClient stands in for the three clients of k8s.io/metrics, two of which take no context.
func metricsClient(config *rest.Config) (rest.Interface, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	err := errors.Join(customv1beta1.AddToScheme(scheme), customv1beta2.AddToScheme(scheme),
		externalv1beta1.AddToScheme(scheme), resourcev1beta1.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.UnversionedRESTClientFor(config)
}

// Ask sends the request that the controller sends, and reads the answer as it does. Beside the
// adapter's errors, it returns an *APIError or ErrNotAsked.
func (c *Client) Ask(ctx context.Context, q autoscaler.Question) (Answer, error) {
	api := c.API(GroupOf(q.Type))
	if api.State != Available {
		return Answer{}, &APIError{api}
	}
	timeouts := c.timeouts[api.Group]
	if timeouts.Load() >= maxTimeouts {
		return Answer{}, ErrNotAsked
	}
	began := time.Now()
	var cautions cautionList
	items, err := c.items(ctx, api, q, &cautions)
	// The client, kube-apiserver and the adapter share the deadline, and any may be first to say so.
	if err != nil && time.Since(began) >= c.timeout {
		timeouts.Add(1)
		return Answer{}, fmt.Errorf("no answer within %s", c.timeout)
	}
	timeouts.Store(0)
	var answer Answer
	if err == nil {
		answer, err = Read(q, items)
	}
	answer.Cautions = cautions
	return answer, err
}

// cautionList keeps the cautions among the warnings of one response.
type cautionList []caution.Caution

func (l *cautionList) HandleWarningHeader(_ int, _, text string) {
	if parsed, ok := caution.Parse(text); ok {
		*l = append(*l, parsed)
	}
}

func (c *Client) items(ctx context.Context, api API, q autoscaler.Question, cautions *cautionList) ([]Item, error) {
	request := c.metrics.Get().AbsPath("/apis", api.Group, api.Version).Namespace(q.Namespace).MaxRetries(0).WarningHandler(cautions)
	param := func(name, value string) {
		if value != "" {
			request.Param(name, value)
		}
	}
	switch {
	case api.Group == ExternalGroup:
		param("labelSelector", q.Selector)
		return externalItems(request.Resource(q.Metric).Do(ctx))
	case api.Group == ResourceGroup:
		param("labelSelector", q.Pods)
		return resourceItems(request.Resource("pods").Do(ctx), q)
	case q.Type == autoscaler.Pods:
		param("labelSelector", q.Pods)
		request.Resource("pods").Name(customv1beta2.AllObjects).SubResource(q.Metric)
	case q.OfNamespace():
		request.Resource("metrics").Name(q.Metric)
	default:
		request.Resource(c.Resource(q.Kind).String()).Name(q.Name).SubResource(q.Metric)
	}
	param("metricLabelSelector", q.Selector)
	return customItems(request.Do(ctx))
}

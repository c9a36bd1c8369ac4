package hpaclient

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	"k8s.io/metrics/pkg/client/custom_metrics"
	"k8s.io/metrics/pkg/client/external_metrics"

	"github.com/plumbline/plumbline/adapter/autoscaler"
)

// server is a cluster that knows a few kinds. It passes each request for a metric to its function.
type server func(*http.Request) (*http.Response, error)

var documents = map[string]string{
	"/api":    `{"versions": ["v1"]}`,
	"/api/v1": `{"groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod"}, {"name": "namespaces", "kind": "Namespace"}]}`,
	"/apis": `{"groups": [{"name": "networking.k8s.io", "versions": [{"groupVersion": "networking.k8s.io/v1", "version": "v1"}],
		"preferredVersion": {"groupVersion": "networking.k8s.io/v1", "version": "v1"}}]}`,
	"/apis/networking.k8s.io/v1": `{"groupVersion": "networking.k8s.io/v1", "resources": [{"name": "ingresses", "kind": "Ingress"}]}`,
	"/apis/apiregistration.k8s.io/v1/apiservices": `{"items": [
		{"spec": {"group": "custom.metrics.k8s.io", "version": "v1beta2"}, "status": {"conditions": [{"type": "Available", "status": "True"}]}},
		{"spec": {"group": "external.metrics.k8s.io", "version": "v1beta1"}, "status": {"conditions": [{"type": "Available", "status": "True"}]}}]}`,
}

func respond(code int, body string) (*http.Response, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func (s server) RoundTrip(r *http.Request) (*http.Response, error) {
	if document, ok := documents[r.URL.Path]; ok {
		return respond(http.StatusOK, document)
	}
	return s(r)
}

func (s server) connect(t *testing.T) (*Client, *rest.Config) {
	t.Helper()
	config := &rest.Config{Host: "http://127.0.0.1", Transport: s}
	client, err := Connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return client, config
}

func TestAskSendsWhatTheControllersClientsSend(t *testing.T) {
	var sent []string
	var sending sync.Mutex // Connect tries both APIs at once.
	client, config := server(func(r *http.Request) (*http.Response, error) {
		sending.Lock()
		defer sending.Unlock()
		query := r.URL.Query()
		query.Del("timeout")
		sent = append(sent, r.URL.EscapedPath()+"?"+query.Encode())
		return respond(http.StatusNotFound, "{}")
	}).connect(t)
	external := external_metrics.NewForConfigOrDie(config).NamespacedMetrics("shop")
	custom, err := custom_metrics.NewForVersionForConfig(config, client.kinds.mapper, customv1beta2.SchemeGroupVersion)
	if err != nil {
		t.Fatal(err)
	}
	const name = "Queue|Depth?"
	pods, set := labels.Set{"app": "web"}.AsSelector(), labels.Set{"queue": "orders"}
	selector := metav1.SetAsLabelSelector(set)

	for _, tt := range []struct {
		name   string
		metric autoscaler.Metric
		real   func()
	}{
		{"External", autoscaler.Metric{Type: autoscaler.External, Selector: selector}, func() { _, _ = external.List(name, set.AsSelector()) }},
		{"External, without a selector", autoscaler.Metric{Type: autoscaler.External}, func() { _, _ = external.List(name, labels.Nothing()) }},
		{"Pods", autoscaler.Metric{Type: autoscaler.Pods, Selector: selector}, func() {
			_, _ = custom.NamespacedMetrics("shop").GetForObjects(schema.GroupKind{Kind: "Pod"}, pods, name, set.AsSelector())
		}},
		{"Object, in a version that is gone", autoscaler.Metric{Type: autoscaler.Object, Object: autoscaler.Reference{APIVersion: "networking.k8s.io/v1beta1", Kind: "Ingress", Name: "front"}}, func() {
			_, _ = custom.NamespacedMetrics("shop").GetForObject(schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}, "front", name, labels.Nothing())
		}},
		{"Object, of a namespace, which is always the HPA's own", autoscaler.Metric{Type: autoscaler.Object, Selector: selector, Object: autoscaler.Reference{Kind: "Namespace", Name: "other"}}, func() {
			_, _ = custom.RootScopedMetrics().GetForObject(schema.GroupKind{Kind: "Namespace"}, "shop", name, set.AsSelector())
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			sent, tt.metric.Name = nil, name
			question, err := client.Question("shop", tt.metric, Target{Selector: pods.String()})
			if err != nil {
				t.Fatal(err)
			}
			_, _ = client.Ask(t.Context(), question)
			if tt.real(); len(sent) != 2 || sent[0] != sent[1] {
				t.Errorf("want one request, the same as the second; got %q", sent)
			}
		})
	}
}

func TestAHangingAPIDoesNotCostATimeoutForEachHPA(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := server(func(r *http.Request) (*http.Response, error) {
			if strings.Contains(r.URL.Path, CustomGroup) {
				return respond(http.StatusNotFound, "{}")
			}
			<-r.Context().Done()
			return nil, r.Context().Err()
		}).connect(t)

		errs, began := make([]error, 1000), time.Now()
		Each(len(errs), func(i int) {
			_, errs[i] = client.Ask(t.Context(), autoscaler.Question{Type: autoscaler.External, Namespace: "shop", Metric: "m"})
		})
		if took := time.Since(began); took > 3*defaultTimeout || errs[0].Error() != "no answer within 15s" || !errors.Is(errs[999], ErrNotAsked) {
			t.Errorf("after %s, the first error is %q and the last %q", took, errs[0], errs[999])
		}
		if _, err := client.Ask(t.Context(), autoscaler.Question{Type: autoscaler.Pods, Namespace: "shop", Metric: "m"}); !apierrors.IsNotFound(err) {
			t.Errorf("the other API was not asked: %v", err)
		}
	})
}

func TestAPIChoosesAsTheControllerDoes(t *testing.T) {
	custom := func(version string, state State, priority int) API {
		return API{Group: CustomGroup, Version: version, State: state, priority: priority}
	}
	for _, tt := range []struct {
		name string
		apis []API
		want string
	}{
		{"the higher priority", []API{custom("v1beta2", Available, 1), custom("v1beta1", Available, 2)}, "Available v1beta1"},
		{"the newer of equal priorities", []API{custom("v1beta1", Available, 1), custom("v1beta2", Available, 1)}, "Available v1beta2"},
		{"one that is available", []API{custom("v1beta2", Unavailable, 2), custom("v1beta1", Available, 1)}, "Available v1beta1"},
		{"the preferred of those that are not", []API{custom("v1beta2", Unavailable, 2), custom("v1beta1", Unavailable, 1)}, "Unavailable v1beta2"},
		{"never a version that it does not speak", []API{custom("v1alpha1", Available, 1)}, "Missing "},
		{"never another group's", []API{{Group: ExternalGroup, Version: "v1beta1", State: Available}}, "Missing "},
	} {
		t.Run(tt.name, func(t *testing.T) {
			api := (&Client{APIs: withMissing(tt.apis)}).API(CustomGroup)
			if got := string(api.State) + " " + api.Version; got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestRead(t *testing.T) {
	item := func(object, value string) Item { return Item{Object: object, Value: resource.MustParse(value)} }
	external, object, pods := autoscaler.Question{Type: autoscaler.External}, autoscaler.Question{Type: autoscaler.Object}, autoscaler.Question{Type: autoscaler.Pods, Pods: "app=web"}
	for _, tt := range []struct {
		name     string
		question autoscaler.Question
		items    []Item
		want     Answer
		err      string
	}{
		{"external items add up exactly", external, []Item{item("", "100m"), item("", "200m")}, Answer{Value: 0.3}, ""},
		{"a fraction of a thousandth rounds up", external, []Item{item("", "1n")}, Answer{Value: 0.001}, ""},
		{"one negative item is noticed", external, []Item{item("", "-1"), item("", "5")}, Answer{Value: 4, Negative: true}, ""},
		{"pods are averaged, and a pod's last item counts", pods, []Item{item("a", "9"), item("a", "1"), item("b", "3")},
			Answer{Value: 2, Pods: map[string]float64{"a": 1, "b": 3}}, ""},
		{"no items is not zero", external, nil, Answer{}, "the answer has no items"},
		{"an object has one item", object, []Item{item("a", "1"), item("a", "1")}, Answer{}, "the answer has 2 items, and an Object metric needs exactly one"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got, err := Read(tt.question, tt.items)
			if diff := cmp.Diff(tt.want, got); diff != "" || (err == nil) != (tt.err == "") || (err != nil && err.Error() != tt.err) {
				t.Errorf("error %v\n%s", err, diff)
			}
		})
	}
}

func TestDenied(t *testing.T) {
	forbidden := func(why string) error {
		return apierrors.NewForbidden(schema.GroupResource{Resource: "m"}, "", errors.New(why))
	}
	for _, tt := range []struct {
		name string
		err  error
		want bool
	}{
		{"the caller lacks a permission", forbidden(`User "dev" cannot list resource "m"`), true},
		{"the adapter does not recognise kube-apiserver", forbidden(`User "system:anonymous" cannot list resource "m"`), false},
		{"the adapter lacks a permission", apierrors.NewInternalError(forbidden("cannot create subjectaccessreviews")), false},
		{"no error", nil, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := Denied(tt.err); got != tt.want {
				t.Errorf("got %v", got)
			}
		})
	}
}

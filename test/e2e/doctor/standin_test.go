//go:build e2e

package doctor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	customv1beta1 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta1"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	resourcev1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/plumbline/plumbline/test/testbed"
)

var resourceAPI = testbed.ResourceV1beta1

// hanging is a metric that the stand-in never answers.
const hanging = "hanging"

// standIn plays metrics-server, for which each container uses 50m of CPU and 64Mi of memory, and an
// older adapter, which speaks only v1beta1 and answers 0 for whatever it does not know.
type standIn struct {
	port int
	// values holds a quantity's text for "NAMESPACE/METRIC", or "NAMESPACE/METRIC/OBJECT".
	values sync.Map
	// closed holds the namespaces whose CPU and memory the HPA controller may not read.
	closed sync.Map
}

func startStandIn(ctx context.Context) (*standIn, error) {
	s, mux := &standIn{}, http.NewServeMux()
	mux.HandleFunc("/apis/{group}/v1beta1", func(w http.ResponseWriter, r *http.Request) {
		reply(w, http.StatusOK, metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: r.PathValue("group") + "/v1beta1",
			APIResources: []metav1.APIResource{{Name: "anything", Kind: "Anything", Namespaced: true, Verbs: []string{"get"}}},
		})
	})
	mux.HandleFunc(resourceAPI.Path()+"/namespaces/{namespace}/pods", s.usage)
	mux.HandleFunc(testbed.ExternalV1beta1.Path()+"/namespaces/{namespace}/{metric}", s.external)
	mux.HandleFunc(testbed.CustomV1beta1.Path()+"/namespaces/{namespace}/{resource}/{name}/{metric}", s.custom)
	server := httptest.NewUnstartedServer(mux) // it lasts as long as the process
	server.EnableHTTP2 = true
	server.StartTLS()
	s.port = server.Listener.Addr().(*net.TCPAddr).Port

	_, err := cluster.Client.CoreV1().Services(metav1.NamespaceSystem).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "stand-in"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}, metav1.CreateOptions{})
	return s, err
}

// point makes an API's APIService lead to a Service of kube-system, whether or not it exists.
func (s *standIn) point(ctx context.Context, api testbed.API, service string) error {
	if err := cluster.UnregisterAPI(ctx, api); err != nil {
		return err
	}
	name := api.Version + "." + api.Group
	return cluster.Apply(ctx, "/apis/apiregistration.k8s.io/v1/apiservices/"+name, fmt.Sprintf(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: %s, labels: {app.kubernetes.io/name: old-adapter}}
spec:
  {group: %s, version: %s, groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true,
   service: {namespace: kube-system, name: %s, port: %d}}`, name, api.Group, api.Version, service, s.port))
}

func (s *standIn) register(ctx context.Context, api testbed.API) error {
	if err := s.point(ctx, api, "stand-in"); err != nil {
		return err
	}
	return cluster.WaitForAPI(ctx, api)
}

// replacePlumbline makes the stand-in the cluster's adapter until the test ends.
func (s *standIn) replacePlumbline(t *testing.T) {
	t.Helper()
	removePlumbline(t)
	must(t, s.register(t.Context(), testbed.ExternalV1beta1))
	must(t, s.register(t.Context(), testbed.CustomV1beta1))
}

func removePlumbline(t *testing.T) {
	t.Helper()
	t.Cleanup(func() { must(t, adapter.Register(context.Background())) })
	must(t, adapter.Unregister(t.Context()))
}

func (s *standIn) value(key string) resource.Quantity {
	text, _ := s.values.LoadOrStore(key, "0")
	return resource.MustParse(text.(string))
}

func (s *standIn) usage(w http.ResponseWriter, r *http.Request) {
	if _, closed := s.closed.Load(r.PathValue("namespace")); closed && r.Header.Get("X-Remote-User") == cluster.HPA.User {
		refuse(w, apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "", fmt.Errorf("%s is not welcome", cluster.HPA.User)))
		return
	}
	list := resourcev1beta1.PodMetricsList{TypeMeta: metav1.TypeMeta{APIVersion: "metrics.k8s.io/v1beta1", Kind: "PodMetricsList"}}
	for _, pod := range selected(r) {
		item := resourcev1beta1.PodMetrics{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Timestamp: metav1.Now()}
		sidecars := slices.DeleteFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.RestartPolicy == nil })
		for _, c := range slices.Concat(pod.Spec.Containers, sidecars) {
			item.Containers = append(item.Containers, resourcev1beta1.ContainerMetrics{Name: c.Name, Usage: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("64Mi"),
			}})
		}
		list.Items = append(list.Items, item)
	}
	reply(w, http.StatusOK, list)
}

func (s *standIn) external(w http.ResponseWriter, r *http.Request) {
	metric := r.PathValue("metric")
	if metric == hanging {
		<-r.Context().Done()
		return
	}
	reply(w, http.StatusOK, externalv1beta1.ExternalMetricValueList{
		TypeMeta: metav1.TypeMeta{APIVersion: "external.metrics.k8s.io/v1beta1", Kind: "ExternalMetricValueList"},
		Items:    []externalv1beta1.ExternalMetricValue{{MetricName: metric, Value: s.value(r.PathValue("namespace") + "/" + metric)}},
	})
}

func (s *standIn) custom(w http.ResponseWriter, r *http.Request) {
	names := []string{r.PathValue("name")}
	if names[0] == customv1beta1.AllObjects {
		names = nil
		for _, pod := range selected(r) {
			names = append(names, pod.Name)
		}
	}
	list := customv1beta1.MetricValueList{TypeMeta: metav1.TypeMeta{APIVersion: "custom.metrics.k8s.io/v1beta1", Kind: "MetricValueList"}}
	for _, name := range names {
		list.Items = append(list.Items, customv1beta1.MetricValue{
			DescribedObject: corev1.ObjectReference{Name: name},
			Value:           s.value(r.PathValue("namespace") + "/" + r.PathValue("metric") + "/" + name),
		})
	}
	reply(w, http.StatusOK, list)
}

// selected returns the running pods that a request is about.
func selected(r *http.Request) []corev1.Pod {
	list, err := cluster.Client.CoreV1().Pods(r.PathValue("namespace")).List(r.Context(),
		metav1.ListOptions{LabelSelector: r.FormValue("labelSelector"), FieldSelector: "status.phase=Running"})
	if err != nil {
		return nil
	}
	return list.Items
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	reply(w, int(status.Code), status)
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the caller may have gone
}

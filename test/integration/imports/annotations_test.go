package imports_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config/compat/kubemetricsadapter"
	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/rig"
)

const (
	ordersQuery = `sum(jobs{queue="orders"})`
	mailQuery   = `sum(jobs{queue="mail"})`
)

// publishJobs gives orders 120 jobs, of which 20 are another namespace's, and mail 6.
func publishJobs(server *promtest.Server) {
	server.SetGauge(`jobs{namespace="shop",queue="orders"}`, 100)
	server.SetGauge(`jobs{namespace="billing",queue="orders"}`, 20)
	server.SetGauge(`jobs{namespace="shop",queue="mail"}`, 6)
}

// annotated writes an HPA with one metric. Each setting is KEY=VALUE.
func annotated(name, about, metric string, settings ...string) string {
	var lines string
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		lines += fmt.Sprintf("    metric-config.%s.prometheus/%s: %q\n", about, key, value)
	}
	return fmt.Sprintf(`apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  namespace: shop
  name: %s
  annotations:
%sspec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
  maxReplicas: 10
  metrics: [{%[3]s}]
`, name, lines, metric)
}

func externalHPA(name, metric, selector string, settings ...string) string {
	return annotated(name, "external."+metric, fmt.Sprintf(
		`type: External, external: {metric: {name: %s, selector: {%s}}, target: {type: AverageValue, averageValue: 10}}`, metric, selector), settings...)
}

// typedHPA asks for the metric jobs with the selector that typed gives for its name.
func typedHPA(name string, settings ...string) string {
	return externalHPA(name, "jobs", "matchLabels: {type: prometheus, app: "+name+"}", settings...)
}

func typed(name string) string { return "type=prometheus,app=" + name }

// objectHPA asks for the metric jobs of a pod of its own name.
func objectHPA(name string, settings ...string) string {
	return annotated(name, "object.jobs",
		`type: Object, object: {metric: {name: jobs}, describedObject: {apiVersion: v1, kind: Pod, name: `+name+`}, target: {type: Value, value: 10}}`, settings...)
}

func decodeHPA(t *testing.T, text string) *autoscalingv2.HorizontalPodAutoscaler {
	t.Helper()
	hpa := &autoscalingv2.HorizontalPodAutoscaler{}
	must(t, yaml.UnmarshalStrict([]byte(text), hpa))
	return hpa
}

// annotationRig has only the backends of flags. Its server "down" answers nothing that Prometheus would.
type annotationRig struct {
	*rig.Rig
	client  *fake.Clientset
	cluster *oneWorkload
}

// oneWorkload is a cluster in which every workload has the same number of pods, and no HPA is known.
type oneWorkload struct {
	adapter.Cluster
	pods atomic.Int32
}

func (*oneWorkload) Resource(context.Context, string) (cluster.Resource, error) {
	return cluster.Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("pods"), Kind: "Pod", Namespaced: true}, nil
}

func (*oneWorkload) Readers(context.Context, autoscaler.Question) ([]autoscaler.Reader, error) {
	return nil, nil
}

func (c *oneWorkload) Scale(context.Context, string, autoscaler.Reference) (autoscaler.Size, error) {
	return autoscaler.Size{Replicas: 9, Existing: c.pods.Load()}, nil
}

const downURL = "http://127.0.0.1:9091"

func watchAnnotations(t *testing.T, hpas ...string) *annotationRig {
	t.Helper()
	in := &oneWorkload{}
	r := &annotationRig{Rig: rig.New(t, adapter.Options{Cluster: in}), client: fake.NewClientset(), cluster: in}
	r.Load(emptyFile)
	publishJobs(r.Prometheus)
	for _, text := range hpas {
		must(t, r.client.Tracker().Add(decodeHPA(t, text)))
	}
	must(t, kubemetricsadapter.Start(t.Context(), r.Store, r.client, kubemetricsadapter.Options{
		Servers: kubemetricsadapter.Servers{URL: rig.PrometheusURL, Additional: map[string]string{"down": downURL, "twin": rig.PrometheusURL + "/?dedup=true"}},
	}))
	synctest.Wait()
	return r
}

func (r *annotationRig) pod(t *testing.T, name string) adapter.Evaluation {
	return r.Engine.Answer(t.Context(), adapter.Request{Namespace: rig.Namespace, Metric: "jobs", Resource: "pods", Name: name})
}

func TestHPAsThatShareAMetricName(t *testing.T) {
	first := typedHPA("a", "query="+ordersQuery)
	tests := []struct {
		name, second, selector string
		wantFirst, wantSecond  outcome
	}{
		{"each selector has its own query", typedHPA("b", "query="+mailQuery), typed("b"), outcome{value: 120}, outcome{value: 6}},
		{"a selector within another is not added to it", externalHPA("b", "jobs", "matchLabels: {type: prometheus}", "query="+mailQuery),
			"type=prometheus", outcome{value: 120}, outcome{value: 6}},
		{"expressions tell selectors apart too", externalHPA("b", "JOBS", "matchLabels: {type: prometheus}, matchExpressions: [{key: app, operator: In, values: [z, a]}, {key: old, operator: DoesNotExist}]", "query="+mailQuery),
			"app in (a,z),!old,type=prometheus", outcome{value: 120}, outcome{value: 6}},
		{"a broken query harms no other", typedHPA("b", "query=rate()"), typed("b"), outcome{value: 120}, invalid("hpa/shop/b: query:")},
		{"each has its own server", typedHPA("b", "query="+mailQuery, "prometheus-server-alias=twin"), typed("b"), outcome{value: 120}, outcome{value: 6}},
		{"so the same query elsewhere is another", typedHPA("b", "query="+ordersQuery, "prometheus-server="+downURL),
			typed("b"), outcome{value: 120}, outcome{reason: backends.BackendUnavailable}},
		{"an unknown server is refused", typedHPA("b", "query="+mailQuery, "prometheus-server=http://127.0.0.1:9092"), typed("b"), outcome{value: 120}, invalid("no server with that URL")},
		{"one question with one query is shared", strings.Replace(first, "name: a\n", "name: b\n", 1), typed("a"), outcome{value: 120}, outcome{value: 120}},
		{"one question with two queries has no answer", externalHPA("b", "jobs", "matchLabels: {type: prometheus, app: a}", "query="+mailQuery),
			typed("a"), invalid("HPA b asks for the same metric"), invalid("add a label")},
		{"nobody's selector gets nobody's number", typedHPA("b", "query="+mailQuery), typed("c"), outcome{value: 120}, outcome{reason: backends.BadSelector, mention: "app=c"}},
	}
	for _, test := range tests {
		bubble(t, test.name, func(t *testing.T) {
			r := watchAnnotations(t, first, test.second)
			test.wantFirst.check(t, r.External("jobs", typed("a")))
			test.wantSecond.check(t, r.External("jobs", test.selector))
			test.wantFirst.check(t, r.External("jobs", typed("a")))
		})
	}
}

func TestLegacyQueryNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchAnnotations(t,
			externalHPA("a", "prometheus-query", "matchLabels: {query-name: orders}", "orders=scalar("+ordersQuery+")"),
			externalHPA("b", "prometheus-query", "matchLabels: {query-name: mail}", "mail="+mailQuery))
		rig.WantValue(t, r.External("prometheus-query", "query-name=orders"), 120)
		rig.WantValue(t, r.External("prometheus-query", "query-name=mail"), 6)
	})
}

func TestPerReplicaDividesByThePresentPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchAnnotations(t, objectHPA("a", "query="+ordersQuery+" # all", "per-replica=true", "interval=1m"), objectHPA("b", "query="+mailQuery, "interval=1m"))
		for pods, want := range []outcome{{reason: backends.NotANumber, mention: "it has none"}, {value: 120}, {value: 60}, {value: 40}} {
			r.cluster.pods.Store(int32(pods))
			want.check(t, r.pod(t, "a"))
			rig.WantValue(t, r.pod(t, "b"), 6)
		}
	})
}

func TestIntervalIsHowLongAReadingIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchAnnotations(t, typedHPA("a", "query="+mailQuery, "interval=1m"))
		rig.WantValue(t, r.External("jobs", typed("a")), 6)
		r.Prometheus.SetGauge(`jobs{namespace="shop",queue="mail"}`, 8)
		time.Sleep(30 * time.Second)
		rig.WantValue(t, r.External("jobs", typed("a")), 6)
		time.Sleep(31 * time.Second)
		rig.WantValue(t, r.External("jobs", typed("a")), 8)
	})
}

func TestAnIntervalBeyondMaxAgeMakesNothingStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchAnnotations(t, typedHPA("a", "query="+mailQuery, "interval=5m"))
		for range 24 {
			rig.WantValue(t, r.External("jobs", typed("a")), 6)
			time.Sleep(rig.Period)
		}
	})
}

func TestOnlyAChangeOfMeaningChangesTheCatalog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchAnnotations(t, typedHPA("a", "query="+ordersQuery))
		hpas, before := r.client.AutoscalingV2().HorizontalPodAutoscalers("shop"), r.Store.Catalog()
		update := func(hpa *autoscalingv2.HorizontalPodAutoscaler) {
			_, err := hpas.Update(t.Context(), hpa, metav1.UpdateOptions{})
			must(t, err)
			synctest.Wait()
		}
		hpa := decodeHPA(t, typedHPA("a", "query="+ordersQuery))
		hpa.Status.CurrentReplicas, hpa.Spec.MaxReplicas, hpa.Annotations["owner"] = 4, 50, "checkout"
		if update(hpa); r.Store.Catalog() != before {
			t.Error("the status, the bounds or a foreign annotation has made a new catalog")
		}
		update(decodeHPA(t, typedHPA("a", "query="+mailQuery)))
		rig.WantValue(t, r.External("jobs", typed("a")), 6)
		update(decodeHPA(t, typedHPA("a")))
		rig.WantError(t, r.External("jobs", typed("a")), backends.NotConfigured)
	})
}

func TestTenantsConfineAnnotationsFromTheReloadOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchAnnotations(t, typedHPA("a", "query="+ordersQuery), objectHPA("b", "query="+ordersQuery, "per-replica="),
			typedHPA("c", "query="+ordersQuery, "prometheus-server-alias=twin"))
		r.cluster.pods.Store(2)
		confine := func(namespace string) {
			r.Load(`backends: [{name: prometheus-server, prometheus: {url: "` + rig.PrometheusURL + `"}, tenants: {namespaces: [` + namespace + `], enforceLabel: namespace}}]`)
		}
		rig.WantValue(t, r.External("jobs", typed("a")), 120)

		confine("shop")
		rig.WantValue(t, r.External("jobs", typed("a")), 100)
		rig.WantValue(t, r.pod(t, "b"), 50)
		rig.WantValue(t, r.External("jobs", typed("c")), 120) // A tenants block confines its own backend only.

		confine("billing")
		invalid("no Prometheus server is open").check(t, r.External("jobs", typed("a")))
	})
}

func TestATeamsLimitsApplyToAnnotationsWithoutTenants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchAnnotations(t, typedHPA("a", "query="+ordersQuery, "interval=1ms"))
		got := r.External("jobs", typed("a"))
		if rig.WantValue(t, got, 120); !got.Definition.Team || got.Definition.CacheFor != 5*time.Second {
			t.Errorf("Team is %t, and cacheFor %s", got.Definition.Team, got.Definition.CacheFor)
		}
	})
}

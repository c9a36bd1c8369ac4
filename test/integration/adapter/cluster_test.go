package adapter_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/rig"
)

// smallCluster stands in for Kubernetes where a test needs many cases or a fake clock. The
// end-to-end tests cover the real one.
type smallCluster struct {
	objects []string
	readers []autoscaler.Reader
	scale   autoscaler.Size
}

func (*smallCluster) Resource(_ context.Context, name string) (cluster.Resource, error) {
	kinds := map[string]string{"pods": "Pod", "services": "Service", "services.serving.knative.dev": "Service", "ingresses.networking.k8s.io": "Ingress"}
	if kinds[name] == "" {
		return cluster.Resource{}, backends.Errorf(backends.NotConfigured, "install it", "no resource %s", name)
	}
	return cluster.Resource{GroupVersionResource: schema.ParseGroupResource(name).WithVersion("v1"), Kind: kinds[name], Namespaced: true}, nil
}

func (c *smallCluster) Objects(context.Context, cluster.Resource, string, labels.Selector) ([]string, error) {
	return c.objects, nil
}

func (*smallCluster) NamespaceNames(context.Context) ([]string, error) {
	return []string{rig.Namespace}, nil
}

func (c *smallCluster) Exists(_ context.Context, _ cluster.Resource, _, name string) (bool, error) {
	return slices.Contains(c.objects, name), nil
}

func (c *smallCluster) Readers(context.Context, autoscaler.Question) ([]autoscaler.Reader, error) {
	return c.readers, nil
}

func (c *smallCluster) Scale(context.Context, string, autoscaler.Reference) (autoscaler.Size, error) {
	return c.scale, nil
}

func (c *smallCluster) addHPA(name, target string) *autoscaler.Reader {
	hpa := &autoscaler.HPA{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{MaxReplicas: 100}}
	hpa.Name = name
	metric := autoscaler.Metric{Type: autoscaler.External, Target: autoscalingv2.MetricTarget{AverageValue: new(resource.MustParse(target))}}
	c.readers = append(c.readers, autoscaler.NewReader(hpa, metric, autoscaler.DefaultTolerance, autoscaler.Size{}))
	return &c.readers[len(c.readers)-1]
}

func TestCustomMetrics(t *testing.T) {
	const metrics = shop + `
  - {name: loose, object: {resource: Ingress}, prometheus: {query: 'max(queue_messages)'}}
  - {name: total, object: {resource: namespaces, label: namespace}, prometheus: {query: 'sum by (namespace) (queue_messages)'}}
  - {name: core, object: {resource: services}, prometheus: {query: 'min(queue_messages)'}}
`
	const ingresses = "ingresses.networking.k8s.io"
	for _, row := range []struct {
		name    string
		request adapter.Request
		value   float64
		reason  backends.Reason
	}{
		{name: "only live pods enter the mean", request: adapter.Request{Metric: "rps", Resource: "pods"}, value: 4},
		{name: "one pod by name", request: adapter.Request{Metric: "rps", Resource: "pods", Name: "web-2"}, value: 5},
		{name: "a deleted pod by name", request: adapter.Request{Metric: "rps", Resource: "pods", Name: "gone"}, reason: backends.NoData},
		{name: "custom names keep their case", request: adapter.Request{Metric: "RPS", Resource: "pods"}, reason: backends.NotConfigured},
		{name: "an external metric on the Namespace", request: adapter.Request{Metric: "Memory", Resource: "namespaces", Name: "shop"}, value: 61.5},
		{name: "but not on another Namespace", request: adapter.Request{Metric: "total", Resource: "namespaces", Name: "bank"}, reason: backends.BadSelector},
		{name: "nor on all of them", request: adapter.Request{Metric: "total", Resource: "namespaces"}, reason: backends.BadSelector},
		{name: "a Namespace metric picks its own", request: adapter.Request{Metric: "total", Resource: "namespaces", Name: "shop"}, value: 42.5},
		{name: "an external metric is on no other object", request: adapter.Request{Metric: "memory", Resource: "pods", Name: "web-1"}, reason: backends.NotConfigured},
		{name: "a resource written as its kind", request: adapter.Request{Metric: "loose", Resource: ingresses, Name: "any"}, value: 7000},
		{name: "one value cannot describe many objects", request: adapter.Request{Metric: "loose", Resource: ingresses}, reason: backends.BadSelector},
		{name: "a core resource", request: adapter.Request{Metric: "core", Resource: "services", Name: "any"}, value: 2.5},
		{name: "is not its namesake in another group", request: adapter.Request{Metric: "core", Resource: "services.serving.knative.dev", Name: "any"}, reason: backends.NotConfigured},
	} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := openShop(t, adapter.Options{Cluster: &smallCluster{objects: []string{"web-1", "web-2", "web-new"}}})
				r.Define(metrics)
				r.Prometheus.SetCounter(`requests_total{namespace="shop", pod="web-2"}`, 5)
				r.Prometheus.SetCounter(`requests_total{namespace="shop", pod="gone"}`, 1000)
				r.Prometheus.SetCounter(`requests_total{namespace="bank", pod="web-1"}`, 1000)
				row.request.Namespace = "shop"
				if got := r.Engine.Answer(t.Context(), row.request); row.reason == "" {
					rig.WantValue(t, got, row.value)
				} else {
					rig.WantError(t, got, row.reason)
				}
			})
		})
	}
}

func TestFallback(t *testing.T) {
	const holds = "the fallback of 10 replicas is in force"
	sized := func(spec, status int32) func(*smallCluster) {
		return func(c *smallCluster) { c.scale.Replicas, c.scale.Existing = spec, status }
	}
	for _, row := range []struct {
		name   string
		change func(*smallCluster)
		// value is zero for an error that mentions the text.
		value float64
		text  string
	}{
		{name: "lifts a small workload", change: sized(1, 1), value: 3},
		{name: "wakes one at zero", change: sized(0, 0), value: 3},
		{name: "lifts from just outside the tolerance", change: sized(9, 9), value: 3},
		{name: "holds at its replicas", change: sized(10, 10), text: holds},
		{name: "holds while the pods are still coming", change: sized(10, 1), text: holds},
		{name: "never scales down", change: sized(30, 30), text: holds},
		{name: "is capped at maxReplicas", change: func(c *smallCluster) { c.readers[0].MaxReplicas = 4 }, value: 1.2},
		{name: "honours the HPA's own tolerance", change: func(c *smallCluster) {
			sized(9, 9)(c)
			c.readers[0].Tolerance.Up = 0.2
		}, text: holds},
		{name: "needs one HPA, not two", change: func(c *smallCluster) { c.addHPA("api", "1") }, text: "cannot apply: several HPAs read this metric with this selector, web and api"},
		{name: "nor none", change: func(c *smallCluster) { c.readers = nil }, text: "cannot apply: no HPA"},
		{name: "needs an AverageValue target", change: func(c *smallCluster) { c.readers[0].TargetType = autoscalingv2.ValueMetricType }, text: "cannot apply: it needs an AverageValue target"},
	} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in := &smallCluster{}
				in.addHPA("web", "300m")
				row.change(in)
				r := rig.New(t, adapter.Options{Cluster: in})
				r.Define(`  - {name: m, prometheus: {query: "rate()"}, fallback: {replicas: 10}}`)
				got := r.External("m", "")
				if row.value == 0 {
					rig.WantError(t, got, backends.InvalidConfig, "parse error", row.text)
				} else if value, _ := got.Value(); got.Fallback != adapter.Lifting || value.Number != row.value {
					t.Errorf("got %v, %v; want a fallback of %v", value.Number, got.Err, row.value)
				}
			})
		})
	}
}

func TestFallbackHonoursTheTolerance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := &smallCluster{}
		in.addHPA("web", "1").Tolerance.Up = 0.25
		in.scale.Replicas = 8
		r := rig.New(t, adapter.Options{Cluster: in})
		r.Define(`  - {name: m, prometheus: {query: "rate()"}, fallback: {replicas: 10}}`)
		rig.WantError(t, r.External("m", ""), backends.InvalidConfig, "is in force")
		if in.scale.Replicas = 7; r.External("m", "").Fallback != adapter.Lifting {
			t.Error("a workload outside the tolerance is not lifted")
		}
	})
}

func TestFallbackSaysWhenItCannotBeTimed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.Start(t, `  - {name: m, prometheus: {query: "rate()"}, fallback: {after: 1m, replicas: 10}}`)
		defer klog.CaptureState().Restore()
		klog.SetLogger(klog.Logger{})
		for i := range 5000 {
			r.External("m", fmt.Sprint("n=", i))
		}
		rig.WantError(t, r.External("m", "n=more"), backends.InvalidConfig, "too many distinct requests")
	})
}

func TestFallbackWaitsForAnUnbrokenFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := &smallCluster{}
		in.addHPA("web", "10")
		r := rig.New(t, adapter.Options{Cluster: in})
		r.Define(`  - {name: m, prometheus: {query: level}, fallback: {after: 1m, replicas: 5}}`)
		var got []string
		for _, level := range []float64{-1, -1, -1, 7, -1, math.NaN(), -1, -1, -1, -1, 8} {
			r.Prometheus.SetGauge("level", level)
			time.Sleep(rig.Period)
			if value, served := r.External("m", "").Value(); served {
				got = append(got, fmt.Sprint(value.Number))
			} else {
				got = append(got, "-")
			}
		}
		if want := []string{"-", "-", "-", "7", "-", "-", "-", "-", "50", "50", "8"}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestAnExceptedReasonNeitherStartsAFallbackNorCountsTowardsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := &smallCluster{}
		in.addHPA("web", "10")
		r := rig.New(t, adapter.Options{Cluster: in})
		r.Define(`  - {name: m, prometheus: {query: level}, fallback: {after: 15s, replicas: 5, except: [NotANumber]}}`)
		var lifted []bool
		for _, level := range []float64{math.NaN(), math.NaN(), math.NaN(), -1, -1, math.NaN()} {
			r.Prometheus.SetGauge("level", level)
			time.Sleep(rig.Period)
			lifted = append(lifted, r.External("m", "").Fallback == adapter.Lifting)
		}
		if want := []bool{false, false, false, false, true, false}; !slices.Equal(lifted, want) {
			t.Errorf("lifted %v, want %v", lifted, want)
		}
	})
}

func TestFallbackMakesTheHPAAskForExactlyItsReplicas(t *testing.T) {
	for _, target := range []string{"1m", "7m", "100m", "333m", "1", "1100m", "30", "1Ki", "64Mi", "5G", "1500u"} {
		synctest.Test(t, func(t *testing.T) {
			in := &smallCluster{}
			hpa := in.addHPA("web", target)
			r := rig.New(t, adapter.Options{Cluster: in})
			r.Define(`  - {name: m, prometheus: {query: "rate()"}, fallback: {replicas: 1000}}`)
			for hpa.MaxReplicas = 1; hpa.MaxReplicas <= 1000; hpa.MaxReplicas++ {
				value, _ := r.External("m", "").Value()
				served := adapter.Quantity(value.Number)
				asked := math.Ceil(float64(served.MilliValue()) / float64(new(resource.MustParse(target)).MilliValue()))
				if int32(asked) != hpa.MaxReplicas {
					t.Fatalf("target %s: the HPA asks for %v, want %d", target, asked, hpa.MaxReplicas)
				}
			}
		})
	}
}

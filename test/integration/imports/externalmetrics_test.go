// Package imports_test runs other adapters' objects, and what plumbline convert makes of them, against
// the embedded Prometheus and the CloudWatch simulator.
package imports_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/cloudwatchadapter"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

const (
	emptyFile    = "apiVersion: plumbline/v1"
	otherAccount = "222222222222"
	otherRole    = "arn:aws:iam::" + otherAccount + ":role/shop/read"
)

func TestMain(m *testing.M) {
	// The default handler sleeps by the real clock's last reading, which in fake time is decades ahead.
	utilruntime.ErrorHandlers = nil
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bubble runs a subtest in fake time.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// publishQueues gives orders 42.5 messages, and 7 in another region, and 900 in another account.
func publishQueues(sim *cwsim.Sim) {
	queue := func(name, region, account string, depth float64) {
		sim.Generate(cwsim.Metric{
			Namespace: "AWS/SQS", Name: "Visible", Unit: "Count", Dimensions: map[string]string{"QueueName": name}, Region: region, Account: account,
		}, cwsim.Constant(depth))
	}
	queue("orders", cwsim.Region, "", 42.5)
	queue("shop-mail", cwsim.Region, "", 10)
	queue("orders", "us-west-2", "", 7)
	queue("orders", cwsim.Region, otherAccount, 900)
	sim.AddRole(cwsim.Role{ARN: otherRole})
}

func queueStat(queue, unit string) string {
	return fmt.Sprintf(`metricStat: {metric: {namespace: AWS/SQS, metricName: Visible, dimensions: [{name: QueueName, value: %s}]}, period: 60, stat: Average, unit: %q}`, queue, unit)
}

var orders = "queries: [{id: a, " + queueStat("orders", "Count") + "}]"

func externalMetric(spec string) string {
	return "{apiVersion: metrics.aws/v1alpha1, kind: ExternalMetric, metadata: {namespace: shop, name: depth}, spec: {" + spec + "}}"
}

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal([]byte(text), u))
	return u
}

func newDynamic(objects ...runtime.Object) *dynamicfake.FakeDynamicClient {
	return dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(),
		map[schema.GroupVersionResource]string{cloudwatchadapter.Resource: "ExternalMetricList"}, objects...)
}

// watchExternalMetrics returns a rig whose file has no backend.
func watchExternalMetrics(t *testing.T, client dynamic.Interface, allowed ...string) *rig.Rig {
	t.Helper()
	r := rig.New(t, adapter.Options{})
	r.Load(emptyFile)
	publishQueues(r.CloudWatch)
	roles, err := cloudwatchadapter.ParseRoles(allowed)
	must(t, err)
	cloudwatchadapter.Start(t.Context(), r.Store, client, roles)
	synctest.Wait()
	return r
}

// outcome is a value, or a reason with a text in its message.
type outcome struct {
	value   float64
	reason  backends.Reason
	mention string
}

func (want outcome) check(t *testing.T, got adapter.Evaluation) {
	t.Helper()
	if want.reason == "" {
		rig.WantValue(t, got, want.value)
	} else {
		rig.WantError(t, got, want.reason, want.mention)
	}
}

func invalid(mention string) outcome {
	return outcome{reason: backends.InvalidConfig, mention: mention}
}

var externalMetricCases = []struct {
	name, spec string
	want       outcome
}{
	{"a metric keeps its fraction", orders, outcome{value: 42.5}},
	{"an empty unit is any", "queries: [{id: a, " + queueStat("orders", "") + "}]", outcome{value: 42.5}},
	{"keys that nothing reads", "name: other, resource: {resource: deployment}, " + orders, outcome{value: 42.5}},
	{"another region", "region: us-west-2, " + orders, outcome{value: 7}},
	{"a role in another account", "roleArn: " + otherRole + ", " + orders, outcome{value: 900}},
	{"math over math", "queries: [{id: e, expression: s * 2}, {id: s, returnData: false, expression: a + b}, {id: a, returnData: false, " +
		queueStat("orders", "Count") + "}, {id: b, returnData: false, " + queueStat("shop-mail", "Count") + "}]", outcome{value: 105}},
	{"a wrong unit", "queries: [{id: a, " + queueStat("orders", "Percent") + "}]", outcome{reason: backends.UnitMismatch, mention: "Count"}},
}

func TestExternalMetricsNeedNoConfiguration(t *testing.T) {
	for _, test := range externalMetricCases {
		bubble(t, test.name, func(t *testing.T) {
			r := watchExternalMetrics(t, newDynamic(object(t, externalMetric(test.spec))), "arn:aws:iam::*:role/<<namespace>>/*")
			test.want.check(t, r.External("depth", ""))
			test.want.check(t, r.External("depth", "app=worker,tier in (a,b)"))
			rig.WantError(t, r.Engine.Answer(t.Context(), adapter.Request{Namespace: "billing", Metric: "depth"}), backends.NotConfigured)
		})
	}
}

func TestFaultyExternalMetricsSayWhere(t *testing.T) {
	tests := []struct{ name, spec, want string }{
		{"no queries", "", "externalmetric/shop/depth: spec.queries: no query returns data"},
		{"a misspelled statistic", strings.Replace(orders, "Average", "Averag", 1), "spec.queries.stat"},
		{"a role that is not allowed", "roleArn: " + otherRole + ", " + orders, "--externalmetrics-allowed-roles"},
		{"a region that is none", "region: example.com/, " + orders, "spec.region"},
	}
	for _, test := range tests {
		bubble(t, test.name, func(t *testing.T) {
			r := watchExternalMetrics(t, newDynamic(object(t, externalMetric(test.spec))))
			invalid(test.want).check(t, r.External("depth", ""))
			if calls := r.CloudWatch.Calls(); calls != 0 {
				t.Errorf("AWS was called %d times", calls)
			}
		})
	}
}

func TestTenantsConfineExternalMetrics(t *testing.T) {
	mail := "queries: [{id: a, " + queueStat("shop-mail", "Count") + "}]"
	tests := []struct {
		name, namespaces, spec string
		want                   outcome
	}{
		{"its own queue", "shop", mail, outcome{value: 10}},
		{"in the backend's region", "shop", "region: " + cwsim.Region + ", " + mail, outcome{value: 10}},
		{"not in another", "shop", "region: us-west-2, " + mail, invalid("a team cannot set region")},
		{"not another's queue", "shop", orders, invalid("outside what this namespace may read")},
		{"not through a role either", "shop", "roleArn: " + otherRole + ", " + orders, invalid("outside what this namespace may read")},
		{"nothing, if the namespace is not listed", "billing", mail, invalid("no cloudwatch backend is open to namespace shop")},
	}
	for _, test := range tests {
		bubble(t, test.name, func(t *testing.T) {
			r := watchExternalMetrics(t, newDynamic(object(t, externalMetric(test.spec))), "*")
			r.Load(`backends: [{name: aws, cloudwatch: {}, tenants: {namespaces: [` + test.namespaces + `], enforceDimensions: {QueueName: "<<namespace>>-*"}}}]`)
			synctest.Wait()
			test.want.check(t, r.External("depth", ""))
		})
	}
}

func TestRoleBelongsToTheLongestNamespace(t *testing.T) {
	const role = "arn:aws:iam::" + otherAccount + ":role/"
	for name, patterns := range map[string][]string{
		"under one pattern":     {role + "<<namespace>>-*"},
		"under another pattern": {role + "<<namespace>>-eu-read", role + "<<namespace>>-read"},
	} {
		bubble(t, name, func(t *testing.T) {
			spec := "roleArn: " + role + "shop-eu-read, " + orders
			client, other := newDynamic(object(t, externalMetric(spec))), object(t, externalMetric(spec))
			r := watchExternalMetrics(t, client, patterns...)
			r.CloudWatch.AddRole(cwsim.Role{ARN: role + "shop-eu-read"})
			rig.WantValue(t, r.External("depth", ""), 900)

			other.SetNamespace("shop-eu")
			_, err := client.Resource(cloudwatchadapter.Resource).Namespace("shop-eu").Create(t.Context(), other, metav1.CreateOptions{})
			must(t, err)
			time.Sleep(2 * time.Second)
			invalid("belongs to namespace shop-eu").check(t, r.External("depth", ""))
			rig.WantValue(t, r.Engine.Answer(t.Context(), adapter.Request{Namespace: "shop-eu", Metric: "depth"}), 900)
		})
	}
}

func TestNoCatalogAfterAReloadHasAnUnconfinedObject(t *testing.T) {
	for name, backend := range map[string]string{"tenants on the backend in use": "cloudwatch", "a new default backend with tenants": "aws"} {
		bubble(t, name, func(t *testing.T) {
			r := watchExternalMetrics(t, newDynamic(object(t, externalMetric(orders))))
			var swaps atomic.Int32
			r.Store.OnChange(func(catalog *config.Catalog) {
				if def := catalog.Lookup("shop", "", "depth"); !def.Team || !strings.Contains(fmt.Sprint(def.Problems), "outside what this namespace may read") {
					t.Errorf("after the reload, Team is %v, and the problems are %v", def.Team, def.Problems)
				}
				swaps.Add(1)
			})
			r.Load(`backends: [{name: ` + backend + `, cloudwatch: {}, tenants: {namespaces: [shop], enforceDimensions: {QueueName: "<<namespace>>-*"}}}]`)
			if synctest.Wait(); swaps.Load() != 1 {
				t.Errorf("the reload took %d swaps, want 1", swaps.Load())
			}
		})
	}
}

func TestExternalMetricsFollowTheCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newDynamic(object(t, externalMetric(orders)))
		r, objects := watchExternalMetrics(t, client), client.Resource(cloudwatchadapter.Resource).Namespace("shop")
		rig.WantValue(t, r.External("depth", ""), 42.5)

		_, err := objects.Update(t.Context(), object(t, externalMetric("region: us-west-2, "+orders)), metav1.UpdateOptions{})
		must(t, err)
		synctest.Wait()
		rig.WantValue(t, r.External("depth", ""), 7)

		r.Define("  - {name: depth, prometheus: {query: vector(3)}}")
		rig.WantValue(t, r.External("depth", ""), 3)
		r.Define("")

		must(t, objects.Delete(t.Context(), "depth", metav1.DeleteOptions{}))
		synctest.Wait()
		rig.WantError(t, r.External("depth", ""), backends.NotConfigured)
	})
}

func TestReadinessWhileExternalMetricsCannotBeListed(t *testing.T) {
	resource := cloudwatchadapter.Resource.GroupResource()
	tests := []struct {
		name    string
		refusal error
		ready   bool
	}{
		{"without the CRD there are none, so the adapter is ready", apierrors.NewNotFound(resource, ""), true},
		{"without permission there may be some, so it is not", apierrors.NewForbidden(resource, "", errors.New("no rule")), false},
	}
	for _, test := range tests {
		bubble(t, test.name, func(t *testing.T) {
			var mended atomic.Bool
			client := newDynamic(object(t, externalMetric(orders)))
			client.PrependReactor("list", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return !mended.Load(), nil, test.refusal })
			r := watchExternalMetrics(t, client)
			if status := r.Store.Status()[0]; r.Store.Synced() != test.ready || (status.Error == "") != test.ready {
				t.Errorf("ready is %v, and the source's error %q", r.Store.Synced(), status.Error)
			}
			mended.Store(true)
			time.Sleep(6 * time.Second)
			rig.WantValue(t, r.External("depth", ""), 42.5)
		})
	}
}

func TestATeamsLimitsApplyToExternalMetricsWithoutTenants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := watchExternalMetrics(t, newDynamic(object(t, externalMetric(strings.Replace(orders, "period: 60", "period: 1", 1)))))
		if def := r.Store.Catalog().Lookup("shop", "", "depth"); def.Problems != nil || !def.Team || def.CacheFor != time.Minute {
			t.Errorf("Team is %t, cacheFor %s, and the problems are %v", def.Team, def.CacheFor, def.Problems)
		}
	})
}

//go:build e2e

package install_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/plumbline/plumbline/test/testbed"
)

// release is one named plumbline, in a namespace and on a port of its own.
type release struct {
	namespace string
	port      int
	chart     string
}

func newRelease(t *testing.T, namespace string) release {
	t.Helper()
	restrictedNamespace(t, namespace)
	t.Cleanup(func() { shell{}.run(t, "helm", "uninstall", "plumbline", "-n", namespace, "--ignore-not-found") })
	return release{namespace, freePort(t), chart}
}

// tryUpgrade installs or upgrades. In the values, PROMETHEUS stands for the test's server.
func (r release) tryUpgrade(t *testing.T, values string, flags ...string) error {
	t.Helper()
	values = strings.ReplaceAll(values, "PROMETHEUS", prometheus.URL)
	_, err := shell{}.try("helm", append([]string{
		"upgrade", "--install", "plumbline", r.chart, "-n", r.namespace, "-f", write(t, values),
		"--set", fmt.Sprintf("port=%d,service.port=%[1]d", r.port),
	}, flags...)...)
	return err
}

func (r release) upgrade(t *testing.T, values string, flags ...string) {
	t.Helper()
	must(t, r.tryUpgrade(t, values, flags...))
}

func metrics(specs ...autoscalingv2.MetricSpec) []autoscalingv2.MetricSpec { return specs }

func TestInstallUpgradeAndUninstall(t *testing.T) {
	const values = `
shutdownDelaySeconds: 0
config:
  backends: [{name: prom, prometheus: {url: "PROMETHEUS", timeout: 20s}}]
  metrics:
    - name: jobs
      prometheus:
        query: sum(jobs{namespace="<<namespace>>", queue="<<queue>>"})%s
`
	ctx, r := t.Context(), newRelease(t, "lifecycle")
	r.upgrade(t, fmt.Sprintf(values, ""))
	p := runPod(t, r.namespace)
	awaitAPIs(t, allAPIs...)
	if got := kubectl(t, "get", "--raw", "/apis/custom.metrics.k8s.io"); !strings.Contains(got, `"preferredVersion":{"groupVersion":"custom.metrics.k8s.io/v1beta2"`) {
		t.Errorf("v1beta2 is not preferred: %s", got)
	}
	feed(t, `jobs{namespace="shop", queue="orders"}`, 30)
	w := deploy(t, testbed.WorkloadSpec{Namespace: "shop", Name: "worker",
		Metrics: metrics(testbed.ExternalMetric("jobs", "queue=orders", testbed.AverageValue("10")))})
	must(t, w.WaitForReplicas(ctx, 3))

	// An upgrade of the configuration keeps the certificate and the pods.
	kept := func() string {
		return kubectl(t, "-n", r.namespace, "get", "secret/plumbline-generated-tls", "deployment/plumbline",
			"apiservice/v1beta1.external.metrics.k8s.io", "-o", "jsonpath={.items[0].data} {.items[1].spec.template} {.items[2].spec}")
	}
	before := kept()
	r.upgrade(t, fmt.Sprintf(values, " * 2"))
	if after := kept(); after != before || !strings.Contains(after, "caBundle") || strings.Contains(after, "insecureSkipTLSVerify") {
		t.Error("the upgrade changed the certificate, the pods or the APIService, or TLS is not verified")
	}
	p.syncVolumes(t)
	must(t, w.WaitForReplicas(ctx, 6))

	// Deleting the Secret renews the certificate, without a restart.
	kubectl(t, "-n", r.namespace, "delete", "secret", "plumbline-generated-tls")
	r.upgrade(t, fmt.Sprintf(values, ""))
	if kept() == before {
		t.Error("the certificate was not renewed")
	}
	p.syncVolumes(t)
	awaitAPIs(t, allAPIs...)
	must(t, w.WaitForReplicas(ctx, 3))

	// An APIService that outlived its server would block the deletion of every namespace.
	api := deletion(t, "apiservices.v1.apiregistration.k8s.io", "", "v1beta1.external.metrics.k8s.io")
	server := deletion(t, "deployments.v1.apps", r.namespace, "plumbline")
	shell{}.run(t, "helm", "uninstall", "plumbline", "-n", r.namespace)
	if api() > server() {
		t.Error("the Deployment was deleted before the APIService")
	}
	must(t, p.Stop())
	wantNothingLeft(t)
	kubectl(t, "delete", "namespace", r.namespace, "--timeout=2m")
}

// deletion starts to watch an object. Its result waits for the object's deletion, and returns the
// revision of etcd at which that happened.
func deletion(t *testing.T, resource, namespace, name string) func() int {
	t.Helper()
	gvr, _ := schema.ParseResourceArg(resource)
	client := dynamic.NewForConfigOrDie(cluster.Config).Resource(*gvr).Namespace(namespace)
	events, err := client.Watch(t.Context(), metav1.ListOptions{
		FieldSelector: "metadata.name=" + name, ResourceVersion: "0", TimeoutSeconds: new(int64(120)),
	})
	must(t, err)
	return func() int {
		t.Helper()
		for event := range events.ResultChan() {
			if event.Type == watch.Deleted {
				object, err := meta.Accessor(event.Object)
				must(t, err)
				revision, err := strconv.Atoi(object.GetResourceVersion())
				must(t, err)
				return revision
			}
		}
		t.Fatalf("%s was not deleted", name)
		return 0
	}
}

func wantNothingLeft(t *testing.T) {
	t.Helper()
	const kinds = "apiservices,clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,secrets,configmaps,services,deployments.apps,poddisruptionbudgets.policy"
	if left := kubectl(t, "get", kinds, "-A", "-l", "app.kubernetes.io/name=plumbline", "-o", "name"); left != "" {
		t.Errorf("left behind:\n%s", left)
	}
}

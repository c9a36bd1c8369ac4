//go:build e2e

// Package promadapter_test runs the binary in the place of prometheus-adapter: with the arguments,
// probes and permissions that its chart and its manifests give.
package promadapter_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/test/testbed"
)

const rules = `rules:
- seriesQuery: '{namespace!="", __name__=~"shop_.+"}'
  resources: {template: <<.Resource>>}
  name: {matches: ^shop_(.+)}
  metricsQuery: sum by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})
externalRules:
- seriesQuery: queue_messages
  resources: {overrides: {namespace: {resource: namespace}}}
  metricsQuery: <<.Series>>{<<.LabelMatchers>>}
`

// install is the chart's, at its least: it cannot watch, and can read no Lease, Ingress or HPA.
const install = `
apiVersion: v1
kind: Service
metadata: {name: adapter, namespace: monitoring}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: adapter-delegator}
roleRef: {kind: ClusterRole, name: "system:auth-delegator"}
subjects: [{kind: ServiceAccount, namespace: monitoring, name: adapter}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: adapter-authentication, namespace: kube-system}
roleRef: {kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{kind: ServiceAccount, namespace: monitoring, name: adapter}]
`

const apiService = `---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.%[1]s}
spec:
  {group: %[1]s, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100,
   insecureSkipTLSVerify: true, service: {namespace: monitoring, name: adapter, port: %[2]d}}
`

var must = testbed.Must

func run(t *testing.T, input, program string, args ...string) (string, error) {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdin, command.Env = strings.NewReader(input), testbed.Environ()
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(program), args[0], err, output)
	}
	return string(output), err
}

func TestSwappingTheImage(t *testing.T) {
	ctx, bed := t.Context(), testbed.ForTest(t)
	binary, err := testbed.Binary()
	must(t, err)
	cluster, err := bed.Cluster(ctx)
	must(t, err)
	prometheus, err := bed.Prometheus(ctx)
	must(t, err)
	feeder := prometheus.Feed(time.Second)
	account, err := cluster.ServiceAccount(ctx, "monitoring", "adapter")
	must(t, err)
	must(t, cluster.Grant(ctx, account,
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"namespaces", "pods", "services"}, Verbs: []string{"get", "list"}}))
	port, err := bed.FreePort()
	must(t, err)
	apis := []testbed.API{testbed.CustomV1beta1, testbed.ExternalV1beta1}
	_, err = run(t, install+fmt.Sprintf(apiService, apis[0].Group, port)+fmt.Sprintf(apiService, apis[1].Group, port),
		"kubectl", "create", "-f", "-", "--validate=false", "--kubeconfig", cluster.Kubeconfig, "--cache-dir", t.TempDir())
	must(t, err)
	must(t, testbed.Eventually(ctx, func(ctx context.Context) error {
		_, err := account.Get(ctx, "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication")
		return err
	}))

	configDir, certDir := t.TempDir(), filepath.Join(t.TempDir(), "cert")
	configure := func(text string) { must(t, testbed.Project(configDir, map[string][]byte{"config.yaml": []byte(text)})) }
	configure(rules)
	sources := []string{"--prometheus-url=" + prometheus.URL, "--config=" + filepath.Join(configDir, "config.yaml")}
	// It must become ready without Prometheus.
	must(t, prometheus.Stop())
	_, err = bed.Run(ctx, testbed.Command{
		Program: binary,
		Args: append([]string{
			"/adapter", "--secure-port=" + strconv.Itoa(port), "--cert-dir=" + certDir, "--logtostderr=true",
			"--metrics-relist-interval=2s", "--metrics-max-age=5m", "--v=4",
			"--tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_RSA_WITH_AES_256_CBC_SHA",
			// These take the place of a pod.
			"--bind-address=127.0.0.1", "--kubeconfig=" + account.Kubeconfig, "--shutdown-delay=0s",
		}, sources...),
		Ready: func(ctx context.Context) error {
			kubelet, err := kubernetes.NewForConfig(&rest.Config{
				Host: "https://127.0.0.1:" + strconv.Itoa(port), TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(certDir, "apiserver.crt")},
			})
			for _, probe := range []string{"/healthz", "/livez", "/readyz"} {
				if err == nil {
					err = kubelet.Discovery().RESTClient().Get().AbsPath(probe).Do(ctx).Error()
				}
			}
			return err
		},
	})
	must(t, err)
	must(t, errors.Join(cluster.WaitForAPI(ctx, apis[0]), cluster.WaitForAPI(ctx, apis[1])))

	deploy := func(name string, metric autoscalingv2.MetricSpec) *testbed.Workload {
		w, err := cluster.Deploy(ctx, testbed.WorkloadSpec{Namespace: "shop", Name: name, Metrics: []autoscalingv2.MetricSpec{metric}})
		must(t, err)
		return w
	}
	worker := deploy("worker", testbed.ExternalMetric("queue_messages", "tier=paid", testbed.AverageValue("10")))
	web := deploy("web", testbed.PodsMetric("sessions", "", testbed.AverageValue("10")))
	// Only the cluster knows that there are leases.
	lease := testbed.Object{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Name: "leader"}
	follower := deploy("follower", testbed.ObjectMetric(lease, "waiting", "", testbed.AverageValue("10")))

	t.Log("While Prometheus is down, the HPA says so.")
	_, err = worker.WaitForFailure(ctx, "BackendUnavailable: ")
	must(t, err)

	t.Log("Once it is up, HPAs scale on each type of metric.")
	must(t, prometheus.Start(ctx))
	feeder.Set(`queue_messages{namespace="shop",tier="paid",queue="a"}`, 25)
	feeder.Set(`queue_messages{namespace="shop",tier="paid",queue="b"}`, 15)
	feeder.Set(`queue_messages{namespace="shop",tier="free",queue="c"}`, 900)
	feeder.Set(`shop_waiting{namespace="shop",lease="leader"}`, 20)
	feeder.Set(`shop_sessions{namespace="shop",pod="deleted"}`, 900)
	sessions := func(value float64) {
		pods, err := web.Pods(ctx)
		must(t, err)
		for _, pod := range pods {
			feeder.Set(fmt.Sprintf(`shop_sessions{namespace="shop",pod=%q}`, pod), value)
		}
	}
	sessions(30)
	must(t, errors.Join(worker.WaitForReplicas(ctx, 4), follower.WaitForReplicas(ctx, 2), web.WaitForReplicas(ctx, 3)))

	t.Log("New pods are seen without a watch: the HPA would not go down to one while they had no value.")
	sessions(1)
	must(t, web.WaitForReplicas(ctx, 1))
	t.Log("So are deleted ones.")
	must(t, testbed.Eventually(ctx, func(ctx context.Context) error {
		body, err := cluster.HPA.Get(ctx, apis[0].Path()+"/namespaces/shop/pods/*/sessions")
		if err == nil && strings.Count(string(body), "describedObject") != 1 {
			return fmt.Errorf("want one pod in %s", body)
		}
		return err
	}))

	t.Log("check and compare discover before they ask.")
	for _, command := range [][]string{
		{"check", "--live", "--namespace=shop"},
		{"compare", "--namespace=shop", "--kubeconfig=" + cluster.Kubeconfig},
	} {
		output, err := run(t, "", binary, append(command, sources...)...)
		if must(t, err); !strings.Contains(output, "sessions") {
			t.Errorf("%s does not mention the discovered metric:\n%s", command[0], output)
		}
	}
	_, err = run(t, "", binary, "check", sources[1])
	must(t, err)

	t.Log("An edit needs no restart, and resourceRules harm nothing.")
	configure(strings.Replace(rules, "metricsQuery: <<", "metricsQuery: 2 * <<", 1) + "resourceRules: {window: 5m}\n")
	must(t, worker.WaitForReplicas(ctx, 8))
}

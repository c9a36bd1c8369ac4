//go:build e2e

package install_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/testbed"
)

// oldAdapter has the shape of another adapter's manifests. It takes the namespace, the name, the
// Service's target port, the arguments and the role's rules.
const oldAdapter = `
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %[1]s, name: %[2]s}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      containers:
        - {name: %[2]s, image: old, args: %[4]s, resources: {limits: {cpu: 100m, memory: 100Mi}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: %[1]s, name: %[2]s}
spec: {selector: {app: %[2]s}, ports: [{port: 443, targetPort: %[3]d}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[2]s}
rules: %[5]s
`

// These run the commands of the guides as written. test/e2e/promadapter has prometheus-adapter's.
func TestTheGuidesImageSwaps(t *testing.T) {
	sim := cwsim.New()
	aws := httptest.NewServer(sim)
	defer aws.Close()
	defineResource(t, "metrics.aws", "v1alpha1", "ExternalMetric")

	for _, old := range []struct {
		namespace, name string
		port            int
		args, rules     string
		check           func(t *testing.T)
	}{
		{"kube-system", "kube-metrics-adapter", 443,
			"[--prometheus-server=http://127.0.0.1:9090, --skipper-ingress-metrics, --aws-external-metrics, --scaling-schedule]",
			`[{apiGroups: [""], resources: [namespaces, pods, services], verbs: [get, list]},
			  {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [get]},
			  {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list, watch]}]`,
			func(t *testing.T) { servesAnnotationsIn(t, "swapped") }},
		{"custom-metrics", "k8s-cloudwatch-adapter", 6443,
			"[/adapter, --cert-dir=/tmp, --secure-port=6443, --logtostderr=true, --v=2]",
			`[{apiGroups: [""], resources: [namespaces, pods, services, configmaps], verbs: [get, list]},
			  {apiGroups: [metrics.aws], resources: [externalmetrics], verbs: [get, list, watch]}]`,
			func(t *testing.T) { servesExternalMetricObjects(t, sim) }},
	} {
		t.Run(old.name, func(t *testing.T) {
			ctx := t.Context()
			account, err := cluster.ServiceAccount(ctx, old.namespace, old.name)
			must(t, err)
			apply(t, fmt.Sprintf(oldAdapter, old.namespace, old.name, old.port, old.args, strings.ReplaceAll(old.rules, "\t", "")))
			subject := "--serviceaccount=" + old.namespace + ":" + old.name
			kubectl(t, "create", "clusterrolebinding", old.name, "--clusterrole="+old.name, subject)
			kubectl(t, "create", "clusterrolebinding", old.name+"-auth", "--clusterrole=system:auth-delegator", subject)
			kubectl(t, "-n", "kube-system", "create", "rolebinding", old.name, "--role=extension-apiserver-authentication-reader", subject)

			swap := regexp.MustCompile("(?s)\n## " + old.name + "\n.*?Swap the image.*?```sh\n(.*?)```")
			steps := swap.FindStringSubmatch(read(t, checkout+"/docs/migrating.md"))[1]
			shell{}.run(t, "bash", "-ec", strings.ReplaceAll(steps, "PROMETHEUS_URL", prometheus.URL))

			deployment, err := cluster.Client.AppsV1().Deployments(old.namespace).Get(ctx, old.name, metav1.GetOptions{})
			must(t, err)
			service, err := cluster.Client.CoreV1().Services(old.namespace).Get(ctx, old.name, metav1.GetOptions{})
			must(t, err)
			container, target := deployment.Spec.Template.Spec.Containers[0], service.Spec.Ports[0].TargetPort.IntValue()
			args := strings.Join(container.Args, " ")
			if target < 1024 || !strings.Contains(args, fmt.Sprint("--secure-port=", target)) {
				t.Fatalf("the Service leads to port %d, where a user other than root does not listen with %s", target, args)
			}

			// The last of a repeated flag wins. These stand in for the pod's own network and /tmp.
			port := freePort(t)
			args += fmt.Sprintf(" --secure-port=%d --bind-address=127.0.0.1 --kubeconfig=%s --shutdown-delay=0s", port, account.Kubeconfig)
			env := []string{"AWS_ENDPOINT_URL=" + aws.URL}
			for _, variable := range container.Env {
				env = append(env, variable.Name+"="+variable.Value)
			}
			binary, err := testbed.Binary()
			must(t, err)
			_, err = testbed.ForTest(t).Run(ctx, testbed.Command{
				Program: binary, Env: env, Args: strings.Fields(strings.ReplaceAll(args, "--cert-dir=/tmp", "--cert-dir="+t.TempDir())),
				Ready: func(ctx context.Context) error { return probe(ctx, fmt.Sprintf("https://127.0.0.1:%d/readyz", port)) },
			})
			must(t, err)
			kubectl(t, "-n", old.namespace, "patch", "service", old.name, "-p", `{"spec": {"type": "ExternalName", "externalName": "localhost"}}`)
			for _, api := range []testbed.API{testbed.ExternalV1beta1, testbed.CustomV1beta1} {
				apply(t, fmt.Sprintf(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.%[1]s}
spec:
  {group: %[1]s, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100,
   insecureSkipTLSVerify: true, service: {namespace: %s, name: %s, port: %d}}
`, api.Group, old.namespace, old.name, port))
				t.Cleanup(func() { must(t, cluster.UnregisterAPI(context.Background(), api)) })
				awaitAPIs(t, api)
			}
			old.check(t)
		})
	}
}

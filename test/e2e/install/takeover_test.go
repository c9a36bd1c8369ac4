//go:build e2e

package install_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline/plumbline/test/testbed"
)

const (
	externalAPIService = "apiservice/v1beta1.external.metrics.k8s.io"
	injectCA           = `{.metadata.annotations.cert-manager\.io/inject-ca-from}`

	answerValues = `
shutdownDelaySeconds: 0
config:
  backends: [{name: prom, prometheus: {url: "PROMETHEUS", timeout: 20s}}]
  metrics: [{name: answer, prometheus: {query: vector(42)}}]
`
)

func field(t *testing.T, object, path string) string {
	t.Helper()
	return kubectl(t, "get", object, "--ignore-not-found", "-o", "jsonpath="+path)
}

// otherAdapter registers an API for the Service monitoring/other, as another Helm release would.
// Its result fails the test if the APIService has been edited since.
func otherAdapter(t *testing.T, api testbed.API) (wantUntouched func()) {
	t.Helper()
	apply(t, fmt.Sprintf(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: %[1]s.%[2]s
  labels: {app.kubernetes.io/managed-by: Helm}
  annotations:
    meta.helm.sh/release-name: other
    meta.helm.sh/release-namespace: monitoring
    cert-manager.io/inject-ca-from: monitoring/other
spec:
  version: %[1]s
  group: %[2]s
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: monitoring, name: other}
`, api.Version, api.Group))
	t.Cleanup(func() { must(t, cluster.UnregisterAPI(context.Background(), api)) })
	state := func() string {
		return field(t, "apiservice/"+api.Version+"."+api.Group, "{.spec} {.metadata.labels} {.metadata.ownerReferences} "+injectCA)
	}
	before := state()
	return func() {
		t.Helper()
		if after := state(); after != before {
			t.Fatalf("the other adapter's APIService was\n%s\nand is\n%s", before, after)
		}
	}
}

// takeOwnership has Helm's flags for adopting the objects of another release.
func takeOwnership(t *testing.T) []string {
	t.Helper()
	if strings.Contains(shell{}.run(t, "helm", "upgrade", "--help"), "--force-conflicts") {
		return []string{"--take-ownership", "--force-conflicts"}
	}
	return []string{"--take-ownership"}
}

func TestHelmTakesAnAPIServiceOnlyWhenToldTo(t *testing.T) {
	r, force := newRelease(t, "takeover"), takeOwnership(t)
	wantUntouched := otherAdapter(t, testbed.ExternalV1beta1)

	for name, flags := range map[string][]string{
		"by default":                   nil,
		"with Helm's own flags alone":  force,
		"when told of another adapter": append(slices.Clone(force), "--set", "apiService.takeOverFrom={keda/keda}"),
	} {
		t.Run("refuses "+name, func(t *testing.T) {
			wantRefusal(t, r.tryUpgrade(t, answerValues, flags...), "belongs to the Service monitoring/other", "apiService.takeOverFrom={monitoring/other}")
			wantUntouched()
			wantNothingLeft(t)
		})
	}

	t.Log("It may start unregistered, or serve the other API.")
	r.upgrade(t, answerValues, "--set", "apiService.create=false")
	runPod(t, r.namespace)
	wantUntouched()
	r.upgrade(t, answerValues, "--set", "apis={custom}")
	awaitAPIs(t, testbed.CustomV1beta2)
	wantUntouched()

	t.Log("It waits until KEDA's operator has stopped writing its CA.")
	const operator = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: keda-operator, namespace: monitoring}
spec:
  selector: {matchLabels: {app: keda}}
  template:
    metadata: {labels: {app: keda}}
    spec:
      containers: [{name: keda, image: keda, command: [/keda], args: [--enable-cert-rotation=true, --enable-apiservice-patching=%t]}]
`
	takeOver := append(force, "--set", "apiService.takeOverFrom={monitoring/other}")
	must(t, cluster.Namespace(t.Context(), "monitoring"))
	apply(t, fmt.Sprintf(operator, true))
	wantRefusal(t, r.tryUpgrade(t, answerValues, takeOver...), "apiServicePatching.enabled=false", "deployment/keda-operator --replicas=0")
	wantUntouched()
	apply(t, fmt.Sprintf(operator, false))

	r.upgrade(t, answerValues, takeOver...)
	awaitAPIs(t, allAPIs...)
	awaitValue(t, "default", "answer", 42)
	if from := field(t, externalAPIService, injectCA); from != "" {
		t.Errorf("cert-manager would still inject the CA of %s", from)
	}

	t.Log("From then on it is the release's own.")
	r.upgrade(t, answerValues)
	if left := field(t, externalAPIService, "{.spec.insecureSkipTLSVerify}"+injectCA); left != "" {
		t.Errorf("%s is left of the other adapter's settings", left)
	}
	awaitValue(t, "default", "answer", 42)
}

func TestTheResourceAPIStaysWithMetricsServer(t *testing.T) {
	r := newRelease(t, "resource")
	wantUntouched := otherAdapter(t, testbed.API{Group: "metrics.k8s.io", Version: "v1beta1"})
	r.upgrade(t, "", takeOwnership(t)...)
	wantUntouched()
	wantRefusal(t, r.tryUpgrade(t, "apis: [resource]", takeOwnership(t)...), "v1beta1.metrics.k8s.io belongs to", "leave resource out of apis")
	wantUntouched()
}

func TestTheAdapterTakesAnAPIServiceOnlyWhenToldTo(t *testing.T) {
	r := newRenderedRelease(t, "rendered-takeover")
	wantUntouched := otherAdapter(t, testbed.CustomV1beta1)
	r.sync(t, "--set", "apiService.takeOverFrom={keda/keda}")
	p := runPod(t, r.namespace)

	t.Log("It serves the API that is free, and adds no newer version to the other adapter's.")
	awaitValue(t, "default", "answer", 42)
	awaitLog(t, p, "v1beta1.custom.metrics.k8s.io belongs to the Service monitoring/other")
	wantUntouched()
	if field(t, "apiservice/v1beta2.custom.metrics.k8s.io", "{.spec}") != "" {
		t.Error("v1beta2 was registered, and takes the other adapter's HPAs")
	}

	t.Log("Told to, it takes over without a restart, and ends the injection of the old CA.")
	r.sync(t, "--set", "apiService.takeOverFrom={monitoring/other}")
	awaitAPIs(t, allAPIs...)
	if left := field(t, "apiservice/v1beta1.custom.metrics.k8s.io", "{.spec.insecureSkipTLSVerify}"+injectCA); left != "" {
		t.Errorf("%s is left of the other adapter's settings", left)
	}

	t.Log("The other adapter's operator cannot put its CA back, and a person's slip is undone.")
	kubectl(t, "create", "clusterrolebinding", "operator", "--clusterrole=cluster-admin", "--serviceaccount=monitoring:operator")
	own := field(t, externalAPIService, "{.spec.caBundle}")
	patch := []string{"patch", externalAPIService, "--type=merge", "-p", `{"spec": {"caBundle": "b3RoZXI="}}`}
	eventually(t, func(context.Context) error {
		_, err := shell{}.try("kubectl", append(patch, "--as=system:serviceaccount:monitoring:operator", "--dry-run=server")...)
		if !strings.Contains(fmt.Sprint(err), "sets its caBundle itself") {
			return fmt.Errorf("the operator's patch was not refused by the policy: %w", err)
		}
		return nil
	})
	kubectl(t, patch...)
	eventually(t, func(context.Context) error {
		if got := field(t, externalAPIService, "{.spec.caBundle}"); got != own {
			return fmt.Errorf("caBundle is %s", got)
		}
		return nil
	})
	awaitAPIs(t, allAPIs...)
}

func awaitLog(t *testing.T, p *pod, text string) {
	t.Helper()
	eventually(t, func(context.Context) error {
		if log := p.Log(); !strings.Contains(log, text) {
			return fmt.Errorf("there is no %q in:\n%s", text, log)
		}
		return nil
	})
}

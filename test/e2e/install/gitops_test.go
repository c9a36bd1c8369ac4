//go:build e2e

package install_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	certutil "k8s.io/client-go/util/cert"

	"github.com/plumbline/plumbline/test/testbed"
)

// renderedRelease is installed as Argo CD does it: rendered without the cluster, and then applied.
type renderedRelease struct {
	release
	// applied has the path of each render so far.
	applied []string
}

func newRenderedRelease(t *testing.T, namespace string) *renderedRelease {
	t.Helper()
	restrictedNamespace(t, namespace)
	r := &renderedRelease{release: release{namespace, freePort(t), chart}}
	t.Cleanup(func() {
		kubectl(t, "delete", "--ignore-not-found", "--wait=false", "-f", strings.Join(r.applied, ","))
		for _, api := range allAPIs {
			must(t, cluster.UnregisterAPI(context.Background(), api))
		}
	})
	return r
}

// sync applies a render of answerValues.
func (r *renderedRelease) sync(t *testing.T, flags ...string) {
	t.Helper()
	values := strings.ReplaceAll(answerValues, "PROMETHEUS", prometheus.URL)
	path := write(t, shell{}.run(t, "helm", append([]string{
		"template", "plumbline", r.chart, "-n", r.namespace, "-f", write(t, values),
		"--set", fmt.Sprintf("port=%d,service.port=%[1]d", r.port),
	}, flags...)...))
	r.applied = append(r.applied, path)
	kubectl(t, "apply", "-f", path)
}

// served returns the chain that a pod serves, if kube-apiserver would accept it.
func served(t *testing.T, p *pod) ([]byte, error) {
	t.Helper()
	bundle, err := base64.StdEncoding.DecodeString(field(t, externalAPIService, "{.spec.caBundle}"))
	must(t, err)
	roots, err := certutil.NewPoolFromBytes(bundle)
	if err != nil {
		return nil, err
	}
	connection, err := tls.Dial("tcp", p.address, &tls.Config{RootCAs: roots, ServerName: "plumbline." + p.Namespace + ".svc"})
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	return certutil.EncodeCertificates(connection.ConnectionState().PeerCertificates...)
}

func TestRendersAreIdenticalAndHoldNoKey(t *testing.T) {
	first := render(t, "")
	if first != render(t, "") {
		t.Error("two renders differ")
	}
	for _, unwanted := range []string{"tls.key:", "insecureSkipTLSVerify", "cert-manager.io", "\nkind: APIService"} {
		if strings.Contains(first, unwanted) {
			t.Errorf("the render has %q", unwanted)
		}
	}
}

func TestTheAdapterMakesItsCertificateAndAPIServices(t *testing.T) {
	const name = "plumbline-adapter-tls"
	r := newRenderedRelease(t, "rendered")
	r.sync(t, "--set", "apiService.annotations.team=platform")

	t.Log("Two replicas that start at once agree on one certificate.")
	a, commandA := preparePod(t, r.namespace, 0)
	b, commandB := preparePod(t, r.namespace, freePort(t))
	var starts errgroup.Group
	machine := testbed.ForTest(t)
	starts.Go(func() (err error) { a.Process, err = machine.Run(t.Context(), commandA); return err })
	starts.Go(func() (err error) { b.Process, err = machine.Run(t.Context(), commandB); return err })
	must(t, starts.Wait())
	awaitAPIs(t, allAPIs...)
	awaitValue(t, "default", "answer", 42)
	bothServe := func(want []byte) error {
		for _, p := range []*pod{a, b} {
			got, err := served(t, p)
			if err != nil {
				return err
			} else if !bytes.Equal(got, want) {
				return errors.New("a replica serves another certificate than the Secret's")
			}
		}
		return nil
	}
	first := secret(t, r.namespace, name).Data["tls.crt"]
	must(t, bothServe(first))
	if got := field(t, externalAPIService, "{.metadata.annotations.team}{.spec.insecureSkipTLSVerify}"); got != "platform" {
		t.Errorf("the annotation and insecureSkipTLSVerify are %q", got)
	}

	t.Log("The next sync keeps it.")
	r.sync(t)
	stored := secret(t, r.namespace, name)
	must(t, bothServe(stored.Data["tls.crt"]))
	must(t, bothServe(first))

	t.Log("One that is about to expire is renewed, without a restart.")
	var err error
	stored.Data["tls.crt"], stored.Data["tls.key"], err = certutil.GenerateSelfSignedCertKeyWithOptions(
		certutil.SelfSignedCertKeyOptions{Host: "plumbline.rendered.svc", MaxAge: time.Hour + 10*time.Minute})
	must(t, err)
	_, err = cluster.Client.CoreV1().Secrets(r.namespace).Update(t.Context(), stored, metav1.UpdateOptions{})
	must(t, err)
	eventually(t, func(context.Context) error {
		renewed := secret(t, r.namespace, name).Data["tls.crt"]
		if bytes.Equal(renewed, stored.Data["tls.crt"]) {
			return errors.New("the certificate was not renewed")
		}
		return bothServe(renewed)
	})
	awaitAPIs(t, allAPIs...)

	t.Log("It has no rights to other Secrets and APIServices.")
	for _, request := range []string{
		"get secrets/other", "list secrets", "create secrets", "create apiservices", "patch apiservices/v1beta1.metrics.k8s.io",
		"update clusterroles/plumbline-register-external",
	} {
		_, err := shell{}.try("kubectl", strings.Fields("auth can-i -n rendered --as=system:serviceaccount:rendered:plumbline "+request)...)
		wantRefusal(t, err, "\nno\n")
	}

	t.Log("When an API's role is pruned, its APIServices go with it.")
	kubectl(t, "delete", "clusterrole", "plumbline-register-custom")
	kubectl(t, "wait", "--for=delete", "--timeout=2m", "apiservice/v1beta1.custom.metrics.k8s.io", "apiservice/v1beta2.custom.metrics.k8s.io")
	awaitValue(t, "default", "answer", 42)
}

func TestTheAdapterRegistersTheCAOfOtherSources(t *testing.T) {
	for values, want := range map[string]string{
		"tls: {source: certManager}": "cert-manager.io/inject-ca-from: default/plumbline",
		"tls: {source: secret, secret: {name: mine, caBundle: '-----BEGIN CERTIFICATE-----'}}": "caBundle: LS0tLS1CRUdJTi",
	} {
		manifests := render(t, values)
		got := object[metav1.PartialObjectMetadata](t, manifests, "ClusterRole", "plumbline-register-external").Annotations["plumbline/registration"]
		if !strings.Contains(got, want) || strings.Contains(manifests, "--tls-secret") || strings.Contains(manifests, "[secrets]") {
			t.Errorf("with %s, want %q and no Secret of the adapter's own in:\n%s", values, want, manifests)
		}
	}
}

func TestAnnotationsAndExtraObjects(t *testing.T) {
	manifests := render(t, `
commonAnnotations: {owner: platform, wave: "1"}
apiService: {managedBy: chart, annotations: {wave: "2"}}
tls: {source: certManager}
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
networkPolicy: {enabled: true}
extraObjects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: extra-mapping, annotations: {text: "{{ .password }}"}}}
  - "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra-text, annotations: {text: {{ .Release.Name }} }}}"
`)
	for name, want := range map[string]string{"extra-mapping": "{{ .password }}", "extra-text": "plumbline"} {
		if got := object[metav1.PartialObjectMetadata](t, manifests, "ConfigMap", name).Annotations["text"]; got != want {
			t.Errorf("%s has %q, want %q", name, got, want)
		}
	}
	for document := range strings.SplitSeq(manifests+render(t, `commonAnnotations: {owner: platform, wave: "1"}`), "\n---\n") {
		var head metav1.PartialObjectMetadata
		must(t, yaml.Unmarshal([]byte(document), &head))
		wave := "1"
		if head.Kind == "APIService" {
			wave = "2"
		}
		if !strings.HasPrefix(head.Name, "extra-") && (head.Annotations["owner"] != "platform" || head.Annotations["wave"] != wave) {
			t.Errorf("%s %s has the annotations %v", head.Kind, head.Name, head.Annotations)
		}
	}
}

func TestARolloutDoesNotWaitForAHostPort(t *testing.T) {
	for _, test := range []struct{ name, values, unavailable string }{
		{"without hostNetwork, no pod stops before its successor is ready", "", "0"},
		{"with it, an old pod stops first", "hostNetwork: true", "1"},
		{"also where a share rounds down to no pod", "{hostNetwork: true, strategy: {rollingUpdate: {maxUnavailable: 25%}}}", "1"},
		{"a share that frees a port is kept", "{hostNetwork: true, replicas: 8, strategy: {rollingUpdate: {maxUnavailable: 25%}}}", "25%"},
		{"so is a count", "{hostNetwork: true, strategy: {rollingUpdate: {maxUnavailable: 2}}}", "2"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := object[appsv1.Deployment](t, render(t, test.values), "Deployment", "plumbline").Spec.Strategy.RollingUpdate
			if got.MaxUnavailable.String() != test.unavailable {
				t.Errorf("got %v, want maxUnavailable %s", got, test.unavailable)
			}
		})
	}
}

//go:build e2e

package doctor_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/test/testbed"
)

func TestAnOutageThatHasJustEndedIsReported(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), newScene(t, level).start()
	must(t, s.WaitForActive(ctx))
	feeder.End(s.levelSeries())
	_, err := s.WaitForFailure(ctx, "level{")
	must(t, err)
	must(t, s.WaitForSyncs(ctx, 3))
	s.setLevel(20)
	expectation{list("warning RecentlyFailed"), list("it works now", "level{")}.await(t, cluster.Identity, s)
	must(t, says(plumbline(t, cluster.Identity, "doctor", "-n", s.namespace).stdout, "working, with warnings", "Warnings in 1 HPA."))
}

func TestAFaultyConfigMapIsReportedUntilItIsMended(t *testing.T) {
	watching, err := cluster.Adapter(t.Context(), testbed.AdapterOptions{Config: fmt.Sprintf(configuration, prometheus.URL), WatchConfigMaps: true})
	must(t, err)
	t.Cleanup(watching.Kill)
	t.Cleanup(func() { must(t, adapter.Register(context.Background())) })
	s, neighbour := newScene(t, level).start(), newScene(t, level).start()
	configMaps := cluster.Client.CoreV1().ConfigMaps(s.namespace)
	team := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "scaling", Labels: map[string]string{config.TeamLabel: "true"}},
		Data:       map[string]string{"metrics.yaml": "metrics: [{name: jobs"},
	}
	_, err = configMaps.Create(t.Context(), team, metav1.CreateOptions{})
	must(t, err)
	expectation{list("warning ConfigMapFaulty"), list("configmap/" + s.namespace + "/scaling[metrics.yaml]")}.await(t, cluster.Identity, s)
	expectation{}.await(t, cluster.Identity, neighbour)

	team.Data["metrics.yaml"] = "metrics: []"
	_, err = configMaps.Update(t.Context(), team, metav1.UpdateOptions{})
	must(t, err)
	expectation{}.await(t, cluster.Identity, s)
}

// The test writes the APIService as each of those controllers does.
func TestAControllerThatPutsAnOldCABackIsNamed(t *testing.T) {
	s := newScene(t, level).start()
	oldCA, _, err := cert.GenerateSelfSignedCertKey("old-adapter", nil, nil)
	must(t, err)
	for _, tt := range []struct{ manager, annotations, says string }{
		{"keda", "", "apiServicePatching.enabled=false"},
		{"cert-manager-cainjector", `"cert-manager.io/inject-ca-from": "monitoring/prometheus-adapter-root-cert"`, "cert-manager.io/inject-ca-from-"},
	} {
		t.Run(tt.manager, func(t *testing.T) {
			t.Cleanup(func() { must(t, adapter.Register(context.Background())) })
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%s}}, "spec": {"caBundle": %q}}`, tt.annotations, base64.StdEncoding.EncodeToString(oldCA))
			must(t, cluster.Client.CoreV1().RESTClient().Patch(types.MergePatchType).Param("fieldManager", tt.manager).
				AbsPath("/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.external.metrics.k8s.io").Body(patch).Do(t.Context()).Error())
			_, err := s.WaitForFailure(t.Context())
			must(t, err)
			must(t, cluster.Available(t.Context(), testbed.ExternalV1beta1)) // which is why only doctor can tell

			expectation{list("problem APIUnavailable"), list("UntrustedCertificate", "x509: ", tt.says)}.await(t, cluster.Identity, s)
			run := plumbline(t, cluster.Identity, "doctor", "-n", "default")
			if err := says(run.stdout, "problem CAOverwritten", tt.says); err != nil || run.status != 1 {
				t.Errorf("want status 1 although no HPA is examined; %v; %s", err, run)
			}
		})
	}
}

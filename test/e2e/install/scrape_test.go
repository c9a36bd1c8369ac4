//go:build e2e

package install_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/testbed"
)

func TestPrometheusScrapesAsTheServiceMonitorSays(t *testing.T) {
	sim := cwsim.New()
	sim.Generate(cwsim.Metric{Namespace: "Shop", Name: "Orders", Unit: "Count"}, cwsim.Constant(5))
	aws := httptest.NewServer(sim)
	defer aws.Close()
	defineResource(t, "monitoring.coreos.com", "v1", "ServiceMonitor")
	defineResource(t, "monitoring.coreos.com", "v1", "PrometheusRule")

	r := newRelease(t, "scraped")
	r.upgrade(t, fmt.Sprintf(`
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true}
config:
  backends:
    - {name: prom, prometheus: {url: "PROMETHEUS", timeout: 20s}}
    - {name: aws, cloudwatch: {region: %s, endpoint: %q, timeout: 20s}}
  metrics:
    - {name: orders, cloudwatch: {namespace: Shop, metricName: Orders, dimensions: {}, stat: Average}}
    - {name: broken, prometheus: {query: missing_series}, fallback: {replicas: 2}}
`, cwsim.Region, aws.URL))
	p := runPod(t, r.namespace)
	awaitAPIs(t, allAPIs...)
	awaitValue(t, "default", "orders", 5)
	deploy(t, testbed.WorkloadSpec{Namespace: "watched", Name: "shop",
		Metrics: metrics(testbed.ExternalMetric("broken", "", testbed.AverageValue("10")))})

	scraper := startPrometheus(t, scrapeConfig(t, p))
	awaitResult := func(t *testing.T, expr string) {
		t.Helper()
		eventually(t, func(ctx context.Context) error {
			result, _, _, err := scraper.Query(ctx, expr, time.Time{})
			if vector, _ := result.(model.Vector); err == nil && len(vector) == 0 {
				return fmt.Errorf("%s returns nothing", expr)
			}
			return err
		})
	}
	awaitResult(t, "up == 1")
	for _, q := range dashboardQueries(t) {
		t.Run("the dashboard shows "+q.name, func(t *testing.T) { awaitResult(t, q.expr) })
	}
	for _, alert := range []string{"PlumblineMetricFailing", "PlumblineMetricUnreliable", "PlumblineFallbackInForce"} {
		t.Run(alert+" sees the broken metric", func(t *testing.T) { awaitResult(t, fmt.Sprintf(`ALERTS{alertname=%q, metric="broken"}`, alert)) })
	}
	t.Run("kube-apiserver exposes what PlumblineAPIUnavailable reads", func(t *testing.T) {
		const series = `aggregator_unavailable_apiservice{name="v1beta1.external.metrics.k8s.io"} 0`
		if !strings.Contains(kubectl(t, "get", "--raw", "/metrics"), series) {
			t.Errorf("it has no %s", series)
		}
	})
}

// scrapeConfig does the work of the Prometheus Operator and of the token controller.
func scrapeConfig(t *testing.T, p *pod) string {
	t.Helper()
	var monitor struct {
		Spec struct {
			Selector  metav1.LabelSelector
			Endpoints []struct {
				Port, Scheme, Path string
				Authorization      struct{ Credentials corev1.SecretKeySelector }
				TLSConfig          struct {
					ServerName string
					CA         struct{ Secret corev1.SecretKeySelector }
				}
			}
		}
	}
	must(t, yaml.Unmarshal([]byte(kubectl(t, "-n", p.Namespace, "get", "servicemonitors.monitoring.coreos.com", "plumbline", "-o", "yaml")), &monitor))
	endpoint := monitor.Spec.Endpoints[0]
	targetPort := kubectl(t, "-n", p.Namespace, "get", "services", "-l", labels.FormatLabels(monitor.Spec.Selector.MatchLabels),
		"-o", fmt.Sprintf("jsonpath={.items[*].spec.ports[?(@.name==%q)].targetPort}", endpoint.Port))

	credentials := secret(t, p.Namespace, endpoint.Authorization.Credentials.Name)
	if credentials.Type != corev1.SecretTypeServiceAccountToken || endpoint.Authorization.Credentials.Key != corev1.ServiceAccountTokenKey {
		t.Fatalf("the token controller would not fill in %+v", endpoint.Authorization.Credentials)
	}
	token := existingAccount(t, p.Namespace, credentials.Annotations[corev1.ServiceAccountNameKey]).Config.BearerToken
	_, err := fetch(t.Context(), "https://"+p.address+"/debug/queries", token)
	wantRefusal(t, err, "403")

	ca := endpoint.TLSConfig.CA.Secret
	return fmt.Sprintf(`
global: {scrape_interval: 2s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: plumbline
    scheme: %s
    metrics_path: %s
    authorization: {credentials: %s}
    tls_config: {server_name: %s, ca_file: %q}
    static_configs: [{targets: [%q]}]
`, write(t, read(t, monitoring+"/alerts.yaml")), endpoint.Scheme, endpoint.Path, token, endpoint.TLSConfig.ServerName,
		write(t, string(secret(t, p.Namespace, ca.Name).Data[ca.Key])), p.addressOf(t, intstr.FromString(targetPort)))
}

// startPrometheus runs one that scrapes, which the test bed's does not.
func startPrometheus(t *testing.T, config string) promv1.API {
	t.Helper()
	address := fmt.Sprintf("127.0.0.1:%d", freePort(t))
	args := []string{"--config.file=" + write(t, config), "--storage.tsdb.path=" + t.TempDir(), "--web.listen-address=" + address}
	_, err := testbed.ForTest(t).Run(t.Context(), testbed.Command{
		Program: "prometheus", Args: args,
		Ready: func(ctx context.Context) error { return probe(ctx, "http://"+address+"/-/ready") },
	})
	must(t, err)
	client, err := api.NewClient(api.Config{Address: "http://" + address})
	must(t, err)
	return promv1.NewAPI(client)
}

//go:build e2e

package hpa_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/testbed"
)

// publish creates or replaces a team's ConfigMap. metrics holds the items of its list.
func publish(t *testing.T, namespace, name, metrics string) {
	t.Helper()
	must(t, cluster.Apply(t.Context(), "/api/v1/namespaces/"+namespace+"/configmaps/"+name, fmt.Sprintf(
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {plumbline/metrics: "true"}}, data: {metrics.yaml: %q}}`,
		name, "metrics:\n"+metrics)))
}

// teamBackend is a Prometheus backend that confines these teams to their own series.
func teamBackend(name, url string, teams ...string) string {
	return fmt.Sprintf(`
- name: %s
  prometheus: {url: %q, timeout: 5m}
  defaults: {cacheFor: 1s}
  tenants: {namespaces: [%s], enforceLabel: namespace}`, name, url, strings.Join(teams, ", "))
}

func TestATeamScalesOnItsOwnConfigMap(t *testing.T) {
	t.Parallel()
	ctx, team, other := t.Context(), namespace(t, "team"), namespace(t, "other")
	feeder.Set(series("renders", team), 30)
	configure(t, fragment{
		backends: teamBackend("for-renders", prometheus.URL, team),
		metrics:  `- {name: shadowed, prometheus: {query: vector(1)}}`,
	})
	const metrics = `
- {name: renders, backend: for-renders, prometheus: {query: sum(renders)}}
- {name: shadowed, backend: for-renders, prometheus: {query: vector(2)}}`
	publish(t, team, "scaling", metrics)
	w := deploy(t, testbed.WorkloadSpec{Namespace: team, Name: "renderer"}, testbed.ExternalMetric("renders", "", testbed.AverageValue("10")))
	must(t, w.WaitForReplicas(ctx, 3))

	t.Log("its metrics exist in its namespace only, where they shadow the cluster's")
	awaitAnswer(t, team, "shadowed", "", value(2))
	awaitAnswer(t, other, "shadowed", "", value(1))
	awaitAnswer(t, other, "renders", "", refusal(backends.NotConfigured))

	t.Log("a team that the backend does not list cannot use it")
	publish(t, other, "scaling", metrics)
	awaitAnswer(t, other, "renders", "", refusal(backends.InvalidConfig, "tenants"))

	t.Log("deleting the ConfigMap removes its metrics")
	must(t, cluster.Client.CoreV1().ConfigMaps(team).Delete(ctx, "scaling", metav1.DeleteOptions{}))
	holdsWith(t, w, 3, backends.NotConfigured)
	awaitAnswer(t, team, "shadowed", "", value(1))
}

func TestAFaultyTeamMetricIsReportedOncePerChange(t *testing.T) {
	t.Parallel()
	ctx, team := t.Context(), namespace(t, "faulty")
	configure(t, fragment{backends: teamBackend("for-faults", prometheus.URL, team)})
	define := func(configMap, metric, query string) {
		publish(t, team, configMap, fmt.Sprintf(`- {name: %s, backend: for-faults, prometheus: {query: %q}}`, metric, query))
	}
	// warnings waits for a warning with the text, and counts all on the ConfigMap.
	warnings := func(text string) (count int32) {
		t.Helper()
		eventually(t, func() error {
			events, err := cluster.Events(ctx, team, "ConfigMap", "scaling")
			must(t, err)
			count = 0
			events = slices.DeleteFunc(events, func(e corev1.Event) bool { return e.Type != corev1.EventTypeWarning })
			for _, event := range events {
				count += max(event.Count, 1)
			}
			if !slices.ContainsFunc(events, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }) {
				return fmt.Errorf("no warning says %q among %v", text, events)
			}
			return nil
		})
		return count
	}

	define("scaling", "faulty", "rate()")
	awaitAnswer(t, team, "faulty", "", refusal(backends.InvalidConfig, `"rate"`))
	warnings(`"rate"`)

	// Each of these rebuilds the catalog, and leaves the fault as it was.
	define("unrelated", "sound", "vector(1)")
	awaitAnswer(t, team, "sound", "", value(1))
	configure(t, fragment{backends: teamBackend("for-faults", prometheus.URL, team)})

	// Events are sent in order, so a repeat of the first would arrive before this one.
	define("scaling", "faulty", "delta()")
	if count := warnings(`"delta"`); count != 2 {
		t.Errorf("%d warnings for two faulty versions, want 2", count)
	}
}

// A second adapter would report other tests' ConfigMaps again, so this runs alone.
func TestNotReadyUntilTeamConfigMapsAreLoaded(t *testing.T) {
	ctx, team := t.Context(), namespace(t, "early")
	publish(t, team, "scaling", `- {name: shadowed, prometheus: {query: vector(2)}}`)

	// The flag without its permission holds the first sync back.
	starting, err := cluster.PrepareAdapter(ctx, testbed.AdapterOptions{
		Flags: []string{"--watch-configmaps"},
		Config: "apiVersion: plumbline/v1\nbackends:" + teamBackend("prom", prometheus.URL, team) +
			"\nmetrics: [{name: shadowed, prometheus: {query: vector(1)}}]",
	})
	must(t, err)
	must(t, starting.Launch())
	t.Cleanup(starting.Kill)
	anonymous, err := rest.HTTPClientFor(starting.Direct(nil))
	must(t, err)
	eventually(t, func() error {
		response, err := anonymous.Get(starting.URL + "/livez")
		if err != nil {
			return fmt.Errorf("%w; its log:\n%s", err, starting.Log())
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK || !strings.Contains(starting.Log(), "forbidden") {
			return fmt.Errorf("/livez is %s, want the adapter alive and logging the missing permission:\n%s", response.Status, starting.Log())
		}
		return nil
	})

	metric := testbed.ExternalV1beta1.Path() + "/namespaces/" + team + "/shadowed"
	if code, body := get(t, starting.Direct(nil), "/readyz"); code == http.StatusOK {
		t.Errorf("ready before the first sync: %s", body)
	}
	if code, body := get(t, starting.Direct(cluster.HPA), metric); code == http.StatusOK {
		t.Errorf("answered from half a catalog: %s", body)
	}

	must(t, cluster.Grant(ctx, starting.Identity, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list", "watch"}}))
	eventually(t, func() error {
		if code, body := get(t, starting.Direct(nil), "/readyz"); code != http.StatusOK {
			return fmt.Errorf("not ready: %s", body)
		}
		return nil
	})
	if _, body := get(t, starting.Direct(cluster.HPA), metric); !strings.Contains(body, `"value":"2"`) {
		t.Errorf("the first answer once ready is not the team's 2: %s", body)
	}
}

//go:build e2e

package hpa_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/plumbline/plumbline/test/testbed"
)

// get returns the status code and body with which a server answers a client.
func get(t *testing.T, config *rest.Config, uri string) (int, string) {
	t.Helper()
	client, err := rest.HTTPClientFor(config)
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host+uri, nil)
	must(t, err)
	response, err := client.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}

func TestWhoMayReadWhat(t *testing.T) {
	t.Parallel()
	ctx, ns := t.Context(), namespace(t, "access")
	configure(t, fragment{metrics: `- {name: guarded, prometheus: {query: vector(4242)}}`})
	awaitAnswer(t, ns, "guarded", "", value(4242))

	nobody, err := cluster.ServiceAccount(ctx, ns, "nobody")
	must(t, err)
	operator, err := cluster.ServiceAccount(ctx, ns, "operator")
	must(t, err)
	must(t, cluster.Grant(ctx, operator, rbacv1.PolicyRule{NonResourceURLs: []string{"/debug/queries"}, Verbs: []string{"get"}}))
	eventually(t, func() error {
		if code, body := get(t, adapter.Direct(operator), "/debug/queries"); code != http.StatusOK {
			return fmt.Errorf("with permission, /debug/queries answers %d: %s", code, body)
		}
		return nil
	})

	anonymous, wrongToken, headersOnly := adapter.Direct(nil), adapter.Direct(nil), adapter.Direct(nil)
	wrongToken.BearerToken = "not-a-token"
	headersOnly.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport.NewAuthProxyRoundTripper(cluster.HPA.User, "", nil, nil, next)
	})
	admin := adapter.Direct(cluster.Identity)
	external := testbed.ExternalV1beta1.Path() + "/namespaces/" + ns + "/guarded"
	custom := testbed.CustomV1beta2.Path() + "/namespaces/" + ns + "/metrics/guarded"

	for _, test := range []struct {
		name   string
		caller *rest.Config
		uri    string
		code   int
		text   string
	}{
		{"the HPA reads through kube-apiserver", cluster.HPA.Config, external, http.StatusOK, `"4242"`},
		{"the HPA reads the Namespace form", cluster.HPA.Config, custom, http.StatusOK, `"4242"`},
		{"the HPA's token works on the adapter's port", adapter.Direct(cluster.HPA), external, http.StatusOK, `"4242"`},
		{"the aggregator may speak for the HPA", cluster.Aggregator(adapter.URL, cluster.HPA), external, http.StatusOK, `"4242"`},

		{"no credentials", anonymous, external, http.StatusForbidden, "system:anonymous"},
		{"a token that is not valid", wrongToken, external, http.StatusUnauthorized, ""},
		{"the aggregator's headers without its certificate", headersOnly, external, http.StatusForbidden, "system:anonymous"},
		{"no permission, through kube-apiserver", nobody.Config, external, http.StatusForbidden, nobody.User},
		{"no permission, on the adapter's port", adapter.Direct(nobody), external, http.StatusForbidden, nobody.User},
		{"no permission, for the custom API", adapter.Direct(nobody), custom, http.StatusForbidden, nobody.User},
		{"no permission, with the aggregator speaking for it", cluster.Aggregator(adapter.URL, nobody), external, http.StatusForbidden, nobody.User},

		{"the debug endpoint with permission", adapter.Direct(operator), "/debug/queries?metric=guarded", http.StatusOK, "vector(4242)"},
		{"the debug endpoint without credentials", anonymous, "/debug/queries", http.StatusForbidden, ""},
		{"the debug endpoint is not for the HPA", adapter.Direct(cluster.HPA), "/debug/queries", http.StatusForbidden, ""},
		{"own metrics without credentials", anonymous, "/metrics", http.StatusForbidden, ""},
		{"probes need no credentials", anonymous, "/readyz", http.StatusOK, "ok"},
		{"profiling is off, even for the administrator", admin, "/debug/pprof/heap", http.StatusNotFound, ""},

		{"OpenAPI v2", admin, "/openapi/v2", http.StatusOK, "ExternalMetricValueList"},
		{"OpenAPI v3, external", admin, "/openapi/v3" + testbed.ExternalV1beta1.Path(), http.StatusOK, "ExternalMetricValueList"},
		{"OpenAPI v3, custom", admin, "/openapi/v3" + testbed.CustomV1beta2.Path(), http.StatusOK, "MetricValueList"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if code, body := get(t, test.caller, test.uri); code != test.code || !strings.Contains(body, test.text) {
				t.Errorf("GET %s = %d %.500s\nwant %d with %q", test.uri, code, body, test.code, test.text)
			}
		})
	}
}

package kubemetricsadapter

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
)

const (
	typed  = `external: {metric: {name: depth, selector: {matchLabels: {type: prometheus}}}}`
	legacy = `external: {metric: {name: prometheus-query, selector: {matchLabels: {query-name: jobs}}}}`
	onPod  = `object: {metric: {name: depth}, describedObject: {apiVersion: v1, kind: Pod, name: dummy}}`
)

// manifest writes an HPA with one metric. Each annotation is KEY=VALUE, without the prefix.
func manifest(metric string, annotations ...string) string {
	for i, annotation := range annotations {
		key, value, _ := strings.Cut(annotation, "=")
		annotations[i] = fmt.Sprintf("%q: %q", Prefix+key, value)
	}
	return fmt.Sprintf("metadata: {namespace: shop, name: web, annotations: {%s}}\nspec: {scaleTargetRef: {kind: Deployment, name: web}, metrics: [{%s}]}",
		strings.Join(annotations, ", "), metric)
}

func TestRead(t *testing.T) {
	tests := []struct{ name, hpa, want string }{
		{"the label type chooses the collector", manifest(typed, "external.depth.prometheus/query=q"), `depth="q"`},
		{"whatever the annotation calls it", manifest(typed, "external.depth.other/query=q"), `depth="q"`},
		{"the legacy form names its annotation", manifest(legacy, "external.prometheus-query.prometheus/jobs=q"), `prometheus-query="q"`},
		{"query wins over query-name", manifest(legacy, "external.prometheus-query.prometheus/jobs=old", "external.prometheus-query.prometheus/query=q"),
			`prometheus-query="q" unused:external.prometheus-query.prometheus/jobs`},
		{"a name may have dots", manifest(strings.Replace(typed, "depth", "a.b", 1), "external.a.b.prometheus/query=q"), `a.b="q"`},
		{"a label is a setting too", manifest(strings.Replace(typed, "type:", "prometheus-server-alias: east, type:", 1), "external.depth.prometheus/query=q"), `depth="q" @east`},
		{"interval", manifest(typed, "external.depth.prometheus/query=q", "external.depth.prometheus/interval=30s"), `depth="q" 30s`},
		{"an Object metric", manifest(onPod, "object.depth.prometheus/query=q"), `pods depth="q"`},
		{"per-replica counts by its presence", manifest(onPod, "object.depth.prometheus/query=q", "object.depth.prometheus/per-replica=false"), `pods depth="q" per-replica`},
		{"and never on an External metric", manifest(typed, "external.depth.prometheus/query=q", "external.depth.prometheus/per-replica=true"),
			`depth="q" unused:external.depth.prometheus/per-replica`},
		{"a custom resource goes by its kind", manifest(strings.Replace(onPod, "v1, kind: Pod", "gateway.networking.k8s.io/v1, kind: Gateway", 1), "object.depth.prometheus/query=q"),
			`gateway.gateway.networking.k8s.io depth="q"`},
		{"a metric without annotations is another source's", manifest(typed), ``},
		{"an annotation for no metric", manifest(typed, "external.depht.prometheus/query=q"), `unused:external.depht.prometheus/query`},
		{"a missing query", manifest(legacy, "external.prometheus-query.prometheus/interval=1m"),
			`there is no query; add the annotation metric-config.external.prometheus-query.prometheus/jobs`},
		{"a bad interval", manifest(typed, "external.depth.prometheus/query=q", "external.depth.prometheus/interval=often"), `interval: "often" is not a duration; write 30s or 5m`},
		{"another collector", manifest(strings.Replace(typed, "prometheus", "influxdb", 1), "external.depth.influxdb/query=q"), unsupported("influxdb")},
		{"another collector for an object", manifest(onPod, "object.depth.zmon/key=q"), unsupported("zmon")},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var object autoscalingv2.HorizontalPodAutoscaler
			if err := yaml.UnmarshalStrict([]byte(test.hpa), &object); err != nil {
				t.Fatal(err)
			}
			if got := summary(Read(&object)); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func summary(hpa HPA) string {
	var words []string
	for _, q := range hpa.Queries {
		if q.Problem != "" {
			return q.Problem
		}
		words = append(words, q.Resource, fmt.Sprintf("%s=%q", q.Metric, q.PromQL))
		if q.Alias != "" {
			words = append(words, "@"+q.Alias)
		}
		if q.Interval != 0 {
			words = append(words, q.Interval.String())
		}
		if q.PerReplica {
			words = append(words, "per-replica")
		}
	}
	for _, key := range hpa.Unused {
		words = append(words, "unused:"+strings.TrimPrefix(key, Prefix))
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func backend(name string, tenants ...string) *config.Backend {
	b := &config.Backend{Name: name, Kind: collector, Settings: &prometheus.Settings{URL: "http://" + name + ":9090"}}
	if tenants != nil {
		b.Tenants = &config.Tenants{Namespaces: tenants}
	}
	return b
}

func TestAnAnnotationOnlyChoosesAmongTheAdministratorsServers(t *testing.T) {
	flags := Servers{URL: "http://prometheus-server:9090", Additional: map[string]string{"east": "http://east:9090"}}
	all := []*config.Backend{backend("private"), backend("teams", "shop"), backend("others", "billing"), backend(DefaultServer), backend("east")}
	const refused = ""
	tests := []struct {
		name    string
		servers Servers
		list    []*config.Backend
		query   Query
		want    string
	}{
		{"the flag's server is the default", flags, all, Query{}, DefaultServer},
		{"without the flag, the file's first", Servers{}, all[:2], Query{}, "private"},
		{"or, if that is closed, the first that admits the namespace", Servers{}, []*config.Backend{all[2], all[0], all[1]}, Query{}, "teams"},
		{"and never an unconfined one after it", Servers{}, []*config.Backend{all[2], all[0]}, Query{}, refused},
		{"an additional server is no default", Servers{Additional: flags.Additional}, all[4:], Query{}, refused},
		{"an alias of the flags", flags, all, Query{Alias: "east"}, "east"},
		{"a backend that admits the namespace", flags, all, Query{Alias: "teams"}, "teams"},
		{"not one that admits others", flags, all, Query{Alias: "others"}, refused},
		{"not the administrator's own", flags, all, Query{Alias: "private"}, refused},
		{"nor by its URL", flags, all, Query{Server: "http://private:9090"}, refused},
		{"a configured URL", flags, all, Query{Server: "http://east:9090/"}, "east"},
		{"which wins over an alias", flags, all, Query{Server: "http://east:9090", Alias: "teams"}, "east"},
		{"not another host", flags, all, Query{Server: "http://elsewhere:9090"}, refused},
		{"not a host that hides behind a user", flags, all, Query{Server: "http://east:9090@elsewhere"}, refused},
		{"not another path", flags, all, Query{Server: "http://east:9090/admin"}, refused},
		{"not other parameters", flags, all, Query{Server: "http://east:9090?namespace=billing"}, refused},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := refused
			b, err := test.servers.choose(test.list, "shop", test.query)
			if err == nil {
				got = b.Name
			}
			if got != test.want {
				t.Errorf("got %q (%v), want %q", got, err, test.want)
			}
		})
	}
}

// Whatever an HPA holds, each of its requests gets a query for the one server, or an explained error.
func FuzzAnnotations(f *testing.F) {
	const target = ", target: {type: AverageValue, averageValue: 10}}"
	f.Add(manifest(strings.TrimSuffix(typed, "}")+target, "external.depth.prometheus/query=sum(q)", "external.depth.prometheus/prometheus-server=http://prom:9090"))
	f.Add(manifest(legacy, "external.prometheus-query.prometheus/jobs=scalar(q)", "external.prometheus-query.prometheus/interval=1m"))
	f.Add(manifest(onPod, "object.depth.prometheus/query=q # all", "object.depth.prometheus/per-replica="))
	f.Add(manifest(`external: {metric: {name: depth, selector: {matchExpressions: [{key: app, operator: In, values: [b, a]}]}}`+target, `external.depth.prometheus/query=q{value="1"}`))
	// A quantity such as 1e999999999 takes minutes to parse, which is the API server's to refuse.
	hugeQuantity := regexp.MustCompile(`[eE][-+]?\d{4}`)
	f.Fuzz(func(t *testing.T, text string) {
		var object autoscalingv2.HorizontalPodAutoscaler
		if hugeQuantity.MatchString(text) || yaml.Unmarshal([]byte(text), &object) != nil {
			t.Skip("no HPA")
		}
		for _, d := range (Options{}).declare([]HPA{Read(&object)}, []*config.Backend{backend("prom")}) {
			if len(d.Import.Problems) > 0 {
				continue
			}
			if d.Spec.Backend != "prom" || d.Import.Variation != nil {
				t.Fatalf("the metric has left the one backend: %+v", d)
			}
			template, problems := d.Import.Compile(backends.Options{})
			if len(problems) > 0 {
				continue
			}
			if _, err := template.Resolve(backends.Request{Namespace: "shop", Replicas: 3}); err != nil && backends.AsError(err).Reason == backends.BackendUnavailable {
				t.Errorf("an error without a reason: %v", err)
			}
		}
	})
}

//go:build e2e

package install_test

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	client "github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/prometheus/promql/parser"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/plumbline/plumbline/adapter/telemetry"
)

const monitoring = chart + "/monitoring"

type ruleFile struct {
	Groups []struct {
		Name  string
		Rules []rule
	}
}

type rule struct {
	Alert, Expr, For    string
	Labels, Annotations map[string]string
}

func alerts(t *testing.T) (rules []rule) {
	t.Helper()
	var file ruleFile
	must(t, yaml.UnmarshalStrict([]byte(read(t, monitoring+"/alerts.yaml")), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

// query is PromQL of an alert or the dashboard, with the labels that are shown from its result.
type query struct {
	name, expr string
	shown      []string
}

func submatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// dashboardQueries fills in Grafana's variables as for "All".
func dashboardQueries(t *testing.T) (queries []query) {
	t.Helper()
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Name, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	must(t, json.Unmarshal([]byte(read(t, monitoring+"/dashboard.json")), &dashboard))
	fill := []string{"$__rate_interval", "1m"}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			fill = append(fill, "$"+variable.Name, ".*")
			parts := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query)
			if parts == nil {
				t.Fatalf("the variable %s is not label_values(SELECTOR, LABEL)", variable.Name)
			}
			queries = append(queries, query{"variable " + variable.Name, parts[1], parts[2:]})
		}
	}
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("the panel %s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, query{panel.Title, target.Expr, submatches(`{{(\w+)}}`, target.LegendFormat)})
		}
	}
	for i := range queries {
		queries[i].expr = strings.NewReplacer(fill...).Replace(queries[i].expr)
	}
	return queries
}

// catalogue has the labels of each metric that is registered with it.
type catalogue struct {
	client.Registerer
	labels map[string][]string
}

func (c catalogue) MustRegister(collectors ...client.Collector) {
	descs := make(chan *client.Desc)
	go func() {
		defer close(descs)
		for _, collector := range collectors {
			collector.Describe(descs)
		}
	}()
	for desc := range descs {
		name := submatches(`fqName: "(\w+)"`, desc.String())[0]
		c.labels[name] = submatches(`(\w+)`, submatches(`variableLabels: {(.*?)}`, desc.String())[0])
	}
}

func ownMetrics() map[string][]string {
	c := catalogue{labels: map[string][]string{}}
	telemetry.New().Register(c, nil, "")
	return c.labels
}

// labelsOf returns the labels that an expression's result may have. It reports each metric and label
// that the expression uses and that is not there.
func labelsOf(t *testing.T, node parser.Node, exposed map[string][]string) (result []string) {
	t.Helper()
	for _, child := range parser.Children(node) {
		result = append(result, labelsOf(t, child, exposed)...)
	}
	switch node := node.(type) {
	case *parser.VectorSelector:
		own, known := exposed[strings.TrimSuffix(node.Name, "_bucket")]
		if !known {
			t.Errorf("nothing exposes %s", node.Name)
		}
		result = append([]string{"__name__", "job", "instance"}, own...)
		if strings.HasSuffix(node.Name, "_bucket") {
			result = append(result, "le")
		}
		for _, matcher := range node.LabelMatchers {
			wantLabels(t, node, result, matcher.Name)
		}
	case *parser.AggregateExpr:
		wantLabels(t, node, result, node.Grouping...)
		if node.Op != parser.TOPK {
			return node.Grouping
		}
	case *parser.BinaryExpr:
		if node.VectorMatching != nil {
			wantLabels(t, node, labelsOf(t, node.LHS, exposed), node.VectorMatching.MatchingLabels...)
			wantLabels(t, node, labelsOf(t, node.RHS, exposed), node.VectorMatching.MatchingLabels...)
		}
	}
	return result
}

func wantLabels(t *testing.T, node parser.Node, have []string, want ...string) {
	t.Helper()
	for _, label := range want {
		if !slices.Contains(have, label) {
			t.Errorf("there is no label %s in %s", label, node)
		}
	}
}

func TestAlertsAndDashboardUseWhatIsExposed(t *testing.T) {
	exposed := ownMetrics()
	maps.Copy(exposed, map[string][]string{
		"ALERTS":                            {"alertname", "alertstate", "metric", "scope", "resource"},
		"aggregator_unavailable_apiservice": {"name"},
		"process_resident_memory_bytes":     nil,
		"process_cpu_seconds_total":         nil,
	})
	queries := dashboardQueries(t)
	for _, alert := range alerts(t) {
		text := alert.Annotations["summary"] + alert.Annotations["description"]
		queries = append(queries, query{alert.Alert, alert.Expr, submatches(`\$labels\.(\w+)`, text)})
	}
	for _, q := range queries {
		t.Run(q.name, func(t *testing.T) {
			expr, err := parser.NewParser(parser.Options{}).ParseExpr(q.expr)
			must(t, err)
			wantLabels(t, expr, labelsOf(t, expr, exposed), q.shown...)
		})
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	shell{dir: monitoring}.run(t, "promtool", "check", "rules", "alerts.yaml")
	shell{dir: monitoring}.run(t, "promtool", "test", "rules", "alerts_test.yaml")
	cases := read(t, monitoring+"/alerts_test.yaml")
	for _, alert := range alerts(t) {
		if !strings.Contains(cases, "- alertname: "+alert.Alert+"\n") {
			t.Errorf("no case fires %s", alert.Alert)
		}
	}
}

func TestTheChartShipsTheAlertsAndTheDashboard(t *testing.T) {
	manifests := render(t, "{prometheusRule: {enabled: true, disabled: [PlumblineAbsent]}, dashboard: {enabled: true}}")
	want := slices.DeleteFunc(alerts(t), func(r rule) bool { return r.Alert == "PlumblineAbsent" })
	got := object[struct{ Spec ruleFile }](t, manifests, "PrometheusRule", "plumbline").Spec.Groups[0].Rules
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-file +chart):\n%s", diff)
	}
	dashboard := object[corev1.ConfigMap](t, manifests, "ConfigMap", "plumbline-dashboard").Data["plumbline.json"]
	if diff := cmp.Diff(read(t, monitoring+"/dashboard.json"), dashboard); diff != "" {
		t.Errorf("(-file +chart):\n%s", diff)
	}
}

func TestTheManualListsEveryMetricAndAlert(t *testing.T) {
	want := slices.Collect(maps.Keys(ownMetrics()))
	for _, alert := range alerts(t) {
		want = append(want, alert.Alert)
	}
	got := submatches("(?m)^\\| `(plumbline_\\w+|Plumbline\\w+)`", read(t, checkout+"/docs/monitoring.md"))
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("docs/monitoring.md (-exist +listed):\n%s", diff)
	}
}

package main

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	logsapi "k8s.io/component-base/logs/api/v1"
)

func TestCommandLine(t *testing.T) {
	const head = "apiVersion: plumbline/v1\nbackends: [{name: prom, prometheus: {url: 'http://127.0.0.1:1'}}]\nmetrics:\n"
	const team = `{kind: ConfigMap, metadata: {labels: {plumbline/metrics: "true"}}, data: {m.yaml: "metrics: [%s]"}}`
	logsapi.ReapplyHandling = logsapi.ReapplyHandlingIgnoreUnchanged
	t.Chdir(t.TempDir())
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for name, text := range map[string]string{
		"good.yaml":     head + "  - {name: level, prometheus: {query: level}}\n",
		"doubtful.yaml": head + "  - {name: hits, prometheus: {query: sum(hits_total) or vector(0)}, onEmpty: zero, zeroIf: always}\n",
		"typo.yaml":     head + "  - {name: level, prometheus: {query: level}, maxage: 1m}\n",
		"team.yaml": fmt.Sprintf(team, "{name: a, namespaces: [shop], prometheus: {query: level}}, {name: b, backend: mimir, prometheus: {query: level}}, "+
			"{name: c, cloudwatch: {namespace: App, metricName: Depth, dimensions: {}, stat: Maximum}}"),
		"team-typo.yaml": fmt.Sprintf(team, "{name: a, prometheus: {qeury: level}}, {name: b, cloudwatch: {namespace: App, metricName: Depth, dimensions: {}, stat: Maximum, region: us-east-1}}"),
		"pods.yaml":      head + "  - {name: busy, object: {resource: pods}, prometheus: {query: 'sum by (pod) (busy)'}}\n",
		"cut.yaml":       head + "  - {name: level,",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, row := range []struct {
		args     string
		fails    bool
		mentions []string
	}{
		{"version", false, []string{"plumbline ", " go1."}},
		{"--help", false, []string{"check", "serve"}},
		{"serve --help", false, []string{"--secure-port", "--authorization-kubeconfig"}},
		{"chek", true, []string{"did you mean check?"}},
		{"--confg good.yaml", true, []string{"unknown flag: --confg"}},

		{"check --config good.yaml", false, []string{"OK: 1 metric\n"}},
		{"check --config good.yaml -o json", false, []string{`"ok": true`, `"metric": "level"`}},
		{"check --config doubtful.yaml", false, []string{"vector(0)", "counter", "always", "3 warnings"}},
		{"check --config typo.yaml", true, []string{`typo.yaml:4: unknown key "maxage"; did you mean "maxAge"?`}},
		{"check --config cut.yaml -o json", true, []string{`"ok": false`, "cut.yaml:"}},
		{"check --config absent.yaml", true, []string{"absent.yaml"}},
		{"check --config good.yaml --selector a=b", true, []string{"add --live and --metric"}},
		{"check --config team.yaml -n shop", false, []string{"OK: 3 metrics", "enforceLabel"}},
		{"check --config team.yaml", true, []string{"for namespace default alone"}},
		{"check --config team.yaml -n shop --live", true, []string{"give --prometheus-url"}},
		{"check --config team-typo.yaml", true, []string{`did you mean "query"?`, "a team cannot set region"}},
		{"check --config pods.yaml", false, []string{"object.label"}},
		{"check", true, []string{"--config"}},

		{"/adapter --logtostderr=true --config good.yaml", true, []string{"give --kubeconfig or --standalone"}},
		{"--alsologtostderr --stderrthreshold INFO --log_dir=/x --skip_headers --config good.yaml", true, []string{"give --kubeconfig or --standalone"}},
		{"--logging-format=xml --config good.yaml", true, []string{"--logging-format", `"xml"`}},
		{"serve --standalone --config cut.yaml", true, []string{"cut.yaml:"}},
		{"--standalone --config good.yaml --apis=cpu", true, []string{"give any of external, custom and resource"}},
		{"--standalone --config good.yaml --bind-address=0.0.0.0", true, []string{"use a loopback address"}},
		{"--standalone --config good.yaml --debug-address=0.0.0.0:0", true, []string{"not a loopback address"}},
		{"--standalone --config good.yaml --watch-configmaps", true, []string{"needs a cluster"}},
	} {
		t.Run(row.args, func(t *testing.T) {
			var out bytes.Buffer
			root := newRootCommand()
			root.SetArgs(strings.Fields(row.args))
			root.SetOut(&out)
			root.SetErr(&out)
			err := root.ExecuteContext(t.Context())
			if err != nil {
				out.WriteString(err.Error())
			}
			if (err != nil) != row.fails {
				t.Errorf("got %v after\n%s", err, &out)
			}
			for _, text := range row.mentions {
				if !strings.Contains(out.String(), text) {
					t.Errorf("no %q in\n%s", text, &out)
				}
			}
		})
	}
}

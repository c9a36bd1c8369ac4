//go:build e2e

package install_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plumbline/plumbline/test/testbed"
)

const plainManifests = checkout + "/deploy/manifests"

func TestThePlainManifestsAreThoseOfTheChart(t *testing.T) {
	contents := func(dir string) map[string]string {
		paths, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
		must(t, err)
		files := map[string]string{}
		for _, path := range paths {
			files[filepath.Base(path)] = read(t, path)
		}
		return files
	}
	fresh := t.TempDir()
	shell{dir: checkout}.run(t, "make", "manifests", "MANIFESTS="+fresh)
	if diff := cmp.Diff(contents(plainManifests), contents(fresh)); diff != "" {
		t.Errorf("run `make manifests` (-committed +rendered):\n%s", diff)
	}
	for name, text := range contents(fresh) {
		if strings.Contains(text, "kind: Secret") {
			t.Errorf("%s has a Secret, which must not be committed", name)
		}
	}
}

// These are the steps of docs/install.md for a cluster without cert-manager.
func TestThePlainManifestsServeAnHPA(t *testing.T) {
	restrictedNamespace(t, "plumbline")
	port := fmt.Sprint(freePort(t))
	var files []string
	for _, name := range []string{"config", "plumbline", "apiservice-external", "apiservice-custom"} {
		text := read(t, filepath.Join(plainManifests, name+".yaml"))
		text = regexp.MustCompile(`\b6?443\b`).ReplaceAllString(text, port)
		if name == "config" {
			text += fmt.Sprintf(`    backends: [{name: prom, prometheus: {url: %q, timeout: 20s}}]
    metrics: [{name: mail, prometheus: {query: vector(40)}}]
`, prometheus.URL)
		}
		files = append(files, write(t, text))
	}
	kubectl(t, "create", "-f", strings.Join(files, ","))
	t.Cleanup(func() {
		kubectl(t, "delete", "-f", strings.Join(files, ","))
		wantNothingLeft(t)
	})
	script, err := filepath.Abs(plainManifests + "/certificate.sh")
	must(t, err)
	shell{}.run(t, script)
	runPod(t, "plumbline")
	// A second run must keep the certificate, which the pod has mounted.
	shell{}.run(t, script)

	awaitAPIs(t, allAPIs...)
	w := deploy(t, testbed.WorkloadSpec{Namespace: "plain", Name: "mailer",
		Metrics: metrics(testbed.ExternalMetric("mail", "", testbed.AverageValue("10")))})
	must(t, w.WaitForReplicas(t.Context(), 4))
}

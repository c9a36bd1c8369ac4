package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/config"
)

const (
	openPrometheus     = `{name: prom, prometheus: {url: "http://prom"}}`
	confinedPrometheus = `{name: teams, prometheus: {url: "http://prom"}, tenants: {namespaces: [shop], enforceLabel: namespace}}`
	openCloudWatch     = `{name: aws, cloudwatch: {}}`
	confinedCloudWatch = `{name: queues, cloudwatch: {}, tenants: {namespaces: ["*"], enforceDimensions: {QueueName: "<<namespace>>_*"}}}`
)

func writeBackends(t *testing.T, path string, backends ...string) {
	t.Helper()
	if err := os.WriteFile(path, []byte("backends: ["+strings.Join(backends, ", ")+"]"), 0o600); err != nil {
		t.Fatal(err)
	}
}

// followSources starts the sources that args ask for, in a cluster that never answers.
func followSources(t *testing.T, serving bool, args string) (*config.Store, error) {
	t.Helper()
	s, flags := sources{serving: serving}, pflag.NewFlagSet("", pflag.ContinueOnError)
	s.addFlags(flags)
	s.addClusterFlags(flags)
	if err := flags.Parse(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, syscall.ENETUNREACH }
	return s.follow(klog.NewContext(t.Context(), klog.Logger{}), &rest.Config{Host: "http://127.0.0.1", Dial: refuse})
}

func TestImportsNeedTenantsOrTheFlag(t *testing.T) {
	const annotations, objects = "--watch-hpa-annotations", "--watch-externalmetrics"
	tests := []struct {
		name, args string
		backends   []string
		refused    string
	}{
		{"objects on the SDK's environment", objects, nil, "cloudwatch"},
		{"objects on the file's first backend", objects, []string{openCloudWatch, confinedCloudWatch}, "aws"},
		{"annotations on the flag's server", annotations + " --prometheus-server=http://prom", []string{confinedPrometheus}, "prometheus-server"},
		{"annotations on the file's first backend", annotations, []string{openPrometheus, confinedPrometheus}, "prom"},
		{"annotations on the server of the rules", annotations + " --prometheus-url=http://prom", []string{confinedCloudWatch}, "prometheus"},
		{"annotations on an additional server", annotations + " --additional-prometheus-server=east=http://east", []string{confinedPrometheus}, "east"},

		{"the flag accepts it", objects + " " + annotations + " --unconfined-imports", []string{openPrometheus}, ""},
		{"the administrator's own backends are out of reach behind confined ones", objects + " " + annotations,
			[]string{confinedPrometheus, confinedCloudWatch, openPrometheus, openCloudWatch}, ""},
		{"the file confines a flag's server", annotations + " --prometheus-server=http://prom",
			[]string{strings.Replace(confinedPrometheus, "teams", "prometheus-server", 1)}, ""},
		{"objects read no Prometheus", objects, []string{openPrometheus, confinedCloudWatch}, ""},
		{"annotations read no CloudWatch", annotations, []string{openCloudWatch, confinedPrometheus}, ""},
		{"team ConfigMaps read no backend without tenants", "--watch-configmaps", []string{openPrometheus, openCloudWatch}, ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				args := test.args
				if test.backends != nil {
					path := filepath.Join(t.TempDir(), "config.yaml")
					writeBackends(t, path, test.backends...)
					args += " --config=" + path
				}
				if _, err := followSources(t, false, args); err != nil {
					t.Errorf("with the user's own rights: %v", err)
				}
				_, err := followSources(t, true, args)
				if test.refused == "" && err != nil {
					t.Error(err)
				}
				for _, mention := range []string{fmt.Sprintf("backend %q", test.refused), "with a tenants block", "--unconfined-imports"} {
					if test.refused != "" && !strings.Contains(fmt.Sprint(err), mention) {
						t.Errorf("got %v, want an error with %s", err, mention)
					}
				}
			})
		})
	}
}

func TestAReloadThatWouldOpenABackendToImportsIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "config.yaml")
		writeBackends(t, path, confinedPrometheus, confinedCloudWatch)
		store, err := followSources(t, true, "--watch-hpa-annotations --watch-externalmetrics --config="+path)
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range []struct {
			name     string
			backends []string
			refused  bool
		}{
			{"an open backend comes first", []string{openPrometheus, confinedPrometheus, confinedCloudWatch}, true},
			{"the confined one goes, which leaves the SDK's environment", []string{confinedPrometheus}, true},
			{"an open backend comes last", []string{confinedPrometheus, confinedCloudWatch, openPrometheus}, false},
		} {
			before := store.Catalog()
			writeBackends(t, path, step.backends...)
			time.Sleep(3 * time.Second)
			synctest.Wait()
			if kept, said := store.Catalog() == before, strings.Contains(fmt.Sprint(store.Status()), "--unconfined-imports"); kept != step.refused || said != step.refused {
				t.Errorf("%s: the catalog is kept: %t; the status is %v", step.name, kept, store.Status())
			}
		}
	})
}

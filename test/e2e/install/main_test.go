//go:build e2e

// Package install_test tests what users install: the Helm chart, the plain manifests, the release
// binaries, the alerts and the dashboard.
//
// The tests share one control plane and Prometheus. A cluster has one APIService for each metrics
// API, so the tests that install anything run one after another.
package install_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/testbed"
)

const (
	checkout = "../../.."
	chart    = checkout + "/deploy/helm/plumbline"
)

var (
	bed        *testbed.Bed
	cluster    *testbed.Cluster
	prometheus *testbed.TSDB
	feeder     *testbed.Feeder

	must = testbed.Must

	allAPIs = []testbed.API{testbed.ExternalV1beta1, testbed.CustomV1beta1, testbed.CustomV1beta2}
)

func TestMain(m *testing.M) {
	testbed.Main(m, func(ctx context.Context, b *testbed.Bed) (err error) {
		bed = b
		if cluster, err = bed.Cluster(ctx, "--controllers=garbagecollector"); err != nil {
			return err
		}
		if prometheus, err = bed.Prometheus(ctx); err != nil {
			return err
		}
		feeder = prometheus.Feed(time.Second)
		return nil
	})
}

// shell runs programs in a folder, as the test cluster's administrator.
type shell struct {
	dir string
	env []string
}

// try returns what the program printed. If it fails, the error has its complaints.
func (s shell) try(program string, args ...string) (string, error) {
	path, err := testbed.LookPath(program)
	if err != nil {
		return "", err
	}
	command := exec.Command(path, args...)
	command.Dir = s.dir
	command.Env = append(testbed.Environ(), "KUBECONFIG="+cluster.Kubeconfig, "KUBECACHEDIR="+filepath.Join(bed.Dir(), "kube"))
	command.Env = append(command.Env, s.env...)
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", program, err, output, &complaints)
	}
	return string(output), nil
}

func (s shell) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := s.try(program, args...)
	must(t, err)
	return output
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return shell{}.run(t, "kubectl", args...)
}

func apply(t *testing.T, manifest string) {
	t.Helper()
	kubectl(t, "apply", "-f", write(t, manifest))
}

// write returns the path of a new file. That of t.TempDir may hold a comma, at which Helm would split it.
func write(t *testing.T, text string) string {
	t.Helper()
	dir, err := os.MkdirTemp(bed.Dir(), "file-")
	must(t, err)
	path := filepath.Join(dir, "file.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func freePort(t *testing.T) int {
	t.Helper()
	port, err := bed.FreePort()
	must(t, err)
	return port
}

func eventually(t *testing.T, check func(context.Context) error) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), check))
}

func wantRefusal(t *testing.T, err error, texts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("it succeeded; want a refusal that says %q", texts)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("got %v\nwant it to say %q", err, text)
		}
	}
}

// feed keeps a series at a value until the test ends.
func feed(t *testing.T, series string, value float64) {
	t.Helper()
	feeder.Set(series, value)
	t.Cleanup(func() { feeder.End(series) })
	must(t, feeder.Flush(t.Context()))
}

// deploy creates a workload whose HPA is deleted when the test ends.
func deploy(t *testing.T, spec testbed.WorkloadSpec) *testbed.Workload {
	t.Helper()
	w, err := cluster.Deploy(t.Context(), spec)
	must(t, err)
	t.Cleanup(func() { must(t, w.DeleteHPA(context.Background())) })
	return w
}

// awaitValue asks for an external metric as the HPA does, until it has the value.
func awaitValue(t *testing.T, namespace, metric string, want float64) {
	t.Helper()
	eventually(t, func(context.Context) error {
		got, err := cluster.HPA.External(namespace, metric, "")
		if err == nil && got != want {
			return fmt.Errorf("%s is %v, want %v", metric, got, want)
		}
		return err
	})
}

//go:build e2e

package imports_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/test/testbed"
)

const (
	sleeper = `
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {namespace: keda, name: sleeper}
spec:
  scaleTargetRef: {name: sleeper}
  cooldownPeriod: 3
  triggers:
    - type: prometheus
      metadata: {serverAddress: %[1]q, query: sum(mail), threshold: "10", activationThreshold: "2"}
`
	errorsOnly = `
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {namespace: keda, name: errors}
spec:
  scaleTargetRef: {name: errors}
  minReplicaCount: 1
  fallback: {failureThreshold: 0, replicas: 4}
  triggers:
    - type: prometheus
      metadata: {serverAddress: %[1]q, query: sum(never_written), threshold: "10"}
`
)

// One workload scales to zero. The other has a fallback, and a metric that is empty while idle.
func TestConvertedScaledObjectsWhileIdleAndInAnOutage(t *testing.T) {
	ctx := t.Context()
	target, err := url.Parse(prometheus.URL)
	must(t, err)
	var down atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)

	output, log, status := plumbline(t, fmt.Sprintf(sleeper+"---"+errorsOnly, server.URL), "convert", "-")
	if status != 0 {
		t.Fatalf("convert exits with %d: %s", status, log)
	}
	documents := strings.Split(output, "---\n")
	feeder.Set("mail", 2)
	startAdapter(t, testbed.AdapterOptions{Config: strings.ReplaceAll(documents[0], "    prometheus:\n      url:", "    defaults: {cacheFor: 0s}\n    prometheus:\n      url:")})
	var workloads []*testbed.Workload
	for _, document := range documents[1:] {
		var hpa autoscalingv2.HorizontalPodAutoscaler
		must(t, yaml.UnmarshalStrict([]byte(document), &hpa))
		workloads = append(workloads, deploy(t, &hpa))
	}
	sleeping, idle := workloads[0], workloads[1]

	must(t, sleeping.WaitForReplicas(ctx, 0))
	_, err = idle.WaitForFailure(ctx, "NoData: ")
	must(t, err)
	must(t, idle.Holds(ctx, 1, 3))

	feeder.Set("mail", 30)
	must(t, sleeping.WaitForReplicas(ctx, 3))
	feeder.Set("mail", 0)
	must(t, sleeping.WaitForReplicas(ctx, 0))

	down.Store(true)
	feeder.Set("mail", 20)
	message, err := sleeping.WaitForFailure(ctx, "BackendUnavailable: ")
	must(t, err)
	t.Log(message)
	must(t, sleeping.Holds(ctx, 0, 2))
	must(t, idle.WaitForReplicas(ctx, 4))

	down.Store(false)
	must(t, sleeping.WaitForReplicas(ctx, 2))
}

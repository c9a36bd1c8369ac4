package replay

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
)

// realReplicas is the size that a workload really had, as kube-state-metrics recorded it.
type realReplicas struct {
	// history is nil if there is no Prometheus to ask, or once asking has failed.
	history backends.History
	query   backends.Query
	// sizes has one for each step so far, which is NaN if it is unknown.
	sizes []float64
}

// findRealReplicas asks the first of these backends that is a Prometheus.
func (s *simulation) findRealReplicas(candidates []*config.Backend) *realReplicas {
	var terms []string
	add := func(metric, label, name string) {
		terms = append(terms, fmt.Sprintf("max(%s{namespace=%q, %s=%q})", metric, s.hpa.Namespace, label, name))
	}
	// The controller also takes a kind in lower case.
	switch workload := s.hpa.Spec.ScaleTargetRef; strings.ToLower(workload.Kind) {
	case "deployment":
		add("kube_deployment_spec_replicas", "deployment", workload.Name)
		add("kube_deployment_status_replicas", "deployment", workload.Name)
	case "statefulset":
		add("kube_statefulset_replicas", "statefulset", workload.Name)
		add("kube_statefulset_status_replicas", "statefulset", workload.Name)
	}
	add("kube_horizontalpodautoscaler_status_current_replicas", "horizontalpodautoscaler", s.hpa.Name)

	found := &realReplicas{}
	template, problems := prometheus.Compile(prometheus.Spec{Query: strings.Join(terms, " or ")}, "", backends.Options{})
	if len(problems) > 0 {
		return found
	}
	for _, backend := range candidates {
		if _, ok := backend.Settings.(*prometheus.Settings); ok && len(backend.Problems) == 0 {
			var err error
			if found.query, err = template.Resolve(backends.Request{Namespace: s.hpa.Namespace}); err == nil {
				found.history = s.open(backend)
			}
			break
		}
	}
	return found
}

// read returns the size at the next step. The replay is worth having without it, so a failure is no error.
func (r *realReplicas) read(ctx context.Context, at time.Time) float64 {
	size := math.NaN()
	if r.history != nil {
		if series, err := r.history.Bare(ctx, r.query, at); err != nil {
			r.history = nil
		} else if len(series) == 1 && series[0].Value >= 0 && series[0].Value <= math.MaxInt32 {
			size = series[0].Value
		}
	}
	r.sizes = append(r.sizes, size)
	return size
}

package kubemetricsadapter

import (
	"sync"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config/internal/kubesource"
)

// compile ignores the HPA's selector, which has only served to choose the query.
func (q Query) compile(options backends.Options) (backends.Template, []backends.Problem) {
	compiled, problems := prometheus.Compile(prometheus.Spec{Query: q.PromQL}, "", options)
	switch {
	case len(problems) > 0:
		return nil, problems
	case q.PerReplica:
		return &perReplica{Template: compiled, query: q.PromQL, options: options}, nil
	default:
		return kubesource.WithoutSelector{Template: compiled}, nil
	}
}

// perReplica divides within the query, so that a cached reading is never served for another count.
type perReplica struct {
	// Template is the query before its division.
	backends.Template
	query   string
	options backends.Options

	mu       sync.Mutex
	replicas int32
	divided  backends.Template
}

func (t *perReplica) Resolve(request backends.Request) (backends.Query, error) {
	if request.Replicas < 1 {
		return nil, backends.Errorf(backends.NotANumber, "remove per-replica, and use an AverageValue target",
			"per-replica divides by the pods of the HPA's workload, and it has none")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if request.Replicas != t.replicas {
		divided, problems := prometheus.Compile(prometheus.Spec{Query: prometheus.Divided(t.query, float64(request.Replicas))}, "", t.options)
		if len(problems) > 0 {
			return nil, backends.Errorf(backends.InvalidConfig, "correct the HPA's annotations", "with per-replica: %s", problems[0].Message)
		}
		t.replicas, t.divided = request.Replicas, kubesource.WithoutSelector{Template: divided}
	}
	return t.divided.Resolve(request)
}

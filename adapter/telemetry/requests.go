package telemetry

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/config"
)

const (
	// maxNamespaced is how many series may name a namespace. Any more requests are counted under none.
	maxNamespaced = 500
	// readersTimeout keeps a scrape from waiting for a kube-apiserver that does not answer.
	readersTimeout = 2 * time.Second
)

// served sums up the requests for one metric that have a real value.
type served struct {
	at         time.Time
	value      float64
	age        time.Duration
	ageUnknown bool
}

// trouble is one series of a gauge that counts the requests which are in some bad state.
type trouble struct {
	gauge *prometheus.Desc
	config.Identity
	state, namespace string
}

// troubles counts requests by their series.
type troubles struct {
	counts     map[trouble]float64
	namespaced int
}

func (t *troubles) add(key trouble) {
	if key.namespace != "" && t.counts[key] == 0 {
		if t.namespaced++; t.namespaced > maxNamespaced {
			key.namespace = ""
		}
	}
	t.counts[key]++
}

// collectRequests reports the last answer to each request.
func collectRequests(to sink, engine *adapter.Engine) {
	ctx, cancel := context.WithTimeout(context.Background(), readersTimeout)
	defer cancel()
	records := engine.Records()
	// In this order, each scrape names the same namespaces.
	slices.SortFunc(records, func(a, b *adapter.Record) int {
		return cmp.Or(cmp.Compare(a.Latest.Request.Namespace, b.Latest.Request.Namespace), cmp.Compare(a.Latest.Request.Metric, b.Latest.Request.Metric))
	})
	values, bad := map[config.Identity]served{}, troubles{counts: map[trouble]float64{}}
	for _, record := range records {
		v := &record.Latest
		id := identityOf(v)
		count := func(gauge *prometheus.Desc, state string) {
			bad.add(trouble{gauge, id, state, hpaNamespace(ctx, engine, v)})
		}
		if v.Fallback != "" {
			count(fallbackDesc, string(v.Fallback))
		}
		if v.Incomplete {
			count(doubtedDesc, string(v.Doubts[0].Kind))
		}
		if v.Err != nil {
			count(failingDesc, string(v.Reason()))
			continue
		}
		value, _ := v.Value()
		latest := values[id]
		latest.age = max(latest.age, v.Age(value)-time.Since(v.AskedAt))
		latest.ageUnknown = v.AgeUnknown()
		if v.AskedAt.After(latest.at) {
			latest.at, latest.value = v.AskedAt, value.Number
		}
		values[id] = latest
	}
	for id, latest := range values {
		to.gauge(valueDesc, latest.value, id.Name, id.Scope, id.Resource)
		if !latest.ageUnknown {
			to.gauge(ageDesc, latest.age.Seconds(), id.Name, id.Scope, id.Resource)
		}
	}
	for key, count := range bad.counts {
		to.gauge(key.gauge, count, key.Name, key.Scope, key.Resource, key.state, key.namespace)
	}
}

// hpaNamespace is the namespace of a request, unless it is known that no HPA makes it.
func hpaNamespace(ctx context.Context, engine *adapter.Engine, v *adapter.Evaluation) string {
	if readers, err := engine.Readers(ctx, *v); err == nil && len(readers) == 0 {
		return ""
	}
	return v.Request.Namespace
}

// identityOf is zero for a request that found no metric.
func identityOf(v *adapter.Evaluation) config.Identity {
	if v.Definition == nil {
		return config.Identity{}
	}
	return v.Definition.Identity
}

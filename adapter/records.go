package adapter

import (
	"cmp"

	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter/internal/cache"
	"github.com/plumbline/plumbline/adapter/internal/history"
	"github.com/plumbline/plumbline/backends/expiring"
	"github.com/plumbline/plumbline/config"
)

const (
	// maxUnknown bounds the records of requests that found no definition.
	maxUnknown = 500
	// maxRequestKey keeps outsized requests, which are refused anyway, out of memory.
	maxRequestKey = 3 * maxSelector
)

// Record is what is known of one request. Its latest evaluation is in brief: the Values are combined
// into one.
type Record = history.Record[Evaluation]

// Records returns those of the requests that were polled lately, in no order.
func (e *Engine) Records() []*Record { return e.history.Records() }

// record adds an answer to the history, sets its FailingSince, and logs a change of state.
func (e *Engine) record(v *Evaluation) {
	key, share := v.Request.key(), expiring.Share{Limit: maxUnknown}
	if v.Definition != nil {
		share = cache.ShareOf(v.Definition, v.Request.Namespace)
	}
	before := e.history.Latest(key)
	point := history.Point{Time: v.AskedAt, Reason: v.Reason()}
	if v.Err != nil {
		v.FailingSince, v.Last = cmp.Or(before.FailingSince, v.AskedAt), lastSeen(*v, before)
	} else if value, served := v.Value(); served {
		point.Value, point.AtLeast = value.Number, value.AtLeast()
	}
	kept := len(key) <= maxRequestKey && e.history.Add(key, share, brief(*v, before), point, v.Err)
	if kept && (before.Reason() != v.Reason() || before.Fallback != v.Fallback) {
		logChange(*v)
	}
}

// forgetRemoved drops the records of every metric but these. Those of an edited metric stay, and so
// do those of requests that found none.
func (e *Engine) forgetRemoved(definitions []*config.Definition) {
	defined := make(map[config.Identity]bool, len(definitions))
	for _, d := range definitions {
		defined[d.Identity] = true
	}
	e.history.Retain(func(v Evaluation) bool { return v.Definition == nil || defined[v.Definition.Identity] })
}

func logChange(v Evaluation) {
	request := v.Request
	log := klog.Background().WithValues("metric", request.Metric, "namespace", request.Namespace, "selector", Text(request.Selector))
	if request.Resource != "" {
		log = log.WithValues("resource", request.Resource, "object", request.Name+Text(request.Objects))
	}
	switch {
	case v.Err == nil:
		log.Info("Metric is served again")
	case v.Fallback == Lifting:
		log.Info("Metric is failing, and its fallback is served", "cause", v.Err.Error())
	default:
		log.Info("Metric is failing", "cause", v.Err.Error())
	}
}

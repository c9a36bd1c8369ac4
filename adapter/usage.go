package adapter

import (
	"context"
	"time"

	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// AnswerUsage is Answer for a metric of metrics.k8s.io, whose caller knows the objects: containers or
// nodes. Nil asks about all that the reading names.
//
// What a lower bound would make an HPA do depends on the pods' requests, so none is served. To the
// HPA, a pod that is left out uses all that it requests when it would scale down.
func (e *Engine) AnswerUsage(ctx context.Context, request Request, objects []string) Evaluation {
	v := Evaluation{
		Request: request, AskedAt: time.Now(),
		Definition: e.store.Catalog().Lookup("", request.Resource, request.Metric),
		Described:  cluster.Resource{Kind: request.Resource}, // No HPA's metric describes it, so nothing needs discovering.
	}
	if v.Definition == nil {
		v.Err = backends.Errorf(backends.NotConfigured, "add resource to --apis", "the adapter has no query for the %s of %s", request.Metric, request.Resource)
	} else if v.Query, v.Err = e.resolve(ctx, v.Definition, request); v.Err == nil {
		judged := e.judge(ctx, &v, verdict.Case{Definition: v.Definition, Objects: objects})
		judged.Err = adviseOnUsage(judged.Err, request.Resource)
		for i, omission := range judged.Omitted {
			judged.Omitted[i].Err = adviseOnUsage(omission.Err, request.Resource)
		}
		v.accept(judged)
	}
	e.record(&v)
	if e.options.Observer != nil {
		e.options.Observer.Answered(v)
	}
	return v
}

// adviseOnUsage replaces the advice that names keys of a metric, which resourceRules do not have.
func adviseOnUsage(failure *backends.Error, resource string) *backends.Error {
	if failure == nil {
		return nil
	}
	advised := *failure
	switch reason := failure.Reason; {
	case reason == backends.NoData && resource == config.PodUsage:
		advised.Fix = "check that the container runs, and that Prometheus scrapes its kubelet's cAdvisor; a new container takes two scrapes"
	case reason == backends.NoData:
		advised.Fix = "check that Prometheus has the node's series; if the label node does not hold its name, map the right one in resourceRules"
	case reason == backends.DimensionMismatch:
		advised.Fix = "in resourceRules, aggregate by (<<.GroupBy>>), and check the labels under resources and containerLabel"
	case reason == backends.NotANumber, reason == backends.OutOfRange:
		advised.Fix = "check the series, and the query in resourceRules"
	}
	return &advised
}

// Package compare tests a switch of adapters before it is made. For each metric that an HPA uses, it puts the
// installed adapter's answer beside the one that Plumbline would give. It only reads.
package compare

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/server/usage"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/backends"
)

// retryAfter is how long a metric that differs waits to be compared again. It outlasts the default
// cacheFor of a Prometheus metric.
const retryAfter = 6 * time.Second

// hpaClient is the part of [hpaclient.Client] that a comparison uses.
type hpaClient interface {
	HPAs(ctx context.Context, namespace string) ([]autoscaler.HPA, error)
	Target(ctx context.Context, hpa *autoscaler.HPA) (hpaclient.Target, error)
	Pods(ctx context.Context, namespace string, target hpaclient.Target) ([]corev1.Pod, error)
	Question(namespace string, m autoscaler.Metric, target hpaclient.Target) (autoscaler.Question, error)
	Ask(ctx context.Context, q autoscaler.Question) (hpaclient.Answer, error)
	Resource(kind schema.GroupKind) schema.GroupResource
	API(group string) hpaclient.API
}

// answerer is the part of [adapter.Engine] that a comparison uses.
type answerer interface {
	Answer(ctx context.Context, request adapter.Request) adapter.Evaluation
}

// Options says what to compare.
type Options struct {
	// Namespace is empty for all.
	Namespace string
	// Groups are the API groups that Plumbline is to take over.
	Groups    []string
	Tolerance Tolerance
	// Usage answers for metrics.k8s.io, if that is among the Groups.
	Usage usage.Reader
}

// sharedQuestion is one question, with the HPAs that ask it.
type sharedQuestion struct {
	namespace string
	hpas      []string
	metric    autoscaler.Metric
	target    hpaclient.Target
	question  autoscaler.Question
	// err is why the question cannot be asked of any adapter.
	err error
}

// Run compares every metric of the chosen groups. It fails only if it cannot list the HPAs.
func Run(ctx context.Context, cluster hpaClient, engine answerer, options Options) (*Report, error) {
	hpas, err := cluster.HPAs(ctx, options.Namespace)
	if err != nil {
		return nil, err
	}
	questions := collect(ctx, cluster, hpas, options.Groups)
	r := &Report{Tolerance: options.Tolerance, Metrics: make([]comparison, len(questions)), namespace: options.Namespace}
	for _, group := range options.Groups {
		r.APIs = append(r.APIs, cluster.API(group))
	}
	compare := func(i int) { r.Metrics[i] = questions[i].compare(ctx, cluster, engine, options) }
	hpaclient.Each(len(questions), compare)

	// A sample that arrives between the two requests makes a difference that is not one.
	if slices.ContainsFunc(r.Metrics, comparison.mayBeTransient) {
		select {
		case <-ctx.Done():
		case <-time.After(retryAfter):
		}
		hpaclient.Each(len(questions), func(i int) {
			if r.Metrics[i].mayBeTransient() {
				compare(i)
			}
		})
	}
	return r, ctx.Err()
}

// mayBeTransient is true for an outcome that a moment's difference can cause. The first request for pods
// of a large cluster can time out, which is BackendUnavailable.
func (c comparison) mayBeTransient() bool {
	return c.Outcome == Differs || (c.Outcome == PlumblineFails && c.Plumbline.Reason == backends.BackendUnavailable)
}

// collect lists each question once, in the order of the HPAs.
func collect(ctx context.Context, cluster hpaClient, hpas []autoscaler.HPA, groups []string) []sharedQuestion {
	perHPA := make([][]sharedQuestion, len(hpas))
	hpaclient.Each(len(hpas), func(i int) {
		hpa := &hpas[i]
		target := sync.OnceValues(func() (hpaclient.Target, error) { return cluster.Target(ctx, hpa) })
		for _, metric := range autoscaler.Metrics(hpa) {
			if !slices.Contains(groups, hpaclient.GroupOf(metric.Type)) {
				continue
			}
			q := sharedQuestion{namespace: hpa.Namespace, hpas: []string{hpa.Name}, metric: metric}
			if metric.PerPod() {
				if q.target, q.err = target(); q.err != nil {
					q.err = fmt.Errorf("reading the HPA's target: %w", q.err)
				}
			}
			if q.err == nil {
				q.question, q.err = cluster.Question(hpa.Namespace, metric, q.target)
			}
			perHPA[i] = append(perHPA[i], q)
		}
	})

	var questions []sharedQuestion
	index := map[autoscaler.Question]int{}
	for _, q := range slices.Concat(perHPA...) {
		i, seen := index[q.question]
		switch {
		case q.err != nil || !seen:
			index[q.question] = len(questions)
			questions = append(questions, q)
		case !slices.Contains(questions[i].hpas, q.hpas[0]):
			questions[i].hpas = append(questions[i].hpas, q.hpas[0])
		}
	}
	return questions
}

func (q sharedQuestion) compare(ctx context.Context, cluster hpaClient, engine answerer, options Options) comparison {
	c := comparison{Namespace: q.namespace, HPAs: q.hpas, Metric: q.metric.String(), Type: q.metric.Type}
	switch {
	case q.err != nil:
		c.Outcome, c.Note = NotCompared, q.err.Error()
		return c
	case q.metric.PerPod() && q.target.Replicas == 0:
		c.Outcome, c.Note = Idle, "the workload is at zero replicas, so there are no pods to compare"
		return c
	}
	var installed, plumbline result
	var pods []corev1.Pod
	var wg sync.WaitGroup
	wg.Go(func() { installed.Answer, installed.err = cluster.Ask(ctx, q.question) })
	if hpaclient.GroupOf(q.metric.Type) == hpaclient.ResourceGroup {
		plumbline.Answer, plumbline.err = usageAnswer(ctx, options.Usage, q.question)
	} else {
		plumbline.Answer, plumbline.err = answer(ctx, cluster, engine, q.question)
	}
	wg.Wait()
	if q.metric.PerPod() {
		// Without the list, pods that the controller would drop are compared as well.
		pods, _ = cluster.Pods(ctx, q.namespace, q.target)
	}
	c.judge(installed, plumbline, pods, options.Tolerance)
	return c
}

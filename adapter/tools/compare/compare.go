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
	r := &Report{Tolerance: options.Tolerance, Metrics: make([]Comparison, len(questions)), namespace: options.Namespace}
	for _, group := range options.Groups {
		r.APIs = append(r.APIs, cluster.API(group))
	}
	compare := func(i int) { r.Metrics[i] = questions[i].compare(ctx, cluster, engine, options) }
	hpaclient.Each(len(questions), compare)

	// A sample that arrives between the two requests makes a difference that is not one.
	if slices.ContainsFunc(r.Metrics, Comparison.mayBeTransient) {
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
func (c Comparison) mayBeTransient() bool {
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
			u := sharedQuestion{namespace: hpa.Namespace, hpas: []string{hpa.Name}, metric: metric}
			if metric.PerPod() {
				if u.target, u.err = target(); u.err != nil {
					u.err = fmt.Errorf("reading the HPA's target: %w", u.err)
				}
			}
			if u.err == nil {
				u.question, u.err = cluster.Question(hpa.Namespace, metric, u.target)
			}
			perHPA[i] = append(perHPA[i], u)
		}
	})

	var questions []sharedQuestion
	index := map[autoscaler.Question]int{}
	for _, u := range slices.Concat(perHPA...) {
		i, seen := index[u.question]
		switch {
		case u.err != nil || !seen:
			index[u.question] = len(questions)
			questions = append(questions, u)
		case !slices.Contains(questions[i].hpas, u.hpas[0]):
			questions[i].hpas = append(questions[i].hpas, u.hpas[0])
		}
	}
	return questions
}

func (u sharedQuestion) compare(ctx context.Context, cluster hpaClient, engine answerer, options Options) Comparison {
	c := Comparison{Namespace: u.namespace, HPAs: u.hpas, Metric: u.metric.String(), Type: u.metric.Type}
	switch {
	case u.err != nil:
		c.Outcome, c.Note = NotCompared, u.err.Error()
		return c
	case u.metric.PerPod() && u.target.Replicas == 0:
		c.Outcome, c.Note = Idle, "the workload is at zero replicas, so there are no pods to compare"
		return c
	}
	var installed, plumbline result
	var pods []corev1.Pod
	var wg sync.WaitGroup
	wg.Go(func() { installed.Answer, installed.err = cluster.Ask(ctx, u.question) })
	if hpaclient.GroupOf(u.metric.Type) == hpaclient.ResourceGroup {
		plumbline.Answer, plumbline.err = usageAnswer(ctx, options.Usage, u.question)
	} else {
		plumbline.Answer, plumbline.err = answer(ctx, cluster, engine, u.question)
	}
	wg.Wait()
	if u.metric.PerPod() {
		// Without the list, pods that the controller would drop are compared as well.
		pods, _ = cluster.Pods(ctx, u.namespace, u.target)
	}
	c.judge(installed, plumbline, pods, options.Tolerance)
	return c
}

// answer reads the engine's answer as the controller would read it from the API.
func answer(ctx context.Context, cluster hpaClient, engine answerer, q autoscaler.Question) (hpaclient.Answer, error) {
	var described schema.GroupResource
	if q.Type == autoscaler.Object {
		described = cluster.Resource(q.Kind)
	}
	request, err := adapter.RequestOf(q, described)
	if err != nil {
		return hpaclient.Answer{}, err
	}
	evaluation := engine.Answer(ctx, request)
	if evaluation.Err != nil { // also where a fallback would cover it
		return hpaclient.Answer{}, evaluation.Err
	}
	items := make([]hpaclient.Item, len(evaluation.Values))
	for i, value := range evaluation.Values {
		items[i] = hpaclient.Item{Object: value.Object, Value: adapter.Quantity(value.Number)}
	}
	return hpaclient.Read(q, items)
}

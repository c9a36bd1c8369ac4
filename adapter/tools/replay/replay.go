// Package replay shows what HPAs would have done with the history that their backends keep.
//
// It judges nothing itself. Each step is answered by the engine's own verdict and fallback, and acted
// on by the model of the HPA controller. The history is read once, and every variant of an HPA that is
// to be compared takes each step at the same time.
package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

// workers is how many HPAs are replayed at once. Range queries are heavy, so they are few.
const workers = 3

// Options say what to replay, and how the HPA controller is set.
type Options struct {
	// Span has a step for each sync period.
	Span backends.Span
	// Replicas is the size at the start. If it is nil, that is what the first value asks for.
	Replicas               *int32
	DownscaleStabilization time.Duration
	Tolerance              float64
	Targets                []Target

	// Announce is told what a metric's history will cost, before anything is read.
	Announce func(cost string)
	// Progress counts the steps of all HPAs. It may be called from several goroutines.
	Progress func(done, total int)
}

// Target is another target to try for a metric.
type Target struct {
	Metric string
	Value  resource.Quantity
}

func (t Target) appliesTo(metric autoscaler.Metric) bool {
	return metric.Name == t.Metric || (metric.Type == autoscaler.External && strings.EqualFold(metric.Name, t.Metric))
}

// Run replays the HPAs, each by itself. One whose history cannot be read has an Error in the report.
func Run(ctx context.Context, engine *adapter.Engine, hpas []*autoscaler.HPA, options Options) (*Report, error) {
	readers := readersByQuestion(hpas)
	simulations := make([]*simulation, len(hpas))
	for i, hpa := range hpas {
		simulations[i] = newSimulation(ctx, engine, hpa, readers, options)
		defer simulations[i].close()
	}
	if err := checkTargets(simulations, options.Targets); err != nil {
		return nil, err
	}
	for _, s := range simulations {
		for _, cost := range s.costs {
			options.Announce(fmt.Sprintf("%s/%s, %s", s.hpa.Namespace, s.hpa.Name, cost))
		}
	}

	r := &Report{span: options.Span, hpas: make([]*result, len(hpas))}
	var done atomic.Int64
	var group errgroup.Group
	group.SetLimit(workers)
	for i, s := range simulations {
		group.Go(func() error {
			r.hpas[i] = s.run(ctx, func(steps int) { options.Progress(int(done.Add(int64(steps))), len(hpas)*options.Span.Len()) })
			s.close()
			return ctx.Err()
		})
	}
	return r, group.Wait()
}

// readersByQuestion names the HPAs that put each question. Two of one name are versions of one HPA,
// which never run together.
func readersByQuestion(hpas []*autoscaler.HPA) map[autoscaler.Question][]string {
	readers := map[autoscaler.Question][]string{}
	for _, hpa := range hpas {
		own := map[autoscaler.Question]bool{}
		for _, metric := range autoscaler.Metrics(hpa) {
			question, err := metric.Question(hpa.Namespace)
			if err == nil && !metric.PerPod() && (own[question] || !slices.Contains(readers[question], hpa.Name)) {
				readers[question], own[question] = append(readers[question], hpa.Name), true
			}
		}
	}
	return readers
}

func checkTargets(simulations []*simulation, targets []Target) error {
	for _, target := range targets {
		var names []string
		found := false
		for _, s := range simulations {
			for _, source := range s.sources {
				names, found = append(names, source.metric.Name), found || target.appliesTo(source.metric)
			}
		}
		if found {
			continue
		}
		err := fmt.Errorf("--target: no HPA has a metric %s that can be replayed", message.Quote(target.Metric))
		slices.Sort(names)
		if near := message.Nearest(target.Metric, slices.Compact(names), 1); len(near) > 0 {
			return fmt.Errorf("%w; did you mean %q?", err, near[0])
		}
		return err
	}
	return nil
}

// Package check reports on a configuration before it is put in force: what is wrong with it as
// written, and what each of its metrics would answer.
package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/debug"
	"github.com/plumbline/plumbline/adapter/internal/caution"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// concurrency stays under the 20 queries that Prometheus runs at once by default.
const concurrency = 8

// Options narrow a check, and stand in for what an HPA would send.
type Options struct {
	// Live asks the backends.
	Live bool
	// Strict fails the check on a warning, and on a metric that is skipped.
	Strict bool
	// Metric is the one name to check, in any letter case.
	Metric    string
	Namespace string
	Selector  labels.Selector
	// Object is the name of the object that a custom metric describes.
	Object string
	// HPAs are checked for targets that do not suit the metrics that they read.
	HPAs []*autoscaler.HPA
	// Progress, if it is not nil, is told of each live metric that is done, from several goroutines.
	Progress func(done, total int)
}

// Report is the outcome. Its JSON names are public.
type Report struct {
	// OK is false if there is a problem, or a metric fails. A strict check has more reasons.
	OK       bool             `json:"ok"`
	Live     bool             `json:"live"`
	Problems []config.Problem `json:"problems"`
	Metrics  []entry          `json:"metrics"`
}

// entry is an item as in /debug/queries.
type entry struct {
	debug.Item
	// Skipped says what a live check would need in order to try the metric.
	Skipped string `json:"skipped,omitempty"`
}

// Unreadable reports on a file that could not be loaded at all.
func Unreadable(problems []config.Problem) Report {
	return Report{Problems: problems, Metrics: []entry{}}
}

// Run checks an engine's catalog.
func Run(ctx context.Context, engine *adapter.Engine, options Options) Report {
	catalog := engine.Store().Catalog()
	report := Report{Live: options.Live, Problems: []config.Problem{}}
	definitions := slices.DeleteFunc(slices.Clone(catalog.Definitions()), func(d *config.Definition) bool {
		return (options.Metric != "" && !strings.EqualFold(options.Metric, d.Name)) ||
			(options.Namespace != "" && catalog.Lookup(options.Namespace, d.Resource, d.Name) != d)
	})
	if options.Metric == "" {
		report.Problems = append(report.Problems, catalog.Problems()...)
	} else {
		for _, d := range definitions {
			report.Problems = append(report.Problems, d.Problems...)
		}
	}

	report.Metrics = make([]entry, len(definitions))
	var group errgroup.Group
	group.SetLimit(concurrency)
	var done atomic.Int64
	for i, d := range definitions {
		group.Go(func() error {
			report.Metrics[i] = options.try(ctx, engine, d)
			if options.Live && options.Progress != nil {
				options.Progress(int(done.Add(1)), len(definitions))
			}
			return nil
		})
	}
	_ = group.Wait() // Failures are in the report.
	misuses := options.misuses(ctx, engine)
	for i, d := range definitions {
		report.Metrics[i].Warnings = append(report.Metrics[i].Warnings, misuses[d]...)
	}

	if options.Metric != "" && len(definitions) == 0 {
		// The engine's error for a name that is not configured suggests similar ones.
		unknown := engine.Answer(ctx, adapter.Request{Namespace: options.Namespace, Metric: options.Metric})
		report.Metrics = append(report.Metrics, entry{Item: debug.ItemOf(unknown)})
	}
	report.OK = len(report.Problems) == 0 && !slices.ContainsFunc(report.Metrics, func(m entry) bool {
		return m.Reason != "" || (options.Strict && (m.Skipped != "" || len(m.Warnings) > 0))
	})
	return report
}

// misuses returns, for each definition, warnings of how the HPAs read it.
func (o Options) misuses(ctx context.Context, engine *adapter.Engine) map[*config.Definition][]string {
	warnings := map[*config.Definition][]string{}
	for _, hpa := range o.HPAs {
		for _, metric := range autoscaler.Metrics(hpa) {
			question, err := metric.Question(cmp.Or(hpa.Namespace, o.Namespace, "default"))
			if err != nil || metric.PerPod() {
				continue
			}
			definition, cautions := engine.Misuses(ctx, question, autoscaler.NewReader(hpa, metric, autoscaler.DefaultTolerance, autoscaler.Size{}))
			for _, c := range cautions {
				// Beside other metrics, this one need not be what wakes the workload.
				if c.Kind != caution.CannotWake || len(hpa.Spec.Metrics) == 1 {
					warnings[definition] = append(warnings[definition], c.Seen+"; "+c.Fix)
				}
			}
		}
	}
	return warnings
}

func (o Options) try(ctx context.Context, engine *adapter.Engine, d *config.Definition) entry {
	if !o.Live || len(d.Problems) > 0 {
		return entry{Item: debug.Unasked(d)}
	}
	request := adapter.Request{Namespace: cmp.Or(o.Namespace, d.Scope), Selector: o.Selector}
	if request.Namespace == "" && len(d.Namespaces) > 0 {
		request.Namespace = d.Namespaces[0]
	}
	if d.Resource != "" {
		request.Name = o.Object
	}
	// A guessed placeholder would fail a sound metric, so it is skipped, unless it was asked for by name.
	if needs := needs(d, request); o.Metric == "" && needs != "" {
		return entry{Item: debug.Unasked(d), Skipped: fmt.Sprintf("try it with --metric %s%s", d.Name, needs)}
	}
	request.Namespace = cmp.Or(request.Namespace, "default")
	if d.Resource != "" && d.ObjectLabel == "" && request.Name == "" && !slices.Contains(d.Template.Traits().Placeholders, backends.NameKey) {
		request.Name = "any"
	}
	return entry{Item: debug.ItemOf(engine.Try(ctx, d, request))}
}

// needs returns the flags that would fill the placeholders which the request leaves open.
func needs(d *config.Definition, request adapter.Request) string {
	var flags string
	var terms []string
	for _, key := range d.Template.Traits().Placeholders {
		switch {
		case key == backends.NamespaceKey && request.Namespace == "":
			flags += " --namespace NAMESPACE"
		case key == backends.NameKey && request.Name == "":
			flags += " --object NAME"
		case key != backends.NamespaceKey && key != backends.NameKey:
			terms = append(terms, key+"=VALUE")
		}
	}
	if len(terms) > 0 {
		flags += " --selector " + strings.Join(terms, ",")
	}
	return flags
}

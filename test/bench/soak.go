package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/plumbline/plumbline/test/testbed"
)

const (
	soakMinutes = 10
	soakMetrics = 600
	soakQueues  = 3000
	// soakSeries names all queues' series, since a soak's selectors choose among them.
	soakSeries = "queue_messages"
	// settledFrom is the minute by which the first abandoned selectors have been forgotten, so that
	// as many leave as arrive.
	settledFrom = 7
)

// matchesNothing says whether a metric of the soak asks for queues that do not exist.
func matchesNothing(metric int) bool { return metric%100 >= 98 }

// checkAnswer wants an error from those metrics, and a value from every other.
func checkAnswer(p poll) error {
	switch empty := matchesNothing(p.metric); {
	case empty && p.err == nil:
		return fmt.Errorf("metric %d matches nothing, but got a value in round %d", p.metric, p.round)
	case !empty && p.err != nil:
		return fmt.Errorf("metric %d is healthy, but failed in round %d: %w", p.metric, p.round, p.err)
	}
	return nil
}

// soak polls both backends with selectors that keep changing. Every other metric takes a new one
// each minute, some of which match nothing.
func (s *stage) soak(ctx context.Context) error {
	at, stopBackends, err := startBackends(ctx, s.bed, soakQueues)
	if err != nil {
		return err
	}
	defer stopBackends()
	kinds := []kind{prometheusKind, cloudWatchKind}
	backends, metrics := "", ""
	for _, kind := range kinds {
		sc := scenario{kind: kind, latency: 50 * time.Millisecond}
		backends, metrics = backends+sc.backend(at), metrics+sc.metric(string(kind), soakSeries+`{queue="<<queue>>"}`, "<<queue>>")
	}
	options := testbed.AdapterOptions{Config: "apiVersion: plumbline/v1\nbackends:\n" + backends + "metrics:\n" + metrics}
	adapter, polls, stop, err := s.start(ctx, options, soakMetrics,
		func(metric, round int) (string, labels.Set) {
			queue := nameOf(metric / 2)
			if generation := (round + metric/4) / 4; matchesNothing(metric) {
				queue = fmt.Sprint("missing-", metric, "-", generation)
			} else if metric%4 >= 2 {
				queue = nameOf(soakMetrics/2 + (metric/4+generation*soakMetrics/4)%(soakQueues-soakMetrics/2))
			}
			return string(kinds[metric%2]), labels.Set{"queue": queue}
		})
	if err != nil {
		return err
	}
	defer stop()

	fmt.Println("| Minute | Values | Errors | Cache entries | Goroutines | Live heap | Resident |\n|---|---|---|---|---|---|---|")
	var heaps, goroutines []float64
	for minute := 1; minute <= soakMinutes; minute++ {
		values, failures := 0, 0
		var wrong error
		collect(polls, time.Minute, func(p poll) {
			wrong = cmp.Or(wrong, checkAnswer(p))
			if p.err == nil {
				values++
			} else {
				failures++
			}
		})
		used, usageErr := usageOf(ctx, adapter, at)
		gauge, scrapeErr := s.scrape(ctx, adapter)
		if err := errors.Join(wrong, usageErr, scrapeErr); err != nil {
			return err
		}
		heap, running := gauge("go_gc_heap_live_bytes")/mebibyte, gauge("go_goroutines")
		fmt.Printf("| %d | %d | %d | %.0f | %.0f | %.1f MiB | %d MiB |\n",
			minute, values, failures, gauge("plumbline_cache_entries"), running, heap, used.resident/mebibyte)
		if heap == 0 || running == 0 || values == 0 {
			return errors.New("the adapter reports no runtime metrics, or answers no poll")
		}
		if minute >= settledFrom {
			heaps, goroutines = append(heaps, heap), append(goroutines, running)
		}
	}
	return errors.Join(flat("the live heap", heaps, 1.1), flat("the number of goroutines", goroutines, 1.25))
}

// flat compares the lowest of the later readings with the highest of the earlier.
func flat(what string, readings []float64, allowed float64) error {
	early, late := slices.Max(readings[:len(readings)/2]), slices.Min(readings[len(readings)/2:])
	if late > early*allowed {
		return fmt.Errorf("%s grew from %.1f to %.1f", what, early, late)
	}
	return nil
}

// scrape returns a function that looks up the adapter's own gauges.
func (s *stage) scrape(ctx context.Context, adapter *testbed.Adapter) (func(name string) float64, error) {
	body, err := s.get(ctx, adapter, "/metrics")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	return func(name string) (sum float64) {
		for _, metric := range families[name].GetMetric() {
			sum += metric.GetGauge().GetValue()
		}
		return sum
	}, err
}

// get reads a path of the adapter's secure port as the administrator.
func (s *stage) get(ctx context.Context, adapter *testbed.Adapter, path string) ([]byte, error) {
	client, err := kubernetes.NewForConfig(adapter.Direct(s.cluster.Identity))
	if err != nil {
		return nil, err
	}
	return client.CoreV1().RESTClient().Get().RequestURI(path).SetHeader("Accept", "text/plain").DoRaw(ctx)
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline/plumbline/test/testbed"
)

const tableHead = `| Adapter, backend, metrics, latency | p50 answer | p99 answer | p99 age added | Calls per poll | Billed reads per metric-minute | CPU per poll | Private | Resident | Peak | Loop | Errors |
|---|---|---|---|---|---|---|---|---|---|---|---|`

const mebibyte = 1 << 20

// chartMemoryLimit is what the chart sets for its limit of 512 MiB.
const chartMemoryLimit = "GOMEMLIMIT=460MiB"

// stage is what all scenarios share.
type stage struct {
	bed     *testbed.Bed
	cluster *testbed.Cluster
	// hpas counts the metrics that have one.
	hpas int
}

// usage is what has been used so far.
type usage struct {
	cpu                     time.Duration
	private, resident, peak uint64
	work
}

func usageOf(ctx context.Context, adapter *testbed.Adapter, backends backendsURL) (usage, error) {
	process, err := procfs.NewProc(adapter.PID())
	if err != nil {
		return usage{}, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	done, workErr := backends.work(ctx)
	return usage{time.Duration(stat.CPUTime() * float64(time.Second)), status.RssAnon, status.VmRSS, status.VmHWM, done},
		errors.Join(statErr, statusErr, workErr)
}

// start runs an adapter under a controller's load, until stop is called.
func (s *stage) start(ctx context.Context, options testbed.AdapterOptions, metrics int, ask asker) (
	adapter *testbed.Adapter, polls <-chan poll, stop func(), err error,
) {
	options.Unregistered, options.Env = true, []string{chartMemoryLimit}
	if *profiles != "" {
		options.Flags, options.Env = append(options.Flags, "--profiling"), append(options.Env, "GODEBUG=memprofilerate=32768")
	}
	if adapter, err = s.cluster.Adapter(ctx, options); err != nil {
		return nil, nil, nil, err
	}
	c, err := newController(s.cluster.Aggregator(adapter.URL, s.cluster.HPA), ask)
	if err != nil {
		return nil, nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	polls = c.run(ctx, metrics)
	return adapter, polls, func() {
		cancel()
		collect(polls, time.Minute, func(poll) {}) // The workers end once their polls are taken.
		adapter.Kill()
	}, nil
}

func (s *stage) measure(ctx context.Context, sc scenario) (string, error) {
	if err := s.addHPAs(ctx, sc.metrics); err != nil {
		return "", err
	}
	backends, stopBackends, err := startBackends(ctx, s.bed, sc.metrics)
	if err != nil {
		return "", err
	}
	defer stopBackends()
	adapter, polls, stop, err := s.start(ctx, sc.adapter(backends), sc.metrics, func(metric, _ int) (string, labels.Set) { return nameOf(metric), nil })
	if err != nil {
		return "", err
	}
	defer stop()
	warmUp(polls, sc.metrics)

	before, err := usageOf(ctx, adapter, backends)
	if err != nil {
		return "", cmp.Or(ctx.Err(), err)
	}
	profiled := make(chan error, 1)
	go func() { profiled <- s.profile(ctx, adapter, sc) }()
	var answers, ages, loops []time.Duration
	var private, resident []uint64
	failures, after := 0, before
	// Memory rises and falls with each collection, so it is read throughout.
	for began := time.Now(); time.Since(began) < *measured && err == nil; {
		collect(polls, time.Second, func(p poll) {
			answers, loops = append(answers, p.answered.Sub(p.asked)), append(loops, p.asked.Sub(p.previous))
			if p.err == nil {
				ages = append(ages, sc.ageAdded(p))
			} else if failures++; failures == 1 {
				fmt.Fprintln(os.Stderr, "the first error:", p.err)
			}
		})
		after, err = usageOf(ctx, adapter, backends)
		private, resident = append(private, after.private), append(resident, after.resident)
	}
	if err := errors.Join(err, <-profiled, ctx.Err()); err != nil {
		return "", err
	}
	if len(ages) == 0 {
		return "", errors.New("no poll got a value")
	}
	peak, err := s.peakWithScrape(ctx, adapter, backends)
	if err != nil {
		return "", err
	}
	count := float64(len(answers))
	return fmt.Sprintf("| %s | %.1f ms | %.1f ms | %.1f s | %.3f | %.2f | %.2f ms | %d MiB | %d MiB | %d MiB | %.1f s | %d |", sc,
		quantile(answers, 0.5).Seconds()*1000, quantile(answers, 0.99).Seconds()*1000, quantile(ages, 0.99).Seconds(),
		float64(after.Calls-before.Calls)/count, float64(after.BilledReads-before.BilledReads)/float64(sc.metrics)/measured.Minutes(),
		(after.cpu-before.cpu).Seconds()*1000/count, quantile(private, 0.5)/mebibyte, quantile(resident, 0.5)/mebibyte, peak/mebibyte,
		quantile(loops, 0.99).Seconds(), failures), nil
}

// peakWithScrape is the most that the adapter has had resident, once its own metrics were read too.
func (s *stage) peakWithScrape(ctx context.Context, adapter *testbed.Adapter, backends backendsURL) (uint64, error) {
	if _, err := s.get(ctx, adapter, "/metrics"); err != nil {
		return 0, err
	}
	used, err := usageOf(ctx, adapter, backends)
	return used.peak, err
}

// warmUp takes the polls of two rounds. The first fills the caches, and in the second a controller
// that fell behind catches up.
func warmUp(polls <-chan poll, metrics int) {
	done := 0
	for p := range polls {
		if p.round == 1 {
			if done++; done == metrics {
				return
			}
		}
	}
}

// collect hands over the polls of a while.
func collect(polls <-chan poll, while time.Duration, take func(poll)) {
	for end := time.After(while); ; {
		select {
		case <-end:
			return
		case p, open := <-polls:
			if !open {
				return
			}
			take(p)
		}
	}
}

func quantile[T cmp.Ordered](values []T, q float64) T {
	slices.Sort(values)
	return values[int(q*float64(len(values)-1)+0.5)]
}

func (s *stage) profile(ctx context.Context, adapter *testbed.Adapter, sc scenario) error {
	if *profiles == "" {
		return nil
	}
	cpu := fmt.Sprintf("profile?seconds=%.0f", min(*measured, 50*time.Second).Seconds())
	for _, profile := range []struct{ name, path string }{{"cpu", cpu}, {"heap", "heap"}} {
		body, err := s.get(ctx, adapter, "/debug/pprof/"+profile.path)
		if err != nil {
			return err
		}
		file := strings.ReplaceAll(sc.String(), " ", "-") + "." + profile.name + ".pprof"
		if err := os.WriteFile(filepath.Join(*profiles, file), body, 0o600); err != nil {
			return err
		}
	}
	return nil
}

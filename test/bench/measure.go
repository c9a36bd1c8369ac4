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

const tableHead = `| Backend, metrics, latency | p50 answer | p99 answer | p99 age added | Calls per poll | CPU per poll | Resident | Of it private | Loop | Errors |
|---|---|---|---|---|---|---|---|---|---|`

const mebibyte = 1 << 20

// stage is what all scenarios share.
type stage struct {
	cluster  *testbed.Cluster
	backends backendsURL
}

// usage is what has been used so far.
type usage struct {
	cpu               time.Duration
	resident, private uint64
	calls             int
}

func (s stage) usage(ctx context.Context, adapter *testbed.Adapter) (usage, error) {
	process, err := procfs.NewProc(adapter.PID())
	if err != nil {
		return usage{}, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	calls, callsErr := s.backends.calls(ctx)
	return usage{time.Duration(stat.CPUTime() * float64(time.Second)), status.VmRSS, status.RssAnon, calls},
		errors.Join(statErr, statusErr, callsErr)
}

// start runs an adapter under a controller's load, until stop is called.
func (s stage) start(ctx context.Context, config string, metrics int, ask func(metric, round int) (string, labels.Set)) (
	adapter *testbed.Adapter, polls <-chan poll, stop func(), err error,
) {
	options := testbed.AdapterOptions{Config: config, Unregistered: true}
	if *profiles != "" {
		options.Flags = []string{"--profiling"}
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
		for range polls { //nolint:revive // The workers end once their polls are taken.
		}
		adapter.Kill()
	}, nil
}

func (s stage) measure(ctx context.Context, sc scenario) (string, error) {
	if err := s.addHPAs(ctx, sc.metrics); err != nil {
		return "", err
	}
	adapter, polls, stop, err := s.start(ctx, sc.config(s.backends), sc.metrics,
		func(metric, _ int) (string, labels.Set) { return fmt.Sprint("m", metric), nil })
	if err != nil {
		return "", err
	}
	defer stop()

	// The first round fills the caches, and in the second a controller that fell behind catches up.
	lastCold, done := 1, 0
	if sc.baseline {
		lastCold = 0
	}
	for p := range polls {
		if p.round == lastCold {
			if done++; done == sc.metrics {
				break
			}
		}
	}

	before, err := s.usage(ctx, adapter)
	if err != nil {
		return "", cmp.Or(ctx.Err(), err)
	}
	profiled := make(chan error, 1)
	go func() { profiled <- s.profile(ctx, adapter, sc) }()
	var answers, ages, loops []time.Duration
	failures := 0
	collect(polls, *measured, func(p poll) {
		answers, loops = append(answers, p.answered.Sub(p.asked)), append(loops, p.asked.Sub(p.previous))
		if p.err == nil {
			ages = append(ages, sc.ageAdded(p))
		} else if failures++; failures == 1 {
			fmt.Fprintln(os.Stderr, "the first error:", p.err)
		}
	})
	after, err := s.usage(ctx, adapter)
	if err := errors.Join(err, <-profiled, ctx.Err()); err != nil {
		return "", err
	}
	if len(ages) == 0 {
		return "", errors.New("no poll got a value")
	}
	count := float64(len(answers))
	return fmt.Sprintf("| %s | %.1f ms | %.1f ms | %.1f s | %.3f | %.2f ms | %d MiB | %d MiB | %.1f s | %d |", sc,
		quantile(answers, 0.5)*1000, quantile(answers, 0.99)*1000, quantile(ages, 0.99), float64(after.calls-before.calls)/count,
		(after.cpu-before.cpu).Seconds()*1000/count, after.resident/mebibyte, after.private/mebibyte, quantile(loops, 0.99), failures), nil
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

// quantile is in seconds.
func quantile(durations []time.Duration, q float64) float64 {
	slices.Sort(durations)
	return durations[int(q*float64(len(durations)-1)+0.5)].Seconds()
}

func (s stage) profile(ctx context.Context, adapter *testbed.Adapter, sc scenario) error {
	if *profiles == "" {
		return nil
	}
	cpu := fmt.Sprintf("profile?seconds=%.0f", min(*measured, 50*time.Second).Seconds())
	for name, path := range map[string]string{"cpu": cpu, "heap": "heap"} {
		body, err := s.get(ctx, adapter, "/debug/pprof/"+path)
		if err != nil {
			return err
		}
		file := strings.ReplaceAll(sc.String(), " ", "-") + "." + name + ".pprof"
		if err := os.WriteFile(filepath.Join(*profiles, file), body, 0o600); err != nil {
			return err
		}
	}
	return nil
}

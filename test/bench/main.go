// Bench puts the real adapter under an HPA controller's load, and measures it from outside. It needs
// Linux. docs/performance.md has the method and the figures.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/plumbline/plumbline/test/testbed"
)

var (
	only     = flag.String("only", "", "run only the scenarios whose name matches this regular expression")
	measured = flag.Duration("measure", time.Minute, "how long to measure each scenario, once it is warm")
	soaking  = flag.Bool("soak", false, "check instead that memory and goroutines stay flat")
	bursting = flag.Bool("burst", false, "measure instead the peak of memory while large replies arrive together")
	profiles = flag.String("profiles", "", "write each scenario's CPU and heap profile to this folder")
	peer     = flag.String("peer", "prometheus-adapter", "the prometheus-adapter program to measure beside Plumbline")
	serveAt  = flag.String("serve-backends", "", "internal: be the backends, at this address")
	queues   = flag.Int("queues", 0, "internal: how many series the backends have")
)

func main() {
	flag.Parse()
	// A collection in this process would be measured as the adapter's latency.
	debug.SetGCPercent(1000)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	if *serveAt != "" {
		return serveBackends(ctx, *serveAt, *queues)
	}
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	bed, err := testbed.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bed.Close()) }()
	cluster, err := bed.Cluster(ctx)
	if err != nil {
		return err
	}
	// The load stands in for the HPA controller, which would spend a core on HPAs that have no workload.
	cluster.ControllerManager.Kill()
	stage := &stage{bed: bed, cluster: cluster}
	if *soaking {
		return stage.soak(ctx)
	}
	if *bursting {
		debug.SetGCPercent(100)
		return stage.bursts(ctx)
	}

	rows := slices.DeleteFunc(scenarios(), func(s scenario) bool { return !wanted.MatchString(s.String()) })
	if _, err := exec.LookPath(*peer); err != nil && slices.ContainsFunc(rows, isPeer) {
		fmt.Fprintf(os.Stderr, "Plumbline is measured alone: %v. Put that program on PATH, or name it with -peer.\n", err)
		rows = slices.DeleteFunc(rows, isPeer)
	}
	fmt.Println(tableHead)
	for _, s := range rows {
		row, err := stage.measure(ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
		fmt.Println(row)
	}
	return nil
}

func isPeer(s scenario) bool { return s.peer }

// Command demo shows the real plumbline binary at work: by itself over
// simulated backends, or with -hpa under a real HPA controller.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/plumbline/plumbline/test/testbed"
)

// A demo starts its programs in the bed, and narrates to the writer.
type demo func(context.Context, *testbed.Bed, io.Writer) error

func main() {
	withHPA := flag.Bool("hpa", false, "show a real HPA on a real control plane and Prometheus")
	flag.Parse()
	show := standalone
	if *withHPA {
		show = underHPA
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, show, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// run shows a demo, and ends whatever it started. Being interrupted is no failure.
func run(ctx context.Context, show demo, out io.Writer) error {
	bed, err := testbed.New()
	if err != nil {
		return err
	}
	if err = show(ctx, bed, out); ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, bed.Close())
}

package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/adapter/debug"
	"github.com/plumbline/plumbline/adapter/server"
	"github.com/plumbline/plumbline/adapter/server/usage"
	"github.com/plumbline/plumbline/adapter/telemetry"
)

type serveOptions struct {
	server       *server.Options
	sources      sources
	logging      *logsapi.LoggingConfiguration
	debugAddress string
	tolerance    float64
}

func newServeCommand() *cobra.Command {
	var o serveOptions
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the metrics APIs",
		Example: `  plumbline serve --config /etc/plumbline/config.yaml --secure-port 6443
  plumbline serve --config config.yaml --standalone --debug-address 127.0.0.1:8080`,
		Args: onlyOldProgramName,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := logsapi.ValidateAndApply(o.logging, nil); err != nil {
				return fmt.Errorf("setting up logging from --logging-format and its like: %w", err)
			}
			err := o.run(command.Context())
			if err != nil && o.logging.Format != logsapi.DefaultLogFormat {
				klog.ErrorS(err, "Cannot serve") // A reader of a JSON log would miss a line of plain text.
				return errReported
			}
			return err
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	o.sources.addFlags(flags)
	o.sources.addClusterFlags(flags)
	o.sources.serving = true
	flags.StringVar(&o.debugAddress, "debug-address", "", "Loopback address of the debug page, such as 127.0.0.1:8080. Off if empty.")
	flags.Float64Var(&o.tolerance, "hpa-tolerance", autoscaler.DefaultTolerance,
		"The HPA controller's --horizontal-pod-autoscaler-tolerance. Fallbacks and lower bounds depend on it.")
	o.server = server.NewOptions(flags)
	o.logging = addLoggingFlags(flags)
	return command
}

// onlyOldProgramName lets through the "/adapter" that other adapters' manifests pass as an
// argument. Any other word is a mistyped command.
func onlyOldProgramName(command *cobra.Command, args []string) error {
	for _, arg := range args {
		if arg == "/adapter" {
			continue
		}
		if near := command.SuggestionsFor(arg); len(near) > 0 {
			return fmt.Errorf("unknown command %q; did you mean %s?", arg, strings.Join(near, " or "))
		}
		return fmt.Errorf("unknown command or argument %q; see %s --help", arg, command.CommandPath())
	}
	return nil
}

func (o *serveOptions) run(signalled context.Context) error {
	if !(o.tolerance >= 0) {
		return fmt.Errorf("--hpa-tolerance is %v; give a fraction such as 0.1", o.tolerance)
	}
	kube, err := o.server.Complete()
	if err != nil {
		return err
	}
	// Watches go on after a signal, for as long as the server answers.
	ctx, stop := context.WithCancel(context.WithoutCancel(signalled))
	defer stop()
	go tuneCollector(ctx)

	store, err := o.sources.follow(ctx, kube)
	if err != nil {
		return err
	}
	o.sources.rules.chooseResource(o.server.APIs())
	own := telemetry.New()
	options := adapter.Options{Observer: own}
	var consumers usage.Cluster
	if kube != nil {
		view, err := cluster.New(ctx, kube, o.tolerance)
		if err != nil {
			return err
		}
		options.Cluster, consumers = view, view
	}
	engine := adapter.New(store, options)
	defer engine.Close()

	if o.debugAddress != "" {
		page, err := debug.Listen(o.debugAddress, engine)
		if err != nil {
			return fmt.Errorf("--debug-address: %w", err)
		}
		defer page.Close()
		klog.InfoS("Serving the debug page", "url", "http://"+page.Addr)
	}
	own.Register(legacyregistry.Registerer(), engine, currentVersion())
	klog.InfoS("Starting", "version", currentVersion())
	return o.server.Run(signalled, engine, consumers)
}

package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/adapter/server"
	"github.com/plumbline/plumbline/adapter/server/usage"
	"github.com/plumbline/plumbline/adapter/tools/compare"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/adapter/tools/report"
)

type compareOptions struct {
	sources   sources
	kubectl   kubectlFlags
	format    report.Format
	apis      server.APIs
	tolerance compare.Tolerance
}

func newCompareCommand() *cobra.Command {
	o := compareOptions{tolerance: compare.DefaultTolerance}
	command := &cobra.Command{
		Use:   "compare --config FILE [-n NAMESPACE | -A]",
		Short: "Put the installed adapter's answers beside Plumbline's, before a switch",
		Long: `Compare asks the installed adapter for every metric that an HPA reads from the chosen APIs, and
works out what Plumbline would answer. It takes the same sources of metrics as "plumbline serve",
reaches the backends from where it runs, and writes nothing to the cluster.

It exits with 1 if a metric fails on either side, differs, or cannot be compared.`,
		Example: `  plumbline compare --config config.yaml -A
  plumbline compare --config config.yaml -n shop --tolerance 2% -o json`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	o.sources.addFlags(flags)
	o.sources.addClusterFlags(flags)
	o.apis.AddFlag(flags)
	flags.Var(&o.tolerance, "tolerance", "How far a value may be from the installed adapter's.")
	o.format.AddFlag(flags)
	o.kubectl.addFlags(flags)
	return command
}

func (o *compareOptions) run(command *cobra.Command, _ []string) error {
	kube, namespace, err := o.kubectl.resolve()
	if err != nil {
		return err
	}
	discardLog()
	ctx, stop := context.WithCancel(command.Context())
	defer stop()

	client, err := hpaclient.Connect(ctx, kube)
	if err != nil {
		return err
	}
	engine, objects, err := o.sources.engineIn(ctx, kube)
	if err != nil {
		return err
	}
	defer engine.Close()
	o.sources.rules.chooseResource(&o.apis)
	warnOfProblems(report.New(command.ErrOrStderr()), engine)

	result, err := compare.Run(ctx, client, engine, compare.Options{
		Namespace: namespace, Groups: o.groups(), Tolerance: o.tolerance, Usage: usage.Reader{Engine: engine, Cluster: objects},
	})
	if err != nil {
		return err
	}
	if err := o.format.Write(command.OutOrStdout(), result); err != nil {
		return err
	}
	if result.Failures() > 0 {
		return errReported
	}
	return nil
}

func (o *compareOptions) groups() (groups []string) {
	if o.apis.Custom {
		groups = append(groups, hpaclient.CustomGroup)
	}
	if o.apis.External {
		groups = append(groups, hpaclient.ExternalGroup)
	}
	if o.apis.Resource {
		groups = append(groups, hpaclient.ResourceGroup)
	}
	return groups
}

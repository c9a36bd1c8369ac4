package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/tools/check"
	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
)

type checkOptions struct {
	check.Options
	sources  sources
	selector string
	hpaFiles []string
	format   report.Format
}

func newCheckCommand() *cobra.Command {
	var o checkOptions
	command := &cobra.Command{
		Use:   "check --config FILE",
		Short: "Validate a configuration, and with --live try its metrics",
		Long: `Check reports every mistake in a configuration, and warns of likely ones. It needs no
cluster. With --live it also asks the backends, and prints what each metric would answer.

It exits with 1 if there is a mistake, or a metric fails. With --strict, a warning or a skipped
metric does the same.`,
		Example: `  plumbline check --config config.yaml
  plumbline check --config team-configmap.yaml
  plumbline check --config config.yaml -f hpa.yaml --strict
  plumbline check --config config.yaml --live
  plumbline check --config config.yaml --live --metric queue-depth -n shop --selector queue=orders`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command) },
	}
	flags := command.Flags()
	o.sources.addFlags(flags)
	flags.StringArrayVarP(&o.hpaFiles, "filename", "f", nil, "File with HPAs whose targets to check against their metrics, or - for standard input. May be repeated.")
	flags.BoolVar(&o.Live, "live", false, "Evaluate each metric against its backend.")
	flags.BoolVar(&o.Strict, "strict", false, "Also fail on a warning, and on a metric that --live has to skip. For CI.")
	flags.StringVar(&o.Metric, "metric", "", "Check only this metric.")
	flags.StringVarP(&o.Namespace, "namespace", "n", "", "Ask as an HPA in this namespace.")
	flags.StringVarP(&o.selector, "selector", "l", "", "The HPA's metric selector, such as queue=orders. Needs --live and --metric.")
	flags.StringVar(&o.Object, "object", "", "The object that a custom metric describes. Needs --live and --metric.")
	o.format.AddFlag(flags)
	return command
}

func (o *checkOptions) run(command *cobra.Command) error {
	if (o.selector != "" || o.Object != "") && (!o.Live || o.Metric == "") {
		return errors.New("--selector and --object are for trying one metric; add --live and --metric")
	}
	var err error
	if o.Selector, err = labels.Parse(o.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	if o.HPAs, err = readHPAs(o.hpaFiles, command.InOrStdin()); err != nil {
		return err
	}
	result, err := o.check(command)
	if err != nil {
		return err
	}
	if err := o.format.Write(command.OutOrStdout(), result); err != nil {
		return err
	}
	if !result.OK {
		return errReported
	}
	return nil
}

func (o *checkOptions) check(command *cobra.Command) (check.Report, error) {
	o.sources.team = &file.TeamCheck{Namespace: o.Namespace, Prometheus: o.teamPrometheus}
	store, err := o.sources.load(command.Context(), o.Live)
	if problems, ok := errors.AsType[config.Unreadable](err); ok {
		return check.Unreadable(problems), nil
	} else if err != nil {
		return check.Report{}, err
	}
	if o.sources.team.Assumed {
		report.New(command.ErrOrStderr()).Item(0, report.Faint("note:"), report.Plain("without the administrator's file, "+
			"each backend is taken to exist and to be open to the team; its defaults, enforceLabel and enforceDimensions are not applied"))
	}
	engine := adapter.New(store, adapter.Options{Once: true})
	defer engine.Close()
	progress := report.NewProgress(command.ErrOrStderr())
	defer progress.Clear()
	o.Progress = progress.Step
	result := check.Run(command.Context(), engine, o.Options)
	return result, command.Context().Err()
}

// teamPrometheus is the server for a team's ConfigMap that is checked by itself.
func (o *checkOptions) teamPrometheus() (*prometheus.Settings, error) {
	backend, err := o.sources.rules.Backend()
	switch {
	case err != nil:
		return nil, err
	case backend != nil:
		return backend.Prometheus, nil
	case o.Live:
		return nil, errors.New("--live needs a server for the team's queries; give --prometheus-url")
	}
	return &prometheus.Settings{URL: "http://prometheus.invalid"}, nil // Without --live, nothing is called.
}

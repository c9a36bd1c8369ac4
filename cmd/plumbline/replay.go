package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/adapter/tools/replay"
	"github.com/plumbline/plumbline/adapter/tools/report"
)

type replayOptions struct {
	sources sources
	kubectl kubectlFlags
	replay  replay.Flags
	files   []string
	output  string
}

func newReplayCommand() *cobra.Command {
	var o replayOptions
	command := &cobra.Command{
		Use:   "replay --config FILE [-f HPA_FILE | -n NAMESPACE [HPA] | -A] --since 7d",
		Short: "Show what an HPA would have done with the history in your backends",
		Long: `Replay takes HPAs through the past, sync by sync, with the answers that Plumbline would have
given. Beside that it shows what an adapter with no checks would have done. It only reads, and
with -f it needs no cluster.

It exits with 1 if a history cannot be read, or no HPA can be replayed.`,
		Example: `  plumbline replay --config config.yaml -f hpa.yaml --since 7d
  plumbline replay --config config.yaml -n shop checkout --since 2026-03-01T22:00:00Z --until 2026-03-02T06:00:00Z
  plumbline replay --config config.yaml -f hpa.yaml --since 7d --target queue-depth=50 -o html > replay.html`,
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "File with HPAs, or - for standard input. May be repeated. Without it, HPAs come from the cluster.")
	o.replay.AddTo(flags)
	flags.StringVarP(&o.output, "output", "o", "text", "Format of the report: text, json or html.")
	o.sources.addFlags(flags)
	o.sources.addClusterFlags(flags)
	o.kubectl.addFlags(flags)
	return command
}

func (o *replayOptions) run(command *cobra.Command, args []string) error {
	options, err := o.replay.Options(time.Now())
	if err != nil {
		return err
	}
	write, known := map[string]func(*replay.Report, io.Writer) error{
		"text": func(r *replay.Report, out io.Writer) error { return report.Text.Write(out, r) },
		"json": (*replay.Report).WriteJSON,
		"html": (*replay.Report).WriteHTML,
	}[strings.ToLower(o.output)]
	if !known {
		return fmt.Errorf("--output is %q; write text, json or html", o.output)
	}
	discardLog()
	ctx, stop := context.WithCancel(command.Context())
	defer stop()

	load := o.fromCluster
	if len(o.files) > 0 {
		load = o.fromFiles
	}
	hpas, engine, err := load(ctx, command)
	if err != nil {
		return err
	}
	defer engine.Close()
	if hpas, err = o.chooseHPAs(hpas, args); err != nil {
		return err
	}
	remarks, progress := report.New(command.ErrOrStderr()), report.NewProgress(command.ErrOrStderr())
	warnOfProblems(remarks, engine)
	options.Announce, options.Progress = func(cost string) { remarks.Line(0, report.Plain(cost)) }, progress.Step
	result, err := replay.Run(ctx, engine, hpas, options)
	if progress.Clear(); err != nil {
		return err
	}
	if err := write(result, command.OutOrStdout()); err != nil {
		return err
	}
	return result.Err()
}

// fromFiles touches no cluster. An HPA that names no namespace is in that of -n, or in default.
func (o *replayOptions) fromFiles(ctx context.Context, command *cobra.Command) ([]*autoscaler.HPA, *adapter.Engine, error) {
	for _, flag := range []string{"all-namespaces", "watch-configmaps", "watch-externalmetrics", "watch-hpa-annotations"} {
		if command.Flags().Changed(flag) {
			return nil, nil, fmt.Errorf("--%s needs a cluster, and -f reads none; leave one of them out", flag)
		}
	}
	hpas, err := readHPAs(o.files, command.InOrStdin())
	if err != nil {
		return nil, nil, err
	}
	namespace := o.kubectl.overrides.Context.Namespace
	for _, hpa := range hpas {
		if hpa.Namespace = cmp.Or(hpa.Namespace, namespace, "default"); namespace != "" && hpa.Namespace != namespace {
			return nil, nil, fmt.Errorf("HPA %q is in namespace %q, and -n names %q; leave out -n", hpa.Name, hpa.Namespace, namespace)
		}
	}
	store, err := o.sources.load(ctx, true)
	if err != nil {
		return nil, nil, err
	}
	return hpas, adapter.New(store, adapter.Options{Once: true}), nil
}

func (o *replayOptions) fromCluster(ctx context.Context, _ *cobra.Command) ([]*autoscaler.HPA, *adapter.Engine, error) {
	kube, namespace, err := o.kubectl.resolve()
	if err != nil {
		return nil, nil, fmt.Errorf("%w; or give the HPAs in a file, with -f", err)
	}
	client, err := hpaclient.Connect(ctx, kube)
	if err != nil {
		return nil, nil, err
	}
	listed, err := client.HPAs(ctx, namespace)
	if err != nil {
		return nil, nil, err
	}
	if len(listed) == 0 {
		return nil, nil, fmt.Errorf("there is no HPA in %s; name a namespace with -n, or a file with -f", cmp.Or(namespace, "the cluster"))
	}
	hpas := make([]*autoscaler.HPA, len(listed))
	for i := range listed {
		hpas[i] = &listed[i]
	}
	engine, _, err := o.sources.engineIn(ctx, kube)
	return hpas, engine, err
}

// chooseHPAs keeps the HPA that the arguments name, or all if they name none.
func (o *replayOptions) chooseHPAs(hpas []*autoscaler.HPA, args []string) ([]*autoscaler.HPA, error) {
	if len(args) == 0 {
		return hpas, nil
	}
	name, err := o.kubectl.hpaName(args[0])
	if err != nil {
		return nil, err
	}
	if hpas = slices.DeleteFunc(hpas, func(hpa *autoscaler.HPA) bool { return hpa.Name != name }); len(hpas) == 0 {
		return nil, fmt.Errorf("there is no HPA named %q; leave the name out to replay all", name)
	}
	return hpas, nil
}

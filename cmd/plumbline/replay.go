package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/adapter/tools/replay"
	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/manifest"
)

// maxSteps is a little more than a year at the default sync period.
const maxSteps = 2_200_000

type replayOptions struct {
	sources                     sources
	kubectl                     kubectlFlags
	files, targets              []string
	since, until, output        string
	replicas                    int32
	syncPeriod, stabilizeWindow time.Duration
	tolerance                   float64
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
	flags.StringVar(&o.since, "since", "", "Start of the replay: how long ago, such as 7d, or an RFC 3339 time.")
	flags.StringVar(&o.until, "until", "", "Its end, in the same form. Now unless set.")
	flags.StringArrayVar(&o.targets, "target", nil, "Another target to try, as METRIC=VALUE. May be repeated.")
	flags.Int32Var(&o.replicas, "replicas", 0, "Size at the start. What the first value asks for unless set.")
	flags.DurationVar(&o.syncPeriod, "sync-period", autoscaler.DefaultSyncPeriod, "The controller's --horizontal-pod-autoscaler-sync-period.")
	flags.DurationVar(&o.stabilizeWindow, "downscale-stabilization", autoscaler.DefaultDownscaleStabilization,
		"The controller's --horizontal-pod-autoscaler-downscale-stabilization.")
	flags.Float64Var(&o.tolerance, "hpa-tolerance", autoscaler.DefaultTolerance, "The controller's --horizontal-pod-autoscaler-tolerance.")
	flags.StringVarP(&o.output, "output", "o", "text", "Format of the report: text, json or html.")
	o.sources.addFlags(flags)
	o.sources.addClusterFlags(flags)
	o.kubectl.addFlags(flags)
	return command
}

func (o *replayOptions) run(command *cobra.Command, args []string) error {
	options, err := o.options(command, time.Now())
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
	// The sources log for a server's operator. What matters of that is reported here.
	klog.SetLogger(klog.Logger{})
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
	if hpas, err = chooseHPAs(hpas, args, o.kubectl.allNamespaces); err != nil {
		return err
	}
	remarks, progress := report.New(command.ErrOrStderr()), report.NewProgress(command.ErrOrStderr())
	for _, problem := range engine.Store().Catalog().Problems() {
		remarks.Item(0, report.Warn("warning:"), report.Plain(problem.String()))
	}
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

func (o *replayOptions) options(command *cobra.Command, now time.Time) (replay.Options, error) {
	options := replay.Options{DownscaleStabilization: o.stabilizeWindow, Tolerance: o.tolerance}
	switch {
	case o.syncPeriod < time.Millisecond || o.syncPeriod%time.Millisecond != 0:
		return options, fmt.Errorf("--sync-period is %s; give a duration such as 15s", o.syncPeriod)
	case o.stabilizeWindow < 0:
		return options, fmt.Errorf("--downscale-stabilization is %s; give a duration such as 5m, or 0s", o.stabilizeWindow)
	case !(o.tolerance >= 0 && o.tolerance < 1):
		return options, fmt.Errorf("--hpa-tolerance is %v; give a fraction such as 0.1", o.tolerance)
	case o.replicas < 0:
		return options, fmt.Errorf("--replicas is %d; give the workload's size at the start", o.replicas)
	case command.Flags().Changed("replicas"):
		options.Replicas = &o.replicas
	}
	for _, text := range o.targets {
		name, value, _ := strings.Cut(text, "=")
		quantity, err := resource.ParseQuantity(strings.TrimSpace(value))
		if err != nil || quantity.Sign() <= 0 || quantity.AsApproximateFloat64() > config.MaxValue {
			return options, fmt.Errorf("--target is %q; write METRIC=VALUE with a value above zero, such as queue-depth=50", text)
		}
		options.Targets = append(options.Targets, replay.Target{Metric: strings.TrimSpace(name), Value: quantity})
	}
	var err error
	options.Span, err = o.span(now)
	return options, err
}

// span counts durations back from a multiple of the sync period, which is where some servers move the
// steps of a range query.
func (o *replayOptions) span(now time.Time) (backends.Span, error) {
	if o.since == "" {
		return backends.Span{}, errors.New("--since is required; say how far back to go, such as --since 24h")
	}
	latest := time.UnixMilli(now.UnixMilli() - now.UnixMilli()%o.syncPeriod.Milliseconds())
	start, startErr := pastTime("--since", o.since, latest)
	end, endErr := pastTime("--until", cmp.Or(o.until, "0s"), latest)
	if end.After(now) {
		end = now
	}
	span := backends.Span{Start: start, End: end.In(start.Location()), Step: o.syncPeriod}
	switch err := cmp.Or(startErr, endErr); {
	case err != nil:
		return span, err
	case end.Sub(start) < span.Step:
		return span, fmt.Errorf("--since (%s) must be at least one sync period before --until (%s)", start.Format(time.RFC3339), span.End.Format(time.RFC3339))
	case end.Sub(start)/span.Step > maxSteps:
		return span, fmt.Errorf("that is more than %d syncs; replay a shorter span, or raise --sync-period", maxSteps)
	}
	span.End = span.Time(span.Len() - 1)
	return span, nil
}

func pastTime(flag, text string, now time.Time) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, strings.TrimSpace(text)); err == nil {
		return at.Truncate(time.Millisecond), nil
	}
	var ago backends.Duration
	if err := ago.UnmarshalText([]byte(text)); err != nil {
		return now, fmt.Errorf("%s is %q; write how long ago, such as 7d or 90m, or a time such as 2026-03-01T22:00:00Z", flag, text)
	}
	return now.Add(-time.Duration(ago)).Truncate(time.Millisecond), nil
}

// fromFiles touches no cluster. An HPA that names no namespace is in that of -n, or in default.
func (o *replayOptions) fromFiles(ctx context.Context, command *cobra.Command) ([]*autoscaler.HPA, *adapter.Engine, error) {
	for _, flag := range []string{"all-namespaces", "watch-configmaps", "watch-externalmetrics", "watch-hpa-annotations"} {
		if command.Flags().Changed(flag) {
			return nil, nil, fmt.Errorf("--%s needs a cluster, and -f reads none; leave one of them out", flag)
		}
	}
	var hpas []*autoscaler.HPA
	for _, path := range o.files {
		more, err := readHPAs(path, command.InOrStdin())
		if err != nil {
			return nil, nil, err
		}
		hpas = append(hpas, more...)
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

func readHPAs(path string, in io.Reader) ([]*autoscaler.HPA, error) {
	if path == "-" {
		path = "standard input"
	} else {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, int64(manifest.Limits.Bytes)+1))
	if err != nil {
		return nil, err
	}
	hpas, err := manifest.HPAs(path, data)
	if err == nil && len(hpas) == 0 {
		err = fmt.Errorf("%s has no HorizontalPodAutoscaler; plumbline convert makes one of a ScaledObject", path)
	}
	return hpas, err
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

func chooseHPAs(hpas []*autoscaler.HPA, args []string, allNamespaces bool) ([]*autoscaler.HPA, error) {
	if len(args) == 0 {
		return hpas, nil
	}
	if allNamespaces {
		return nil, errors.New("an HPA cannot be named together with -A; name its namespace with -n")
	}
	name := hpaName(args[0])
	if hpas = slices.DeleteFunc(hpas, func(hpa *autoscaler.HPA) bool { return hpa.Name != name }); len(hpas) == 0 {
		return nil, fmt.Errorf("there is no HPA named %q; leave the name out to replay all", name)
	}
	return hpas, nil
}

package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config/convert"
)

// The values of --only.
const (
	onlyConfig = "config"
	onlyValues = "values"
	onlyHPAs   = "hpas"
)

type convertOptions struct {
	convert.Options
	only string
}

func newConvertCommand() *cobra.Command {
	var o convertOptions
	command := &cobra.Command{
		Use:   "convert FILE...",
		Short: "Print the native configuration, and HPAs, for another adapter's files",
		Long: `Convert reads prometheus-adapter's rules and Helm values, k8s-cloudwatch-adapter's ExternalMetrics,
HPAs with kube-metrics-adapter's annotations, and KEDA's ScaledObjects with their
TriggerAuthentications. It tells them apart by content, and "-" is standard input. It needs no cluster.

It prints a configuration, or for Helm values those of Plumbline's chart, and then the HPAs that are
new or must change. Standard error says what differs, and what is lost. No secret is printed: the
configuration names files instead.

It exits with 1 if something cannot be carried over.`,
		Example: `  plumbline convert rules.yaml --prometheus-url http://prometheus.monitoring:9090 > config.yaml
  helm get values prometheus-adapter -n monitoring -o yaml | plumbline convert - > values.yaml
  kubectl get externalmetrics,hpa -A -o yaml | plumbline convert -
  plumbline convert keda.yaml --only hpas > hpas.yaml`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("give a file to convert, or - for standard input; see %s --help", command.CommandPath())
			}
			return nil
		},
		RunE: o.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.only, "only", "", `Print only one part: "config", "values" (for the Helm chart, with the configuration in them) or "hpas".`)
	flags.StringVarP(&o.Namespace, "namespace", "n", "", `Namespace of the objects that name none. "default" unless set.`)
	flags.StringVar(&o.SecretsDir, "secrets-dir", "/etc/plumbline-secrets", "Where the adapter's pods will have Secrets, as NAMESPACE/NAME/KEY.")
	flags.BoolVar(&o.CustomAPI, "beside-keda", false, "Make the HPAs of ScaledObjects use the custom metrics API, so that KEDA can keep the external one.")
	flags.BoolVar(&o.KeepOneReplica, "keep-one-replica", false, "Give minReplicas: 1 to the HPA of a ScaledObject that scales to zero.")
	flags.BoolVar(&o.Rules.Discover, "discover", false, "Ask --prometheus-url which series the patterns in rules stand for. Nothing else uses the network.")
	o.Rules.Flags.AddFlags(flags)
	addServerFlags(flags, &o.Servers)
	return command
}

func (o *convertOptions) run(command *cobra.Command, paths []string) error {
	if !slices.Contains([]string{"", onlyConfig, onlyValues, onlyHPAs}, o.only) {
		return fmt.Errorf("--only is %q; give %s, %s or %s", o.only, onlyConfig, onlyValues, onlyHPAs)
	}
	if o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		return fmt.Errorf("--namespace is %q, which is not the name of a namespace", o.Namespace)
	}
	if o.Rules.Discover && o.Rules.Flags.URL == "" {
		return errors.New("--discover needs --prometheus-url")
	}
	inputs := make([]convert.Input, len(paths))
	for i, path := range paths {
		var err error
		if inputs[i].Name, inputs[i].Data, err = readInput(path, command.InOrStdin()); err != nil {
			return err
		}
	}
	result, err := convert.Convert(command.Context(), inputs, o.Options)
	if err != nil {
		return err
	}
	if err := o.print(command.OutOrStdout(), result); err != nil {
		return err
	}
	if _, err := io.WriteString(command.ErrOrStderr(), describeRemarks(result)); err != nil {
		return err
	}
	if _, _, lost := result.Counts(); lost > 0 {
		return errReported
	}
	return nil
}

func (o *convertOptions) print(out io.Writer, result *convert.Result) error {
	var parts []func() ([]byte, error)
	switch {
	case o.only == onlyValues || o.only == "" && result.FromChart:
		parts = append(parts, result.Values)
	case o.only != onlyHPAs:
		parts = append(parts, result.Config)
	}
	if o.only == "" || o.only == onlyHPAs {
		parts = append(parts, result.HPAs)
	}
	for _, part := range parts {
		text, err := part()
		if err != nil {
			return err
		}
		if _, err := out.Write(text); err != nil {
			return err
		}
	}
	return nil
}

// describeRemarks lists the remarks under their places, one to a line so that they can be searched.
func describeRemarks(result *convert.Result) string {
	var text strings.Builder
	place := ""
	for _, remark := range result.Remarks {
		if remark.Place != place {
			place = remark.Place
			fmt.Fprintln(&text, place)
		}
		label := "note"
		if remark.Lost {
			label = "lost"
		}
		fmt.Fprintf(&text, "  %s: %s\n", label, remark.Message)
	}
	metrics, rules, lost := result.Counts()
	converted := []string{message.Count(metrics, "metric"), message.Count(rules, "rule")}
	if rules == 0 {
		converted = converted[:1]
	} else if metrics == 0 {
		converted = converted[1:]
	}
	text.WriteString("Converted " + strings.Join(converted, " and "))
	if lost > 0 {
		fmt.Fprintf(&text, "; %s could not be carried over", message.Count(lost, "thing"))
	}
	return text.String() + ".\n"
}

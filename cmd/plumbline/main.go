// Plumbline serves the Kubernetes metrics APIs from Prometheus and CloudWatch. Every answer is a
// real, fresh, complete number, or an error that says why and how to fix it.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/cli"
)

// errReported ends a command with status 1, after a report that has said why.
var errReported = errors.New("see the report")

func main() {
	root := newRootCommand()
	root.SetContext(genericapiserver.SetupSignalContext())
	if err := cli.RunNoErrOutput(root); err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "plumbline:", err)
		}
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := newServeCommand()
	root.Use = "plumbline"
	root.Short = "A Kubernetes metrics adapter that never guesses"
	root.Long = `Plumbline feeds the HorizontalPodAutoscaler from Prometheus and CloudWatch. Every answer
is a real, fresh, complete number, or an error that says why and how to fix it.

Without a command it serves, and takes the flags of "plumbline serve".`
	root.Example = ""
	root.SilenceUsage, root.SilenceErrors = true, true
	root.SuggestionsMinimumDistance = 2
	// The server has some seventy flags, which would bury the list of commands.
	root.Flags().VisitAll(hide)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.AddCommand(
		newServeCommand(),
		newCheckCommand(),
		newDoctorCommand(),
		newCompareCommand(),
		newReplayCommand(),
		newConvertCommand(),
		newVersionCommand(),
	)
	return root
}

func hide(flag *pflag.Flag) { flag.Hidden = true }

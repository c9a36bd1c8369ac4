package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/adapter/tools/doctor"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/backends/message"
)

type doctorOptions struct {
	doctor.Options
	kubectl kubectlFlags
	format  report.Format
}

func newDoctorCommand() *cobra.Command {
	var o doctorOptions
	command := &cobra.Command{
		Use:   "doctor [-n NAMESPACE | -A] [HPA]",
		Short: "Say why an HPA is not scaling, whichever adapter is installed",
		Long: `Doctor reads each HPA's target, pods and metrics as the HPA controller does, and says what is
wrong and how to fix it. It changes nothing, and works with any metrics adapter.

It exits with 1 if it finds a problem. Warnings alone leave the status at 0.`,
		Example: `  plumbline doctor -n shop checkout
  plumbline doctor -A -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	o.format.AddFlag(flags)
	flags.DurationVar(&o.Wait, "wait", doctor.DefaultWait,
		"How long an HPA's status may lag behind the live answers. 0 skips that check.")
	o.kubectl.addFlags(flags)
	return command
}

func (o *doctorOptions) run(command *cobra.Command, args []string) (err error) {
	if len(args) > 0 {
		if o.Name, err = o.kubectl.hpaName(args[0]); err != nil {
			return err
		}
	}
	if o.Wait < 0 {
		return fmt.Errorf("--wait is %s; give a duration such as 35s, or 0", o.Wait)
	}
	kube, namespace, err := o.kubectl.resolve()
	if err != nil {
		return err
	}
	client, err := hpaclient.Connect(command.Context(), kube)
	if err != nil {
		return err
	}
	o.Namespace = namespace
	o.Waiting = func(hpas int) {
		fmt.Fprintf(command.ErrOrStderr(), "Waiting up to %s for the status of %s to catch up with the live answers...\n",
			o.Wait, message.Count(hpas, "HPA"))
	}
	result, err := doctor.Run(command.Context(), client, o.Options)
	if err != nil {
		return err
	}
	if err := o.format.Write(command.OutOrStdout(), result); err != nil {
		return err
	}
	if result.HasProblem() {
		return errReported
	}
	return nil
}

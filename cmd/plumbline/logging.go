package main

import (
	"flag"
	"strings"

	"github.com/spf13/pflag"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // It adds json to --logging-format.
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/tools/report"
)

// addLoggingFlags adds the logging flags of any Kubernetes component. It also accepts, and ignores,
// those that Kubernetes has dropped from klog, since other adapters' manifests still pass them.
func addLoggingFlags(flags *pflag.FlagSet) *logsapi.LoggingConfiguration {
	logging := logsapi.NewLoggingConfiguration()
	logsapi.AddFlags(logging, flags)
	flags.VisitAll(func(f *pflag.Flag) {
		if strings.Contains(f.Usage, string(logsapi.LoggingAlphaOptions)) {
			hide(f) // There is no --feature-gates to turn it on.
		}
	})

	var klogFlags flag.FlagSet
	klog.InitFlags(&klogFlags)
	klogFlags.VisitAll(func(old *flag.Flag) {
		if flags.Lookup(old.Name) != nil {
			return
		}
		flags.String(old.Name, "", "Accepted and ignored: logs always go to standard error.")
		ignored := flags.Lookup(old.Name)
		ignored.Hidden, ignored.NoOptDefVal = true, pflag.PFlagFromGoFlag(old).NoOptDefVal
	})
	return logging
}

// discardLog is for a command that runs the server's sources and engine. Their log is meant for an
// operator, and warnOfProblems prints the part that matters to the command's user.
func discardLog() { klog.SetLogger(klog.Logger{}) }

func warnOfProblems(out *report.Printer, engine *adapter.Engine) {
	for _, problem := range engine.Store().Catalog().Problems() {
		out.Item(0, report.Warn("warning:"), report.Plain(problem.String()))
	}
}

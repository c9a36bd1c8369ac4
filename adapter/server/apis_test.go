package server

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestAPIs(t *testing.T) {
	for args, want := range map[string]string{
		"":                              "external,custom",
		"--apis=custom":                 "custom",
		"--apis=custom,external":        "external,custom",
		"--apis=external --apis=custom": "external,custom",
	} {
		var apis APIs
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		apis.AddFlag(flags)
		if err := flags.Parse(strings.Fields(args)); err != nil || apis.String() != want {
			t.Errorf("%q gives %q, %v; want %q", args, &apis, err, want)
		}
	}
}

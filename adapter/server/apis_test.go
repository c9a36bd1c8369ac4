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
		"--apis=resource":               "resource",
	} {
		var apis APIs
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		apis.AddFlag(flags)
		if err := flags.Parse(strings.Fields(args)); err != nil || apis.String() != want {
			t.Errorf("%q gives %q, %v; want %q", args, &apis, err, want)
		}
	}
}

func TestResourceRulesTurnOnResourceUnlessAPIsAreGiven(t *testing.T) {
	for args, want := range map[string]string{"": "external,custom,resource", "--apis=custom": "custom", "--apis=resource": "resource"} {
		var apis APIs
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		apis.AddFlag(flags)
		err := flags.Parse(strings.Fields(args))
		if apis.DefaultResource(); err != nil || apis.String() != want {
			t.Errorf("%q gives %q, %v; want %q", args, &apis, err, want)
		}
	}
}

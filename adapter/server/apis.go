package server

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"
)

// APIs is the value of --apis.
type APIs struct {
	External, Custom bool
	given            bool
}

// AddFlag selects both APIs, and binds them to --apis.
func (a *APIs) AddFlag(flags *pflag.FlagSet) {
	*a = APIs{External: true, Custom: true}
	flags.Var(a, "apis", "Metrics APIs to serve: external, custom, or both.")
}

// Set implements pflag.Value. As with any list flag, the first use replaces the default, and later
// ones add to it.
func (a *APIs) Set(text string) error {
	if !a.given {
		*a = APIs{given: true}
	}
	for api := range strings.SplitSeq(text, ",") {
		switch strings.TrimSpace(api) {
		case "external":
			a.External = true
		case "custom":
			a.Custom = true
		default:
			return errors.New("give external, custom, or both with a comma between them")
		}
	}
	return nil
}

// String implements pflag.Value.
func (a *APIs) String() string {
	var names []string
	if a.External {
		names = append(names, "external")
	}
	if a.Custom {
		names = append(names, "custom")
	}
	return strings.Join(names, ",")
}

// Type implements pflag.Value.
func (*APIs) Type() string { return "list" }

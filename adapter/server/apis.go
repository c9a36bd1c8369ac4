package server

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"
)

// APIs is the value of --apis.
type APIs struct {
	External, Custom, Resource bool
	given                      bool
}

// AddFlag selects the external and the custom API, and binds the choice to --apis.
func (a *APIs) AddFlag(flags *pflag.FlagSet) {
	*a = APIs{External: true, Custom: true}
	flags.Var(a, "apis", "Metrics APIs to serve: any of external, custom and resource (metrics.k8s.io). If it is not given, resourceRules turn on resource.")
}

// DefaultResource turns the resource API on, unless --apis was given.
func (a *APIs) DefaultResource() { a.Resource = a.Resource || !a.given }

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
		case "resource":
			a.Resource = true
		default:
			return errors.New("give any of external, custom and resource, with commas between them")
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
	if a.Resource {
		names = append(names, "resource")
	}
	return strings.Join(names, ",")
}

// Type implements pflag.Value.
func (*APIs) Type() string { return "list" }

package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// kubectlFlags chooses a cluster and a namespace as kubectl does.
type kubectlFlags struct {
	kubeconfig    string
	overrides     clientcmd.ConfigOverrides
	allNamespaces bool
}

func (k *kubectlFlags) addFlags(flags *pflag.FlagSet) {
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ContextOverrideFlags.Namespace.Description = "Namespace of the HPAs. That of the context unless set."
	names.CurrentContext.Description = "Context of the kubeconfig to use. kubectl's other connection flags work too."
	names.AuthOverrideFlags.Impersonate.Description = "User to impersonate."
	names.Timeout.Description, names.Timeout.Default = "How long to wait for each answer.", "15s"
	names.ClusterOverrideFlags.APIServer.ShortName = "s"

	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	clientcmd.BindOverrideFlags(&k.overrides, all, names)
	flags.AddFlag(all.Lookup(clientcmd.FlagNamespace))
	flags.BoolVarP(&k.allNamespaces, "all-namespaces", "A", false, "Take the HPAs of all namespaces.")
	flags.StringVar(&k.kubeconfig, clientcmd.RecommendedConfigPathFlag, "", "Path of the kubeconfig. $KUBECONFIG or ~/.kube/config unless set.")
	for _, name := range []string{clientcmd.FlagContext, clientcmd.FlagImpersonate, clientcmd.FlagTimeout} {
		flags.AddFlag(all.Lookup(name))
	}
	all.VisitAll(func(flag *pflag.Flag) {
		if flags.Lookup(flag.Name) == nil {
			hide(flag)
			flags.AddFlag(flag)
		}
	})
}

// resolve returns a way to read the cluster, and the namespace, which is empty for all.
func (k *kubectlFlags) resolve() (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &k.overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")
	}
	if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	if k.allNamespaces {
		return config, "", nil
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return config, namespace, nil
}

// hpaName reads the argument that names an HPA. It also takes kubectl's hpa/NAME, and what
// kubectl get -o name prints.
func (k *kubectlFlags) hpaName(arg string) (string, error) {
	if k.allNamespaces {
		return "", errors.New("an HPA cannot be named together with -A; name its namespace with -n")
	}
	kind, name, _ := strings.Cut(arg, "/")
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	if name != "" && slices.Contains([]string{"hpa", "horizontalpodautoscaler", "horizontalpodautoscalers"}, kind) {
		return name, nil
	}
	return arg, nil
}

// readOnly refuses every request but GET. The commands promise to write nothing, yet they share the
// server's sources of metrics, which would report their problems as Events.
type readOnly struct{ next http.RoundTripper }

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return r.next.RoundTrip(request)
	}
	if request.Body != nil {
		request.Body.Close()
	}
	return nil, errors.New("this command does not write to the cluster")
}

// WrappedRoundTripper lets client-go cancel requests through the wrapper.
func (r readOnly) WrappedRoundTripper() http.RoundTripper { return r.next }

package server

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	basecmd "sigs.k8s.io/custom-metrics-apiserver/pkg/cmd"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/cmd/options"

	"github.com/plumbline/plumbline/adapter/server/internal/registration"
)

const standalonePort = 6443

// Options are the server's flags.
type Options struct {
	base          basecmd.AdapterBase
	kubeconfig    string
	apis          APIs
	standalone    bool
	shutdownDelay time.Duration
	registration  registration.Options
}

// NewOptions adds the server's flags to a set.
func NewOptions(flags *pflag.FlagSet) *Options {
	o := &Options{}
	o.base.Name, o.base.FlagSet = "plumbline", flags
	o.base.CustomMetricsAdapterServerOptions = options.NewCustomMetricsAdapterServerOptions()
	o.base.Features.EnableProfiling = false
	// A self-signed certificate stays in memory, so that the root file system may be read-only.
	o.base.SecureServing.ServerCert.CertDirectory = ""
	// The library's 10 s is shorter than the HPA's period, which costs a SubjectAccessReview a poll.
	o.base.Authorization.AllowCacheTTL = 5 * time.Minute
	o.base.InstallFlags()
	// The library's 5 a second would queue the reads of fallbacks during an outage.
	o.base.ClientQPS, o.base.ClientBurst = 50, 100
	flags.Lookup("client-qps").DefValue, flags.Lookup("client-burst").DefValue = "50", "100"
	flags.Lookup("discovery-interval").Usage = "Accepted and ignored: resources are discovered when they are asked for."

	flags.StringVar(&o.kubeconfig, "kubeconfig", "",
		"Kubeconfig for running outside the cluster. It is the default of --lister-kubeconfig, --authentication-kubeconfig and --authorization-kubeconfig.")
	o.apis.AddFlag(flags)
	o.registration.AddFlags(flags)
	flags.BoolVar(&o.standalone, "standalone", false,
		fmt.Sprintf("Serve without a cluster: on loopback only, to anyone there, by default at port %d.", standalonePort))
	flags.DurationVar(&o.shutdownDelay, "shutdown-delay", 5*time.Second,
		"How long to go on answering after SIGTERM while reporting not ready, so that a rollout fails no request. 0s with --standalone.")
	flags.BoolVar(&o.base.SecureServing.DisableHTTP2Serving, "disable-http2", false, "The same as --disable-http2-serving.")
	return o
}

// Complete checks the parsed flags, and returns the way to the cluster, or nil if there is none.
func (o *Options) Complete() (*rest.Config, error) {
	if err := o.registration.Validate(o.standalone, o.base.SecureServing.ServerCert.CertKey.CertFile != ""); err != nil {
		return nil, err
	}
	if o.standalone {
		return nil, o.detach()
	}
	for _, path := range []*string{
		&o.base.RemoteKubeConfigFile, &o.base.Authentication.RemoteKubeConfigFile, &o.base.Authorization.RemoteKubeConfigFile,
	} {
		if *path == "" {
			*path = o.kubeconfig
		}
	}
	config, err := o.base.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("%w; outside a cluster, give --kubeconfig or --standalone", err)
	}
	return config, nil
}

// APIs are those that Run serves.
func (o *Options) APIs() *APIs { return &o.apis }

// detach removes all need for a cluster. Nobody is authenticated then, hence loopback only.
func (o *Options) detach() error {
	serving, given := o.base.SecureServing, o.base.FlagSet.Changed
	if !given("bind-address") {
		serving.BindAddress = net.IPv4(127, 0, 0, 1)
	}
	if !serving.BindAddress.IsLoopback() {
		return fmt.Errorf("--bind-address is %s, but --standalone authenticates nobody; use a loopback address", serving.BindAddress)
	}
	if o.kubeconfig != "" || o.base.RemoteKubeConfigFile != "" {
		return errors.New("--standalone uses no cluster; leave out either it or the kubeconfig")
	}
	if !given("secure-port") {
		serving.BindPort = standalonePort
	}
	if !given("shutdown-delay") {
		o.shutdownDelay = 0
	}
	o.base.Authentication, o.base.Authorization = nil, nil
	o.base.Features.EnablePriorityAndFairness = false

	// The library insists on reading a kubeconfig, for a client that nothing then uses.
	file, err := os.CreateTemp("", "plumbline-*.kubeconfig")
	if err != nil {
		return fmt.Errorf("--standalone needs a temporary file: %w", err)
	}
	defer os.Remove(file.Name())
	o.base.RemoteKubeConfigFile = file.Name()
	err = errors.Join(file.Close(), clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"none": {Server: "https://127.0.0.1:0"}},
		Contexts:       map[string]*clientcmdapi.Context{"none": {Cluster: "none"}},
		CurrentContext: "none",
	}, file.Name()))
	if err == nil {
		_, err = o.base.ClientConfig()
	}
	return err
}

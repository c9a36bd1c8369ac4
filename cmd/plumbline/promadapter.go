package main

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/config/file"
)

// rules are prometheus-adapter's flags, and the source of its rules.
type rules struct {
	prometheusadapter.Flags
	source *prometheusadapter.Source
}

func (r *rules) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&r.URL, "prometheus-url", "",
		fmt.Sprintf("Prometheus for prometheus-adapter's rules. It is also the backend %q.", prometheusadapter.BackendName))
	flags.StringVar(&r.Verb, "prometheus-verb", "GET", "HTTP method for --prometheus-url: GET or POST.")
	flags.StringArrayVar(&r.Headers, "prometheus-header", nil, "Header for --prometheus-url, as Name=value. May be repeated.")
	flags.StringVar(&r.TokenFile, "prometheus-token-file", "", "File with a bearer token for --prometheus-url.")
	flags.StringVar(&r.CAFile, "prometheus-ca-file", "", "CA of --prometheus-url. It turns off both --prometheus-auth-* flags.")
	flags.StringVar(&r.ClientCertFile, "prometheus-client-tls-cert-file", "", "Client certificate for --prometheus-url. Needs its key and --prometheus-ca-file.")
	flags.StringVar(&r.ClientKeyFile, "prometheus-client-tls-key-file", "", "Key of that certificate.")
	flags.BoolVar(&r.AuthInCluster, "prometheus-auth-incluster", false, "Reach --prometheus-url with the pod's service account token and CA.")
	flags.StringVar(&r.AuthConfig, "prometheus-auth-config", "", "Kubeconfig whose credentials and TLS settings reach --prometheus-url.")
	flags.DurationVar(&r.RelistInterval, "metrics-relist-interval", prometheusadapter.DefaultRelistInterval, "How often the rules' metric names are discovered.")
	flags.DurationVar(&r.MaxAge, "metrics-max-age", 0, "How far back that discovery looks: the relist interval unless set. For the age of values, see maxAge.")
}

// open puts the flags' backend in the store, and returns what makes a file's rules valid.
func (r *rules) open(store *config.Store) (option file.Option, err error) {
	if r.source, err = prometheusadapter.New(store, r.Flags, backends.Env{}); err != nil {
		return nil, err
	}
	return r.source.Claim(), nil
}

// follow discovers in the background until ctx ends. Without a cluster, kube is nil.
func (r *rules) follow(ctx context.Context, kube *rest.Config) error {
	if kube == nil {
		go r.source.Run(ctx, nil)
		return nil
	}
	client, err := discovery.NewDiscoveryClientForConfig(kube)
	if err != nil {
		return fmt.Errorf("creating the Kubernetes discovery client: %w", err)
	}
	go r.source.Run(ctx, client)
	return nil
}

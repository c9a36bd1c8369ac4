package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter/server"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/cloudwatchadapter"
	"github.com/plumbline/plumbline/config/compat/kubemetricsadapter"
	"github.com/plumbline/plumbline/config/compat/prometheusadapter"
	"github.com/plumbline/plumbline/config/file"
)

// rules are prometheus-adapter's flags, and the source of its rules.
type rules struct {
	prometheusadapter.Flags
	source *prometheusadapter.Source
}

// open puts the flags' backend in the store, and returns the option with which a file may hold rules.
func (r *rules) open(store *config.Store) (option file.Option, err error) {
	if r.source, err = prometheusadapter.New(store, r.Flags, backends.Env{}); err != nil {
		return nil, err
	}
	return r.source.ReadRules(), nil
}

// chooseResource turns on metrics.k8s.io if the loaded file has resourceRules and --apis is not given.
// Whenever that API is on, its metrics are defined: from resourceRules, or else from cAdvisor's series.
func (r *rules) chooseResource(apis *server.APIs) {
	if r.source.HasResourceRules() {
		apis.DefaultResource()
	}
	if apis.Resource {
		r.source.RequireUsage()
	}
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

// imports are the flags of the sources that read other adapters' objects from a cluster.
type imports struct {
	flags *pflag.FlagSet

	watchExternalMetrics bool
	allowedRoles         []string

	watchAnnotations bool
	annotations      kubemetricsadapter.Options

	unconfined bool
}

// retiredFlag is one of kube-metrics-adapter's that has no counterpart.
type retiredFlag struct {
	name string
	// harmless is the one value of a boolean flag that is not refused. It is empty for any other flag.
	harmless string
	// refusal is empty for a flag that is accepted and ignored.
	refusal string
}

const (
	noCollector = "of kube-metrics-adapter's collectors only prometheus is served; rewrite those metrics as queries, and remove the flag"
	useAPIs     = "choose the metrics APIs with --apis"
)

var retiredFlags = []retiredFlag{
	{name: "resource-update-interval"},
	{name: "metrics-ttl"},
	{name: "garbage-collector-interval"},
	{name: "metrics-address"},
	{name: "kube-client-qps"},
	{name: "kube-client-burst"},
	{name: "disregard-incompatible-hpas", harmless: "true"},
	{"enable-custom-metrics-api", "true", useAPIs},
	{"enable-external-metrics-api", "true", useAPIs},
	{"skipper-ingress-metrics", "false", noCollector},
	{"skipper-routegroup-metrics", "false", noCollector},
	{"external-rps-metrics", "false", noCollector},
	{"aws-external-metrics", "false", noCollector},
	{"scaling-schedule", "false", noCollector},
	{"skipper-backends-annotation", "", noCollector},
	{"external-rps-metric-name", "", noCollector},
	{"aws-region", "", noCollector},
	{"influxdb-address", "", noCollector},
	{"influxdb-token", "", noCollector},
	{"influxdb-org", "", noCollector},
	{"zmon-kariosdb-endpoint", "", noCollector},
	{"nakadi-endpoint", "", noCollector},
}

func (i *imports) addFlags(flags *pflag.FlagSet) {
	i.flags = flags
	flags.BoolVar(&i.watchExternalMetrics, "watch-externalmetrics", false,
		"Serve k8s-cloudwatch-adapter's ExternalMetric objects, each to its own namespace. Needs no --config.")
	flags.StringSliceVar(&i.allowedRoles, "externalmetrics-allowed-roles", nil,
		"IAM roles that an ExternalMetric's roleArn may name, as patterns with * and <<namespace>>. None unless set.")
	flags.BoolVar(&i.watchAnnotations, "watch-hpa-annotations", false,
		"Serve the Prometheus queries in kube-metrics-adapter's HPA annotations. Needs --prometheus-server or --config.")
	addServerFlags(flags, &i.annotations.Servers)
	flags.DurationVar(&i.annotations.Interval, "default-collection-interval", 0,
		"How long to cache an annotation's query that has no interval. The backend's cacheFor unless set.")
	flags.BoolVar(&i.unconfined, "unconfined-imports", false,
		"Let ExternalMetric objects and HPA annotations read a backend that has no tenants block, and so any namespace's data. Only serve needs it.")
	for _, retired := range retiredFlags {
		if retired.harmless == "" {
			flags.String(retired.name, "", "")
		} else {
			flags.Bool(retired.name, retired.harmless == "true", "")
		}
		hide(flags.Lookup(retired.name))
	}
}

// addServerFlags adds kube-metrics-adapter's flags for Prometheus.
func addServerFlags(flags *pflag.FlagSet, s *kubemetricsadapter.Servers) {
	flags.StringVar(&s.URL, "prometheus-server", "", "URL of the Prometheus that answers the queries in HPA annotations.")
	flags.StringVar(&s.TokenFile, "prometheus-server-token-file", "", "File with the bearer token for --prometheus-server.")
	flags.StringToStringVar(&s.Additional, "additional-prometheus-server", nil, "Another server that an HPA's annotation may choose, as ALIAS=URL.")
	flags.StringToStringVar(&s.AdditionalTokenFiles, "additional-prometheus-server-token-file", nil, "File with the bearer token for such a server, as ALIAS=PATH.")
}

// needNoFile reports whether these sources bring their own backend.
func (i *imports) needNoFile() bool {
	return i.watchExternalMetrics || i.watchAnnotations && (i.annotations.URL != "" || len(i.annotations.Additional) > 0)
}

// validate refuses flags that would be without effect. Its errors repeat no value, which may be a token.
func (i *imports) validate() error {
	if i.flags == nil {
		return nil
	}
	for _, retired := range retiredFlags {
		switch flag := i.flags.Lookup(retired.name); {
		case !flag.Changed:
		case retired.refusal == "":
			klog.InfoS("Ignoring a flag of kube-metrics-adapter", "flag", "--"+retired.name)
		case flag.Value.String() != retired.harmless:
			return fmt.Errorf("--%s is not supported: %s", retired.name, retired.refusal)
		}
	}
	if len(i.allowedRoles) > 0 && !i.watchExternalMetrics {
		return errors.New("--externalmetrics-allowed-roles is for ExternalMetric objects; add --watch-externalmetrics")
	}
	for _, name := range []string{
		"prometheus-server", "prometheus-server-token-file", "additional-prometheus-server",
		"additional-prometheus-server-token-file", "default-collection-interval",
	} {
		if i.flags.Changed(name) && !i.watchAnnotations {
			return fmt.Errorf("--%s is for the queries in HPA annotations; add --watch-hpa-annotations", name)
		}
	}
	return nil
}

// refuseUnconfined fails if whoever can write an object could read every namespace's data from one of
// these backends.
func (i *imports) refuseUnconfined(list []*config.Backend) error {
	refuse := func(flag, object string, b *config.Backend) error {
		return fmt.Errorf("%s: backend %q has no tenants block, so whoever can write an %s could read every namespace's data in it; "+
			"define a %s backend of that name with a tenants block in --config, or accept that with --unconfined-imports (chart value unconfinedImports)",
			flag, b.Name, object, b.Kind)
	}
	if i.unconfined {
		return nil
	}
	if b := cloudwatchadapter.Unconfined(list); i.watchExternalMetrics && b != nil {
		return refuse("--watch-externalmetrics", "ExternalMetric", b)
	}
	if b := i.annotations.Unconfined(list); i.watchAnnotations && b != nil {
		return refuse("--watch-hpa-annotations", "HPA", b)
	}
	return nil
}

// follow starts the sources that the flags ask for. Without a cluster, kube is nil.
func (i *imports) follow(ctx context.Context, kube *rest.Config, store *config.Store) error {
	if i.watchExternalMetrics {
		if err := i.followExternalMetrics(ctx, kube, store); err != nil {
			return err
		}
	}
	if !i.watchAnnotations {
		return nil
	}
	client, err := clientFor("--watch-hpa-annotations", kube)
	if err != nil {
		return err
	}
	return kubemetricsadapter.Start(ctx, store, client, i.annotations)
}

func (i *imports) followExternalMetrics(ctx context.Context, kube *rest.Config, store *config.Store) error {
	roles, err := cloudwatchadapter.ParseRoles(i.allowedRoles)
	if err != nil {
		return fmt.Errorf("--externalmetrics-allowed-roles: %w", err)
	}
	if kube == nil {
		return errors.New("--watch-externalmetrics needs a cluster")
	}
	client, err := dynamic.NewForConfig(kube)
	if err != nil {
		return fmt.Errorf("creating the Kubernetes client: %w", err)
	}
	cloudwatchadapter.Start(ctx, store, client, roles)
	return nil
}

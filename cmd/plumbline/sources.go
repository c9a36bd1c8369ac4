package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
	"github.com/plumbline/plumbline/config/teams"
)

// sources are the flags that say where metrics are defined.
type sources struct {
	path            string
	watchConfigMaps bool
	imports         imports
	rules           rules
	// team is nil unless a team's ConfigMap may stand without the administrator's file.
	team *file.TeamCheck
	// serving is true for the server, which must confine imports. A command has only its user's rights.
	serving bool
}

// addFlags adds the flags of the sources that need no cluster.
func (s *sources) addFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&s.path, "config", "c", "", "Configuration file, the manifest of its ConfigMap, or Helm values.")
	s.rules.AddFlags(flags)
}

// addClusterFlags adds the flags of the sources that are read from a cluster.
func (s *sources) addClusterFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&s.watchConfigMaps, "watch-configmaps", false,
		"Serve the metrics in ConfigMaps labelled "+config.TeamLabel+"=true, each to its own namespace.")
	s.imports.addFlags(flags)
}

// load reads the file for a command that does not follow it. Only live touches the network, to
// discover the names of rules.
func (s *sources) load(ctx context.Context, live bool) (*config.Store, error) {
	store, _, err := s.open()
	switch {
	case err != nil:
	case live:
		s.rules.source.Discover(ctx)
	default:
		s.rules.source.Offline()
	}
	return store, err
}

// open reads the file once. The source is nil if the other sources need no file, and none is given.
func (s *sources) open() (*config.Store, *file.Source, error) {
	store := config.NewStore()
	readRules, err := s.rules.open(store)
	if err := errors.Join(err, s.imports.validate()); err != nil {
		return nil, nil, err
	}
	if s.path == "" && s.imports.needNoFile() {
		return store, nil, nil
	}
	if s.path == "" {
		return nil, nil, errors.New("--config is required")
	}
	source := file.New(s.path, store, readRules, file.ForTeams(s.team))
	return store, source, source.Load()
}

// follow loads every source, and keeps the store up to date until ctx ends. Without a cluster, kube
// is nil.
func (s *sources) follow(ctx context.Context, kube *rest.Config) (*config.Store, error) {
	store, source, err := s.open()
	if err != nil {
		return nil, err
	}
	for _, problem := range store.Catalog().Problems() {
		klog.ErrorS(nil, "Faulty configuration", "source", problem.Source, "metric", problem.Metric, "problem", problem.Message)
	}
	if err := s.imports.follow(ctx, kube, store); err != nil {
		return nil, err
	}
	if s.serving {
		if err := s.imports.refuseUnconfined(store.Catalog().Backends()); err != nil {
			return nil, err
		}
	}
	if source != nil {
		if s.serving {
			source.Require(s.imports.refuseUnconfined)
		}
		go source.Watch(ctx)
		debug.FreeOSMemory() // Parsing has taken several times the memory that the catalog keeps.
	}
	if err := s.rules.follow(ctx, kube); err != nil {
		return nil, err
	}

	if s.watchConfigMaps {
		client, err := clientFor("--watch-configmaps", kube)
		if err != nil {
			return nil, err
		}
		go teams.New(client, store).Run(ctx)
	}
	return store, nil
}

// clientFor returns the client for a flag that needs a cluster. Without one, kube is nil.
func clientFor(flag string, kube *rest.Config) (kubernetes.Interface, error) {
	if kube == nil {
		return nil, fmt.Errorf("%s needs a cluster", flag)
	}
	client, err := kubernetes.NewForConfig(kube)
	if err != nil {
		return nil, fmt.Errorf("creating the Kubernetes client: %w", err)
	}
	return client, nil
}

// engineIn returns an engine for a command that reads a cluster, and its view of the cluster, once
// every source has been read. It follows them until ctx ends.
func (s *sources) engineIn(ctx context.Context, kube *rest.Config) (*adapter.Engine, *cluster.Cluster, error) {
	// The timeout is for answers, and would cut every watch short.
	watching := rest.CopyConfig(kube)
	watching.Timeout = 0
	store, err := s.follow(ctx, watching)
	if err != nil {
		return nil, nil, err
	}
	if err := awaitSources(ctx, store); err != nil {
		return nil, nil, err
	}
	objects, err := cluster.New(ctx, watching, autoscaler.DefaultTolerance)
	if err != nil {
		return nil, nil, err
	}
	return adapter.New(store, adapter.Options{Cluster: objects}), objects, nil
}

// awaitSources waits until every source has delivered. With one missing, a command would report
// that source's metrics as not configured.
func awaitSources(ctx context.Context, store *config.Store) error {
	const patience, interval = time.Minute, 20 * time.Millisecond
	var pending string
	err := wait.PollUntilContextTimeout(ctx, interval, patience, true, func(context.Context) (bool, error) {
		pending = ""
		for _, source := range store.Status() {
			if !source.LoadedAt.IsZero() {
				continue
			}
			if pending = source.Name; source.Error != "" {
				return false, errors.New(source.Error)
			}
		}
		return pending == "", nil
	})
	if err != nil {
		return fmt.Errorf("loading %s: %w", pending, err)
	}
	return nil
}

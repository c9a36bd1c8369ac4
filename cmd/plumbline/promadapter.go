package main

import (
	"context"
	"fmt"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/adapter/server"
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

// open puts the flags' backend in the store, and returns what makes a file's rules valid.
func (r *rules) open(store *config.Store) (option file.Option, err error) {
	if r.source, err = prometheusadapter.New(store, r.Flags, backends.Env{}); err != nil {
		return nil, err
	}
	return r.source.Claim(), nil
}

// chooseResource lets the loaded file's resourceRules turn on metrics.k8s.io. If it is on, it gets its
// definitions with or without them.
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

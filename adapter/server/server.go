// Package server serves an engine's answers as the Kubernetes metrics APIs.
package server

import (
	"context"
	"fmt"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/debug"
	"github.com/plumbline/plumbline/adapter/server/usage"
)

// Run serves until ctx ends, and then until the requests under way are answered. Complete must
// have been called. The consumers are nil outside a cluster.
func (o *Options) Run(ctx context.Context, engine *adapter.Engine, consumers usage.Cluster) error {
	// The library builds OpenAPI from the providers that are set when Config is first called.
	if o.apis.External {
		o.base.WithExternalMetrics(Provider{engine})
	}
	if o.apis.Custom {
		o.base.WithCustomMetrics(Provider{engine})
	}
	config, err := o.base.Config()
	if err != nil {
		return fmt.Errorf("configuring the API server: %w", err)
	}
	trimOpenAPI(config.GenericConfig)
	config.GenericConfig.ShutdownDelayDuration = o.shutdownDelay
	if authorization := &config.GenericConfig.Authorization; !o.standalone {
		authorization.Authorizer = wholeGroupFirst(authorization.Authorizer)
	}
	config.GenericConfig.AddReadyzChecks(readiness(engine.Store(), config.GenericConfig.Authentication.RequestHeaderConfig)...)
	kube, err := o.base.ClientConfig()
	if err != nil {
		return err
	}
	if err := o.registration.ApplyTo(ctx, config.GenericConfig, kube, engine.Store().Synced); err != nil {
		return err
	}
	server, err := o.base.Server()
	if err != nil {
		return fmt.Errorf("creating the API server: %w", err)
	}
	if o.apis.Resource {
		if err := server.GenericAPIServer.InstallAPIGroup(resourceGroup(usage.Reader{Engine: engine, Cluster: consumers})); err != nil {
			return fmt.Errorf("installing metrics.k8s.io: %w", err)
		}
	}
	server.GenericAPIServer.Handler.NonGoRestfulMux.Handle(debug.QueriesPath, debug.Queries(engine))
	return o.base.Run(ctx)
}

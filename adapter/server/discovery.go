package server

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/config"
)

// placeholder is listed when nothing else is, because older clients take an empty list for an error.
const placeholder = "plumbline"

// ListAllExternalMetrics implements provider.ExternalMetricsProvider.
func (p Provider) ListAllExternalMetrics() []provider.ExternalMetricInfo {
	var list []provider.ExternalMetricInfo
	for _, d := range p.public() {
		if d.Resource == "" {
			list = append(list, provider.ExternalMetricInfo{Metric: d.Name})
		}
	}
	if len(list) == 0 {
		list = append(list, provider.ExternalMetricInfo{Metric: placeholder})
	}
	return list
}

// ListAllMetrics implements provider.CustomMetricsProvider.
func (p Provider) ListAllMetrics() []provider.CustomMetricInfo {
	var list []provider.CustomMetricInfo
	listed := map[provider.CustomMetricInfo]bool{}
	for _, d := range p.public() {
		info := provider.CustomMetricInfo{GroupResource: cluster.Namespaces.GroupResource(), Metric: d.Name}
		if d.Resource != "" {
			info.GroupResource, info.Namespaced = schema.ParseGroupResource(d.Resource), !config.RootScoped(d.Resource)
		}
		if !listed[info] {
			listed[info], list = true, append(list, info)
		}
	}
	if len(list) == 0 {
		list = append(list, provider.CustomMetricInfo{GroupResource: cluster.Namespaces.GroupResource(), Metric: placeholder})
	}
	return list
}

// public returns the sound metrics that every namespace may read. Any user of the cluster can read
// discovery, and an HPA never consults it, so the others stay unlisted.
func (p Provider) public() []*config.Definition {
	var public []*config.Definition
	for _, d := range p.Engine.Store().Catalog().Definitions() {
		if d.Scope == "" && d.Namespaces == nil && len(d.Problems) == 0 && !d.IsUsage() {
			public = append(public, d)
		}
	}
	return public
}

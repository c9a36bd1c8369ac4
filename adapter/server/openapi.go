package server

import (
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/metrics/pkg/apis/metrics"
)

// trimOpenAPI leaves out of the OpenAPI configuration what the server has no use for.
func trimOpenAPI(config *genericapiserver.Config) {
	// k8s.io/metrics has no schemas for metrics.k8s.io, and nobody writes its objects.
	ignored := []string{"/apis/" + metrics.GroupName}
	config.OpenAPIConfig.IgnorePrefixes, config.OpenAPIV3Config.IgnorePrefixes = ignored, ignored
	// The schemas of all core types take megabytes. Without this copy, they last only while the documents are built.
	config.OpenAPIV3Config.Definitions = nil
}

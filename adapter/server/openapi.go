package server

import (
	"k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/common/restfuladapter"
	"k8s.io/metrics/pkg/apis/metrics"
)

// trimOpenAPI leaves out of the OpenAPI configuration what the server has no use for.
func trimOpenAPI(config *genericapiserver.Config) {
	v2, v3 := config.OpenAPIConfig, config.OpenAPIV3Config
	// k8s.io/metrics has no schemas for metrics.k8s.io, and nobody writes its objects.
	ignored := []string{"/apis/" + metrics.GroupName}
	v2.IgnorePrefixes, v3.IgnorePrefixes = ignored, ignored

	// The schemas of all core types take megabytes, and are needed only while the documents are built.
	// Both this copy and the builders' own function for naming operations would keep them for good.
	v3.Definitions = nil
	v2.GetOperationIDAndTagsFromRoute, v3.GetOperationIDAndTagsFromRoute = nameOperation, nameOperation
}

func nameOperation(route common.Route) (id string, tags []string, _ error) {
	return openapi.GetOperationIDAndTags(route.(*restfuladapter.RouteAdapter).Route)
}

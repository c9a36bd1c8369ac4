package server

import (
	"context"
	"slices"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/metrics/pkg/apis/metrics"
)

// controllers are the names under which the HPA controller asks.
var controllers = []string{"system:serviceaccount:kube-system:horizontal-pod-autoscaler", user.KubeControllerManager}

// wholeGroupFirst asks whether the HPA controller may read a whole API group, as its built-in role
// allows, before asking about one metric.
//
// The delegate caches each question apart. So without this, every metric costs a SubjectAccessReview
// after a start, and again whenever the cache expires, all in the same round of polls. kube-apiserver
// has authorized the exact request before forwarding it.
func wholeGroupFirst(delegate authorizer.Authorizer) authorizer.Authorizer {
	return authorizer.AuthorizerFunc(func(ctx context.Context, asked authorizer.Attributes) (authorizer.Decision, string, error) {
		if caller := asked.GetUser(); asked.IsResourceRequest() && caller != nil && slices.Contains(controllers, caller.GetName()) {
			resource := "*"
			if asked.GetAPIGroup() == metrics.GroupName {
				resource = asked.GetResource() // There, the role names the pods of every namespace.
			}
			decision, reason, err := delegate.Authorize(ctx, authorizer.AttributesRecord{
				User: caller, Verb: asked.GetVerb(), ResourceRequest: true,
				APIGroup: asked.GetAPIGroup(), APIVersion: asked.GetAPIVersion(), Resource: resource,
			})
			if decision == authorizer.DecisionAllow {
				return decision, reason, err
			}
		}
		return delegate.Authorize(ctx, asked)
	})
}

package config

// The four cluster-wide definitions behind metrics.k8s.io are CPU and Memory, of PodUsage and of
// NodeUsage. An object of PodUsage is a container, named as in "shop/web-1/app".
const (
	PodUsage  = "pods.metrics.k8s.io"
	NodeUsage = "nodes.metrics.k8s.io"

	CPU    = "cpu"
	Memory = "memory"
)

// The selector keys, each with the operator "in", by which a request for PodUsage reads a part of
// the pods.
const (
	// UsageNamespaces lists namespaces, for a request that has none of its own.
	UsageNamespaces = "namespace"
	// UsagePodEndings lists the characters in which a pod's name may end.
	UsagePodEndings = "podNameEndsIn"
)

// IsUsage reports whether a metric belongs to metrics.k8s.io, and so to no other API.
func (id Identity) IsUsage() bool { return id.Resource == PodUsage || id.Resource == NodeUsage }

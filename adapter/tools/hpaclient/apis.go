package hpaclient

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The API groups that an HPA reads.
const (
	ResourceGroup = "metrics.k8s.io"
	CustomGroup   = "custom.metrics.k8s.io"
	ExternalGroup = "external.metrics.k8s.io"
)

var metricsGroups = []string{ResourceGroup, CustomGroup, ExternalGroup}

// State is whether an API can be asked.
type State string

// The states.
const (
	Available   State = "Available"
	Unavailable State = "Unavailable"
	Missing     State = "Missing"
)

// UntrustedCertificate is the Reason of an API whose adapter kube-apiserver does not trust. The
// aggregator calls such an API available, because its own probe skips the check of the certificate.
const UntrustedCertificate = "UntrustedCertificate"

// API is one version of a metrics group, or a group without any.
type API struct {
	Group   string `json:"group"`
	Version string `json:"version,omitempty"`
	State   State  `json:"state"`
	// Service is the namespace/name to which the APIService leads, and Adapter the name of the
	// application, if the APIService is labelled with one.
	Service string `json:"service,omitempty"`
	Adapter string `json:"adapter,omitempty"`
	// Reason and Message are the aggregator's, for an API that is unavailable.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// CAWriter is the field manager that last wrote the APIService's caBundle. CAInjection is an
	// annotation that has a controller write it, as "key=value".
	CAWriter    string `json:"-"`
	CAInjection string `json:"-"`

	priority int
}

// Name is that of the APIService, or of the group if the version is not known.
func (a API) Name() string { return strings.TrimPrefix(a.Version+"."+a.Group, ".") }

// Owner names who serves the API, as well as it is known.
func (a API) Owner() string {
	switch {
	case a.Service == "":
		return "the adapter"
	case a.Adapter == "":
		return "Service " + a.Service
	}
	return a.Adapter + " (Service " + a.Service + ")"
}

// APIError says that a metric's API is missing or unavailable.
type APIError struct{ API }

func (e *APIError) Error() string {
	if e.State == Missing {
		return "no APIService serves " + e.Group
	}
	text := fmt.Sprintf("APIService %s is unavailable", e.Name())
	if e.Service != "" {
		text = fmt.Sprintf("APIService %s, served by %s, is unavailable", e.Name(), e.Owner())
	}
	if e.Reason != "" {
		text += ": " + e.Reason + ": " + e.Message
	}
	return text
}

// API returns the version of a group that the HPA controller would use: the first available one
// that it speaks. If there is none, the State says why.
func (c *Client) API(group string) API {
	chosen := API{Group: group, State: Missing}
	for _, api := range c.APIs {
		spoken := api.Version == "" || api.Version == "v1beta1" || (api.Version == "v1beta2" && group == CustomGroup)
		switch {
		case api.Group != group || !spoken:
		case api.State == Available:
			return api
		case chosen.State == Missing:
			chosen = api
		}
	}
	return chosen
}

// withMissing adds the groups that have no API, and puts each group's preferred version first.
func withMissing(apis []API) []API {
	for _, group := range metricsGroups {
		if !slices.ContainsFunc(apis, func(api API) bool { return api.Group == group }) {
			apis = append(apis, API{Group: group, State: Missing})
		}
	}
	slices.SortFunc(apis, func(a, b API) int {
		return cmp.Or(
			cmp.Compare(slices.Index(metricsGroups, a.Group), slices.Index(metricsGroups, b.Group)),
			cmp.Compare(b.priority, a.priority),
			strings.Compare(b.Version, a.Version))
	})
	return apis
}

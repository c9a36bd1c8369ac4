package hpaclient

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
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

// apiService is the part of an APIService that matters here. Its own type would bring in all of
// kube-aggregator.
type apiService struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Group, Version  string
		VersionPriority int
		Service         *struct{ Namespace, Name string }
	}
	Status struct{ Conditions []metav1.Condition }
}

func (c *Client) apiServices(ctx context.Context) ([]API, error) {
	result := c.metrics.Get().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").
		SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw() // its error is the one above, without the server's words
	var list struct{ Items []apiService }
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, fmt.Errorf("decoding the APIServices: %w", err)
	}
	var apis []API
	for _, service := range list.Items {
		if slices.Contains(metricsGroups, service.Spec.Group) {
			apis = append(apis, service.api())
		}
	}
	Each(len(apis), func(i int) { c.checkTrust(ctx, &apis[i]) })
	return apis, nil
}

// checkTrust sends one request through the aggregator, and looks only for a failure of TLS.
func (c *Client) checkTrust(ctx context.Context, api *API) {
	if api.State != Available {
		return
	}
	const handshakeTime = 3 * time.Second
	body, err := c.metrics.Get().AbsPath("/apis", api.Group, api.Version).SetHeader("Accept", runtime.ContentTypeJSON).
		Timeout(handshakeTime).MaxRetries(0).DoRaw(ctx)
	// The cause is in the plain text of a 503, which client-go leaves out of its error.
	if err != nil && strings.Contains(string(body), "x509: ") {
		api.State, api.Reason, api.Message = Unavailable, UntrustedCertificate, strings.TrimSpace(string(body))
	}
}

func (s apiService) api() API {
	labels := s.Metadata.Labels
	api := API{
		Group: s.Spec.Group, Version: s.Spec.Version, State: Unavailable, priority: s.Spec.VersionPriority,
		Adapter: cmp.Or(labels["app.kubernetes.io/name"], labels["k8s-app"], labels["app"]),
	}
	if service := s.Spec.Service; service != nil {
		api.Service = service.Namespace + "/" + service.Name
	}
	api.CAWriter, api.CAInjection = s.caWriter(), s.caInjection()
	switch condition := meta.FindStatusCondition(s.Status.Conditions, "Available"); {
	case condition == nil:
	case condition.Status == metav1.ConditionTrue:
		api.State = Available
	default:
		api.Reason, api.Message = condition.Reason, condition.Message
	}
	return api
}

func (s apiService) caWriter() string {
	for _, entry := range s.Metadata.ManagedFields {
		if entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.String(), `"f:caBundle"`) {
			return entry.Manager
		}
	}
	return ""
}

func (s apiService) caInjection() string {
	for _, key := range []string{"cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret", "service.beta.openshift.io/inject-cabundle"} {
		if value := s.Metadata.Annotations[key]; value != "" && value != "false" {
			return key + "=" + value
		}
	}
	return ""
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

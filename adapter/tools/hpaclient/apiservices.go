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

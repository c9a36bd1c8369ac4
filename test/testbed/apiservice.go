package testbed

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// API is a version of a metrics API, and so one APIService.
type API struct {
	Group, Version string
	// priority orders the versions of a group: the HPA uses the highest.
	priority int
}

// The APIs that Plumbline serves.
var (
	ExternalV1beta1 = API{Group: "external.metrics.k8s.io", Version: "v1beta1", priority: 100}
	CustomV1beta1   = API{Group: "custom.metrics.k8s.io", Version: "v1beta1", priority: 100}
	CustomV1beta2   = API{Group: "custom.metrics.k8s.io", Version: "v1beta2", priority: 200}
	ResourceV1beta1 = API{Group: "metrics.k8s.io", Version: "v1beta1", priority: 100}
)

// Path is the API's root, such as /apis/external.metrics.k8s.io/v1beta1.
func (api API) Path() string { return "/apis/" + api.Group + "/" + api.Version }

func (api API) name() string { return api.Version + "." + api.Group }

func (api API) servicePath() string {
	return "/apis/apiregistration.k8s.io/v1/apiservices/" + api.name()
}

// apiService is applied as text, which saves a dependency on kube-aggregator.
const apiService = `apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: %s}
spec:
  group: %s
  version: %s
  groupPriorityMinimum: 100
  versionPriority: %d
  service: {namespace: %s, name: %s, port: %d}
  caBundle: %s
`

// Apply is `kubectl apply --server-side` for one manifest, whose object lives at path.
func (id *Identity) Apply(ctx context.Context, path, manifest string) error {
	return id.Client.CoreV1().RESTClient().Patch(types.ApplyPatchType).AbsPath(path).
		Param("fieldManager", "testbed").Param("force", "true").Body([]byte(manifest)).Do(ctx).Error()
}

func (c *Cluster) registerAPI(ctx context.Context, api API, service string, port int) error {
	bundle := base64.StdEncoding.EncodeToString(c.pki.ca.pem)
	return c.Apply(ctx, api.servicePath(),
		fmt.Sprintf(apiService, api.name(), api.Group, api.Version, api.priority, adapterNamespace, service, port, bundle))
}

// UnregisterAPI deletes an APIService, if it exists, and waits until
// kube-apiserver no longer routes it.
func (c *Cluster) UnregisterAPI(ctx context.Context, api API) error {
	err := c.Client.CoreV1().RESTClient().Delete().AbsPath(api.servicePath()).Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return Eventually(ctx, func(ctx context.Context) error {
		if _, err := c.Get(ctx, api.Path()); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is still routed", api.name())
		}
		return nil
	})
}

// Available returns nil if the API's APIService is Available, and otherwise the reason.
func (c *Cluster) Available(ctx context.Context, api API) error {
	body, err := c.Get(ctx, api.servicePath())
	if err != nil {
		return err
	}
	var service struct {
		Status struct{ Conditions []metav1.Condition }
	}
	if err := json.Unmarshal(body, &service); err != nil {
		return err
	}
	if !meta.IsStatusConditionTrue(service.Status.Conditions, "Available") {
		return fmt.Errorf("APIService %s is not Available: %+v", api.name(), service.Status.Conditions)
	}
	return nil
}

// WaitForAPI waits until an API is Available, in discovery, and answering.
func (c *Cluster) WaitForAPI(ctx context.Context, api API) error {
	var nudged time.Time
	return Eventually(ctx, func(ctx context.Context) error {
		err := c.served(ctx, api)
		if err != nil && time.Since(nudged) > time.Second {
			// Any change makes the aggregator look again now, not in 30 s.
			nudged = time.Now()
			patch := `{"metadata": {"annotations": {"testbed/nudged": "` + strconv.FormatInt(nudged.UnixNano(), 10) + `"}}}`
			c.Client.CoreV1().RESTClient().Patch(types.MergePatchType).AbsPath(api.servicePath()).Body([]byte(patch)).Do(ctx)
		}
		return err
	})
}

func (c *Cluster) served(ctx context.Context, api API) error {
	if err := c.Available(ctx, api); err != nil {
		return err
	}
	if _, err := c.Get(ctx, api.Path()); err != nil {
		return err
	}
	groups, err := c.Client.Discovery().ServerGroups()
	if err != nil {
		return err
	}
	if !slices.Contains(metav1.ExtractGroupVersions(groups), api.Group+"/"+api.Version) {
		return fmt.Errorf("%s is not in discovery", api.name())
	}
	return nil
}

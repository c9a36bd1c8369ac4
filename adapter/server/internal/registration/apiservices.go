package registration

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"
)

const (
	// annotation holds a group, as YAML.
	annotation   = "plumbline/registration"
	fieldManager = "plumbline"
)

var (
	apiServiceResource = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}

	// injection matches the annotations that have cert-manager or OpenShift write a caBundle.
	injection = regexp.MustCompile(`/inject-(ca-from|ca-from-secret|apiserver-ca|cabundle)$`)
)

// group is the APIServices of one API group. It is read from the ClusterRole that permits writing
// them, so that all replicas agree on it during a rollout, and it ends when that role is deleted.
type group struct {
	APIServices []*unstructured.Unstructured `json:"apiServices"`
	// TakeOverFrom has Services, as NAMESPACE/NAME.
	TakeOverFrom []string `json:"takeOverFrom"`

	role metav1.OwnerReference
	// live has those that exist, by name.
	live map[string]*unstructured.Unstructured
}

func (r *registrar) readGroup(ctx context.Context, name string) (*group, error) {
	role, err := r.client.RbacV1().ClusterRoles().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the role of --register: %w", err)
	}
	g := &group{
		role: metav1.OwnerReference{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: name, UID: role.UID},
		live: map[string]*unstructured.Unstructured{},
	}
	if err := yaml.Unmarshal([]byte(role.Annotations[annotation]), g); err != nil {
		return nil, fmt.Errorf("reading the annotation %s of the ClusterRole %s: %w", annotation, name, err)
	}
	if len(g.APIServices) == 0 || slices.Contains(g.APIServices, nil) {
		return nil, fmt.Errorf("the annotation %s of the ClusterRole %s lists no APIServices; apply the chart again", annotation, name)
	}
	for _, wanted := range g.APIServices {
		live, err := r.apiServices.Get(ctx, wanted.GetName(), metav1.GetOptions{})
		if err == nil {
			g.live[wanted.GetName()] = live
		} else if !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading an APIService: %w", err)
		}
	}
	return g, nil
}

// serviceOf returns where an APIService leads. One without a Service is kube-apiserver's own.
func serviceOf(apiService *unstructured.Unstructured) types.NamespacedName {
	name, found, _ := unstructured.NestedString(apiService.Object, "spec", "service", "name")
	if !found {
		return types.NamespacedName{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}
	}
	namespace, _, _ := unstructured.NestedString(apiService.Object, "spec", "service", "namespace")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// trustedFor returns, as PEM, the CAs of the APIServices that lead to a Service.
func (g *group) trustedFor(service types.NamespacedName) (bundle []byte) {
	for _, live := range g.live {
		if serviceOf(live) == service {
			encoded, _, _ := unstructured.NestedString(live.Object, "spec", "caBundle")
			decoded, _ := base64.StdEncoding.DecodeString(encoded)
			bundle = append(append(bundle, decoded...), '\n')
		}
	}
	return bundle
}

// refusal is not nil if another adapter has any version of the group. The HPA reads the newest
// version, so adding one beside that adapter's would take its HPAs as well.
func (g *group) refusal(own types.NamespacedName) error {
	for _, name := range slices.Sorted(maps.Keys(g.live)) {
		if owner := serviceOf(g.live[name]); owner != own && !slices.Contains(g.TakeOverFrom, owner.String()) {
			return fmt.Errorf("the APIService %s belongs to the Service %s, and is left alone; to run beside it, "+
				"leave its API out of the chart's apis, and to replace it, add %[2]s to apiService.takeOverFrom", name, owner)
		}
	}
	return nil
}

// register keeps the adapter's own APIServices as they should be. Once the adapter is ready, it
// also makes the missing ones and takes over those that it may.
func (r *registrar) register(ctx context.Context, g *group, ready bool) error {
	refusal := g.refusal(r.own)
	problems := []error{refusal}
	for _, wanted := range g.APIServices {
		live := g.live[wanted.GetName()]
		if isOwn := live != nil && serviceOf(live) == r.own; isOwn || ready && refusal == nil {
			wanted.SetOwnerReferences([]metav1.OwnerReference{g.role})
			if err := r.apply(ctx, wanted, live); err != nil {
				problems = append(problems, fmt.Errorf("writing the APIService %s: %w", wanted.GetName(), err))
			}
		}
	}
	return errors.Join(problems...)
}

// apply writes an APIService unless it is as the last call left it. If none exists, live is nil.
func (r *registrar) apply(ctx context.Context, wanted, live *unstructured.Unstructured) error {
	err := unstructured.SetNestedField(wanted.Object, false, "spec", "insecureSkipTLSVerify")
	if err == nil && r.keys != nil {
		err = unstructured.SetNestedField(wanted.Object, base64.StdEncoding.EncodeToString(r.keys[caCerts]), "spec", "caBundle")
	}
	if err != nil {
		return err
	}
	if live != nil {
		endInjection(wanted, live)
		wanted.SetResourceVersion(live.GetResourceVersion())
	}
	name := wanted.GetName()
	if fmt.Sprint(wanted.Object) == r.applied[name] {
		return nil
	}
	// Without force, an APIService that another adapter has made since the read is a conflict.
	result, err := r.apiServices.Apply(ctx, name, wanted, metav1.ApplyOptions{FieldManager: fieldManager, Force: live != nil})
	if apierrors.IsConflict(err) {
		return nil // The next sync decides on the newer version.
	} else if err != nil {
		return err
	}
	if result.GetResourceVersion() != wanted.GetResourceVersion() {
		klog.InfoS("Wrote an APIService", "name", name)
	}
	wanted.SetResourceVersion(result.GetResourceVersion())
	r.applied[name] = fmt.Sprint(wanted.Object)
	return nil
}

// endInjection empties the annotations by which another adapter had its CA injected. That makes
// them the adapter's fields, so the next apply, which leaves them out, removes them.
func endInjection(wanted, live *unstructured.Unstructured) {
	annotations := map[string]string{}
	for key, value := range live.GetAnnotations() {
		if value != "" && injection.MatchString(key) {
			annotations[key] = ""
		}
	}
	if len(annotations) > 0 {
		maps.Copy(annotations, wanted.GetAnnotations())
		wanted.SetAnnotations(annotations)
	}
}

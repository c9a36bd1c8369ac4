package prometheusadapter

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/plumbline/plumbline/config"
)

// The resources that mean something to a rule.
const (
	namespaces = "namespaces"
	pods       = "pods"
)

// kind is a type of Kubernetes object.
type kind struct {
	schema.GroupResource
	singular string
}

// kinds are in order of priority: a word means the first one that is called so.
type kinds []kind

// builtIn stands in for a cluster's kinds where there is none to ask.
var builtIn = slices.Concat(
	inGroup("", "pod", "service", "namespace", "node", "persistentvolume", "persistentvolumeclaim",
		"replicationcontroller", "configmap", "secret", "serviceaccount", "resourcequota", "limitrange"),
	inGroup("apps", "deployment", "statefulset", "replicaset", "daemonset"),
	inGroup("autoscaling", "horizontalpodautoscaler"),
	inGroup("batch", "job", "cronjob"),
	inGroup("networking.k8s.io", "ingress"),
	inGroup("policy", "poddisruptionbudget"),
)

func inGroup(group string, singulars ...string) kinds {
	all := make(kinds, len(singulars))
	for i, singular := range singulars {
		plural := singular + "s"
		if strings.HasSuffix(singular, "s") {
			plural = singular + "es"
		}
		all[i] = kind{schema.GroupResource{Group: group, Resource: plural}, singular}
	}
	return all
}

// kindsOf asks a cluster. An API group that does not answer costs only its own kinds.
func kindsOf(ctx context.Context, cluster discovery.ServerResourcesInterfaceWithContext) (kinds, error) {
	_, lists, err := cluster.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	var all kinds
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		if strings.HasSuffix("."+version.Group, ".metrics.k8s.io") {
			continue // Their resources are metrics.
		}
		for _, r := range list.APIResources {
			k := kind{version.WithResource(r.Name).GroupResource(), cmp.Or(r.SingularName, strings.ToLower(r.Kind))}
			if !strings.Contains(r.Name, "/") && !slices.Contains(all, k) {
				all = append(all, k)
			}
		}
	}
	return all, nil
}

// with adds, at the lowest priority, the other kinds that are not among these.
func (ks kinds) with(others kinds) kinds {
	return slices.Concat(ks, slices.DeleteFunc(slices.Clone(others), func(k kind) bool { return slices.Contains(ks, k) }))
}

// resolve returns the name by which an HPA asks for a resource. As with kubectl, the start of a
// group is enough. An unknown resource is kept as written, since its CRD may be installed later.
func (ks kinds) resolve(written resourceSpec) string {
	word := strings.ToLower(written.Resource)
	found := schema.GroupResource{Group: written.Group, Resource: word}
	for _, k := range slices.Backward(ks) {
		if (k.Resource == word || k.singular == word) && strings.HasPrefix(k.Group, written.Group) {
			if found = k.GroupResource; k.Group == written.Group {
				break
			}
		}
	}
	return found.String()
}

// labelling has, for each resource, the labels that may name its objects, the preferred one first.
type labelling map[string][]string

func (r *rule) labelling(known kinds) labelling {
	labels, taken := labelling{}, map[string]bool{}
	for _, label := range r.overridden {
		if written := r.spec.Resources.Overrides[label]; written.Resource != "" && label != "" {
			resource := known.resolve(written)
			labels[resource], taken[label] = append(labels[resource], label), true
		}
	}
	for _, k := range known {
		if label, err := r.labelFor(k); err == nil && label != "" && !taken[label] && labels[k.String()] == nil {
			labels[k.String()], taken[label] = []string{label}, true
		}
	}
	return labels
}

var groupInLabel = strings.NewReplacer(".", "_", "-", "_")

func (r *rule) labelFor(k kind) (string, error) {
	return execute(r.label, schema.GroupResource{Group: groupInLabel.Replace(k.Group), Resource: k.singular})
}

const mapNamespace = "map one under resources.overrides, as in namespace: {resource: namespace}"

func (r *rule) parseResources() {
	before := len(r.problems)
	for _, label := range r.overridden {
		if r.spec.Resources.Overrides[label].Resource == "" {
			r.fault("resources.overrides."+label, "needs a resource, such as {resource: pod}")
		}
	}
	r.label = r.parseTemplate("resources.template", r.spec.Resources.Template)
	one, err := r.labelFor(builtIn[0])
	if other, _ := r.labelFor(builtIn[1]); err != nil {
		r.fault("resources.template", "%v", err)
	} else if r.label != nil && one == other {
		r.fault("resources.template", "must use <<.Resource>>")
	}
	if len(r.problems) > before {
		return
	}
	switch labels := r.labelling(builtIn); {
	case labels[namespaces] != nil || !r.namespaced():
	case r.external:
		r.fault("resources", "no label stands for the namespace; %s, or set resources.namespaced to false", mapNamespace)
	case len(labels) == 0:
		r.fault("resources", "no label stands for a resource, so the rule gives no metric; add template or overrides")
	case !slices.ContainsFunc(labels.resources(), config.RootScoped):
		r.fault("resources", "no label stands for the namespace; %s", mapNamespace)
	}
}

func (l labelling) resources() []string { return slices.Sorted(maps.Keys(l)) }

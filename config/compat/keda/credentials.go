package keda

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
	"github.com/plumbline/plumbline/config/manifest"
)

const (
	namespacedKind = "TriggerAuthentication"
	clusterKind    = "ClusterTriggerAuthentication"
	// kedaNamespace is where, by default, the Secrets of a ClusterTriggerAuthentication are.
	kedaNamespace = "keda"
)

// IsAuthentication reports whether an object is one that triggers may refer to.
func IsAuthentication(object manifest.Object) bool {
	return Owns(object) && (object.Kind == namespacedKind || object.Kind == clusterKind)
}

type reference struct {
	Name string `yaml:"name"`
	Kind string `yaml:"kind"`
}

type keyReference struct {
	Parameter string `yaml:"parameter"`
	Name      string `yaml:"name"`
	Key       string `yaml:"key"`
}

// credentials say where a trigger's secrets are. Their content is never read.
type credentials struct {
	Secrets     []keyReference `yaml:"secretTargetRef"`
	ConfigMaps  []keyReference `yaml:"configMapTargetRef"`
	PodIdentity podIdentity    `yaml:"podIdentity"`

	namespace string
}

func (g *trigger) credentials(ref *reference) credentials {
	var object struct {
		Spec credentials `yaml:"spec"`
	}
	if ref == nil {
		return object.Spec
	}
	kind := cmp.Or(ref.Kind, namespacedKind)
	title := kind + " " + message.Quote(ref.Name)
	i := slices.IndexFunc(g.Authentications, func(a manifest.Object) bool {
		return a.Kind == kind && a.Name == ref.Name && (kind == clusterKind || a.Namespace == g.object.Namespace)
	})
	if i < 0 {
		g.lose("%s is not in the input, so the backend has no credentials; convert both together", title)
		return object.Spec
	}
	root := g.Authentications[i].Root
	for _, problem := range strictyaml.DecodeKnown(root, &object) {
		g.lose("%s: %s: %s", title, strings.Join(problem.Path, "."), problem.Message)
	}
	if spec := strictyaml.Find(root, "spec"); spec != nil {
		pairs, _ := strictyaml.Pairs(spec)
		for _, pair := range pairs {
			if !slices.Contains([]string{"secretTargetRef", "configMapTargetRef", "podIdentity"}, pair.Key) {
				g.lose("%s: the adapter cannot read %s; put those credentials in a Secret, and name its files in the backend", title, message.Quote(pair.Key))
			}
		}
	}
	if object.Spec.namespace = g.object.Namespace; kind == clusterKind {
		object.Spec.namespace = kedaNamespace
	}
	return object.Spec
}

func (c credentials) find(parameter string) (kind string, ref keyReference) {
	named := func(r keyReference) bool { return r.Parameter == parameter }
	if i := slices.IndexFunc(c.Secrets, named); i >= 0 {
		return "Secret", c.Secrets[i]
	}
	if i := slices.IndexFunc(c.ConfigMaps, named); i >= 0 {
		return "ConfigMap", c.ConfigMaps[i]
	}
	return "", keyReference{}
}

func (c credentials) has(parameters ...string) bool {
	return slices.ContainsFunc(parameters, func(parameter string) bool {
		kind, _ := c.find(parameter)
		return kind != ""
	})
}

// file returns where the adapter will find a parameter, or "" if no Secret or ConfigMap has it.
func (g *trigger) file(parameter string) string {
	kind, ref := g.auth.find(parameter)
	if kind == "" {
		return ""
	}
	// A name such as ../token would have the adapter send its own credentials to the trigger's server.
	if len(validation.IsDNS1123Subdomain(ref.Name))+len(validation.IsConfigMapKey(ref.Key)) > 0 {
		g.lose("the reference for %s is not a valid name and key", parameter)
		return ""
	}
	dir := path.Join(g.SecretsDir, g.auth.namespace, ref.Name)
	g.Note("mount a copy of %s %s/%s in the adapter's pods at %s", kind, g.auth.namespace, ref.Name, dir)
	return path.Join(dir, ref.Key)
}
